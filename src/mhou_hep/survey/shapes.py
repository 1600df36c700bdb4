"""Correlation models against the shape of the order that came next."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from mhou_hep.core import Band, Estimator, MhouError, Summary, as_estimator
from mhou_hep.core.arrays import Array, divide
from mhou_hep.core.band import DEFAULT_LEVEL
from mhou_hep.core.display import Displayed

from .comparisons import Comparison
from .families import MAX_ERROR, Families, Measured, Trials, checked, resampled

#: A shape needs this many tested bins, and a histogram may have at most that many in all.
LEAST_BINS, MOST_BINS = 4, 5000
_DRAWS = 1000
_SHARES, _SCORES = ("total", "tilt", "steps"), ("shape score", "energy score")


class Joint(Protocol):
    """A joint distribution of the bins, such as ``mhou.nuisances`` makes."""

    def rvs(self, size: int, rng: np.random.Generator) -> Array:
        """Draws of the contents, shaped (size, bins...)."""


@dataclass(frozen=True, eq=False, repr=False)
class CorrelationScores(Displayed):
    """The record of each correlation model. Made by `score_correlations`."""

    #: By model: "total", "tilt", "steps", "shape score" and "energy score".
    scores: Mapping[str, Mapping[str, Measured]]
    facts: Sequence[str] = ()
    remarks: Sequence[str] = ()

    def summary(self) -> Summary:
        """One row for each model."""
        rows = [[name, *map(str, found.values()), ""] for name, found in self.scores.items()]
        header = ["correlation", *(f"holds {name}" for name in _SHARES), *_SCORES, ""]
        return Summary("Correlation models at 68%", self.facts, header, rows, self.remarks)


def score_correlations(
    families: Families,
    models: Mapping[str, Callable[[Band], Joint]],
    method: str | Estimator = "chbar",
    *,
    orders: Sequence[str] | None = None,
    max_error: float | None = MAX_ERROR,
) -> CorrelationScores:
    """Score joint models of one method's bands, on histograms with at least four tested bins.

    Draws from each model, with the Monte Carlo errors of both orders added, are compared with
    the next order. Three figures say how often the central 68% of the draws hold it: in the
    total, in the tilt (the relative shift of the upper half of the bins less that of the lower),
    and in the steps of the relative shift from bin to bin. The energy score (Gneiting and Raftery,
    JASA 102 (2007) 359) judges all bins at once, each in units of its band. The shape score is
    the same after the change of the total is taken out. Both are relative to the first model.

    Parameters
    ----------
    families, orders, max_error
        As for `scoreboard`.
    models
        By label, functions that make a joint distribution of a band, such as
        ``functools.partial(mhou.nuisances, correlation="smooth", positive=False)``.
    """
    if not isinstance(models, Mapping) or not models or not all(map(callable, models.values())):
        raise MhouError("models must map labels to functions of a band, made from mhou.nuisances.")
    estimator = as_estimator(method)
    trials = Trials.of(checked(families), estimator, orders=orders, max_error=max_error).require()
    owners, kept, figures, refused = [], [], [], []
    for family, c in zip(trials.owners, trials.comparisons, strict=True):
        if c.tested.sum() >= LEAST_BINS:
            try:
                figures.append([_figures(c, model) for model in models.values()])
            except MhouError as error:
                refused.append(f"{family}: {c.name} at {c.band.order}. {error}")
            else:
                owners.append(family)
                kept.append(c)
    if not kept:
        why = refused[0] if refused else f"None has {LEAST_BINS} bins within max_error."
        raise MhouError(f"No histogram has a shape to score. {why}")

    trials = replace(trials, owners=owners, comparisons=kept)
    by_trial = np.repeat(np.moveaxis(np.array(figures), 0, -1), trials.sizes, axis=-1)
    mean = trials.averager(np.ones(by_trial.shape[-1], dtype=bool))[1]
    means = np.array([[mean(row) for row in model] for model in by_trial])
    scores = {
        label: {
            name: resampled(np.divide, mine, first)
            if name in _SCORES
            else resampled(np.positive, mine)
            for name, mine, first in zip((*_SHARES, *_SCORES), rows, means[0], strict=True)
        }
        for label, rows in zip(models, means, strict=True)
    }
    facts = [
        f"Families: {len(trials.families)}. {estimator.title} bands of histograms: {len(kept)}.",
        f"Scores are relative to {next(iter(models))}. Lower is better.",
    ]
    remarks = [f"Left out {len(refused)}, first {refused[0]}"] if refused else []
    return CorrelationScores(scores, facts, remarks)


def _figures(comparison: Comparison, model: Callable[[Band], Joint]) -> list[float]:
    band, tested = comparison.band, comparison.tested
    if tested.size > MOST_BINS:
        raise MhouError(f"It has {tested.size} bins, and the limit is {MOST_BINS}. Rebin it.")
    rng, central = np.random.default_rng(0), band.central[tested]
    draws = model(band).rvs(_DRAWS, rng)[:, tested]
    draws += np.hypot(*comparison.errors)[tested] * rng.standard_normal(draws.shape)
    # The first row is the next order, and the others are the draws.
    shifts = np.vstack([comparison.truth[tested], draws]) - central
    low, high = comparison.limits()
    unit, total = (high - low)[tested] / 2, shifts.sum(axis=1, keepdims=True)
    lower, upper = (
        divide(shifts[:, half].sum(axis=1, keepdims=True), central[half].sum())
        for half in np.array_split(np.arange(central.size), 2)
    )
    shape = shifts - total * divide(central, central.sum())
    return [
        *map(_held, (total, upper - lower, np.diff(divide(shifts, central)))),
        *(_energy(divide(rows, unit)) for rows in (shape, shifts)),
    ]


def _held(rows: Array) -> float:
    low, high = np.quantile(rows[1:], [(1 - DEFAULT_LEVEL) / 2, (1 + DEFAULT_LEVEL) / 2], axis=0)
    return float(np.mean((low <= rows[0]) & (rows[0] <= high)))


def _energy(rows: Array) -> float:
    """``E|X - y| - E|X - X'| / 2``, with the root mean square over the bins as the distance."""
    to_truth, between = (
        np.sqrt(np.mean(steps**2, axis=1)).mean()
        for steps in (rows[1:] - rows[0], np.diff(rows[1:], axis=0))
    )
    return float(to_truth - between / 2)
