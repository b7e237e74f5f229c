"""Running tickets on the workers of a Dask cluster. docs/guides/scale.md describes it."""
