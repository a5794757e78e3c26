"""A Python contender's process: one JSON request a line in, one JSON reply a line out.

r/worker.R is its twin for the R packages.
"""

import contextlib
import gc
import importlib
import importlib.metadata
import json
import sys
import time
from typing import Any

from benchmarks.job import Job, Task, to_json


class Worker:
    def __init__(self, package: str) -> None:
        self.package = package
        self.task: Task
        self.calls = 1
        self.result: Any = None

    def version(self) -> dict[str, Any]:
        try:
            return {"version": importlib.metadata.version(self.package)}
        except importlib.metadata.PackageNotFoundError:
            return {"version": None}

    def prepare(self, task: str, job: dict[str, Any], warm_up: dict[str, Any] | None) -> dict:
        module = importlib.import_module(f"benchmarks.contenders.{self.package.replace('-', '_')}")
        make_task = getattr(module, task)
        if warm_up:
            make_task(Job(**warm_up)).run()
        self.task, self.calls = make_task(Job(**job)), job["options"].get("calls", 1)
        return {}

    def run(self) -> dict[str, Any]:
        self.result = None
        gc.collect()
        compiles: list[float] = []
        with _noting_compiles(compiles):
            start = time.perf_counter()
            for _ in range(self.calls):
                self.result = self.task.run()
            seconds = (time.perf_counter() - start) / self.calls
        return {"seconds": seconds, "compiled": bool(compiles)}

    def describe(self) -> dict[str, Any]:
        return self.task.describe(self.result)


def _noting_compiles(compiles: list[float]) -> contextlib.AbstractContextManager:
    """A large table can need a kernel that the warm-up did not."""
    if "numba" not in sys.modules:
        return contextlib.nullcontext()
    from numba.core.event import install_timer

    return install_timer("numba:compile", compiles.append)


def main() -> None:
    worker = Worker(sys.argv[1])
    for line in sys.stdin:
        request = json.loads(line)
        print("\nREPLY", to_json(getattr(worker, request.pop("do"))(**request)), flush=True)


if __name__ == "__main__":
    main()
