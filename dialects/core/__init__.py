"""What all dialects are made of: ops, types, the builder, the verifier and errors."""
