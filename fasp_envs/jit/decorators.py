"""The decorators through which all compiled code goes."""

import contextlib
import hashlib
import zlib
from collections.abc import Callable
from functools import cache
from numbers import Number
from pathlib import Path
from typing import Any, cast

import numba
import numpy as np
from numba.extending import overload, register_jitable

from fasp_envs.jit.cache import MendingCache
from fasp_envs.jit.pipelines import InlineCompiler, KernelCompiler

# Kernels never allocate, so they do without reference counts, which would cost more than a game's step.
# No C code calls them, and a wrapper for that takes a fifth of their time to compile.
OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
INLINED = {"forceinline": True, "pipeline_class": InlineCompiler, **OPTIONS}


def inline[Function: Callable[..., Any]](function: Function) -> Function:
    """Let kernels call a plain function."""
    if "<locals>" in function.__qualname__:
        function.__qualname__ = _versioned_name(function)
    vars(function)["is_inlined"] = True
    register_jitable(**INLINED)(function)
    return function


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile on first use, release the GIL while running, and cache the machine code on disk."""
    function.__qualname__ = _versioned_name(function)
    compiled = numba.njit(nogil=True, pipeline_class=KernelCompiler, **OPTIONS)(function)
    with contextlib.suppress(RuntimeError):  # no folder is writable
        compiled._cache = MendingCache(function)
    return cast(Function, compiled)


def compiled_as[Function: Callable[..., Any]](stub: Callable[..., Any]) -> Callable[[Function], Function]:
    """Decorate a function from numba's argument types to the code that kernels inline in place of `stub`."""
    return cast(Any, overload(stub, jit_options=INLINED, strict=False))  # type: ignore[no-any-return]


def specialise(function: Callable[..., Any], *example: Any) -> Callable[..., Any]:
    """A kernel's entry point for arguments typed exactly like these. It skips numba's type checks."""
    signature = tuple(numba.typeof(argument) for argument in example)
    return cast(Callable[..., Any], cast(Any, function).compile(signature))


def _versioned_name(function: Any) -> str:
    """A kernel's key in the cache. It changes with the kernel's closure, and with whatever the kernel inlines."""
    return f"{function.__name__}_{hashlib.sha256(_ingredients(function, set()).encode()).hexdigest()[:16]}"


def _ingredients(function: Any, seen: set[Any]) -> str:
    seen.add(function)
    code = function.__code__
    used = [cell.cell_contents for cell in function.__closure__ or ()]
    used += [function.__globals__.get(name) for name in code.co_names]
    parts = [function.__module__, function.__name__, str(code.co_firstlineno), _checksum(code.co_filename)]
    return " ".join([*parts, *(_described(value, seen) for value in used)])


def _described(value: Any, seen: set[Any]) -> str:
    value = getattr(value, "py_func", value)  # a kernel may call another
    if isinstance(value, tuple):
        return f"({' '.join(_described(item, seen) for item in value)})"
    if isinstance(value, np.ndarray):
        return f"{value.dtype} {value.shape} {zlib.crc32(value.tobytes())}"
    if hasattr(value, "__code__") and value not in seen and _is_compiled_in(value):
        return _ingredients(value, seen)
    return repr(value) if isinstance(value, Number | str | None) else getattr(value, "__qualname__", "")


def _is_compiled_in(function: Any) -> bool:
    return bool(function.__module__.startswith("fasp_") or hasattr(function, "is_inlined"))


@cache
def _checksum(path: str) -> str:
    return str(zlib.crc32(Path(path).read_bytes()))
