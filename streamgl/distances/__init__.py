"""Pairwise distances: how they are stored, searched for near pairs, and carried forward sample by sample."""
