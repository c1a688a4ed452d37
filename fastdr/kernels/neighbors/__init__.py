"""Exact neighbours. Every route ranks by the same float64 distance, then by index."""
