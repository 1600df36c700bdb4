"""The scoreboard: estimators against the orders that came next, with each family counted once."""

from __future__ import annotations

import contextlib
import dataclasses
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mhou_hep.core import Band, Estimator, MhouError, Summary, as_estimator, estimator_names
from mhou_hep.core.arrays import Array, divide
from mhou_hep.core.band import DEFAULT_LEVEL, LEVELS
from mhou_hep.core.display import Displayed
from mhou_hep.core.distribution import Gaussian
from mhou_hep.core.errors import UnknownName
from mhou_hep.core.estimators.calibrated import Shifted

from .comparisons import Comparison
from .coverage import Survey, as_levels
from .families import MAX_ERROR, Families, Measured, Trials, checked, resampled

#: A band counts as at least this share of the reference, lest one empty band void a mean width.
_NARROWEST = 1e-3


@dataclass(frozen=True)
class Fitted:
    """A method with fitted parameters. `scoreboard` fits it anew without each family in turn."""

    label: str
    #: Makes the estimator from the other families, as `fit_calibrated` does.
    fit: Callable[[Families], Estimator]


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
        used, owners = ~np.isnan(mine[row] + theirs[row]), self.trials.groups[0]
        if family is not None:
            used &= owners == _position(family, self.trials.families, "family")
        if not used.any():
            raise MhouError(f"{method} and {against or self.reference} share no trial there.")

        def means(values: Array) -> Array:
            return self.trials.means(values, used)

        held, ratio = means(mine[row + 1] == 0), divide(mine[row], theirs[row], 1 / _NARROWEST)
        losses = [
            means((x[row] + 2 / (1 - level) * x[row + 1]) / self.unit) for x in (mine, theirs)
        ]
        names = [self.trials.families[i] for i in np.unique(owners[used])]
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
        trials = self.trials
        remarks = Survey(trials.comparisons[0].band.estimator, trials.comparisons, trials.refused)
        kept = [x for x in remarks.caveats() if x.startswith(("Not compared", "In all"))]
        if len(trials.families) > 1:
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
    if wanted not in known:
        listed = ", ".join(map(str, known))
        raise UnknownName(f"The scoreboard has no {what} {wanted!r}. It has: {listed}.")
    return known.index(wanted)


def scoreboard(
    families: Families,
    methods: Sequence[str | Estimator | Fitted] | None = None,
    *,
    reference: str | Estimator = "chbar",
    orders: Sequence[str] | None = None,
    levels: Sequence[float] = LEVELS,
    max_error: float | None = MAX_ERROR,
    add_errors: bool = False,
) -> Scoreboard:
    """Score estimators by the orders that came next.

    A trial is one bin at one order. Each family has the same weight, and so has each histogram of
    a family, each order of a histogram, and each of its bins. A band without probabilities is
    read as a Gaussian with its edges at one standard deviation.

    Parameters
    ----------
    families
        For each process, its series or predictions: one, a list, or a mapping such as
        ``mhou.open`` returns. Runs of one process belong together, whatever the program.
    methods
        Names, estimators or `Fitted` methods. By default all that need no further input.
    reference
        The method whose bins are the trials, and to which widths and scores are relative.
    orders
        The orders of the bands. By default NLO and higher.
    max_error
        Leave out bins whose relative Monte Carlo error, at either order, is larger.
    add_errors
        Whether to widen each band by the Monte Carlo errors of both orders, in quadrature.
        That is too kind if the orders share their random numbers.

    Examples
    --------
    >>> from mhou_hep.survey import paper_families
    >>> board = scoreboard(paper_families("hadronic"), ["geometric"])
    >>> board.methods, board.score("chbar").trials
    (['chbar', 'geometric'], 8)
    """
    families, base = checked(families), as_estimator(reference)
    wanted = tuple(np.ravel(as_levels(levels)).tolist())
    if not wanted:
        raise MhouError("levels is empty. Give at least one, such as 0.68.")
    trials = Trials.of(families, base, orders=orders, max_error=max_error)
    trials.require(' Or choose another reference= (--reference), such as "calibrated".')
    unit = trials.gather(lambda c: _outcome(c, [DEFAULT_LEVEL], add_errors)[1]) / 2
    if not unit.any():
        raise MhouError(f"The bands of {_label(base)} have no width. Choose another reference.")

    results, skipped = {}, {}
    for label, method in _entries(base, methods).items():
        found, why = _results(method, families, trials, wanted, add_errors)
        found[:, unit == 0] = np.nan
        if np.isnan(found).all():
            skipped[label] = why
        else:
            results[label] = found
    histograms = {key[:2] for key in trials.keys}
    cut = "any" if max_error is None else f"at most {100 * max_error:g}%"
    facts = [
        f"Families: {len(trials.families)}. Histograms and totals: {len(histograms)}. "
        f"Bands at {', '.join(dict.fromkeys(key[2] for key in trials.keys))}.",
        f"Monte Carlo errors: {cut}{', added to the bands' * add_errors}.",
    ]
    if unused := [family for family in families if family not in trials.families]:
        facts.append(f"No trial in: {', '.join(unused)}.")
    return Scoreboard(
        trials=trials,
        levels=wanted,
        reference=_label(base),
        results=results,
        unit=np.where(unit == 0, np.nan, unit),
        skipped=skipped,
        facts=facts,
    )


