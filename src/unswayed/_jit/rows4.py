"""`vector4` along rows of any length and alignment, for the contextual kernels."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from unswayed._jit.vector4 import LANES, LANES_TYPE, holds_lanes

_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_INDEX, _WORD = ir.IntType(32), ir.IntType(64)
_HALF_WORDS = ir.VectorType(_INDEX, LANES)
_GOLDEN = 0x9E3779B9


def _start(context: Any, builder: Any, kind: Any, array: Any, first: Any, count: Any) -> Any:
    array = context.make_array(kind)(context, builder, array)
    if context.enable_boundscheck:
        used = builder.select(builder.icmp_signed("<", count, _WORD(LANES)), count, _WORD(LANES))
        with builder.if_then(builder.icmp_signed(">", used, _WORD(0))):
            for index in first, builder.add(first, builder.sub(used, _WORD(1))):
                cgutils.do_boundscheck(context, builder, index, array.nitems)
    return builder.gep(array.data, [first])


def _partial_lanes(builder: Any, count: Any) -> Any:
    """Yield each lane but the last, with the builder inside a test that it is below `count`."""
    for lane in range(LANES - 1):
        with builder.if_then(builder.icmp_signed(">", count, _WORD(lane))):
            yield lane


@intrinsic  # type: ignore[untyped-decorator]
def load_from(_typing: Any, array: Any, _first: Any, _count: Any, _fill: Any) -> Any:
    """`array.ravel()[first : first + count][:LANES]`, with `fill` in any lanes left over."""

    def generate(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        start, result = (
            _start(context, builder, array, *args[:3]),
            cgutils.alloca_once(builder, _VECTOR),
        )
        with builder.if_else(builder.icmp_signed(">=", args[2], _WORD(LANES))) as (whole, part):
            with whole:
                builder.store(
                    builder.load(builder.bitcast(start, _VECTOR.as_pointer()), align=8), result
                )
            with part:
                builder.store(_everywhere(builder, args[3]), result)
                for lane in _partial_lanes(builder, args[2]):
                    number = builder.load(builder.gep(start, [_WORD(lane)]))
                    builder.store(
                        builder.insert_element(builder.load(result), number, _INDEX(lane)), result
                    )
        return builder.load(result)

    signature = LANES_TYPE(array, types.int64, types.int64, types.float64)
    return (signature, generate) if holds_lanes(array) else None


@intrinsic  # type: ignore[untyped-decorator]
def store_from(_typing: Any, array: Any, _first: Any, _count: Any, _lanes: Any) -> Any:
    """Write the first `count` lanes, or all, to `array.ravel()[first:]`."""

    def generate(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        start = _start(context, builder, array, *args[:3])
        with builder.if_else(builder.icmp_signed(">=", args[2], _WORD(LANES))) as (whole, part):
            with whole:
                builder.store(args[3], builder.bitcast(start, _VECTOR.as_pointer()), align=8)
            with part:
                for lane in _partial_lanes(builder, args[2]):
                    number = builder.extract_element(args[3], _INDEX(lane))
                    builder.store(number, builder.gep(start, [_WORD(lane)]))
        return context.get_dummy_value()

    signature = types.none(array, types.int64, types.int64, LANES_TYPE)
    return (signature, generate) if holds_lanes(array) else None


@intrinsic  # type: ignore[untyped-decorator]
def sums(_typing: Any, _a: Any, _b: Any, _c: Any, _d: Any) -> Any:
    """The sum of each argument's lanes, one in each lane."""

    def generate(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        def added(left: Any, right: Any, *orders: list[int]) -> Any:
            picks = (builder.shuffle_vector(left, right, _HALF_WORDS(order)) for order in orders)
            return builder.fadd(*picks)

        halves = (added(*pair, [0, 4, 2, 6], [1, 5, 3, 7]) for pair in (args[:2], args[2:]))
        return added(*halves, [0, 1, 6, 7], [2, 3, 4, 5])

    return LANES_TYPE(*[LANES_TYPE] * 4), generate


@intrinsic  # type: ignore[untyped-decorator]
def scrambled(_typing: Any, _key: Any, _row: Any) -> Any:
    """Four random whole numbers in [−2³¹, 2³¹): a keyed hash of `LANES * row` and the next three.

    It is Wellons's lowbias32, with a half of the key mixed in before each multiplication. It is
    several times faster than four draws from a stream, whose 64-bit products do not vectorise.
    """

    def generate(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        def half(word: Any) -> Any:
            return _everywhere(builder, builder.trunc(word, _INDEX))

        def folded(x: Any, shift: int) -> Any:
            return builder.xor(x, builder.lshr(x, _HALF_WORDS([shift] * LANES)))

        key, row = args
        first = builder.add(key, builder.mul(row, _WORD(LANES * _GOLDEN)))
        x = builder.add(half(first), _HALF_WORDS([lane * _GOLDEN % 2**32 for lane in range(LANES)]))
        x = builder.mul(folded(x, 16), _HALF_WORDS([0x7FEB352D] * LANES))
        x = builder.xor(x, half(builder.lshr(key, _WORD(32))))
        x = builder.mul(folded(x, 15), _HALF_WORDS([0x846CA68B] * LANES))
        return builder.sitofp(folded(x, 16), _VECTOR)

    return LANES_TYPE(types.int64, types.int64), generate


def _everywhere(builder: Any, number: Any) -> Any:
    empty = ir.Constant(ir.VectorType(number.type, LANES), ir.Undefined)
    first = builder.insert_element(empty, number, _INDEX(0))
    return builder.shuffle_vector(first, empty, _HALF_WORDS(None))
