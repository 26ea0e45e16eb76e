"""What a function's bytecode says: which outside names it reads, and a digest of itself."""

import dis
import functools
import hashlib
from types import CodeType
from typing import NamedTuple

type Uses = dict[str, Uses]
"""Names, each with the attributes that are read from it: `a.b.c` is {a: {b: {c: {WHOLE: {}}}}}."""

WHOLE = ""  # among the attributes, if the value itself is used too


class Summary(NamedTuple):
    digest: str
    globals: Uses
    cells: Uses


def digest_of(*parts: object) -> str:
    """A short content hash of values whose `repr` is stable."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:24]


@functools.lru_cache(maxsize=4096)
def summarise(code: CodeType) -> Summary:
    """The digest and the uses of `code`, with those of the functions defined inside it."""
    global_uses: Uses = {}
    cell_uses: Uses = {}
    _collect(code, global_uses, cell_uses)
    return Summary(digest_of(_describe(code)), global_uses, cell_uses)


def _collect(code: CodeType, global_uses: Uses, cell_uses: Uses) -> None:
    loaded: Uses | None = None
    for instruction in dis.get_instructions(code):
        operation, name = instruction.opname, instruction.argval
        if operation == "EXTENDED_ARG":
            continue
        if operation == "LOAD_ATTR" and loaded is not None:
            loaded = loaded.setdefault(name, {})
            continue
        if loaded is not None:
            loaded[WHOLE] = {}
        if operation in ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS"):
            loaded = global_uses.setdefault(name, {})
        elif operation in ("LOAD_DEREF", "LOAD_FROM_DICT_OR_DEREF"):
            loaded = cell_uses.setdefault(name, {})
        else:
            loaded = None
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            _collect(constant, global_uses, cell_uses)


def _describe(value: object) -> object:
    if isinstance(value, frozenset):  # its order differs between processes
        return sorted(map(repr, value))
    if not isinstance(value, CodeType):
        return value
    return (
        (value.co_code, value.co_exceptiontable, [_describe(item) for item in value.co_consts]),
        (value.co_names, value.co_varnames, value.co_freevars, value.co_cellvars),
        (value.co_argcount, value.co_posonlyargcount, value.co_kwonlyargcount, value.co_flags),
    )
