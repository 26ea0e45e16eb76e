"""The few operations that Numba has no words for. They work in compiled code only."""

import functools
import inspect
from collections.abc import Iterator
from itertools import count
from typing import Any

from llvmlite import ir
from numba import typeof, types
from numba.core import cgutils, errors, imputils
from numba.extending import intrinsic, models, register_model
from numba.np.arrayobj import populate_array

FAN_OUT = 16  # a sum tree's children to a node, compared in one vector operation

_WORD = ir.IntType(64)
_DOUBLES = ir.VectorType(ir.DoubleType(), FAN_OUT)


class _Borrowed(types.NamedTuple):  # type: ignore[misc]
    """A named tuple from a frame, which is passed in one piece and has no references to count.

    Numba would otherwise write code for every member at every call, which slows compiling.
    """


@register_model(_Borrowed)
class _BorrowedModel(models.TupleModel):  # type: ignore[misc]
    def get_argument_type(self) -> Any:
        return self.get_value_type()

    def as_argument(self, builder: Any, value: Any) -> Any:
        return value

    from_argument = as_argument

    def traverse(self, builder: Any) -> list[Any]:
        return []


def _borrowed(kind: Any) -> Any:
    if not isinstance(kind, types.BaseTuple):
        return kind
    members = [_borrowed(member) for member in kind]
    if isinstance(kind, types.NamedTuple):
        return _Borrowed(members, kind.instance_class)
    return types.BaseTuple.from_types(members, getattr(kind, "instance_class", None))


