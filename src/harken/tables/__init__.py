"""Read tables in the many forms in which people save them, and write CSV and Parquet."""
