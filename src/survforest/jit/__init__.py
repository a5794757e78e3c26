"""The decorators that make kernels. Only this package reaches into Numba's insides."""

import inspect
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

from survforest.jit.cache import cache_for
from survforest.jit.compiler import InnerCompiler, KernelCompiler

Function = TypeVar("Function", bound=Callable[..., Any])

# Without Numba's runtime a function cannot allocate, and so counts no references to its arrays.
_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL and is cached on disk."""
    compiled = numba.njit(**_OPTIONS, pipeline_class=KernelCompiler)(function)
    compiled._cache = cache_for(function)
    return cast(Function, compiled)


def subkernel(function: Function) -> Function:
    """Compile a function that only kernels call."""
    return _inner(function)


def inlined(function: Function) -> Function:
    """Compile a subkernel into each of its callers."""
    return _inner(function, forceinline=True)


def _inner(function: Function, **options: bool) -> Function:
    """Widen arguments annotated `int`, or Numba compiles again for each constant and width."""
    inner = {"no_cpython_wrapper": True, "pipeline_class": InnerCompiler}
    compiled = numba.njit(**_OPTIONS, **inner, **options)(function)
    template_for = compiled.get_call_template
    hints = [each.annotation for each in inspect.signature(function).parameters.values()]

    def widened_template(arguments: Any, keywords: Any) -> Any:
        widened = [
            numba.int64 if hint is int and isinstance(given, numba.types.Integer) else given
            for given, hint in zip(arguments, hints, strict=False)
        ]
        return template_for(tuple(map(numba.types.unliteral, widened)), keywords)

    compiled.get_call_template = widened_template
    return cast(Function, compiled)
