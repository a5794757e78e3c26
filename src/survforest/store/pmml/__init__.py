"""A random survival forest as PMML 4.4, and back. docs/pmml.md describes the document."""

from survforest.store.pmml.reader import from_pmml
from survforest.store.pmml.writer import to_pmml

__all__ = ["from_pmml", "to_pmml"]
