"""The path from a sample to its certified graph."""
