"""All that speaks to Dask: the client, and rows and features that stay on its workers."""
