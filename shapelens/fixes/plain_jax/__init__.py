"""The fixes for plain JAX functions, and the order in which they are tried."""