def frame_reader(kind: Any) -> Any:
    """An intrinsic that rebuilds a value of Numba type `kind` from a routine's frame."""
    kind = _borrowed(kind)

    @intrinsic  # type: ignore[untyped-decorator]
    def read_frame(_typing: Any, address: Any) -> Any:
        def generate(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
            frame = builder.inttoptr(args[0], _WORD.as_pointer())
            words = (builder.load(builder.gep(frame, [_WORD(i)])) for i in count(1))
            return _rebuild(context, builder, kind, words)

        return kind(address), generate

    return read_frame


def _rebuild(context: Any, builder: Any, kind: Any, words: Iterator[Any]) -> Any:
    if isinstance(kind, types.BaseTuple):
        members = [_rebuild(context, builder, member, words) for member in kind]
        return context.make_tuple(builder, kind, members)
    if isinstance(kind, types.Float):
        return builder.bitcast(next(words), ir.DoubleType())
    if not isinstance(kind, types.Array):
        return context.cast(builder, next(words), types.int64, kind)
    array = context.make_array(kind)(context, builder)
    data = builder.inttoptr(next(words), array.data.type)
    shape = [next(words) for _ in range(kind.ndim)]
    strides = [_WORD(context.get_abi_sizeof(context.get_data_type(kind.dtype)))]
    for size in reversed(shape[1:]):
        strides.insert(0, builder.mul(strides[0], size))
    # Python owns the memory. With no owner here, LLVM drops all reference counting.
    populate_array(array, data, shape, strides, strides[-1], meminfo=None)
    return array._getvalue()


@functools.cache
def constructor(kind: type[Any], typed: bool) -> Any:
    """An intrinsic that builds a named tuple. Numba's own drops the fields left at default.

    If `typed`, fields annotated int or float get that type, so that `if` branches agree on it.
    """
    declared = inspect.get_annotations(kind) if typed else {}

    def member(name: str, given: Any) -> Any:
        whole = isinstance(given, types.Integer | types.Boolean)
        if declared.get(name) is int and whole:
            return types.int64
        if declared.get(name) is float and (whole or isinstance(given, types.Float)):
            return types.float64
        if declared.get(name) in (int, float):
            raise errors.TypingError(f"{name} should be {declared[name].__name__}, not {given}")
        return given

    def build(_typing: Any, *args: Any, **kwargs: Any) -> Any:
        given = {name: typeof(value) for name, value in kind._field_defaults.items()}
        try:
            given |= inspect.signature(kind).bind(*args, **kwargs).arguments
        except TypeError as error:
            raise errors.TypingError(str(error)) from None
        members = [member(name, given[name]) for name in kind._fields]
        result = types.BaseTuple.from_types(members, kind)

        def generate(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
            built = context.make_tuple(builder, result, values)
            return imputils.impl_ret_borrowed(context, builder, result, built)

        return result(*members), generate

    # Numba fills in keywords and defaults from this; the class takes the place of `_typing`.
    vars(build)["__signature__"], build.__name__ = inspect.signature(kind.__new__), kind.__name__
    return intrinsic(build)


@intrinsic  # type: ignore[untyped-decorator]
def call(_typing: Any, routine: Any, argument: Any) -> Any:
    """`call(routine, t)` runs a `Routine` from inside another. Exceptions pass through."""
    parameters = (types.int64, types.int64)

    def generate(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        convention = context.call_conv
        pointer = convention.get_function_type(types.none, parameters).as_pointer()
        function = builder.load(builder.inttoptr(args[0], pointer.as_pointer()))
        status, _ = convention.call_function(builder, function, types.none, parameters, args)
        with cgutils.if_unlikely(builder, status.is_error):
            convention.return_status_propagate(builder, status)
        return context.get_dummy_value()

    return types.none(*parameters), generate


@intrinsic  # type: ignore[untyped-decorator]
def fma(_typing: Any, _x: Any, _y: Any, _z: Any) -> Any:
    """`x * y + z` rounded once: faster than the two steps, and the same on every processor."""

    def generate(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return builder.fma(*args)

    return types.float64(types.float64, types.float64, types.float64), generate


@intrinsic  # type: ignore[untyped-decorator]
def count_at_most(_typing: Any, blocks: Any, run: Any, row: Any, limit: Any) -> Any:
    """`(blocks[run, row] <= limit).sum()` for rows of `FAN_OUT` doubles, without a branch."""

    def generate(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        values = builder.load(_row(context, builder, blocks, args), align=8)
        below = builder.fcmp_ordered("<=", values, _spread(builder, args[3]))
        return builder.zext(builder.ctpop(builder.bitcast(below, ir.IntType(FAN_OUT))), _WORD)

    return types.int64(blocks, types.int64, types.int64, types.float64), generate


@intrinsic  # type: ignore[untyped-decorator]
def add_after(_typing: Any, blocks: Any, run: Any, row: Any, column: Any, amount: Any) -> Any:
    """`blocks[run, row, column + 1:] += amount` for rows of `FAN_OUT` doubles, without a branch."""

    def generate(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        pointer = _row(context, builder, blocks, args)
        columns = ir.Constant(ir.VectorType(_WORD, FAN_OUT), list(range(FAN_OUT)))
        later = builder.icmp_signed(">", columns, _spread(builder, args[3]))
        values = builder.load(pointer, align=8)
        raised = builder.fadd(values, _spread(builder, args[4]))
        builder.store(builder.select(later, raised, values), pointer, align=8)
        return context.get_dummy_value()

    return types.none(blocks, types.int64, types.int64, types.int64, types.float64), generate


def _row(context: Any, builder: Any, kind: Any, args: Any) -> Any:
    array = context.make_array(kind)(context, builder, args[0])
    index, checked = [args[1], args[2], _WORD(0)], context.enable_boundscheck
    first = cgutils.get_item_pointer(context, builder, kind, array, index, boundscheck=checked)
    return builder.bitcast(first, _DOUBLES.as_pointer())


def _spread(builder: Any, scalar: Any) -> Any:
    empty = ir.Constant(ir.VectorType(scalar.type, FAN_OUT), ir.Undefined)
    first = builder.insert_element(empty, scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(
        first, empty, ir.Constant(ir.VectorType(ir.IntType(32), FAN_OUT), None)
    )
