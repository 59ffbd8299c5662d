"""Zarr stores, and how images, grids, vectors and splits are laid out in them."""
