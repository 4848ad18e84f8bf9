"""The local model: each node regressed on a few neighbours. It gives links and expected readings."""
