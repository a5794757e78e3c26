from dataclasses import dataclass

from survforest.data.predictor import Predictor

__all__ = ["Predictor", "Schema"]


@dataclass(frozen=True)
class Schema:
    predictors: tuple[Predictor, ...]
    formula: str | None = None
    event_label: str = ""
