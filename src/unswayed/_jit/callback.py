"""Python code that a routine can `call` as it would another routine."""

import ctypes
from collections.abc import Callable, Iterator

import numpy as np

from unswayed._jit.intrinsics import call
from unswayed._jit.routine import Routine
from unswayed.core.arrays import Ints

_ENTRY = ctypes.CFUNCTYPE(ctypes.c_int32)  # a routine's signature, less the unused arguments
_SUCCESS = 0


class _CallbackError(Exception):
    """Unwinds the compiled code, which cannot carry a Python exception."""


class Callbacks:
    """Makes routines of Python functions. Run whatever calls them through `run`."""

    def __init__(self) -> None:
        self._failed = np.zeros(1, np.int64)
        self._errors: list[BaseException] = []
        self._kept_alive: list[object] = []

    def routine(self, function: Callable[[], None]) -> Routine:
        calls = _calls(function, self._failed, self._errors)
        next(calls)
        entry = _ENTRY(calls.__next__)
        frame = np.array([ctypes.cast(entry, ctypes.c_void_p).value], np.int64)
        self._kept_alive += entry, frame
        return Routine(_calling_back, frame.ctypes.data, self._failed)

    def run(self, routine: Routine, t: int) -> None:
        """`routine.run(t)`, raising what any function called back has raised."""
        try:
            routine.run(t)
        except _CallbackError:
            raise self._errors[0] from self._errors[0].__cause__


def _calls(
    function: Callable[[], None], failed: Ints, errors: list[BaseException]
) -> Iterator[int]:
    """A generator resumes inside its `try`, so that ctypes cannot swallow even a Ctrl-C."""
    try:
        while True:
            yield _SUCCESS
            function()
    except GeneratorExit:
        raise
    except BaseException as error:
        errors.append(error)
        failed[0] = True
    yield _SUCCESS


def _calling_back(t: int, frame: int, failed: Ints) -> None:
    call(frame, t)
    if failed[0]:
        raise _CallbackError
