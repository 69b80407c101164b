"""numba's compiler, without the work whose result nothing would use."""

import gc
from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _InlinedCode(JITCodeLibrary):  # type: ignore[misc]
    """LLVM code that is only ever linked into a kernel's, so it has no addresses."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        return 0

    @property
    def codegen(self) -> Any:
        return self

    def set_env(self, name: str, environment: Any) -> None:
        pass


class KernelCompiler(Compiler):  # type: ignore[misc]
    code = JITCodeLibrary

    def compile_extra(self, function: Any) -> Any:
        self.state.library = self.code(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        was_collecting = gc.isenabled()
        gc.disable()  # it would search millions of objects that are still in use
        try:
            return super().compile_extra(function)
        finally:
            if was_collecting:
                gc.enable()


class InlineCompiler(KernelCompiler):
    """numba would optimise and assemble a function by itself, and then again inside each of its callers."""

    code = _InlinedCode
