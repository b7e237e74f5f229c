"""Reading tickets: files, named data sets and duplicates."""
