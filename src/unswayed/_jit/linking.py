"""Turn a plain Python function, and all that it calls, into Numba functions with a digest.

Numba's own cache looks only at the file of the outermost function, so it serves old code after
a callee changes. The digest here covers the bytecode, constants and globals of everything
reachable, as it is in memory now, which also works for code in a notebook cell. The compiler is
handed copies that hold only what was digested, so it cannot read anything that was not.
"""

import contextlib
import functools
import hashlib
import inspect
import secrets
import sys
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from enum import Enum, IntEnum
from pathlib import Path
from types import (
    BuiltinFunctionType,
    CellType,
    CodeType,
    FunctionType,
    LazyImportType,
    MethodType,
    ModuleType,
)
from typing import Any, NamedTuple

import numba
import numpy as np
from numba.extending import is_jitted

from unswayed._jit.bytecode import WHOLE, Uses, digest_of, summarise
from unswayed._jit.callees import CalleeCompiler
from unswayed._jit.compile_errors import KernelError, LocatingCompiler, place
from unswayed._jit.intrinsics import constructor
from unswayed.core.installed import is_standard

__all__ = ["Linked", "Linker", "Reuse", "checking_bounds", "cold", "digest_of", "link"]


_PLAIN = (bool, int, float, complex, str, bytes, type(None), range, slice)
_LARGEST_CONSTANT = 10**6  # bytes; Numba compiles in the address of a larger array

_CHECKING_BOUNDS = ContextVar("checking_bounds", default=False)
_BUILT_IN: dict[object, Linked] = {}
_OPAQUE: dict[int, object] = {}  # kept alive, so that no other object takes the same id


class Reuse(IntEnum):
    """How far the digest of a value can stand for it. A whole has the least of its parts."""

    PROCESS = 0  # it cannot be looked into, or holds an address: keep the code off the disk
    CODE = 1  # users' own, whose classes may be defined again: share the machine code only
    DISPATCHER = 2  # the half-compiled functions can be shared between routines too


class Linked(NamedTuple):
    """What compiled code uses in place of a value."""

    value: Any
    digest: str
    reuse: Reuse = Reuse.DISPATCHER
    kernels: tuple[CodeType, ...] = ()  # the outermost of the user's functions in it


def cold[Function: Callable[..., Any]](function: Function) -> Function:
    """Mark a function that kernels rarely call, so that it stays out of their hot loop."""
    vars(function)["cold"] = True
    return function


@contextlib.contextmanager
def checking_bounds() -> Iterator[None]:
    """Check every index in the routines that this thread makes.

    Otherwise only users' functions are checked, and not within a `lanewise` kernel.
    """
    token = _CHECKING_BOUNDS.set(True)
    try:
        yield
    finally:
        _CHECKING_BOUNDS.reset(token)


def link(function: Callable[..., Any]) -> Linked:
    """`function` and all that it refers to, as they are now, ready to compile."""
    return Linker().link(function, {}, False)


