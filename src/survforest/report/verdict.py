"""What a comparison allows us to claim."""

from dataclasses import dataclass

import pandas as pd

from survforest.evaluate.results import Comparison

_LEVEL = 0.05


@dataclass(frozen=True)
class Verdict:
    """Judged on paired differences: in IBS, or in C where entry times leave nothing else."""

    best: str | None  # None if nothing could be scored
    metric: str
    gaps: pd.DataFrame  # each other model minus the best one, best first
    held_out: bool  # False for apparent scores, which allow no claim
    has_skill: bool  # the best model is clearly better than using no predictors
    behind: list[str]  # clearly worse than the best
    level: list[str]  # within chance of it

    @staticmethod
    def of(comparison: Comparison, reference: str) -> "Verdict":
        metric = "c_index" if comparison.horizon is None else "ibs"
        best, held_out = comparison.best, comparison.resampling != "apparent"
        if best is None:
            return Verdict(None, metric, pd.DataFrame(), held_out, False, [], [])
        gaps = comparison.differences.xs(best, level="against")
        gaps = gaps.sort_values(metric, ascending=metric == "ibs", kind="stable")
        worse = gaps[metric] > 0 if metric == "ibs" else gaps[metric] < 0
        p = gaps[f"{metric}_p"]
        # Every model had a chance to beat the reference, so the test is shared out among them.
        skilled = best != reference and worse[reference] and p[reference] < _LEVEL / len(gaps)
        clear = worse & (p < _LEVEL)
        if best != reference:
            clear[reference] = skilled
        return Verdict(
            best,
            metric,
            gaps,
            held_out,
            bool(held_out and skilled),
            list(gaps.index[clear]),
            list(gaps.index[~clear & gaps[metric].notna()]),
        )
