"""One module for each command, with `SUMMARY`, `add_arguments(parser)` and `run(args)`."""
