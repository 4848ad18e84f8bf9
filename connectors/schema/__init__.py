"""What the columns of any source mean, with no I/O: `roles.judge` decides, and `reader.Reader` applies it."""
