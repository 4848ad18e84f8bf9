"""Version 1 becomes version 2. Nothing here imports the product, so it holds whatever else changes."""
