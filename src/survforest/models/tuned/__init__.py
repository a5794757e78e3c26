"""A forest whose settings are chosen out of bag."""

from survforest.models.tuned.model import TunedForest

__all__ = ["TunedForest"]
