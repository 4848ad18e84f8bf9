"""The experiments in docs/experiments.md. Run one with `python -m streamgl.simulations.experiments NAME`."""
