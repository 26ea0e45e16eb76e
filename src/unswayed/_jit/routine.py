"""Routines: plain Python functions, compiled once, cached on disk and bound to their arrays.

Every routine has the same machine signature, so one can `call` another that it was not compiled
with. Each learner, attacker and environment is therefore compiled once, not once per combination.
"""

import struct
from collections.abc import Callable
from types import MethodType
from typing import Any

import numba
import numpy as np

from unswayed._jit.compile_errors import KernelError
from unswayed._jit.compiling import machine_code
from unswayed._jit.linking import link

__all__ = ["KernelError", "Routine"]


class Routine:
    """`function(t, *arguments)` compiled, with `arguments` fixed: `Routine(f, a, b).run(t)`.

    Arguments are numbers, C-contiguous arrays, other routines, and tuples or named tuples of
    those. The function returns nothing and writes its results into the arrays. It runs without
    the GIL. Any plain Python function that it refers to is compiled with it.
    """

    _numba_type_ = numba.int64  # compiled code sees the frame's address

    def __init__(self, function: Callable[..., None], *arguments: Any) -> None:
        arguments = tuple(() if argument is None else argument for argument in arguments)
        words: list[int] = []
        layout = _flatten(arguments, words)
        code = machine_code(link(function), layout, arguments)
        self._arguments = arguments  # the frame points into these
        self._frame = np.array([code.address, *words], dtype=np.int64)
        self.address: int = self._frame.ctypes.data
        # `run` without a Python frame, for a caller that keeps this routine alive itself.
        self.direct: Callable[[int], None] = MethodType(code.result.entry_point, self.address)

    def run(self, t: int = 0) -> None:
        self.direct(t)

    def __reduce__(self) -> Any:
        raise TypeError("a Routine holds memory addresses; copy its arrays and bind a new one")


def _flatten(value: Any, words: list[int], field: str = "") -> str:
    """Append `value` to a frame's words, and describe its type."""
    if isinstance(value, tuple):
        fields = getattr(value, "_fields", ())
        names = fields or [field] * len(value)
        members = [_flatten(item, words, name) for item, name in zip(value, names, strict=True)]
        return f"{type(value).__name__}{fields}({','.join(members)})"
    if isinstance(value, np.ndarray) and _is_plain(value):
        words += [value.ctypes.data, *value.shape]
        return f"{value.dtype.char}[{value.ndim},{value.flags.writeable}]"
    if isinstance(value, Routine):
        words.append(value.address)
    elif isinstance(value, float):
        words += struct.unpack("q", struct.pack("d", value))
    elif isinstance(value, int | np.signedinteger | np.bool_) and -(2**63) < value < 2**63:
        words.append(int(value))
    else:
        what = f"a {type(value).__name__}"
        if isinstance(value, np.ndarray):
            what = f"an array of {value.dtype} with shape {value.shape}, strides {value.strides}"
        raise KernelError(
            f"a kernel's state holds {what}{field and f' in {field!r}'}; it can hold 64-bit ints, "
            "floats, C-contiguous arrays of numbers (try `.copy()`), and tuples of those"
        )
    return type(value).__name__


def _is_plain(array: Any) -> bool:
    flags, dtype = array.flags, array.dtype
    numbers = dtype.kind in "biufc" and dtype.isnative and dtype.char not in "egG"
    return bool(numbers and flags.c_contiguous and flags.aligned and array.ndim)
