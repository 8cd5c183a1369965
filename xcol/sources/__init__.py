"""Paths, folders, URLs, gzip and Riegeli, to bytes."""
