"""The blend's parts, typed out from their definitions."""

import numpy as np


def score(effects, x):
    total = np.zeros(len(x))
    for j, (knots, heights) in enumerate(zip(effects.knots, effects.heights, strict=True)):
        levels = effects.by_level[effects.level_start[j] : effects.level_start[j + 1]]
        for i, value in enumerate(x[:, j]):
            if np.isnan(value):
                total[i] += heights[-1]
            elif levels.size:
                total[i] += levels[int(value)]
            else:
                total[i] += np.interp(value, knots, heights[:-1])
    return total


def survival(blend, x):
    """Return the curves at the blend's own times."""
    overall = -np.log(blend.grid_.survival)
    hazard = -np.log(blend.forest_.survival_of(x, blend.grid_.times)) + 0.05 * overall
    share, power, scale = blend.mix_
    stretched = np.maximum.accumulate(scale * (hazard / overall) ** power, axis=1)
    cox = blend.cox_.baseline * np.exp(score(blend.cox_.effects, x))[:, None]
    return np.exp(-np.exp(share * np.log(stretched) + (1 - share) * np.log(cox)))