class Linker:
    """One walk. `uses` are the attributes read from a value; `lanes` is set in lanewise code."""

    with_lines = True  # a failed bounds check reports its line, so users' lines are in their code

    def __init__(self) -> None:
        self._check_all = _CHECKING_BOUNDS.get()
        self._done: dict[tuple[FunctionType, bool], Linked] = {}
        self._callers: list[FunctionType] = []

    def link(self, value: Any, uses: Uses, lanes: bool) -> Linked:
        value = resolved(value)
        if isinstance(value, FunctionType):
            if is_library(value.__globals__):
                return Linked(value, f"{value.__module__}.{value.__qualname__}")
            if (value, lanes) not in self._done:
                self._done[value, lanes] = self._function(value, lanes)
            return self._done[value, lanes]
        if isinstance(value, ModuleType):
            if is_library(vars(value)):
                return Linked(value, value.__name__)
            return self._namespace(value, uses, lanes)
        if isinstance(value, np.ndarray | np.generic):
            return _array(value)
        if type(value) in _PLAIN or isinstance(value, np.dtype):
            return Linked(value, repr(value))
        if isinstance(value, tuple):
            kind, items = self.link(type(value), {}, lanes), self._each(value, lanes)
            copy = tuple.__new__(type(value), [item.value for item in items])
            return whole(copy, "tuple", [kind, *items])
        if isinstance(value, Enum):
            return whole(value, value.name, [self.link(type(value), {}, lanes)])
        if is_jitted(value):
            return self.link(value.py_func, uses, lanes)
        if isinstance(value, MethodType) and isinstance(value.__func__, FunctionType):
            raise KernelError(
                "a kernel cannot use `self`: make it a @staticmethod, and put the parameters "
                f"that it needs in the state{place(value.__func__.__code__)}"
            )
        if isinstance(value, type) and (known := self._class(value, lanes)):
            return known
        if isinstance(value, BuiltinFunctionType | np.ufunc | numba.types.Type):
            return Linked(value, digest_of(getattr(value, "__module__", ""), value))
        if uses.keys() - {WHOLE}:
            return self._namespace(value, uses, lanes)
        return self._wrapped(value, lanes)

    def opaque(self, value: object) -> Linked:
        """Something that cannot be looked into, and so stands only for itself."""
        _OPAQUE[id(value)] = value
        return Linked(value, f"object {id(value)}", Reuse.PROCESS)

    def _each(self, values: Any, lanes: bool) -> list[Linked]:
        return [self.link(value, {}, lanes) for value in values]

    def _function(self, function: FunctionType, lanes: bool) -> Linked:
        code, scope = function.__code__, function.__globals__
        if function in self._callers:
            raise KernelError(f"a kernel cannot be recursive{place(code)}")
        self._callers.append(function)
        summary, own = summarise(code), not _is_built_in(scope.get("__name__"))
        lanes |= own and "lanewise" in vars(function)
        used = {
            name: self.link(scope[name], uses, lanes)
            for name, uses in summary.globals.items()
            if name in scope
        }
        cells = [
            self.link(cell.cell_contents, summary.cells.get(name, {}), lanes)
            for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True)
        ]
        keywords = function.__kwdefaults__ or {}
        defaults = self._each(function.__defaults__ or (), lanes)
        keyword_defaults = self._each(keywords.values(), lanes)
        self._callers.pop()

        inline, checked = "cold" not in vars(function), self._check_all or (own and not lanes)
        located = own and self.with_lines
        lines = (code.co_filename, code.co_firstlineno, code.co_linetable) if located else None
        identity = summary.digest, code.co_qualname, lines, inline, checked, *used, None, *keywords
        parts = [*used.values(), *cells, *defaults, *keyword_defaults]
        key = identity, *[(part.digest, part.reuse) for part in parts]
        if key in _BUILT_IN:
            return _BUILT_IN[key]

        # Numba imports a function's module when it loads it from the cache, so name this one.
        names = {"__name__": __name__} | {name: item.value for name, item in used.items()}
        copy = FunctionType(
            code,
            names,
            function.__name__,
            tuple(item.value for item in defaults),
            tuple(CellType(cell.value) for cell in cells),
        )
        copy.__kwdefaults__ = {k: v.value for k, v in zip(keywords, keyword_defaults, strict=True)}
        linked = whole(_dispatcher(copy, inline, checked, own), identity, parts)
        if own:
            return linked._replace(reuse=min(linked.reuse, Reuse.CODE), kernels=(code,))
        return _BUILT_IN.setdefault(key, linked) if linked.reuse == Reuse.DISPATCHER else linked

    def _namespace(self, value: object, uses: Uses, lanes: bool) -> Linked:
        """A module, class or settings object, as a module of just the attributes that are read."""
        used = {
            name: self.link(getattr(value, name), further, lanes)
            for name, further in uses.items()
            if hasattr(value, name)
        }
        stand_in = ModuleType(getattr(value, "__name__", type(value).__name__))
        vars(stand_in).update({name: item.value for name, item in used.items()})
        return whole(stand_in, list(used), list(used.values()))

    def _class(self, kind: type[Any], lanes: bool) -> Linked | None:
        """The classes that Numba understands: libraries', named tuples, enums and exceptions."""
        name = f"{kind.__module__}.{kind.__qualname__}"
        if is_library(getattr(sys.modules.get(kind.__module__), "__dict__", {})):
            return Linked(kind, name)
        if issubclass(kind, Enum):
            fields, members = (), {key: item.value for key, item in kind.__members__.items()}
        elif issubclass(kind, tuple | BaseException):
            fields, members = getattr(kind, "_fields", ()), getattr(kind, "_field_defaults", {})
        else:
            return None
        built_in = _is_built_in(kind.__module__)
        declared = inspect.get_annotations(kind) if built_in and members else {}
        identity = name, issubclass(kind, int), fields, list(members), declared
        linked = whole(kind, identity, self._each(members.values(), lanes))
        if members and issubclass(kind, tuple):
            linked = linked._replace(value=constructor(kind, typed=built_in))
        if built_in:
            return linked
        if issubclass(kind, BaseException):
            return self.opaque(kind)  # the code raises this very class, not a later one of its name
        return linked._replace(reuse=min(linked.reuse, Reuse.CODE))

    def _wrapped(self, value: object, lanes: bool) -> Linked:
        """Intrinsics and libraries' wrapped functions; anything else cannot be looked into."""
        function = inspect.unwrap(value) if callable(value) else None
        if isinstance(function, FunctionType):
            module = function.__globals__.get("__name__", "")
            if is_library(function.__globals__):
                return Linked(value, f"{module}.{function.__qualname__}")
            if _is_built_in(module):
                cells = self._each([c.cell_contents for c in function.__closure__ or ()], lanes)
                return whole(value, (function.__qualname__, _digest_of_module(module)), cells)
        return self.opaque(value)


