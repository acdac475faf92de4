"""The subcommands. Each has `run(arguments)`, which returns the exit code."""