def general_methods() -> list[Estimator]:
    """Every method that needs no further input, with its defaults."""
    found = []
    for name in estimator_names():
        with contextlib.suppress(MhouError):
            found.append(as_estimator(name))
    return [estimator for estimator in found if estimator.general]


def _entries(
    base: Estimator, methods: Sequence[str | Estimator | Fitted] | None
) -> dict[str, Estimator | Fitted]:
    listed = [methods] if isinstance(methods, str | Estimator | Fitted) else methods
    entries: dict[str, Estimator | Fitted] = {_label(base): base}
    for given in general_methods() if listed is None else listed:
        method = given if isinstance(given, Fitted) else as_estimator(given)
        label = method.label if isinstance(method, Fitted) else _label(method)
        if entries.setdefault(label, method) is not method and isinstance(method, Fitted):
            raise MhouError(f'Two methods are called "{label}". Give one another label.')
    return entries


def _label(estimator: Estimator) -> str:
    """The name with the options that were changed, as ``--method`` takes it."""
    changed = [
        f"{field.name}={value}"
        for field in dataclasses.fields(estimator)  # type: ignore[arg-type]
        if repr(value := getattr(estimator, field.name)) != repr(field.default)
    ]
    return f"{estimator.name}:{','.join(changed)}" if changed else estimator.name


def _results(
    method: Estimator | Fitted,
    families: Families,
    trials: Trials,
    levels: Sequence[float],
    add_errors: bool,
) -> tuple[Array, str]:
    """The `_outcome` in each trial, and the last reason why there was none."""
    estimators = {
        family: method.fit({name: other for name, other in families.items() if name != family})
        if isinstance(method, Fitted)
        else method
        for family in trials.families
    }
    parts, why = [], "it gives no estimate."
    for family, c in zip(trials.owners, trials.comparisons, strict=True):
        try:
            own = replace(c, band=c.series.band(estimators[family], order=c.band.order))
            parts.append(_outcome(own, levels, add_errors)[:, c.tested.ravel()])
        except MhouError as error:
            why = str(error).removeprefix(f'"{getattr(c.series, "name", "")}": ')
            parts.append(np.full((1 + 2 * len(levels), int(c.tested.sum())), np.nan))
    return np.hstack(parts), why


def _outcome(comparison: Comparison, levels: Sequence[float], add_errors: bool) -> Array:
    """On flat bins: the log score, then the width and the miss at each level."""
    from scipy.special import ndtri

    band, truth = _with_probabilities(comparison.band), comparison.truth
    noise = np.hypot(*comparison.errors) * add_errors
    density = band.pdf(truth)
    if noise.any():
        # The density under flat noise of that variance needs only the distribution function.
        reach = math.sqrt(3) * noise
        smeared = divide(band.cdf(truth + reach) - band.cdf(truth - reach), 2 * reach)
        density = np.where(smeared > 0, smeared, density)
    with np.errstate(divide="ignore", invalid="ignore"):
        rows = [-np.log(np.minimum(density, np.finfo(float).max))]
        for level in levels:
            low, high = band.interval(level)
            half = np.hypot((high - low) / 2, ndtri((1 + level) / 2) * noise)
            rows += [2 * half, np.maximum(np.abs(truth - (high + low) / 2) - half, 0)]
    return np.where(comparison.unestimated, np.nan, rows).reshape(len(rows), -1)


def _with_probabilities(band: Band) -> Band:
    if band.probabilistic:
        return band
    low, high = band.interval()
    law = Shifted(Gaussian(np.asarray((high - low) / 2)), (high + low) / 2 - band.central)
    return replace(band, distribution=law, bounds=None)
