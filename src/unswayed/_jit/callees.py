"""Compile a built-in function only as far as its callers need it: to tidy LLVM IR.

Numba would optimise each function fully and make machine code for it, and do both again inside
every caller. Here that happens once, for the whole routine.
"""

from types import FunctionType
from typing import Any

from llvmlite import binding
from numba.core import codegen, compiler


class _CalleeLibrary(codegen.JITCodeLibrary):  # type: ignore[misc]
    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        """Cheap passes that shrink the code, which is copied into each caller."""
        passes = binding.create_new_module_pass_manager()
        passes.add_always_inliner_pass()
        passes.add_global_dead_code_eliminate_pass()
        passes.add_sroa_pass()
        passes.add_simplify_cfg_pass()
        passes.add_instruction_combine_pass()
        passes.add_simplify_cfg_pass()
        passes.add_refprune_pass()
        passes.run(self._final_module, self._codegen._pass_builder())

    def _finalize_final_module(self) -> None:
        self._finalized = True


class CalleeCompiler(compiler.Compiler):  # type: ignore[misc]
    """Numba's pipeline, for a function that only compiled code calls."""

    def compile_extra(self, function: FunctionType) -> Any:
        state = self.state
        state.flags.no_compile = True
        state.library = _CalleeLibrary(state.targetctx.codegen(), function.__qualname__)
        result = super().compile_extra(function)
        # Callers find the code by its entry point, which must be a C function but is never called.
        handle = object().__sizeof__
        state.targetctx.insert_user_function(handle, result.fndesc, [result.library])
        return result._replace(entry_point=handle)
