"""Exact shortest paths."""
