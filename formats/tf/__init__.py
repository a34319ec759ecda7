"""TensorFlow's own files."""
