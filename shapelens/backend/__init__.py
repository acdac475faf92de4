"""Guarded compilation for JAX, and the calls that run it."""
