"""Makes a failure smaller, and finds the rewrite at fault."""
