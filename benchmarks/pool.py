"""The contenders' processes, and the folder through which they get their tables."""

import tempfile
from pathlib import Path

import numpy as np
import psutil

from benchmarks.process import Interpreters, Process
from benchmarks.tables import Table

WARM_UP_ROWS = 200
WARM_UP_PREDICTORS = 40


class NotInstalled(Exception):
    pass


class Pool:
    """Keeps each process for later races, because starting one costs seconds."""

    def __init__(self, interpreters: Interpreters) -> None:
        self.versions: dict[str, str] = {}
        self._interpreters = interpreters
        self._processes: dict[tuple[str, str, int], Process] = {}
        self._folder = tempfile.TemporaryDirectory(prefix="survforest-benchmark-")

    def process(self, label: str, package: str, threads: int) -> Process:
        key = (label, package, threads)
        if key not in self._processes or not self._processes[key].alive:
            command = self._interpreters.command(package)
            try:
                process = Process(command, threads, psutil.virtual_memory().total / 2)
            except FileNotFoundError:
                raise NotInstalled(f"{command[0]} was not found") from None
            self._processes[key] = process
            version = process.ask("version", cap=60)["version"]
            if version is None:
                process.close()
                raise NotInstalled("not installed")
            self.versions[package] = version
        return self._processes[key]

    def share(self, name: str, table: Table) -> str:
        """Write the table, once per name, and return the folder for a Job."""
        folder = Path(self._folder.name, name)
        if not folder.exists():
            folder.mkdir()
            table.train.write(folder / "train")
            table.test.write(folder / "test")
        return str(folder)

    def share_corner(self, name: str, table: Table) -> str:
        """Share a tiny table of the same kind, to warm up on."""
        corner = np.s_[:WARM_UP_ROWS, :WARM_UP_PREDICTORS]
        return self.share(f"{name}-corner", Table(*(rows.take(*corner) for rows in table)))

    def end_processes(self) -> None:
        while self._processes:
            self._processes.popitem()[1].close()

    def close(self) -> None:
        self.end_processes()
        self._folder.cleanup()
