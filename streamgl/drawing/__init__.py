"""Where nodes are drawn, and one graph as a figure."""
