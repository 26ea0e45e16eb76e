"""Routines: plain Python functions, compiled once, cached on disk and bound to their arrays.

Every routine has the same machine signature, so one can `call` another that it was not compiled
with. Each learner, attacker and environment is therefore compiled once, not once per combination.
"""

import contextlib
import gc
import pickle
import struct
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from types import FunctionType, MethodType
from typing import Any

import numba
import numpy as np

from unswayed._jit.bytecode import digest_of
from unswayed._jit.compile_errors import COMPILE_ERRORS, KernelError, place, reason
from unswayed._jit.intrinsics import frame_reader
from unswayed._jit.linking import Linked, Reuse, link

__all__ = ["KernelError", "Routine"]

_SIGNATURE = numba.none(numba.int64, numba.int64)
_MACHINERY = digest_of(
    numba.__version__,
    np.__version__,
    numba.config.BOUNDSCHECK,
    [file.read_bytes() for file in sorted(Path(__file__).parent.glob("*.py"))],
)
_CACHE_ERRORS = (OSError, EOFError, pickle.UnpicklingError)  # a full disk, or a damaged file
_COMPILED: dict[tuple[str, str], tuple[Any, int]] = {}
_COMPILING = threading.Lock()

# Each routine gets a copy of `_entry` whose globals hold its own two.
_body: Any = None
_read_frame: Any = None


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
        body = link(function)
        with _COMPILING:
            if (body.digest, layout) not in _COMPILED:
                _COMPILED[body.digest, layout] = _compile(body, layout, numba.typeof(arguments))
        compiled, code_address = _COMPILED[body.digest, layout]
        self._arguments = arguments  # the frame points into these
        self._frame = np.array([code_address, *words], dtype=np.int64)
        self.address: int = self._frame.ctypes.data
        # `run` without a Python frame, for a caller that keeps this routine alive itself.
        self.direct: Callable[[int], None] = MethodType(compiled.entry_point, self.address)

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


def _entry(frame: int, t: int) -> None:
    _body(t, *_read_frame(frame))


@contextlib.contextmanager
def _without_collections() -> Iterator[None]:
    """The compiler makes millions of objects; scanning them takes a seventh of its time."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if collecting:
            gc.enable()


@_without_collections()
def _compile(body: Linked, layout: str, kind: Any) -> tuple[Any, int]:
    if numba.config.DISABLE_JIT:
        raise KernelError("kernels run only when compiled; unset NUMBA_DISABLE_JIT")
    try:
        try:
            entry = _compile_entry(body, layout, kind, on_disk=body.reuse > Reuse.PROCESS)
        except _CACHE_ERRORS:
            entry = _compile_entry(body, layout, kind, on_disk=False)
    except COMPILE_ERRORS as error:
        if not body.kernels:
            raise KernelError(f"a kernel does not compile:\n{error}") from None
        # A user's function reports its own faults, so this one lies in how it meets its caller.
        places = "".join(dict.fromkeys(map(place, body.kernels)))
        raise KernelError(
            f"a kernel's parameters, or what it returns, do not fit: {reason(error)}{places}"
        ) from None
    result = entry.overloads[_SIGNATURE.args]
    return result, result.library.get_pointer_to_function(result.fndesc.llvm_func_name)


def _compile_entry(body: Linked, layout: str, kind: Any, on_disk: bool) -> Any:
    scope = {"__name__": __name__, "_body": body.value, "_read_frame": frame_reader(kind)}
    function = FunctionType(_entry.__code__, scope)
    # Numba names cache files after this, so changed code never meets an old file.
    function.__qualname__ = f"routine_{digest_of(body.digest, layout, _MACHINERY)}"
    entry = numba.njit(function, nogil=True, error_model="numpy", no_cfunc_wrapper=True)
    if on_disk:
        with contextlib.suppress(RuntimeError):  # nowhere to write: compile in each process
            entry.enable_caching()
    entry.compile(_SIGNATURE)
    entry.disable_compile()
    return entry
