"""A loop over a batch's runs that LLVM may turn into vector instructions, a run to a lane.

Every operation stays the IEEE one that the scalar loop would do, so results do not change.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

RUN_LANES = 8  # doubles in the widest vector
WIDEST_BATCH = 7 * RUN_LANES


def lanewise[Function: Callable[..., Any]](kernel: Function) -> Function:
    """Promise that a kernel writes to its own run's entries only, with no shared scratch space.

    It is then vectorised across runs, if it has no loop of unknown length, call or `raise`.
    """
    vars(kernel)["lanewise"] = True
    return kernel


def is_lanewise(*kernels: Callable[..., Any]) -> bool:
    return all(hasattr(kernel, "lanewise") for kernel in kernels)


def run_loop(*kernels: Callable[..., Any]) -> Any:
    """`loop(step, runs, arguments)`: call `step(run, *arguments)` for each run; was any true?"""
    return _in_lanes if is_lanewise(*kernels) else _in_turn


def _in_turn(step: Callable[..., bool], runs: int, arguments: tuple[Any, ...]) -> bool:
    flagged = False
    for run in range(runs):
        flagged |= step(run, *arguments)
    return flagged


class _Distinct(ir.MDValue):  # type: ignore[misc]
    """A metadata node that equals no other, which llvmlite cannot write by itself."""

    def __init__(self, module: Any, *operands: Any) -> None:
        super().__init__(module, (self, *operands) if operands else (), str(len(module.metadata)))

    def descr(self, buffer: list[str]) -> None:
        buffer.append("distinct ")
        super().descr(buffer)

    __hash__, __eq__ = object.__hash__, object.__eq__


@intrinsic  # type: ignore[untyped-decorator]
def _in_lanes(typing: Any, step: Any, _runs: Any, arguments: Any) -> Any:
    signature = step.get_call_type(typing, (types.int64, *arguments), {})

    def generate(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        module, accesses = builder.module, _Distinct(builder.module)
        flagged = cgutils.alloca_once_value(builder, cgutils.false_bit)
        values = cgutils.unpack_tuple(builder, args[2])
        with cgutils.for_range(builder, args[1]) as loop:
            body = builder.block
            flag = context.get_function(step, signature)(builder, [loop.index, *values])
            builder.store(builder.or_(builder.load(flagged), flag), flagged)
            latch = builder.block
        # Inlining hands the call's access group on to every load and store inside it.
        for instruction in body.instructions:
            if isinstance(instruction, ir.CallInstr):
                instruction.set_metadata("llvm.access.group", accesses)
        hints = [
            ["llvm.loop.parallel_accesses", accesses],
            ["llvm.loop.interleave.count", ir.IntType(32)(1)],
            ["llvm.loop.unroll.disable"],
        ]
        latch.terminator.set_metadata(
            "llvm.loop", _Distinct(module, *map(module.add_metadata, hints))
        )
        return builder.load(flagged)

    return types.boolean(step, types.int64, arguments), generate
