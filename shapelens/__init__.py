"""A Jupyter shape debugger for PyTensor, PyMC and JAX."""
