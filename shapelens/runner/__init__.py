"""Run code in a child process. Only `child` and what it imports load JAX and PyTensor."""
