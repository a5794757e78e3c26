"""Connecting a command to a Dask cluster."""

import contextlib
from collections.abc import Iterable, Iterator

from survforest.errors import InputError


def cluster_address(arguments: Iterable[object]) -> str | None:
    """Find --cluster among a command's option groups."""
    groups = (getattr(argument, "run", argument) for argument in arguments)
    return next(filter(None, (getattr(group, "cluster", None) for group in groups)), None)


@contextlib.contextmanager
def connected(address: str | None) -> Iterator[None]:
    if address is None:
        yield
        return
    import joblib

    try:
        from distributed import Client
    except ImportError:
        raise InputError(
            "--cluster needs Dask. Install it with: python -m pip install distributed"
        ) from None
    try:
        client = Client(address)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}: {error}") from None
    with client, joblib.parallel_config(backend="dask"):
        if not client.nthreads():
            raise InputError(f"The cluster at {address} has no workers. Start one: dask worker")
        yield
