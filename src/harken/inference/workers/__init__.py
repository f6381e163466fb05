"""Worker processes that score recordings, and the code that sends them files, locally or on Dask."""
