"""Compile users' functions so that their mistakes come back short, and with their own line."""

import dis
import linecache
import random
import re
import textwrap
from types import CodeType, FunctionType
from typing import Any

import numpy as np
from numba.core import callconv, compiler, cpu, errors, ir, lowering, typed_passes, types
from numba.core.compiler_machinery import register_pass

from unswayed.core.errors import InputError

COMPILE_ERRORS = (errors.NumbaError, errors.UnsupportedBytecodeError, NotImplementedError)

_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_HEADING = re.compile(r"Failed in \w+ mode pipeline.*")
_DETAILS = re.compile(r"^\s*(There are \d+ candidate|During:|File \")|\. Raised from", re.MULTILINE)
_MEMBER_TYPES = re.compile(r"\b([A-Z]\w*)\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)")
_NO_MATCH = re.compile(r"No implementation of function .*? found for signature:\s*>>>", re.DOTALL)
_REJECTION = re.compile(r"raised a specific error:\s*\w+: (?!Failed in)(.+)")


class KernelError(InputError):
    """A kernel does not compile, or its state cannot be used."""


class OutOfBoundsError(KernelError, IndexError):
    """A kernel reached outside an array."""


def place(code: CodeType, line: int | None = None) -> str:
    """A line of `code`, by default its `def`, as a traceback would show it."""
    if line is None:
        line = code.co_firstlineno
        while linecache.getline(code.co_filename, line).lstrip().startswith("@"):
            line += 1
    source = linecache.getline(code.co_filename, line).strip()
    return (
        f'\n  File "{code.co_filename}", line {line}, in {code.co_qualname}\n    {source}'.rstrip()
    )


def reason(error: Exception) -> str:
    """The one sentence that matters in an error of Numba's."""
    report = _COLOUR.sub("", str(error))
    text = _NO_MATCH.sub("cannot call", _DETAILS.split(_HEADING.sub("", report))[0]).strip()
    if rejection := _REJECTION.search(report):
        text += f": {rejection[1]}"
    return textwrap.shorten(_MEMBER_TYPES.sub(r"\1", text), 300)


def _refusal(cause: str, code: CodeType, line: int | None = None) -> KernelError:
    # Not an error of Numba's own, so the callers do not wrap it in their pages of types.
    return KernelError(f"a kernel does not compile: {cause}{place(code, line)}")


class _LocatedExceptions(callconv.CPUCallConv):  # type: ignore[misc]
    def return_user_exc(
        self, builder: Any, exc: Any, exc_args: Any = None, loc: Any = None, func_name: Any = None
    ) -> None:
        if exc is IndexError and loc is None:  # a bounds check, and not the user's own `raise`
            at = place(self.context.code, self.context.line)
            exc, exc_args = OutOfBoundsError, (f"an index is out of bounds{at}",)
        super().return_user_exc(builder, exc, exc_args, loc, func_name)


class _LocatedContext(cpu.CPUContext):  # type: ignore[misc]
    call_conv = property(_LocatedExceptions)


class _LocatedLower(lowering.Lower):  # type: ignore[misc]
    def lower_inst(self, inst: Any) -> None:
        self.context.__class__ = _LocatedContext  # on this function's own copy of the context
        self.context.code, self.context.line = self.func_ir.func_id.code, inst.loc.line
        try:
            self._refuse_pitfalls(inst)
            super().lower_inst(inst)
        except COMPILE_ERRORS as error:
            raise _refusal(reason(error), self.context.code, inst.loc.line) from None

    def _refuse_pitfalls(self, inst: Any) -> None:
        if not isinstance(inst, ir.Assign | ir.SetAttr):
            return
        kind = self.typeof(inst.target.name)
        if isinstance(inst, ir.SetAttr) and isinstance(kind, types.BaseNamedTuple):
            raise errors.UnsupportedError(
                f"the field {inst.attr!r} cannot be assigned. Keep whatever changes in an array, "
                f"and assign to `{inst.attr}[run]`"
            )
        owner = isinstance(kind, types.Function) and getattr(kind.typing_key, "__self__", None)
        if isinstance(owner, np.random.RandomState | random.Random):
            raise errors.UnsupportedError(
                "this generator ignores the seed. Draw from the stream, as in `uniform(stream)`"
            )


@register_pass(mutates_CFG=True, analysis_only=False)
class _LocatedLowering(typed_passes.NativeLowering):  # type: ignore[misc]
    _name = "unswayed_located_lowering"
    lowering_class = _LocatedLower


class LocatingCompiler(compiler.Compiler):  # type: ignore[misc]
    """Numba's pipeline, with compile errors and failed bounds checks that name the line."""

    def define_pipelines(self) -> Any:
        [pipeline] = super().define_pipelines()
        pipeline.passes = [
            (_LocatedLowering if step is typed_passes.NativeLowering else step, description)
            for step, description in pipeline.passes
        ]
        pipeline.finalize()
        return [pipeline]

    def compile_extra(self, function: FunctionType) -> Any:
        code = function.__code__
        try:
            result = super().compile_extra(function)
        except errors.ForceLiteralArg:
            raise  # Numba's request to be called again
        except (*COMPILE_ERRORS, AttributeError) as error:
            raise _refusal(reason(error), code, _line(error, code)) from None
        if isinstance(result.signature.return_type, types.Optional):
            raise _refusal("it returns a value on some paths and nothing on others", code)
        return result


def _line(error: Exception, code: CodeType) -> int | None:
    location = getattr(error, "loc", None)
    if location is not None and location.filename == code.co_filename:
        return int(location.line)
    if isinstance(error, AttributeError):  # a name that a module lacks
        reads = (step.positions for step in dis.get_instructions(code) if step.argval == error.name)
        return next((position.lineno for position in reads if position), None)
    # Some errors give their place only in words.
    stated = re.search(r"Raised from .*?(?:\(|line )(\d+)", str(error), re.DOTALL)
    return int(stated[1]) if stated else None
