"""How images, grids, vectors and splits are laid out inside a store."""
