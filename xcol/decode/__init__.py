"""Bytes to Arrow batches."""
