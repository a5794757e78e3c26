"""Keeping compiled kernels on disk, and saying so when one has to be compiled."""

import contextlib
import functools
import hashlib
import logging
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache, NullCache

_SOURCE_ROOT = Path(__file__).parents[2]
_OWN_IMPORT = re.compile(rb"^from (survforest[\w.]*) import", re.MULTILINE)


def cache_for(function: Callable[..., Any]) -> Any:
    try:
        return _KernelCache(function)
    except RuntimeError:  # no folder is writable
        return _NoCache()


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
            place = _SOURCE_ROOT.joinpath(*module.decode().split("."))
            imported = place / "__init__.py" if place.is_dir() else place.with_suffix(".py")
            if imported.exists():
                digest.update(_source_stamp(imported).encode())
    return digest.hexdigest()
