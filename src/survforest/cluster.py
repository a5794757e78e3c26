"""Running batches on the Dask cluster that the user switched on through joblib."""

import sys
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass
from typing import Any

_IN_FLIGHT_PER_THREAD = 4
_MOST_RESENDS = 3


def active_client() -> Any:
    """Return the client under `joblib.parallel_config(backend="dask")`, or None."""
    if "distributed" not in sys.modules:
        return None
    from distributed import get_worker
    from joblib.parallel import get_active_backend

    client = getattr(get_active_backend()[0], "client", None)
    try:
        get_worker()
    except ValueError:
        return client
    return None  # this is a worker, and waiting there for other workers could block them all


def cluster_threads(client: Any) -> int:
    return max(1, sum(client.nthreads().values()))


@dataclass(frozen=True)
class _Parcel:
    """Hides the shared data from Dask, which would take tuples apart and look for keys in them."""

    work: Callable[[Any, range], Any]
    shared: Any


def on_cluster(
    client: Any, work: Callable[[Any, range], Any], shared: Any, batches: Sequence[range]
) -> Iterator[Any]:
    """Yield each batch's result in order, sending `shared` to each worker once.

    Dask itself reruns the batches of a worker that dies. It cannot recompute data that it was
    sent, so that goes out again if every worker that held it is lost.
    """
    done = 0
    for resends_left in range(_MOST_RESENDS, -1, -1):
        try:
            for result in _submit(client, _Parcel(work, shared), batches[done:]):
                done += 1
                yield result
            return
        except CancelledError:
            if not resends_left:
                raise


def _submit(client: Any, parcel: _Parcel, batches: Sequence[range]) -> Iterator[Any]:
    sent = client.scatter(parcel, broadcast=True, hash=False)
    # Dask frees a copy that no task is waiting for, and a briefly idle worker would then fetch it
    # again. So each copy gets a task that can never start.
    never = {"resources": {"survforest placeholder": 1}, "pure": False}
    holds = [client.submit(id, sent, **never) for _ in client.nthreads()]
    most = _IN_FLIGHT_PER_THREAD * cluster_threads(client)
    in_flight: deque[Any] = deque()
    try:
        for batch in batches:
            in_flight.append(client.submit(_run, sent, batch.start, batch.stop, pure=False))
            if len(in_flight) >= most:
                yield in_flight.popleft().result()
        while in_flight:
            yield in_flight.popleft().result()
    finally:
        client.cancel([sent, *holds, *in_flight])


def _run(parcel: _Parcel, start: int, stop: int) -> Any:
    return parcel.work(parcel.shared, range(start, stop))
