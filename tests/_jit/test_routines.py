from typing import NamedTuple

import numpy as np
import pytest

from unswayed._jit.intrinsics import call
from unswayed._jit.routine import KernelError, Routine


class State(NamedTuple):
    scale: float
    offset: int
    negate: bool
    table: np.ndarray


def fill(t, state):
    for row in range(state.table.shape[0]):
        for column in range(state.table.shape[1]):
            value = state.scale * (10 * row + column) + state.offset + t
            state.table[row, column] = -value if state.negate else value


def relay(t, routine):
    call(routine, 2 * t)


def test_the_same_code_serves_other_values_and_shapes():
    for scale, offset, negate, shape in (0.5, -(2**40), True, (2, 3)), (-3.0, 7, False, (4, 1)):
        state = State(scale, offset, negate, np.zeros(shape))
        Routine(relay, Routine(fill, state)).run(5)
        rows, columns = np.indices(shape)
        expected = scale * (10 * rows + columns) + offset + 10
        assert np.array_equal(state.table, -expected if negate else expected)


def first(t, pair, out):
    out[0] = pair.a


def test_fields_in_another_order_get_code_of_their_own():
    out = np.zeros(1)
    for fields, expected in ("ab", 1), ("ba", 2):
        Routine(first, NamedTuple("Pair", [(name, int) for name in fields])(1, 2), out).run()
        assert out[0] == expected


def stateless(t, state, out):
    out[0] = t


def test_none_is_a_state():
    out = np.zeros(1)
    Routine(stateless, None, out).run(3)
    assert out[0] == 3


@pytest.mark.parametrize(
    "table",
    [
        [1.0],
        {},
        "a",
        2**63,
        np.zeros((2, 3)).T,
        np.zeros(2, object),
        np.zeros(2, ">f8"),
        np.zeros(()),
    ],
)
def test_a_state_that_cannot_be_used_names_its_field(table):
    with pytest.raises(KernelError, match="in 'table'"):
        Routine(fill, State(1.0, 0, False, table))
