"""Read the user's files into canonical Parquet."""
