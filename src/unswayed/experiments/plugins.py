"""Load a user's Python file, which registers the components that it defines."""

import importlib.util
import sys
import traceback
from pathlib import Path

from unswayed.core.components import Component
from unswayed.core.errors import InputError


def load_plugin(path: Path) -> None:
    """Run `path` as a module. As in a script, it can import the files beside it."""
    path = path.resolve()
    name = f"unswayed_plugin_{path.stem}"
    spec = importlib.util.spec_from_file_location(name, path)
    if spec is None or not path.is_file():
        raise InputError(f"the plugin {path} is not a Python file")
    sys.path.append(str(path.parent))
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        # From the source: cached bytecode can miss an edit made within the same second.
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
    except Exception as error:
        frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename == str(path)]
        line = f", line {frames[-1].lineno}" if frames else ""
        raise InputError(f"the plugin {path}{line}: {type(error).__name__}: {error}") from None
    _refuse_clashes(vars(module), path)


def _refuse_clashes(members: dict[str, object], path: Path) -> None:
    for kind in members.values():
        if isinstance(kind, type) and issubclass(kind, Component) and not kind.is_built_in():
            namesake = kind.role().registered().get(kind.__name__)
            if namesake is not None and namesake.is_built_in():
                raise InputError(
                    f"the plugin {path}: {kind.__name__} is a built-in name; rename it"
                )
