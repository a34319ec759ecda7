"""What `mutate.py` spoils, how, and which survivors are understood."""
