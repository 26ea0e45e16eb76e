"""Content keys for code, settings and data, so that a stale unit is never reused."""

import functools
import hashlib
import inspect
import os
import pickle
import sys
from importlib import metadata
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from unswayed._jit.bytecode import digest_of
from unswayed._jit.describing import describe
from unswayed._version import __version__
from unswayed.core.components import Component
from unswayed.core.installed import is_users_own
from unswayed.experiments.problems import PROBLEMS

_PACKAGE = Path(__file__).parents[1]


@functools.cache
def versions() -> dict[str, str]:
    """The releases that the numbers depend on."""
    libraries = ("numpy", "numba", "scipy", "scikit-learn")
    return {"unswayed": __version__} | {name: metadata.version(name) for name in libraries}


@functools.cache
def engine_fingerprint(problem: str) -> str:
    """The source of the engine for `problem` and of its built-in components, with `versions`."""
    files = [
        file for name in PROBLEMS[problem].packages for file in (_PACKAGE / name).rglob("*.py")
    ]
    sources = sorted((file.relative_to(_PACKAGE).as_posix(), _text(file)) for file in files)
    return digest_of(versions(), sources)


def component_fingerprint(component: Component, classes: dict[type, str]) -> str:
    """A component's code, settings and data. `classes` remembers the code's keys."""
    kind = type(component)
    if kind not in classes:
        classes[kind] = kind.__name__ if kind.is_built_in() else _class_fingerprint(kind)
    # Your own component may open a file only when it starts, and know it by a plain string.
    texts = [] if kind.is_built_in() else _texts(component.settings())
    files = [_file_hash(Path(text)) for text in texts if os.path.isfile(text)]  # noqa: PTH113
    return digest_of(classes[kind], _content(vars(component), classes), *files)


def _texts(value: object) -> list[str]:
    if isinstance(value, dict | list | tuple):
        items = value.values() if isinstance(value, dict) else value
        return [text for item in items for text in _texts(item)]
    return [value] if isinstance(value, str) else []


def users_modules(kind: type) -> list[ModuleType]:
    """The modules outside installed packages that define a class, or that those import."""
    found: dict[str, ModuleType] = {}
    waiting: list[object] = list(kind.__mro__)
    while waiting:
        module = inspect.getmodule(waiting.pop())
        file = getattr(module, "__file__", None)
        if module is None or file is None or module.__name__ in found:
            continue
        if is_users_own(vars(module)):
            found[module.__name__] = module
            members = [_member(module, name) for name in list(vars(module))]
            waiting += [v for v in members if callable(v) or inspect.ismodule(v)]
    return [found[name] for name in sorted(found)]


def _member(module: ModuleType, name: str) -> object:
    """It carries out a lazy import, which may be of something optional."""
    try:
        return getattr(module, name)
    except ImportError:
        return None


def _class_fingerprint(kind: type[Component]) -> str:
    """Both what is in memory, which covers a notebook, and the files, which cover the rest."""
    own = [base for base in kind.__mro__ if issubclass(base, Component) and not base.is_built_in()]
    members = {
        (base.__name__, name): describe(member)
        for base in own
        for name, member in vars(base).items()
        if not name.startswith(("__", "_abc")) or name == "__post_init__"
    }
    # A script that defines a component also holds the experiment, which may grow freely.
    modules = [m for m in users_modules(kind) if m is not sys.modules["__main__"]]
    files = [Path(module.__file__ or "") for module in modules]
    return digest_of(kind.__name__, members, [_file_hash(file) for file in files if file.is_file()])


def _content(value: Any, classes: dict[type, str]) -> object:
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, dict):
        return [(str(key), _content(item, classes)) for key, item in value.items()]
    if isinstance(value, list | tuple):
        return [_content(item, classes) for item in value]
    if isinstance(value, Component):
        return component_fingerprint(value, classes)
    if isinstance(value, Path):
        return _file_hash(value) if value.is_file() else str(value)
    if isinstance(value, np.ndarray) and value.dtype != object:
        return str(value.dtype), value.shape, hashlib.sha256(value.tobytes()).hexdigest()
    if isinstance(value, FunctionType):
        return describe(value)
    return hashlib.sha256(pickle.dumps(value)).hexdigest()


def _text(file: Path) -> str:
    return file.read_text(encoding="utf-8")  # as text, so that line endings do not count


def _file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
