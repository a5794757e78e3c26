"""The curves and scores, typed out from their definitions."""

import numpy as np

from survforest.data.outcome import Outcome


def random_outcome(rng, *, causes=1, entry=False, rows=None):
    """Return a small outcome with many ties, and weights that include 0."""
    rows = rows or rng.integers(2, 40)
    time = rng.integers(1, 9, rows).astype(float)
    status = rng.integers(1, causes + 1, rows) * (rng.random(rows) < rng.choice([0.3, 0.7, 1.0]))
    status[0] = 1
    weights = rng.choice([0.0, 0.3, 1.0, 2.0], rows)
    weights[0] = 1.0
    entered = np.floor(time * rng.random(rows)) if entry else None
    labels = tuple(str(cause + 1) for cause in range(causes)) if causes > 1 else ()
    return Outcome(time, status.astype(np.int32), entered, labels), weights


def at_risk(outcome, t):
    return (outcome.time >= t) & (True if outcome.entry is None else outcome.entry < t)


def curves(outcome, weights, until, cause=1):
    """Return survival, cumulative hazard and incidence at one time."""
    survival, hazard, incidence = 1.0, 0.0, 0.0
    for t in np.unique(outcome.time[(outcome.time <= until) & (weights > 0)]):
        exposed = weights[at_risk(outcome, t)].sum()
        share = weights[(outcome.time == t) & (outcome.status > 0)].sum() / exposed
        own = weights[(outcome.time == t) & (outcome.status == cause)].sum() / exposed
        incidence += survival * own
        hazard += share
        survival *= 1 - share
    return survival, hazard, incidence


def followed(outcome, weights, until):
    """Return G at one time. Times are whole numbers, so G(t-) is G(t - 0.5)."""
    chance = 1.0
    for t in np.unique(outcome.time[outcome.time <= until]):
        censored = weights[(outcome.time == t) & (outcome.status == 0)].sum()
        if censored:
            chance *= 1 - censored / (censored + weights[outcome.time > t].sum())
    return chance


def concordance(outcome, risk, weights, cause=1, horizon=np.inf, uno=False):
    time, status = outcome.time, outcome.status
    rows = np.flatnonzero(~np.isnan(risk) & (weights > 0))
    g = {row: followed(outcome, weights, time[row] - 0.5) if uno else 1.0 for row in rows}
    concordant = comparable = 0.0
    for i in rows[(status[rows] == cause) & (time[rows] <= horizon)]:
        for j in rows:
            if outcome.entry is not None and outcome.entry[j] >= time[i]:
                continue
            if time[j] > time[i] or (time[j] == time[i] and status[j] != cause):
                pair = weights[i] * weights[j] / g[i] ** 2
            elif status[j] not in (0, cause):
                pair = weights[i] * weights[j] / (g[i] * g[j])
            else:
                continue
            comparable += pair
            concordant += pair * ((risk[i] > risk[j]) + (risk[i] == risk[j]) / 2)
    return concordant / comparable if comparable else np.nan


def censoring_weights(outcome, weights, t):
    result = np.zeros(len(weights))
    for row in np.flatnonzero(weights):
        if outcome.time[row] <= t and outcome.status[row] > 0:
            result[row] = 1 / followed(outcome, weights, outcome.time[row] - 0.5)
        elif outcome.time[row] > t:
            result[row] = 1 / followed(outcome, weights, t)
        elif outcome.time[row] == t and followed(outcome, weights, t) == 0:
            result[row] = 1 / followed(outcome, weights, t - 0.5)
    return result * weights


def brier(outcome, weights, chance, t, cause=1):
    happened = (outcome.time <= t) & (outcome.status == cause)
    return censoring_weights(outcome, weights, t) @ (happened - chance) ** 2 / weights.sum()


def auc(outcome, weights, risk, t, cause=1):
    happened = (outcome.time <= t) & (outcome.status == cause)
    weight = censoring_weights(outcome, weights, t)
    pairs = np.outer(weight * happened, weight * ~happened)
    wins = (np.sign(risk[:, None] - risk) + 1) / 2
    return (pairs * wins).sum() / pairs.sum() if pairs.any() else np.nan
