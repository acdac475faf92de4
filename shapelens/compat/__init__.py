"""Every private or version-dependent use of PyTensor, PyMC and JAX."""
