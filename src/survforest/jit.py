"""How kernels are compiled and cached."""

import contextlib
import functools
import hashlib
import inspect
import logging
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache, NullCache

from survforest.compiler import InnerCompiler, KernelCompiler

Function = TypeVar("Function", bound=Callable[..., Any])

_SOURCE_ROOT = Path(__file__).parents[1]
_OWN_IMPORT = re.compile(rb"^from (survforest[\w.]*) import", re.MULTILINE)
# Without Numba's runtime a function cannot allocate, and so counts no references to its arrays.
_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL and is cached on disk."""
    compiled = numba.njit(**_OPTIONS, pipeline_class=KernelCompiler)(function)
    try:
        compiled._cache = _KernelCache(function)
    except RuntimeError:  # no folder is writable
        compiled._cache = _NoCache()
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


class _KernelCache(FunctionCache):  # type: ignore[misc]
    """Numba's disk cache, which by itself misses edits to a callee in another file."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        self._cache_file._source_stamp = _source_stamp(Path(self._py_func.__code__.co_filename))
        compiled = super().load_overload(signature, context)
        if compiled is None:
            _announce_compiling("Later runs reuse the result.")
        return compiled

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with contextlib.suppress(OSError):  # a full disk costs the cache, not the result
            super().save_overload(signature, compiled)


class _NoCache(NullCache):  # type: ignore[misc]
    def load_overload(self, signature: Any, context: Any) -> None:
        _announce_compiling("To keep the result, set NUMBA_CACHE_DIR to a writable folder.")


@functools.cache
def _announce_compiling(outlook: str) -> None:
    logging.getLogger("survforest").warning("survforest is compiling for this machine. %s", outlook)


@functools.cache
def _source_stamp(path: Path) -> str:
    """Hash a module with the modules of kernels and constants that it imports, at any depth."""
    source = path.read_bytes()
    digest = hashlib.sha256(source + repr(numba.config.BOUNDSCHECK).encode())
    if b"numba" in source or b"survforest.jit" in source:
        for module in _OWN_IMPORT.findall(source):
            imported = _SOURCE_ROOT.joinpath(*module.decode().split(".")).with_suffix(".py")
            if imported.exists():
                digest.update(_source_stamp(imported).encode())
    return digest.hexdigest()
