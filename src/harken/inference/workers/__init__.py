"""What worker processes do with recordings, and how files reach them, here or on Dask."""
