"""The columns that the blend's Cox model sees, and the way back from coefficients to effects."""

from dataclasses import dataclass

import numpy as np

from survforest.data.limits import require_memory
from survforest.data.schema import Schema
from survforest.dtypes import Floats, Ints
from survforest.models.blend.effects import Effects, level_starts

N_KNOTS = 15
_ROWS_BEYOND_KNOTS = 2  # at each end
_CLIP = 3.0  # standard deviations
_MOST_LEVELS = 64  # of one factor; its rarer levels share one effect


@dataclass(frozen=True)
class Basis:
    """Each number gives a column for each of its shapes, and each common level an indicator."""

    knots: Floats  # predictors × knots
    shapes: Floats  # shapes × predictors × heights, as in Effects
    used: list[Ints]  # by shape: the predictors that have it
    level_start: Ints
    levels: Ints  # those with a column, counted across all factors
    level_shares: Floats

    @staticmethod
    def learn(x: Floats, schema: Schema) -> "Basis":
        level_start = level_starts(schema)
        is_factor = np.diff(level_start) > 0
        knots, shapes = _lines(x)
        knots[is_factor], shapes[:, is_factor] = 0.0, 0.0
        used = [np.flatnonzero(np.ptp(shape, axis=1) > 0) for shape in shapes]
        levels, shares = [np.empty(0, np.int64)], [np.empty(0)]
        for factor in np.flatnonzero(is_factor):
            codes = x[:, factor]
            counts = np.bincount(codes[~np.isnan(codes)].astype(np.int64))
            common = np.argsort(-counts, kind="stable")[:_MOST_LEVELS]
            common = common[(counts[common] > 1) & (counts[common] < counts.sum())]
            levels.append(level_start[factor] + common)
            shares.append(counts[common] / counts.sum())
        return Basis(knots, shapes, used, level_start, np.hstack(levels), np.hstack(shares))

    def columns(self, x: Floats) -> Floats:
        """Return columns × rows."""
        n_columns = sum(map(len, self.used)) + self.levels.size
        require_memory(
            3 * 8 * n_columns * len(x),
            f"The blend's Cox model, with {n_columns:,} columns for {len(x):,} rows,",
            "Use fewer predictors, or RandomSurvivalForest.",
        )
        z = np.zeros((n_columns, len(x)))
        *blocks, indicators = self._blocks(z)
        no_levels = np.zeros(self.level_start[-1])
        for shape, used, block in zip(self.shapes, self.used, blocks, strict=True):
            Effects(self.knots, shape, self.level_start, no_levels).write_each(x, used, block)
        factors = self._factors
        codes = self.levels - self.level_start[factors]
        for column, factor, code, share in zip(
            indicators, factors, codes, self.level_shares, strict=True
        ):
            column[:] = np.where(np.isnan(x[:, factor]), 0.0, (x[:, factor] == code) - share)
        return z

    def effects(self, coef: Floats) -> Effects:
        """Return the effects whose score is `coef @ columns(x)`."""
        *blocks, of_levels = self._blocks(coef)
        heights = np.zeros(self.shapes.shape[1:])
        for shape, used, block in zip(self.shapes, self.used, blocks, strict=True):
            heights[used] += block[:, None] * shape[used]
        means = np.bincount(self._factors, of_levels * self.level_shares, len(self.knots))
        by_level = -np.repeat(means.astype(np.float64), np.diff(self.level_start))
        by_level[self.levels] += of_levels
        return Effects(self.knots, heights, self.level_start, by_level)

    @property
    def _factors(self) -> Ints:
        return np.searchsorted(self.level_start, self.levels, "right") - 1

    def _blocks(self, by_column: Floats) -> list[Floats]:
        return np.split(by_column, np.cumsum([used.size for used in self.used]))


def _lines(x: Floats) -> tuple[Floats, Floats]:
    """Return knots at quantiles, and two shapes on them: the value, and its normal score."""
    from scipy.special import ndtr, ndtri

    ordered = np.sort(x.T, axis=1)
    counts = np.maximum(1, len(x) - np.isnan(ordered).sum(axis=1, keepdims=True))
    reach = ndtri(np.minimum((_ROWS_BEYOND_KNOTS + 0.5) / counts, 0.1))
    shares = ndtr(reach * np.linspace(1, -1, N_KNOTS))
    knots = np.nan_to_num(np.take_along_axis(ordered, (shares * counts).astype(np.int64), axis=1))

    # The share of the rows that lies nearest to each knot, and the mid-rank of tied knots.
    edges = np.pad((shares[:, 1:] + shares[:, :-1]) / 2, [(0, 0), (1, 1)], constant_values=(0, 1))
    mass = np.diff(edges)
    rank = np.empty_like(knots)
    for knot in range(N_KNOTS):
        at = knots[:, [knot]]
        rank[:, knot] = ((ordered < at).sum(axis=1) + (ordered <= at).sum(axis=1)) / 2
    scores = ndtri(np.maximum(rank, 0.5) / counts)
    scores[(np.diff(knots / 2) > 0).sum(axis=1) < 2] = 0.0  # two values have only one shape

    span = knots[:, -1:] / 2 - knots[:, :1] / 2
    values = (knots / 2 - knots[:, :1] / 2) / np.where(span > 0, span, 1.0)
    shapes = np.stack([np.clip(_standard(values, mass), -_CLIP, _CLIP), _standard(scores, mass)])
    return knots, np.concatenate([shapes, shapes[:, :, [N_KNOTS // 2]]], axis=2)


def _standard(heights: Floats, mass: Floats) -> Floats:
    heights = heights - heights[:, :1]  # so that a constant is exactly 0
    centred = heights - (mass * heights).sum(axis=1, keepdims=True)
    spread = np.sqrt((mass * centred**2).sum(axis=1, keepdims=True))
    return np.asarray(centred / np.where(spread > 0, spread, 1.0))
