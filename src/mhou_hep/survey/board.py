"""The figures and tables of a scoreboard, with each family counted once."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mhou_hep.core import MhouError, Summary
from mhou_hep.core.arrays import Array, divide
from mhou_hep.core.band import DEFAULT_LEVEL
from mhou_hep.core.display import Displayed
from mhou_hep.core.errors import UnknownName

from .comparisons import refusals
from .families import Measured, Trials, resampled

#: A band counts as at least this share of another, lest one empty band void a mean width.
_NARROWEST = 1e-3


@dataclass(frozen=True)
class Score:
    """The record of one method at one level. Made by `Scoreboard.score`."""

    trials: int
    #: The share of next orders inside the band.
    coverage: Measured
    #: The same in each family.
    by_family: Mapping[str, float]
    #: The geometric mean of the width over that of the other method.
    width: Measured
    #: The mean interval score over that of the other method. Lower is better.
    interval_score: Measured
    #: The mean of ``-ln(density)`` at the next order, less the other method's. Lower is better.
    log_score: Measured


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Scoreboard(Displayed):
    """Several methods on the same trials. Made by `scoreboard`."""

    trials: Trials
    levels: tuple[float, ...]
    #: The label of the method that chose the trials and gives the unit.
    reference: str
    #: For each method: the log score, then the width and the miss at each level; NaN if no band.
    results: Mapping[str, Array]
    #: The reference's 68% half-width in each trial.
    unit: Array
    #: The methods that apply to no trial, with the reason.
    skipped: Mapping[str, str]
    facts: Sequence[str] = ()

    @property
    def methods(self) -> list[str]:
        """The labels of the methods that were scored."""
        return list(self.results)

    def score(
        self,
        method: str,
        level: float = DEFAULT_LEVEL,
        *,
        against: str | None = None,
        family: str | None = None,
    ) -> Score:
        """The figures of ``method``, on the trials that it shares with ``against``.

        ``against`` is the reference by default. The interval score is the width plus
        ``2 / (1 - level)`` times the distance by which the next order falls outside (Gneiting and
        Raftery, JASA 102 (2007) 359), in units of the reference's 68% half-width.
        """
        row = 1 + 2 * _position(level, self.levels, "level")
        mine, theirs = (
            self.results[self.methods[_position(label, self.methods, "method")]]
            for label in (method, against or self.reference)
        )
        used = ~np.isnan(mine[row] + theirs[row])
        if family is not None:
            used &= self.trials.family == _position(family, self.trials.families, "family")
        if not used.any():
            raise MhouError(f"{method} and {against or self.reference} share no trial there.")

        names, means = self.trials.averager(used)
        held, ratio = means(mine[row + 1] == 0), divide(mine[row], theirs[row], 1 / _NARROWEST)
        ratio[mine[row] == theirs[row]] = 1
        losses = [
            means((x[row] + 2 / (1 - level) * x[row + 1]) / self.unit) for x in (mine, theirs)
        ]
        return Score(
            int(used.sum()),
            resampled(np.positive, held),
            dict(zip(names, held.tolist(), strict=True)),
            resampled(np.exp, means(np.log(np.maximum(ratio, _NARROWEST)))),
            resampled(np.divide, *losses),
            resampled(_excess, means(mine[0]), means(theirs[0])),
        )

    def summary(self, level: float | None = None) -> Summary:
        """One row for each method, the best first; by default at the first level."""
        level = self.levels[0] if level is None else level
        scores = {method: self.score(method, level) for method in self.methods}
        rows = [
            [method, *_cells(score), _range(score)]
            for method, score in sorted(scores.items(), key=lambda x: x[1].interval_score.value)
        ]
        return Summary(
            f"Scoreboard at {100 * level:g}%",
            [
                *self.facts,
                f"Width and scores are relative to {self.reference} on the same trials. "
                "Lower scores are better.",
            ],
            ["method", *_COLUMNS, "holds, by family"],
            rows,
            [*self._caveats(), *(f"Left out {name}: {why}" for name, why in self.skipped.items())],
        )

    def summaries(self) -> list[Summary]:
        """`summary` at each level, with the facts and the remarks given once."""
        tables = [self.summary(level) for level in self.levels]
        return [
            replace(
                table,
                facts=table.facts if table is tables[0] else (),
                remarks=table.remarks if table is tables[-1] else (),
            )
            for table in tables
        ]

    def by_family(self, method: str, level: float = DEFAULT_LEVEL) -> Summary:
        """One row for each family."""
        rows = [
            [family, *_cells(self.score(method, level, family=family)), ""]
            for family in self.score(method, level).by_family
        ]
        title = f"{method} at {100 * level:g}%, relative to {self.reference}"
        return Summary(title, (), ["family", *_COLUMNS, ""], rows)

    def _caveats(self) -> list[str]:
        kept = refusals(self.trials.refused)
        if len(self.trials.families) > 1:
            return [*kept, "Errors come from resampling the families."]
        return [*kept, "One family gives no errors, and says little about other processes."]


_COLUMNS = ("trials", "holds", "width", "interval score", "log score")


def _cells(score: Score) -> list[str]:
    figures = score.coverage, score.width, score.interval_score, score.log_score
    return [str(score.trials), *map(str, figures)]


def _range(score: Score) -> str:
    held = score.by_family.values()
    return f"{min(held):.2f} to {max(held):.2f} ({len(held)})" if len(held) > 1 else ""


def _excess(mine: Any, theirs: Any) -> Any:
    """The difference of two log scores. One that is infinite is infinitely bad."""
    with np.errstate(invalid="ignore"):
        return np.where(np.isinf(mine), np.inf, mine - theirs)


def _position(wanted: Any, known: Sequence[Any], what: str) -> int:
    if not np.isscalar(wanted) or wanted not in known:
        listed = ", ".join(map(str, known))
        raise UnknownName(f"The scoreboard has no {what} {wanted!r}. It has: {listed}.")
    return known.index(wanted)
