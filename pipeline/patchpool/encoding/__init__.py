"""From grids of descriptors to one vector for each image."""
