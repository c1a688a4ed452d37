"""Distances, neighbours and shortest paths. Nothing here imports scikit-learn on loading."""
