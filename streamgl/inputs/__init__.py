"""What callers hand in, checked once at the door: tables, times, parameters and sizes."""
