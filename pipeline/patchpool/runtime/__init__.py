"""Threads, Dask, devices, compiled code and progress."""
