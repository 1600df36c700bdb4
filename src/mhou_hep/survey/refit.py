"""The fit that gives "calibrated" its parameters."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from mhou_hep.core import MhouError
from mhou_hep.core.arrays import Array, divide
from mhou_hep.core.band import DEFAULT_LEVEL
from mhou_hep.core.distribution import Student
from mhou_hep.core.estimators.calibrated import DRIFTS, SPREADS, Calibrated, Reading

from .comparisons import Comparison
from .families import MAX_ERROR, Families, Trials, checked

# The weight of the trials by (pool, scales). Users may lack other bins or scale variations, so
# the fit also sees each trial without them.
_VIEWS = {(True, True): 1, (True, False): 0.5, (False, True): 0.25, (False, False): 0.25}
_VIEWS_AT_LO = {(True, True): 0.25, (True, False): 0.125}
# One start for all fits, so that a family that is left out has no say through the defaults.
_START = (0.5, 0.5, 0.5, 0.5, 0.5, 0.1)
_LEAST_FAMILIES = 3


def fit_calibrated(families: Families, *, max_error: float | None = MAX_ERROR) -> Calibrated:
    """Fit the six parameters of `Calibrated` to processes whose next orders are known.

    The fit maximises the likelihood, with the weights of `scoreboard`. All widths then get one
    factor, at which the bands from NLO on hold ``0.68 (1 + 1/F)`` of the trials of the ``F``
    families. A new family is one of ``F + 1``, and may be the worst: this is the finite-sample
    correction of conformal prediction, with families in the place of observations.
    """
    from scipy.optimize import minimize

    families = checked(families)
    later, leading = (
        Trials.of(families, Calibrated(), orders=orders, max_error=max_error)
        for orders in (None, ["LO"])
    )
    if (count := len(later.families)) < _LEAST_FAMILIES:
        raise MhouError(
            f"The fit needs at least {_LEAST_FAMILIES} families with precise bins at three orders, "
            f"and has {count} besides any that is left out. Add processes, or do not refit."
        )
    tables = [*_tables(later, _VIEWS), *_tables(leading, _VIEWS_AT_LO)]
    found = minimize(_loss, _START, (np.hstack(tables),), method="L-BFGS-B", jac=True).x
    residual, variance, df, weights = _residuals(found, tables[0])
    needed = np.abs(residual) / Student(np.sqrt(variance), df).interval(DEFAULT_LEVEL)[1]
    share = DEFAULT_LEVEL * (1 + 1 / count)
    factor = np.quantile(needed, share, weights=weights, method="inverted_cdf")
    found[len(DRIFTS) :] = factor * np.abs(found[len(DRIFTS) :])
    parameters: dict[str, Any] = dict(zip((*DRIFTS, *SPREADS), found.tolist(), strict=True))
    return Calibrated(**parameters)


def _tables(trials: Trials, views: dict[tuple[bool, bool], float]) -> Iterator[Array]:
    """For each view, the rows of `Clues`, the next term, df and weight. Columns are trials."""
    for (pool, scales), share in views.items() if trials.comparisons else ():

        def rows(c: Comparison, pool: bool = pool, scales: bool = scales) -> Array:
            reading = Reading.of(c.band.series, pool=pool, scales=scales)
            clues = reading.clues()
            following = divide(np.ravel(c.truth - c.band.central), reading.size)
            return np.vstack([clues.medians, clues.variances, following, reading.df])

        table = np.vstack([trials.gather(rows), share * trials.weights() / len(trials.families)])
        # No parameter can give a width to a ratio that never changes.
        yield table.compress(table[len(DRIFTS) : -3].any(axis=0), axis=1)


def _residuals(parameters: Array, table: Array) -> tuple[Array, Array, Array, Array]:
    """The next term less the median, the squared width, the degrees of freedom, the weights."""
    split, (following, df, weights) = len(DRIFTS), table[-3:]
    variance = parameters[split:] ** 2 @ table[split:-3]
    return following - parameters[:split] @ table[:split], variance, df, weights


def _loss(parameters: Array, table: Array) -> tuple[float, Array]:
    """The weighted -ln L of Student's t, up to a constant, and its gradient."""
    split, (residual, variance, df, weights) = len(DRIFTS), _residuals(parameters, table)
    loss = weights @ (np.log(variance) + (df + 1) * np.log1p(residual**2 / (df * variance))) / 2
    pull = (df + 1) * residual / (df * variance + residual**2)
    by_drift = -table[:split] @ (weights * pull)
    by_spread = table[split:-3] @ (weights * (1 - pull * residual) / variance)
    return float(loss), np.concatenate([by_drift, parameters[split:] * by_spread])
