"""How work on rows is cut up and run: blocks, Dask partitions, threads and progress bars."""
