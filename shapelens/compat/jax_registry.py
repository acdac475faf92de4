"""Teaching JAX about ShapeLens's own types, and keeping its trace caches apart from the user's."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import jax
from jax._src import config, core, dtypes, effects
from jax._src.interpreters import batching
from jax._src.lib import _jax
from jax._src.numpy import einsum

# This setting is part of every trace cache's key. A new one from `jax.make_user_context` would
# change the key of the user's compiled functions too, and so compile them all again.
_CACHE_SETTING = config.jax_jit_cpp_cache_obj


def allow_effect_everywhere(effect_type: type) -> None:
    """Let an effect appear in loops, branches, checkpoints and derivatives, and stay there."""
    effects.control_flow_allowed_effects.add_type(effect_type)
    effects.custom_derivatives_allowed_effects.add_type(effect_type)
    effects.partial_eval_kept_effects.add_type(effect_type)
    effects.remat_allowed_effects.add_type(effect_type)


def register_batching(primitive: Any, rule: Callable[..., None]) -> None:
    """`rule(args, axes, **params)` stands in for a primitive without results under `vmap`."""

    def batch(axis_data: Any, args: Any, axes: Any, **params: Any) -> tuple[list, list]:
        if all(axis is None for axis in axes):
            primitive.bind(*args, **params)
        else:
            rule(args, axes, **params)
        return [], []

    batching.fancy_primitive_batchers[primitive] = batch


def batch_as(primitive: Any, function: Callable[..., Any]) -> None:
    """Under `vmap`, `function` stands in for a primitive with one result."""

    def batch(axis_data: Any, args: Any, axes: Any) -> tuple[Any, int | None]:
        if all(axis is None for axis in axes):
            return primitive.bind(*args), None
        return jax.vmap(function, tuple(axes))(*args), 0

    batching.fancy_primitive_batchers[primitive] = batch


def register_dimension_type(cls: type, contract_path: Callable[..., Any]) -> None:
    """Let instances of `cls` pass for Python integers, and plan `einsum` over them."""
    core.pytype_aval_mappings[cls] = lambda _: core.dim_value_aval()
    dtypes.register_weak_scalar_type(cls)
    dtypes.python_scalar_types.add(cls)
    dtypes.python_scalar_types_to_dtypes[cls] = dtypes.python_scalar_types_to_dtypes[int]
    dtypes.register_canonicalize_value_handler(cls, None)
    einsum._poly_einsum_handlers[cls] = contract_path


def new_cache_token() -> object:
    return _jax.PjitFunctionCache(capacity=64)


def current_cache_token() -> object:
    return _CACHE_SETTING.value


def switch_cache_token(token: object) -> None:
    """Change the token until the enclosing `cache_token` block ends."""
    _CACHE_SETTING._obj.set_local(token)


@contextmanager
def cache_token(token: object) -> Iterator[None]:
    """In this thread, reuse only what was traced under the same token."""
    with _CACHE_SETTING(token):
        yield
