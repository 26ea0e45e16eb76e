"""What your own backup rule can do with `Lanes`, the values of four actions of one state."""

from unswayed._jit.elementary4 import exp, log
from unswayed._jit.vector4 import (
    Lanes,
    if_below,
    largest,
    load,
    maximum,
    minimum,
    spread,
    sqrt,
    store,
)

__all__ = [
    "Lanes",
    "exp",
    "if_below",
    "largest",
    "load",
    "log",
    "maximum",
    "minimum",
    "spread",
    "sqrt",
    "store",
]
