"""Each test fails if JAX has renamed the function that raises the error."""

import traceback

import jax
import jax.numpy as jnp
import pytest
from jax import lax

from shapelens.compat import jax_errors, jax_probes

ERRORS = (TypeError, ValueError, IndexError)


def frames_of(function, *args):
    with (
        jax_probes.whole_tracebacks(),
        pytest.raises(ERRORS) as caught,
    ):
        jax.make_jaxpr(function)(*args)
    return [frame for frame, _ in traceback.walk_tb(caught.tb)][::-1]


@pytest.mark.parametrize("function", [lambda n: jnp.ones(4)[:n], lambda n: lax.iota(int, n)])
def test_static_checks_hold_the_tracer(function):
    assert jax_errors.refuses_tracer(frames_of(function, 2)[0])


def test_while_transpose_error():
    gradient = jax.grad(lambda x: lax.while_loop(lambda v: v < 9, lambda v: 2 * v, x))
    assert jax_errors.refuses_reverse_mode(frames_of(gradient, 1.0)[0])


def test_shape_checks_are_told_from_dtype_checks():
    assert jax_errors.checks_shapes(frames_of(lambda: jnp.ones(2) + jnp.ones(3)))
    assert not jax_errors.checks_shapes(frames_of(lambda: lax.add(1, 1.0)))


def test_opt_einsum_checks_an_einsum():
    assert jax_errors.is_einsums(frames_of(lambda: jnp.einsum("i,i", jnp.ones(2), jnp.ones(3)))[0])
