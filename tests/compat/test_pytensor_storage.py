"""What residency and the quick filter assume about PyTensor's containers."""

import pickle
from types import SimpleNamespace

import numpy as np
import pytensor
import pytensor.tensor as pt
import pytest

from shapelens.compat import jax_buffers
from shapelens.compat.pytensor_filters import QuickType
from shapelens.compat.pytensor_holders import Census, has_other_owner
from shapelens.compat.pytensor_storage import Access, cell_of, watch


class Listener:
    to_host = np.array

    def __init__(self):
        self.heard = []

    def before(self, access):
        self.heard.append(access)
        return np.zeros(2)


def compiled(variable, **options):
    return pytensor.function([], variable + 1, mode="FAST_COMPILE", **options)


@pytest.mark.parametrize(
    ("use", "access"),
    [
        (lambda v: v.get_value(), Access.COPY),
        (lambda v: v.get_value(borrow=True), Access.BORROW),
        (lambda v: v.set_value(np.ones(2)), Access.REPLACE),
        (compiled, Access.LINK),
    ],
)
def test_each_use_of_a_shared_variable_goes_through_its_container(use, access):
    variable, listener = pytensor.shared(np.zeros(2)), Listener()
    watch(variable.container, listener)
    use(variable)
    assert access in listener.heard
    assert access is Access.LINK or set(listener.heard) == {access}


def test_functions_are_found_and_their_calls_are_heard():
    variable, listener = pytensor.shared(np.zeros(2)), Listener()
    reads, writes = compiled(variable), compiled(variable, updates={variable: variable + 1})
    holders = Census().holders_of(cell_of(variable.container))
    assert {holder.container: holder.on_call for holder in holders} == {
        reads.input_storage[0]: None,
        writes.input_storage[0]: Access.UPDATE,
    }
    watch(writes.input_storage[0], listener, Access.UPDATE)
    writes()
    assert listener.heard[0] is Access.UPDATE
    assert Access.LINK not in listener.heard


def test_an_upload_is_a_copy_and_keeps_no_reference():
    for offset in range(8):  # one of them is aligned as JAX likes
        array = np.ones(2**15)[offset:]
        uploaded = jax_buffers.upload(array.view("float32"), None)
        array[...] = 0
        assert np.asarray(uploaded).any()
    cell = [np.ones(2**16, "float32")]
    uploaded = jax_buffers.upload(cell[0], None)
    jax_buffers.release_arguments()
    assert not has_other_owner(cell, [])


VALUES = [
    0, -1, 127, 128, 2**70, True, 1.5, np.int64(3), np.array(3), np.zeros(2), np.zeros(3),
    np.zeros((2, 1)), np.zeros(2, "float32"), np.zeros(17, "int8")[1:].view("float64"), [1, 2],
]  # fmt: skip


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize(
    "real",
    [pt.bscalar, pt.lscalar, pt.dscalar, pt.dvector, pt.TensorType("float64", (2,)), pt.dcol],
    ids=str,
)
def test_the_quick_filter_agrees_with_the_real_one(real, strict):
    def outcome(kind, value):
        try:
            result = kind.filter(value, strict=strict)
        except (TypeError, OverflowError) as error:
            return type(error)
        return SimpleNamespace(dtype=result.dtype, values=result.tolist(), same=result is value)

    for value in VALUES:
        assert outcome(QuickType(real), value) == outcome(real, value), value
    assert pickle.loads(pickle.dumps(QuickType(real))) == real
