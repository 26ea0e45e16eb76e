"""Settings as strict JSON data, and back. What JSON lacks is a table with a "$" key."""

import ast
import base64
import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from pydantic_core import to_jsonable_python


def encode(value: object, other: Callable[[object], object] = to_jsonable_python) -> Any:
    """`value` as JSON data. `other` turns what is no number, text, array or container."""
    match value:
        case np.ndarray() if not value.dtype.hasobject and value.dtype.names is None:
            content = base64.b64encode(value.tobytes()).decode()
            return {"$array": content, "dtype": value.dtype.str, "shape": list(value.shape)}
        case np.bool() | np.number():
            return encode(value.item(), other)
        case float() if not math.isfinite(value):
            return {"$float": repr(value)}
        case None | str() | int() | float():
            return to_jsonable_python(value)
        case list() | tuple():
            return [encode(item, other) for item in value]
        case Mapping() if all(type(key) is str and not key.startswith("$") for key in value):
            return {key: encode(item, other) for key, item in value.items()}
        case Mapping():
            return {"$items": encode(list(value.items()), other)}
    return other(value)


def decode(plain: object) -> Any:
    """The inverse of `encode`, except that a tuple comes back as a list."""
    match plain:
        case dict({"$array": content, "dtype": dtype, "shape": shape}):
            return np.frombuffer(base64.b64decode(content), str(dtype)).reshape(shape).copy()
        case dict({"$float": text}):
            return float(text)
        case dict({"$items": items}):
            return {tuple(k) if isinstance(k, list) else k: v for k, v in decode(items)}
        case dict():
            return {key: decode(item) for key, item in plain.items()}
        case list():
            return [decode(item) for item in plain]
    return plain


def parse_call(text: str) -> tuple[str, list[Any], dict[str, Any]]:
    """The name and arguments in "ExpRb(budget=500)". An argument that is no literal stays text."""

    def argument(node: ast.expr) -> Any:
        try:
            return ast.literal_eval(node)
        except ValueError:
            return ast.get_source_segment(text, node)

    match ast.parse(text, mode="eval").body:
        case ast.Call(ast.Name(name) | ast.Attribute(attr=name), positional, keywords):
            by_keyword = {str(keyword.arg): argument(keyword.value) for keyword in keywords}
            return name, [argument(node) for node in positional], by_keyword
    raise SyntaxError("not a call")
