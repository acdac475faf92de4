"""Hooks for libraries that send lengths through NumPy, where no hook in JAX can see them."""

from shapelens.backend.adapters import tfp
from shapelens.backend.masked.tracing.patching import Hook


def library_hooks() -> list[Hook]:
    """The hooks for the libraries that the user has imported."""
    return tfp.hooks()
