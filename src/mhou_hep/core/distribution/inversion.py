"""Quantiles of heavy-tailed distributions, by a safeguarded Newton search over all bins at once.

Each function takes flat arrays with one problem per element. Its callback gets the trial points
and ``which``, the problems that they belong to: pick your parameters with ``parameter[which]``.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mhou_hep.core.arrays import Array
from mhou_hep.core.errors import MhouError

Which: TypeAlias = slice | NDArray[np.intp]
Evaluate: TypeAlias = Callable[[Array, Which], tuple[Array, Array]]

_MOST_STEPS = 200
_LARGEST_LOG = 700.0


def find_roots(
    evaluate: Evaluate,
    start: Array,
    low: ArrayLike = -np.inf,
    high: ArrayLike = np.inf,
    *,
    tolerance: float = 1e-8,
) -> Array:
    """The zeros of increasing functions, whose values and slopes ``evaluate`` returns.

    The search ends with a Newton step below ``tolerance``, which leaves an error near its square,
    at a value within 100 times that of zero: scale the functions to be of order one.
    A step that leaves the bracket, or fails to shrink, gives way to bisection. Values may be
    infinite and slopes zero. A root beyond ``low`` or ``high`` is returned as that limit.

    >>> cubes = np.array([8.0, 27.0])
    >>> find_roots(lambda x, which: (x**3 - cubes[which], 3 * x**2), np.ones(2))
    array([2., 3.])
    """
    x = np.clip(start, low, high)
    lower, upper = np.full(x.shape, low, dtype=float), np.full(x.shape, high, dtype=float)
    roots, last, earlier = np.empty_like(x), np.inf, np.inf
    which: Which = slice(None)
    for count in range(_MOST_STEPS):
        with np.errstate(all="ignore"):
            value, slope = evaluate(x, which)
            step = np.where(value == 0, 0.0, -value / slope)
            if np.isnan(value).any():
                break
            lower, upper = np.where(value < 0, x, lower), np.where(value > 0, x, upper)
            size, reach = np.abs(step), 4.0 * 2.0**count
            trial = x + step
            close = (np.abs(value) <= 100 * tolerance) | (size <= 4e-16 * np.abs(x))
            done = (size <= tolerance) & (slope < np.inf) & close
            safe = (trial > lower) & (trial < upper) & (size < np.minimum(earlier / 2, reach))
            if not (safe := safe | done).all():
                middle = np.clip((lower + upper) / 2, x - reach, x + reach)
                trial = np.where(safe, trial, middle)
                size = np.abs(trial - x)
                done |= size <= tolerance**2 + 4e-16 * np.abs(x)
        roots[which] = x = trial
        last, earlier = size, last  # type: ignore[assignment]
        if done.all():
            return roots
        if 4 * np.count_nonzero(done) > done.size:
            keep = np.flatnonzero(~done)
            which = keep if isinstance(which, slice) else which[keep]
            x, lower, upper = x[keep], lower[keep], upper[keep]
            last, earlier = (a[keep] if np.ndim(a) else a for a in (last, earlier))  # type: ignore[index]
    raise MhouError("A quantile could not be found. Look for extreme numbers among the orders.")


def invert_size(
    evaluate: Evaluate, tail: ArrayLike, start: Array, *, tolerance: float = 1e-8
) -> Array:
    """The sizes ``x > 0`` that are exceeded with probability ``tail``, strictly between 0 and 1.

    ``evaluate`` returns that probability and minus its derivative. The search is for the log-odds
    against ``ln x``, in which both a flat core and a power-law tail are straight lines.

    >>> invert_size(lambda x, _: (1 / (1 + x), (1 + x) ** -2), [0.5, 0.01], np.ones(2))
    array([ 1., 99.])
    """
    target = np.broadcast_to(_log_odds(np.asarray(tail, dtype=float)), start.shape)

    def straightened(log: Array, which: Which) -> tuple[Array, Array]:
        size = np.exp(log)
        beyond, density = evaluate(size, which)
        return target[which] - _log_odds(beyond), size * density / (beyond * (1 - beyond))

    limit = _LARGEST_LOG
    return np.exp(find_roots(straightened, np.log(start), -limit, limit, tolerance=tolerance))


def invert_tail(
    evaluate: Evaluate, tail: ArrayLike, start: Array, width: Array, *, tolerance: float = 1e-8
) -> Array:
    """The points ``x``, of either sign, above which lies probability ``tail``.

    ``evaluate`` returns the probability above ``x`` and the density. ``width`` is the rough size
    of the distribution's core; beyond it the search proceeds in the logarithm of ``x``. For a
    lower tail, mirror the distribution: probabilities near 1 have few digits.
    """
    target = np.broadcast_to(_log_odds(np.asarray(tail, dtype=float)), start.shape)

    def straightened(angle: Array, which: Which) -> tuple[Array, Array]:
        beyond, density = evaluate(width[which] * np.sinh(angle), which)
        slope = width[which] * np.cosh(angle) * density / (beyond * (1 - beyond))
        return target[which] - _log_odds(beyond), slope

    limit, first = _LARGEST_LOG, np.arcsinh(start / width)
    return width * np.sinh(find_roots(straightened, first, -limit, limit, tolerance=tolerance))


def _log_odds(probability: Array) -> Array:
    probability = np.clip(probability, 0, 1)
    return np.log(probability / (1 - probability))
