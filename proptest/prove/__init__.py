"""Decides a rewrite for all inputs. Only `smt` needs z3, and it is loaded on first use."""
