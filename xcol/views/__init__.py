"""Parquet to meaning: one SQL file a concept."""
