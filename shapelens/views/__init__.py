"""Text, JSON, DOT, HTML and widget views of a diagnosis."""
