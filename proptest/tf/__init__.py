"""Drawing and judging TensorFlow."""
