"""A recalibrated forest mixed with a smooth Cox model. docs/blend.md gives the method."""

from survforest.models.blend.model import BlendedForest

__all__ = ["BlendedForest"]
