"""Set a race's results against its goals."""

from dataclasses import dataclass

from benchmarks.plan import Goal
from benchmarks.runner import Result


@dataclass(frozen=True)
class Verdict:
    what: str
    value: float | None
    lower_bound: bool
    goal: str
    outcome: str  # met, missed, open (a lower bound settles nothing) or not measured


def judge(goal: Goal, results: list[Result]) -> Verdict:
    measured = {each.label: each for each in results if goal.measure in each.figures}
    wanted = f"≥ {goal.at_least:g}" if goal.at_least else f"≤ {goal.at_most:g}"
    rivals = [measured[label] for label in goal.top if label in measured]
    bottom = measured.get(goal.bottom)
    if not rivals or (
        goal.bottom and (bottom is None or bottom.capped or not bottom.figures[goal.measure])
    ):
        return Verdict(
            _what(goal, "best peer" if len(goal.top) > 1 else goal.top[0]),
            None,
            False,
            wanted,
            "not measured",
        )

    best = min(rivals, key=lambda each: each.figures[goal.measure])
    value = best.figures[goal.measure] / (bottom.figures[goal.measure] if bottom else 1)
    if goal.at_least:
        outcome = "met" if value >= goal.at_least else "open" if best.capped else "missed"
    else:
        outcome = "missed" if value > goal.at_most else "open" if best.capped else "met"
    if absent := [label for label in goal.top if label not in measured]:
        outcome += f" (without {', '.join(absent)})"
    name = best.label if len(goal.top) == 1 else f"best peer ({best.label})"
    return Verdict(_what(goal, name), value, best.capped, wanted, outcome)


def _what(goal: Goal, top: str) -> str:
    return f"{goal.measure}: {top}" + (f" ÷ {goal.bottom}" if goal.bottom else "")
