"""Scoring estimators against the orders that came next."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from mhou_hep.core import Band, Estimator, MhouError, as_estimator
from mhou_hep.core.arrays import Array, divide
from mhou_hep.core.band import DEFAULT_LEVEL, LEVELS, as_levels
from mhou_hep.core.comparison import reason
from mhou_hep.core.distribution import Gaussian, Shifted
from mhou_hep.core.estimators import general_methods
from mhou_hep.core.options import as_list, switch

from .board import Scoreboard
from .comparisons import Comparison
from .families import MAX_ERROR, Families, Trials, checked


@dataclass(frozen=True)
class Fitted:
    """A method with fitted parameters. `scoreboard` fits it anew without each family in turn."""

    label: str
    #: Makes the estimator from the other families, as `fit_calibrated` does.
    fit: Callable[[Families], Estimator]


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
    wanted = as_levels(levels)
    switch(add_errors, "add_errors")
    trials = Trials.of(families, base, orders=orders, max_error=max_error)
    trials.require(' Or choose another reference= (--reference), such as "calibrated".')
    unit = trials.gather(lambda c: _interval(c, DEFAULT_LEVEL, _noise(c, add_errors))[1].ravel())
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


def _entries(
    base: Estimator, methods: Sequence[str | Estimator | Fitted] | None
) -> dict[str, Estimator | Fitted]:
    entries: dict[str, Estimator | Fitted] = {_label(base): base}
    for given in general_methods() if methods is None else as_list(methods):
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
            own, estimator = c, estimators[family]
            if estimator is not c.band.estimator:
                own = replace(c, band=c.series.band(estimator, order=c.band.order))
            parts.append(_outcome(own, levels, add_errors).compress(c.tested.ravel(), axis=1))
        except MhouError as error:
            why = reason(error, c.series)
            parts.append(np.full((1 + 2 * len(levels), int(c.tested.sum())), np.nan))
    return np.hstack(parts), why


def _outcome(comparison: Comparison, levels: Sequence[float], add_errors: bool) -> Array:
    """On flat bins: the log score, then the width and the miss at each level."""
    band, truth = _with_probabilities(comparison.band), comparison.truth
    density, noise = band.pdf(truth), _noise(comparison, add_errors)
    if noise is not None:
        # The density under flat noise of that variance needs only the distribution function.
        reach = math.sqrt(3) * noise
        smeared = divide(band.cdf(truth + reach) - band.cdf(truth - reach), 2 * reach)
        density = np.where(smeared > 0, smeared, density)
    with np.errstate(divide="ignore", invalid="ignore"):
        rows = [-np.log(np.minimum(density, np.finfo(float).max))]
        for level in levels:
            centre, half = _interval(comparison, level, noise)
            rows += [2 * half, np.maximum(np.abs(truth - centre) - half, 0)]
    return np.where(comparison.unestimated, np.nan, rows).reshape(len(rows), -1)


def _noise(comparison: Comparison, add_errors: bool) -> Array | None:
    """The Monte Carlo error that widens the band, if any does."""
    return np.hypot(*comparison.errors) if add_errors and comparison.errors.any() else None


def _interval(comparison: Comparison, level: float, noise: Array | None) -> tuple[Array, Array]:
    """The middle and the half-width of the interval that is scored."""
    from scipy.special import ndtri

    (low, high), sigmas = comparison.limits(level), ndtri((1 + level) / 2)
    with np.errstate(invalid="ignore"):
        middle, half = (high + low) / 2, (high - low) / 2
    if not comparison.band.probabilistic:
        half = half * sigmas
    return middle, half if noise is None else np.hypot(half, sigmas * noise)


def _with_probabilities(band: Band) -> Band:
    if band.probabilistic:
        return band
    low, high = band.interval()
    with np.errstate(invalid="ignore"):  # A bin without an estimate has no middle.
        law = Shifted(Gaussian(np.asarray((high - low) / 2)), (high + low) / 2 - band.central)
    return replace(band, distribution=law, bounds=None)
