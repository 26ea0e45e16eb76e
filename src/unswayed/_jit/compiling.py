"""From a linked function to machine code: from memory, from the disk, or from the compiler."""

import contextlib
import functools
import gc
import os
import pickle
import sys
from collections.abc import Iterator
from pathlib import Path
from types import FunctionType
from typing import Any, NamedTuple

import llvmlite
import numba
import numpy as np
from llvmlite.binding import ffi
from numba.core import compiler, registry, runtime, serialize
from numba.core.compiler_lock import global_compiler_lock

from unswayed._jit import cache
from unswayed._jit.bytecode import digest_of
from unswayed._jit.compile_errors import COMPILE_ERRORS, KernelError, place, reason
from unswayed._jit.intrinsics import frame_reader
from unswayed._jit.linking import Linked, Reuse

_SIGNATURE = numba.none(numba.int64, numba.int64)
_SOURCE = digest_of([file.read_bytes() for file in sorted(Path(__file__).parent.glob("*.py"))])
_SETTINGS = ("BOUNDSCHECK", "DEBUGINFO_DEFAULT", "LOOP_VECTORIZE", "OPT", "SLP_VECTORIZE")

# Each routine gets a copy of `_entry` whose globals hold its own two.
_body: Any = None
_read_frame: Any = None


class MachineCode(NamedTuple):
    result: Any  # Numba's CompileResult, which owns the code
    address: int


_COMPILED: dict[tuple[str, str], MachineCode] = {}

# A fork waits for other threads to leave the compiler, or the child would find it locked for ever.
if hasattr(os, "register_at_fork"):
    for _lock in ffi.lib._lock._lock, global_compiler_lock._lock:  # taken last to first
        os.register_at_fork(
            before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
        )


def machine_code(body: Linked, layout: str, arguments: tuple[Any, ...]) -> MachineCode:
    """`body` compiled for frames of this `layout`, of which `arguments` are an example."""
    key = body.digest, layout
    if key not in _COMPILED:
        with global_compiler_lock, _without_collections():
            if key not in _COMPILED:
                result = _load_or_compile(body, layout, arguments)
                address = result.library.get_pointer_to_function(result.fndesc.llvm_func_name)
                _COMPILED[key] = MachineCode(result, address)
    return _COMPILED[key]


def _load_or_compile(body: Linked, layout: str, arguments: tuple[Any, ...]) -> Any:
    if numba.config.DISABLE_JIT:
        raise KernelError("kernels run only when compiled; unset NUMBA_DISABLE_JIT")
    key, on_disk = digest_of(body.digest, layout, _toolchain()), body.reuse > Reuse.PROCESS
    if on_disk and (saved := cache.load(key)):
        context = registry.cpu_target.target_context
        runtime.rtsys.initialize(context)
        if body.kernels:  # users' code may call C helpers that only this slow step declares
            context.refresh()
        return compiler.CompileResult._rebuild(context, *pickle.loads(saved))
    result = _compile(body, key, numba.typeof(arguments))
    if on_disk and not result.library.has_dynamic_globals:
        cache.save(key, serialize.dumps(result._reduce()))
    return result


@functools.cache
def _toolchain() -> str:
    """All that shapes the machine code, besides the function and its arguments' types."""
    processor = registry.cpu_target.target_context.codegen().magic_tuple()
    python = sys.implementation.cache_tag, tuple(sys.version_info), getattr(sys, "abiflags", "")
    libraries = [library.__version__ for library in (numba, llvmlite, np)]
    settings = [getattr(numba.config, name) for name in _SETTINGS]
    return digest_of(processor, python, libraries, settings, _SOURCE)


def _compile(body: Linked, key: str, kind: Any) -> Any:
    scope = {"__name__": __name__, "_body": body.value, "_read_frame": frame_reader(kind)}
    function = FunctionType(_entry.__code__, scope)
    function.__qualname__ = f"routine_{key}"  # its symbol, which no other routine may have
    entry = numba.njit(function, nogil=True, error_model="numpy", no_cfunc_wrapper=True)
    try:
        entry.compile(_SIGNATURE)
    except COMPILE_ERRORS as error:
        if not body.kernels:
            raise KernelError(f"a kernel does not compile:\n{error}") from None
        # A user's function reports its own faults, so this one lies in how it meets its caller.
        places = "".join(dict.fromkeys(map(place, body.kernels)))
        raise KernelError(
            f"a kernel's parameters, or what it returns, do not fit: {reason(error)}{places}"
        ) from None
    result = entry.overloads[_SIGNATURE.args]
    # The callees had no machine code to tie their Python objects to; `print` needs them.
    environments = result._find_referenced_environments()
    for environment in environments:
        result.library.codegen.set_env(environment.env_name, environment)
    return result._replace(referenced_envs=environments)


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
