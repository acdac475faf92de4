"""The errors and warnings that ShapeLens raises."""


class ShapeLensError(Exception):
    """Base of every error that ShapeLens raises. Its text is one line."""


class OptionError(ShapeLensError, ValueError):
    """An unknown fix, a device that is not there, or another bad option."""


class TargetError(ShapeLensError, TypeError):
    """The target is nothing that ShapeLens can examine."""


class BlockedError(ShapeLensError):
    """A call cannot run on JAX with the chosen fixes, or is wrong on every backend."""


class RecompileWarning(UserWarning):
    """A fixed function keeps compiling again."""
