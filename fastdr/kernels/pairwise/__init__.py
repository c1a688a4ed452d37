"""Distance and kernel matrices, tile by tile."""
