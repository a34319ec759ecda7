"""Passes over TensorFlow. Importing this package loads none of them."""
