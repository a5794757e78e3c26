"""Cox's model, typed out from its definition."""

import numpy as np


def partial_loglik(z, entry, time, event, weight, coef):
    """Efron: of d tied events, the j-th sees a risk set that has lost j/d of each of them."""
    linear = z @ coef
    risk = weight * np.exp(linear)
    total = 0.0
    for t in np.unique(time[event]):
        dying, at_risk = event & (time == t), (entry < t) & (time >= t)
        total += (weight * linear)[dying].sum()
        for j in range(dying.sum()):
            remaining = risk[at_risk].sum() - j / dying.sum() * risk[dying].sum()
            total -= weight[dying].mean() * np.log(remaining)
    return total


def slopes(function, point, step=1e-5):
    """Central differences of a function of a vector."""
    moves = np.eye(point.size) * step
    return np.array([(function(point + m) - function(point - m)) / (2 * step) for m in moves])
