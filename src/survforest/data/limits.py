"""Refusing work that would not fit in memory, before any of it is allocated."""

import psutil

from survforest.errors import InputError

# Asking the system costs more than making a result this small.
_ALWAYS_FITS = 1 << 20


def memory_allowed() -> float:
    return float(psutil.virtual_memory().available / 2)


def require_memory(n_bytes: float, what: str, way_round: str) -> None:
    """Raise InputError if `what` needs more than half of the memory available.

    `what` starts the message ("The proximity matrix") and `way_round`, a sentence, ends it.
    """
    if n_bytes <= _ALWAYS_FITS:
        return
    allowed = memory_allowed()
    if n_bytes > allowed:
        raise InputError(
            f"{what[:1].upper()}{what[1:]} would need {_size(n_bytes)}, but the limit is "
            f"{_size(allowed)}, half of the memory available. {way_round}"
        )


def _size(n_bytes: float) -> str:
    return f"{n_bytes / 1e9:,.1f} GB" if n_bytes >= 1e9 else f"{n_bytes / 1e6:,.0f} MB"
