"""Steers the drawing towards programs that a pass treats wrongly."""
