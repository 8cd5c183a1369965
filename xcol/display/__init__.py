"""Results for people and for programs: terminal tables, CSV, JSON and notebooks."""
