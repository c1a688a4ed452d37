"""Weighted stress over the pairs of an embedding."""
