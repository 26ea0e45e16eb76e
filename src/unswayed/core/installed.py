"""Whether a module was installed, and so is known by its version, or is a user's own code."""

import functools
import os
import sys
from pathlib import Path
from typing import Any

_STANDARD_LIBRARY = Path(os.__file__).parent


def is_users_own(scope: dict[str, Any]) -> bool:
    """Whether the module with these globals may change at any time, and be on no other machine."""
    package = (scope.get("__name__") or "").partition(".")[0]
    return package != "unswayed" and not is_installed(scope)


def is_installed(scope: dict[str, Any]) -> bool:
    """True of the standard library and of what an installer put in place, wherever that is."""
    name, file = scope.get("__name__") or "__main__", scope.get("__file__")
    if name == "__main__":  # under `python -m`, its file is the launcher's and not the user's
        return False
    return _is_installed(name, file) if file else is_standard(name, "")


def is_standard(module: str, file: str) -> bool:
    """Whether this is the standard library's module, and not a user's `code.py`, say."""
    named = module.partition(".")[0] in sys.stdlib_module_names - {"__main__"}
    return named and (not file.endswith(".py") or Path(file).is_relative_to(_STANDARD_LIBRARY))


@functools.cache
def _is_installed(module: str, file: str) -> bool:
    path = Path(file)
    if is_standard(module, file) or {"site-packages", "dist-packages"} & set(path.parts):
        return True
    # A folder on PYTHONPATH can hold both kinds; an installer lists its files in a RECORD.
    depth = module.count(".") + (path.stem == "__init__")
    return depth < len(path.parents) and path in _recorded(path.parents[depth])


@functools.cache
def _recorded(folder: Path) -> frozenset[Path]:
    records = (record.read_text("utf-8") for record in folder.glob("*.dist-info/RECORD"))
    return frozenset(
        folder / line.partition(",")[0] for record in records for line in record.splitlines()
    )
