"""Readings become comparable scores, with whatever cannot be trusted left out.

`rules` is the contract. `running` keeps it a sample at a time, and `whole` for a table that is all at hand.
Both say what they found about each sensor as `findings`.
"""
