"""Readings become comparable scores, with whatever cannot be trusted left out."""
