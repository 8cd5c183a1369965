"""Arrow batches to a Parquet dataset, and the per-user cache."""
