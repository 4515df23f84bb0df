"""Host commands: modules with `add_arguments(parser)` and `run(args)`."""
