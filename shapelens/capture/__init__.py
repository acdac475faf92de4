"""Programs, their arguments, and the source lines they came from."""
