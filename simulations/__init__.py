"""Time-varying networks, their signals, and the published methods to compare with."""
