"""From pixels to grids of local descriptors."""