def resolved(value: Any) -> Any:
    """What a `lazy import` stands for: a module's globals hold a proxy until Python reads it."""
    if isinstance(value, LazyImportType):
        with contextlib.suppress(ImportError):  # code that needs it will meet this itself
            return value.resolve()
        return None
    return value


def whole(value: Any, identity: object, parts: list[Linked]) -> Linked:
    return Linked(
        value,
        digest_of(identity, [part.digest for part in parts]),
        min([part.reuse for part in parts], default=Reuse.DISPATCHER),
        tuple(code for part in parts for code in part.kernels),
    )


def _array(array: Any) -> Linked:
    """A copy, since Numba reads a constant only when it compiles, which may be later."""
    digest = f"{array.dtype}{array.shape}{hashlib.sha256(array.tobytes()).hexdigest()}"
    reuse = Reuse.PROCESS if array.nbytes > _LARGEST_CONSTANT else Reuse.DISPATCHER
    return Linked(array.copy(), f"{type(array).__name__}{digest}", reuse)


def _dispatcher(function: FunctionType, inline: bool, checked: bool, own: bool) -> Any:
    # Numba's symbols leave out the fields of named tuples, and cached code brings its symbols
    # from other processes. Where two were the same, one would silently stand in for the other.
    function.__qualname__ = f"{function.__name__}_{secrets.token_hex(8)}"
    return numba.njit(
        function,
        error_model="numpy",
        forceinline=inline,
        boundscheck=checked,
        no_cpython_wrapper=True,
        no_cfunc_wrapper=True,
        pipeline_class=LocatingCompiler if own else CalleeCompiler,
    )


def _is_built_in(module: str | None) -> bool:
    return (module or "").startswith("unswayed.")


def is_library(scope: dict[str, Any]) -> bool:
    """Whether Numba has its own implementations for the module with these globals."""
    return _is_library_file(scope.get("__name__") or "__main__", scope.get("__file__") or "")


@functools.cache
def _is_library_file(module: str, file: str) -> bool:
    return is_standard(module, file) or module.partition(".")[0] in ("numpy", "numba", "scipy")


@functools.cache
def _digest_of_module(name: str) -> str:
    """An intrinsic generates code with its module's help, so the whole module counts."""
    module = sys.modules[name]
    # The file may have changed since the import, so what is in memory counts as well.
    members = [inspect.unwrap(member) for member in vars(module).values() if callable(member)]
    codes = [summarise(f.__code__).digest for f in members if isinstance(f, FunctionType)]
    numbers = {key: item for key, item in vars(module).items() if isinstance(item, int | float)}
    return digest_of(Path(module.__file__ or name).read_bytes(), codes, numbers)
