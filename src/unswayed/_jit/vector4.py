"""`Lanes`: four doubles that compiled code treats as one number, one for each of four actions.

A state's actions mostly lead to the same few states, so a Bellman backup of four actions costs
about as much as a backup of one. Numba cannot find that by itself in such short loops. Lanes take
`+ - * /` with each other and with floats, and round exactly as four separate doubles would.
Everything here works in compiled code only.
"""

import functools
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

LANES = 4
type Lanes = Any

_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_WORDS = ir.VectorType(ir.IntType(64), LANES)
_INDEX = ir.IntType(32)
_BIAS = 2.0**52 + 1023  # adding it to a whole exponent leaves that exponent's bits lowest


class _LanesType(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__("Lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


LANES_TYPE = _LanesType()


def _shuffled(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(_INDEX, LANES), order))


def _vectors(context: Any, builder: Any, signature: Any, args: Any) -> list[Any]:
    """The arguments, with each plain number spread over the lanes."""
    vectors = []
    for kind, value in zip(signature.args, args, strict=True):
        if kind != LANES_TYPE:
            number = context.cast(builder, value, kind, types.float64)
            first = builder.insert_element(ir.Constant(_VECTOR, ir.Undefined), number, _INDEX(0))
            value = _shuffled(builder, first, [0] * LANES)
        vectors.append(value)
    return vectors


def _lanewise(emit: Callable[..., Any]) -> Callable[..., Any]:
    return lambda context, builder, *call: emit(builder, *_vectors(context, builder, *call))


def _define(operation: Any, instruction: Callable[..., Any]) -> None:
    def typer(left: Any, right: Any) -> Any:
        numeric = all(isinstance(kind, _LanesType | types.Number) for kind in (left, right))
        return LANES_TYPE if numeric and LANES_TYPE in (left, right) else None

    type_callable(operation)(lambda _context: typer)
    for kinds in (LANES_TYPE, LANES_TYPE), (LANES_TYPE, types.Number), (types.Number, LANES_TYPE):
        lower_builtin(operation, *kinds)(_lanewise(instruction))


_define(operator.add, ir.IRBuilder.fadd)
_define(operator.iadd, ir.IRBuilder.fadd)
_define(operator.sub, ir.IRBuilder.fsub)
_define(operator.mul, ir.IRBuilder.fmul)
_define(operator.truediv, ir.IRBuilder.fdiv)


def _lesser(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", left, right), left, right)


def _greater(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", left, right), left, right)


def _reduced(combine: Callable[..., Any]) -> Callable[..., Any]:
    def emit(builder: Any, vector: Any) -> Any:
        for order in [2, 3, 0, 1], [1, 0, 3, 2]:
            vector = combine(builder, vector, _shuffled(builder, vector, order))
        return builder.extract_element(vector, _INDEX(0))

    return _lanewise(emit)


def _llvm(name: str, builder: Any, *vectors: Any) -> Any:
    kind = ir.FunctionType(_VECTOR, [_VECTOR] * len(vectors))
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f64")
    return builder.call(function, vectors)


def _words(value: int) -> Any:
    return ir.Constant(_WORDS, [value] * LANES)


def _address(builder: Any, context: Any, kind: Any, array: Any, row: Any) -> Any:
    array = context.make_array(kind)(context, builder, array)
    if context.enable_boundscheck:
        cgutils.do_boundscheck(context, builder, row, builder.udiv(array.nitems, row.type(LANES)))
    return builder.gep(builder.bitcast(array.data, _VECTOR.as_pointer()), [row])


def holds_lanes(kind: Any) -> bool:
    return isinstance(kind, types.Array) and kind.dtype == types.float64 and kind.layout == "C"


@intrinsic  # type: ignore[untyped-decorator]
def load(_typing: Any, array: Any, _row: Any) -> Any:
    """`array.reshape(-1, LANES)[row]`."""

    def generate(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return builder.load(_address(builder, context, array, *args), align=8)

    return (LANES_TYPE(array, types.int64), generate) if holds_lanes(array) else None


@intrinsic  # type: ignore[untyped-decorator]
def store(_typing: Any, array: Any, _row: Any, _lanes: Any) -> Any:
    """`array.reshape(-1, LANES)[row] = lanes`."""

    def generate(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        builder.store(args[2], _address(builder, context, array, *args[:2]), align=8)
        return context.get_dummy_value()

    return (types.none(array, types.int64, LANES_TYPE), generate) if holds_lanes(array) else None


@intrinsic  # type: ignore[untyped-decorator]
def spread(_typing: Any, number: Any) -> Any:
    """`number` in every lane."""
    return LANES_TYPE(number), _lanewise(lambda _builder, vector: vector)


@intrinsic  # type: ignore[untyped-decorator]
def replaced(_typing: Any, _lanes: Any, _lane: Any, _number: Any) -> Any:
    """`lanes` with `number` in one lane."""

    def emit(builder: Any, vector: Any, lane: Any, number: Any) -> Any:
        chosen = builder.fcmp_ordered("==", lane, ir.Constant(_VECTOR, list(range(LANES))))
        return builder.select(chosen, number, vector)

    return LANES_TYPE(LANES_TYPE, types.int64, types.float64), _lanewise(emit)


@intrinsic  # type: ignore[untyped-decorator]
def minimum(_typing: Any, left: Any, right: Any) -> Any:
    """The lesser in each lane; `right` where `left` is NaN."""
    return LANES_TYPE(left, right), _lanewise(_lesser)


@intrinsic  # type: ignore[untyped-decorator]
def maximum(_typing: Any, left: Any, right: Any) -> Any:
    """The greater in each lane; `right` where `left` is NaN."""
    return LANES_TYPE(left, right), _lanewise(_greater)


@intrinsic  # type: ignore[untyped-decorator]
def sqrt(_typing: Any, lanes: Any) -> Any:
    """The square root of each lane."""
    return LANES_TYPE(lanes), _lanewise(functools.partial(_llvm, "sqrt"))


@intrinsic  # type: ignore[untyped-decorator]
def if_below(_typing: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    """`then if left < right else otherwise`, in each lane."""

    def emit(builder: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", left, right), then, otherwise)

    return LANES_TYPE(left, right, then, otherwise), _lanewise(emit)


@intrinsic  # type: ignore[untyped-decorator]
def largest(_typing: Any, _lanes: Any) -> Any:
    """The largest of the lanes."""
    return types.float64(LANES_TYPE), _reduced(_greater)


@intrinsic  # type: ignore[untyped-decorator]
def lanes_not_below(_typing: Any, left: Any, right: Any) -> Any:
    """A bit for each lane in which `left >= right`."""

    def emit(builder: Any, left: Any, right: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered(">=", left, right), ir.IntType(LANES))
        return builder.zext(bits, ir.IntType(64))

    return types.int64(left, right), _lanewise(emit)


@intrinsic  # type: ignore[untyped-decorator]
def any_below(_typing: Any, left: Any, right: Any) -> Any:
    """Whether `left < right` in some lane."""

    def emit(builder: Any, left: Any, right: Any) -> Any:
        below = builder.bitcast(builder.fcmp_ordered("<", left, right), ir.IntType(LANES))
        return builder.icmp_unsigned("!=", below, below.type(0))

    return types.boolean(left, right), _lanewise(emit)


@intrinsic  # type: ignore[untyped-decorator]
def fma(_typing: Any, left: Any, right: Any, added: Any) -> Any:
    """`left * right + added`, rounded once."""
    return LANES_TYPE(left, right, added), _lanewise(functools.partial(_llvm, "fma"))


@intrinsic  # type: ignore[untyped-decorator]
def binary_exponent(_typing: Any, lanes: Any) -> Any:
    """⌊log₂ x⌋ in each lane, for positive normal numbers."""

    def emit(builder: Any, vector: Any) -> Any:
        biased = builder.lshr(builder.bitcast(vector, _WORDS), _words(52))
        above_2_to_52 = builder.bitcast(builder.or_(biased, _words(0x433 << 52)), _VECTOR)
        return builder.fsub(above_2_to_52, ir.Constant(_VECTOR, [_BIAS] * LANES))

    return LANES_TYPE(lanes), _lanewise(emit)


@intrinsic  # type: ignore[untyped-decorator]
def power_of_two(_typing: Any, lanes: Any) -> Any:
    """2 to the power of each lane, for whole numbers from −1022 to 1023."""

    def emit(builder: Any, vector: Any) -> Any:
        biased = builder.fadd(vector, ir.Constant(_VECTOR, [_BIAS] * LANES))
        return builder.bitcast(builder.shl(builder.bitcast(biased, _WORDS), _words(52)), _VECTOR)

    return LANES_TYPE(lanes), _lanewise(emit)
