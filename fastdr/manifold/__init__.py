"""Nonlinear embeddings."""
