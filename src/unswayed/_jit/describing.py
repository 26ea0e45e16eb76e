"""A digest of any Python code and what it refers to, for telling whether results are stale.

`linking` digests kernels. This takes the same walk through code that is never compiled, such as
a `start` method, which may recurse and may read dictionaries and objects.
"""

import contextlib
import dis
import hashlib
import inspect
import io
import pickle
import sys
from collections.abc import Iterator
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from unswayed._jit.bytecode import WHOLE, Uses, summarise
from unswayed._jit.linking import Linked, Linker, resolved, whole
from unswayed.core.installed import is_users_own


def describe(value: object) -> str:
    """A digest that is the same in every process, wherever the code's file lies."""
    return _Describer().link(value, {}, False).digest


class _Describer(Linker):
    with_lines = False

    def __init__(self) -> None:
        super().__init__()
        self._open: list[int] = []

    def link(self, value: Any, uses: Uses, lanes: bool) -> Linked:
        value = resolved(value)
        if isinstance(value, FunctionType | ModuleType | type) and (release := _release(value)):
            code = summarise(value.__code__).digest if isinstance(value, FunctionType) else None
            return whole(value, (release, value.__name__, code), [])
        # A library's object counts as a whole: `frame.loc` alone would say nothing of the data.
        uses = uses if isinstance(value, ModuleType | type) or not _release(type(value)) else {}
        if WHOLE in uses:
            uses = {name: further for name, further in uses.items() if name != WHOLE}
            if uses:
                return whole(value, WHOLE, [self.link(value, u, lanes) for u in ({}, uses)])
        if id(value) in self._open and not uses:
            return Linked(value, f"cycle {self._open.index(id(value))}")
        self._open.append(id(value) if not uses else 0)
        try:
            if isinstance(value, FunctionType):
                imported = self._contents(value, *_imports(value.__code__, value.__globals__))
                return whole(value, "function", [super().link(value, uses, lanes), imported])
            if isinstance(value, np.ndarray) and value.dtype == object:
                return self._contents(value, value.tolist())
            if isinstance(value, dict | frozendict):
                return self._contents(value, *value.items())
            if isinstance(value, list):
                return self._contents(value, *value)
            if isinstance(value, set | frozenset):
                return self._contents(value, *sorted(value, key=repr))
            if isinstance(value, MethodType):
                return self._contents(value, value.__func__, value.__self__)
            if isinstance(value, staticmethod | classmethod):
                return self._contents(value, value.__func__)
            if isinstance(value, property):
                return self._contents(value, value.fget)
            return super().link(value, uses, lanes)
        finally:
            self._open.pop()

    def opaque(self, value: object) -> Linked:
        kind = value if isinstance(value, type) else type(value)
        if callable(value) and (wrapped := inspect.unwrap(value)) is not value:
            return self._contents(value, wrapped)
        if _release(kind):
            return Linked(value, _Pickler(self).digest(value))
        members = {
            name: member
            for name, member in getattr(value, "__dict__", {}).items()
            if name in ("__init__", "__call__") or not name.startswith(("__", "_abc"))
        }
        parents = kind.__bases__ if value is kind else (kind,)
        return self._contents(value, kind.__qualname__, members, parents)

    def _contents(self, value: object, *parts: object) -> Linked:
        return whole(value, type(value).__name__, [self.link(part, {}, False) for part in parts])


class _Pickler(pickle.Pickler):
    """Digests a library's object, such as a data frame, whose `repr` leaves most of it out."""

    def __init__(self, describer: _Describer) -> None:
        self._describer, self._bytes = describer, io.BytesIO()
        super().__init__(self._bytes)

    def persistent_id(self, value: object) -> str | None:
        is_code = isinstance(value, FunctionType | type)  # which pickle would give by name alone
        return self._describer.link(value, {}, False).digest if is_code else None

    def digest(self, value: object) -> str:
        try:
            self.dump(value)
        except Exception:  # a lock or an open file; each library refuses in its own way
            return repr(value)
        return hashlib.sha256(self._bytes.getvalue()).hexdigest()


def _imports(code: CodeType, scope: dict[str, Any]) -> Iterator[object]:
    """What the `import` statements within a function bring in; of users' modules, everything."""
    steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
    for level, names, step in zip(steps, steps[1:], steps[2:], strict=False):
        if step.opname == "IMPORT_NAME":
            with contextlib.suppress(ImportError):  # the function itself will meet this
                wanted = names.argval or ("__name__",)  # which gives `b` for `import a.b`
                module = __import__(step.argval, scope, None, wanted, level.argval)
                for found in module, *(getattr(module, name, None) for name in wanted):
                    if isinstance(found, ModuleType):
                        yield found if _release(found) else _members(found)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _imports(constant, scope)


def _members(module: ModuleType) -> dict[str, object]:
    return {name: value for name, value in vars(module).items() if not name.startswith("__")}


def _release(value: FunctionType | ModuleType | type) -> str | None:
    """The module and version of what is installed, where the walk ends; None for users' own."""
    if isinstance(value, FunctionType):
        scope = value.__globals__
    else:
        module = value if isinstance(value, ModuleType) else sys.modules.get(value.__module__)
        scope = getattr(module, "__dict__", {})
    if is_users_own(scope):
        return None
    name = scope["__name__"]
    return f"{name} {getattr(sys.modules.get(name.partition('.')[0]), '__version__', '')}"
