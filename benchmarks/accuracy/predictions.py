"""Each contender's held-out curves, kept on disk a fold at a time so that a run can resume."""

import json
import sys
import tempfile
import warnings
from pathlib import Path
from typing import Any

import numpy as np

import survforest as sf
from benchmarks.accuracy.tables import FOLDS, Study
from benchmarks.job import Job, to_json
from benchmarks.process import HERE, Process
from benchmarks.tables import as_numbers, rows_of

TREES = 200
OURS = {"blend": "BlendedForest", "forest": "RandomSurvivalForest"}
PEERS = {  # the language of the worker, and its task
    "sksurv forest": ("Python", "forest"),
    "sksurv boosting": ("Python", "boosting"),
    "sksurv Coxnet": ("Python", "penalised_cox"),
    "rfsrc": ("R", "randomForestSRC"),
    "ranger": ("R", "ranger"),
    "grf": ("R", "grf"),
    "cforest": ("R", "cforest"),
}
_SECONDS_A_FIT = 120
_MEMORY = 8e9


class Predictions:
    def __init__(self, folder: Path, rscript: str) -> None:
        self._folder = folder
        self._commands = {
            "Python": [sys.executable, "-m", "benchmarks.worker", "accuracy"],
            "R": [rscript, str(HERE / "r" / "worker.R"), "accuracy"],
        }
        self._workers: dict[str, Process] = {}

    def path(self, table: str, contender: str, fold: int) -> Path:
        return self._folder / contender / f"{table}-{fold}.json"

    def make(self, table: str, study: Study, contender: str, fold: int) -> None:
        predict = _ours if contender in OURS else self._peer
        text = to_json(predict(contender, study, study.fold == fold))
        path = self.path(table, contender, fold)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)

    def read(self, table: str, study: Study, contender: str) -> tuple[np.ndarray, str]:
        """Return every row's held-out survival, and the version of the package that gave it."""
        survival = np.empty((study.time.size, study.times.size))
        for fold in range(FOLDS):
            saved = json.loads(self.path(table, contender, fold).read_text())
            survival[study.fold == fold] = saved["survival"]
        return survival, saved["version"]

    def close(self) -> None:
        while self._workers:
            self._workers.popitem()[1].close()

    def _peer(self, contender: str, study: Study, test: np.ndarray) -> dict[str, Any]:
        language, task = PEERS[contender]
        if language not in self._workers or not self._workers[language].alive:
            self._workers[language] = Process(self._commands[language], 1, _MEMORY)
        worker, x = self._workers[language], as_numbers(study.predictors)
        options = {
            "times": study.times.tolist(),
            "is_factor": (study.predictors.dtypes == "category").tolist(),
        }
        with tempfile.TemporaryDirectory() as folder:
            for part, rows in [("train", ~test), ("test", test)]:
                rows_of(x[rows], study.time[rows], study.event[rows]).write(Path(folder, part))
            job = vars(Job(folder, TREES, 1, options))
            worker.ask("prepare", _SECONDS_A_FIT, task=task, job=job, warm_up=None)
            worker.ask("run", _SECONDS_A_FIT)
            return worker.ask("describe", _SECONDS_A_FIT)


def _ours(contender: str, study: Study, test: np.ndarray) -> dict[str, Any]:
    model = getattr(sf, OURS[contender])(ntree=TREES, random_state=1, n_jobs=1)
    model.fit(study.predictors[~test], study.y[~test])
    with warnings.catch_warnings(action="ignore", category=sf.DataWarning):  # rare levels
        survival = model.predict_survival(study.predictors[test], study.times)
    return {"survival": survival.to_numpy(), "version": sf.__version__}
