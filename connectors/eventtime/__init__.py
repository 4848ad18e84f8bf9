"""Readings put in order and gathered into samples by their own times."""
