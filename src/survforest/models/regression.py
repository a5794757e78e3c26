"""What Cox and the parametric models share: a design, coefficients and Wald inference."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from survforest.curves.blas import one_blas_thread
from survforest.curves.newton import chi_square
from survforest.data.cohort import Cohort
from survforest.data.design import Design, Scaling
from survforest.data.encoding import Encoded
from survforest.data.outcome import cause_code
from survforest.dtypes import Bools, Floats
from survforest.errors import InputError, warn
from survforest.metrics.ranking import Concordance
from survforest.models.base import SurvivalModel
from survforest.models.intervals import chi_square_table, ratio_table
from survforest.models.regression_notes import design_notes, equation_notes
from survforest.models.regression_state import Equation, design_state, restore_design
from survforest.models.state import State
from survforest.models.summary import format_value, listed
from survforest.parallel import batches_of

_BLOCK_CELLS = 1 << 18
_MANY_COLUMNS = 500
_FEWEST_GROUPS = 10  # robust errors shrink to 0 as the groups dwindle to one
_AMPLE_GROUPS = 30


@dataclass(frozen=True)
class Errors:
    """The uncertainty of one equation."""

    se: Floats  # by column, on the standardised scale
    term_chisq: Floats  # by term


class Regression(SurvivalModel):
    """A model with one linear predictor for each cause.

    Standard errors and tests are computed on first use, from a private copy of the rows. A
    model file holds their values and not the rows.
    """

    na_actions = ("omit", "impute")

    design_: Design
    scaling_: Scaling
    equations_: list[Equation]
    robust_: bool

    @property
    def coef_(self) -> pd.Series:
        """Coefficients by column, without the aliased ones. With causes: by cause and column."""
        self.check_fitted()
        return self._by_column([equation.coef for equation in self.equations_], "coef")

    @property
    def se_(self) -> pd.Series:
        """Standard errors, laid out as `coef_`."""
        self.check_fitted()
        return self._by_column([errors.se for errors in self._errors], "se")

    @property
    def aliased_(self) -> list[str]:
        """The columns dropped because they are constant or follow from earlier ones."""
        self.check_fitted()
        return self._named(np.any([equation.aliased for equation in self.equations_], axis=0))

    @property
    def infinite_(self) -> list[str]:
        """The columns whose coefficient runs to infinity."""
        self.check_fitted()
        return self._named(np.any([equation.infinite for equation in self.equations_], axis=0))

    @property
    def converged_(self) -> bool:
        self.check_fitted()
        return all(equation.converged for equation in self.equations_)

    @property
    def loglik_(self) -> float:
        self.check_fitted()
        return sum(equation.loglik for equation in self.equations_)

    @property
    def df_(self) -> float:
        """The number of parameters estimated. Under a penalty, their effective number."""
        self.check_fitted()
        return sum(equation.df for equation in self.equations_)

    @property
    def aic_(self) -> float:
        return 2 * self.df_ - 2 * self.loglik_

    def term_tests(self, cause: Any = None) -> pd.DataFrame:
        """Return a Wald test of all the columns of each term together: chisq, df and p."""
        which = self._equation_of(cause)
        if reason := self._why_no_tests():
            raise InputError(reason)
        df = self._term_widths(~self.equations_[which].aliased)
        return chi_square_table(self.design_.terms, self._errors[which].term_chisq, df)

    def survival_of(self, x: Floats, times: Floats) -> Floats:
        logs = self.log_survival_of(x, times)
        return np.exp(logs, out=logs)

    def _covariance(self, which: int) -> Floats:
        """Return the covariance of an equation's standardised coefficients."""
        raise NotImplementedError

    def _why_no_tests(self) -> str | None:
        if self.params_["na_action"] == "impute":
            return (
                'With na_action="impute" the model is for prediction and gives no intervals or '
                "p-values: filled values would make effects look surer than they are."
            )
        if self.n_groups_ is not None and self.n_groups_ < _FEWEST_GROUPS:
            return (
                f"Robust errors need at least {_FEWEST_GROUPS} groups, so there are no intervals "
                "or p-values. With so few, make the group a predictor instead."
            )
        return None

    def _learn_design(self, cohort: Cohort, penalised: bool = False) -> Floats:
        """Learn the design and return the standardised training matrix."""
        self._cohort = cohort
        self.design_ = Design.learn(cohort.x, cohort.schema.predictors)
        width = self.design_.source.size
        if width > max(_MANY_COLUMNS, self.n_events_ / 10) and not penalised:
            widest = self.schema_.names[np.bincount(self.design_.source).argmax()]
            has_levels = width > 2 * len(self.schema_.names)
            raise InputError(
                f"{type(self).__name__} cannot estimate {width:,} coefficients from "
                f"{self.n_events_:,} events. "
                + (f"Merge the levels of {widest!r}" if has_levels else "Leave out predictors")
                + ", or use CoxPH(penalty=...) or a forest."
            )
        matrix = self.design_.matrix(cohort.x)
        self.scaling_ = Scaling.learn(matrix)
        return self.scaling_.standardise(matrix)

    def _linear(self, x: Floats) -> Floats:
        """Return equations × rows of the linear predictor, which is 0 at the training means."""
        linear = np.empty((len(self.equations_), len(x)))
        for block in batches_of(len(x), _BLOCK_CELLS // max(1, self.design_.source.size)):
            rows = slice(block.start, block.stop)
            z = self.scaling_.standardise(self.design_.matrix(x[rows]))
            for which, equation in enumerate(self.equations_):
                # A matrix product would round a row differently in different batches.
                linear[which, rows] = (z * equation.coef).sum(axis=1)
        return linear

    def _encode(self, X: Any) -> Encoded:
        rows = super()._encode(X)
        found = []
        for position in self.design_.levels:
            predictor = self.design_.predictors[position]
            absent = np.flatnonzero(self.design_.absent_levels(position))
            for code in absent[np.isin(absent, rows.x[:, position])]:
                found.append(f"{predictor.levels[code]!r} in {predictor.name!r}")
        if found:
            message = f"No row used in the fit had {listed(found)}. Treated as missing."
            warn(message)
        return rows

    @cached_property
    @one_blas_thread
    def _errors(self) -> list[Errors]:
        return [self._wald(which) for which in range(len(self.equations_))]

    def _wald(self, which: int) -> Errors:
        equation, term = self.equations_[which], self.design_.term_of_column
        with np.errstate(over="ignore", invalid="ignore"):  # infinite coefficients overflow
            covariance = self._covariance(which)
        se = np.where(equation.infinite, np.inf, np.sqrt(np.abs(covariance.diagonal())))
        widths = self._term_widths(~equation.aliased)
        chisq = np.full(widths.size, np.nan)
        single = (widths == 1)[term] & (se > 0) & ~equation.infinite
        chisq[term[single]] = (equation.coef[single] / se[single]) ** 2
        for position in np.flatnonzero(widths > 1):
            columns = np.flatnonzero((term == position) & ~equation.aliased)
            if not equation.infinite[columns].any():
                square = covariance[np.ix_(columns, columns)]
                chisq[position] = chi_square(equation.coef[columns], square)
        return Errors(se, chisq)

    @cached_property
    def _concordance(self) -> Floats:
        """Harrell's C on the training rows, by cause."""
        cohort = self._cohort
        return np.array(
            [
                Concordance(cohort.outcome, cohort.weights, cause).of(self.risk_of(cohort.x, cause))
                for cause in range(1, len(self.equations_) + 1)
            ]
        )

    def _ratios(self, which: int, level: float) -> pd.DataFrame:
        equation, scale = self.equations_[which], self.scaling_.scale
        table = ratio_table(
            self.design_.names,
            equation.coef / scale,
            self._errors[which].se / scale,
            equation.infinite,
            level,
            tested=self._why_no_tests() is None,
        )
        return table[~equation.aliased]

    def _findings(
        self, which: int, ratio_name: str, suffix: str = ""
    ) -> tuple[dict[str, Any], dict[str, pd.DataFrame], list[str]]:
        """Return the facts, tables and notes that describe one equation."""
        ratios, equation = self._ratios(which, 0.95), self.equations_[which]
        shown = ratios[["ratio", "lower", "upper", "p"]].astype({"ratio": object})
        runaway = ratios["infinite"].to_numpy()
        shown.loc[runaway, "ratio"] = np.where(ratios["coef"] > 0, "to inf", "to 0")[runaway]
        shown.columns = [ratio_name, "95% from", "to", "p"]
        tested = self._why_no_tests() is None
        tables = {}
        if len(shown):
            tables[f"{ratio_name.capitalize()}s{suffix}"] = shown if tested else shown[[ratio_name]]
        if tested and (self._term_widths(~equation.aliased) > 1).any():
            tests = self.term_tests(self.causes_[which] if self.causes_ else None)
            tables[f"Predictors with several columns{suffix}"] = tests[tests["df"] > 1]
        concordance = f"{format_value(self._concordance[which])} on the rows it was fitted to"
        notes = equation_notes(self.design_, equation, int(self.events_by_cause_[which]), suffix)
        return {f"Harrell's C{suffix}": concordance}, tables, notes

    def _shared_notes(self) -> list[str]:
        notes = design_notes(self.design_)
        if reason := self._why_no_tests():
            notes.append(reason)
        elif self.robust_:
            unit = "row" if self.n_groups_ is None else "group"
            notes.append(f"Standard errors are robust, with each {unit} as one independent unit.")
            if (self.n_groups_ or self.n_samples_) < _AMPLE_GROUPS:
                notes.append(f"With fewer than {_AMPLE_GROUPS} {unit}s, they tend to be too small.")
        return notes

    def _equation_of(self, cause: Any) -> int:
        self.check_fitted()
        return cause_code(self.causes_, cause) - 1

    def _term_widths(self, counted: Bools) -> Any:
        return np.bincount(self.design_.term_of_column[counted], minlength=len(self.design_.terms))

    def _named(self, chosen: Any) -> list[str]:
        return [self.design_.names[column] for column in np.flatnonzero(chosen)]

    def _by_column(self, standardised: list[Floats], name: str) -> pd.Series:
        parts = []
        for values, equation in zip(standardised, self.equations_, strict=True):
            kept = ~equation.aliased
            parts.append(
                pd.Series((values / self.scaling_.scale)[kept], self._named(kept), name=name)
            )
        return pd.concat(parts, keys=self.causes_) if self.causes_ else parts[0]

    def _state(self, include_data: bool) -> dict[str, Any]:
        return {
            "design": design_state(self.design_, self.scaling_),
            "equations": [
                vars(equation) | vars(errors)
                for equation, errors in zip(self.equations_, self._errors, strict=True)
            ],
            "concordance": self._concordance,
            "robust": self.robust_,
        }

    def _restore(self, state: State) -> None:
        State(self.params_).text("na_action", self.na_actions)
        self.design_, self.scaling_ = restore_design(state.section("design"), self.schema_)
        columns, terms = (self.design_.source.size,), (len(self.design_.terms),)
        sections = state.sections("equations", self.events_by_cause_.size)
        self.equations_ = [Equation.restore(section, columns) for section in sections]
        self._errors = [
            Errors(
                section.array("se", np.float64, columns, low=0, finite=False),
                section.array("term_chisq", np.float64, terms, finite=False),
            )
            for section in sections
        ]
        self._concordance = state.array("concordance", np.float64, (len(sections),), finite=False)
        self.robust_ = state.instance("robust", bool)


def sandwich(covariance: Floats, scores: Floats, groups: Any) -> Floats:
    """Return the robust covariance from the rows' scores, summed within any groups."""
    if groups is not None:
        scores = pd.DataFrame(scores).groupby(groups).sum().to_numpy()
    influence = scores @ covariance
    return influence.T @ influence
