"""Mixing matrices ``A``, shaped (bins, nuisances) with rows of unit length."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from mhou_hep.core.arrays import Array, divide, finite
from mhou_hep.core.errors import MhouError
from mhou_hep.core.series import Series
from mhou_hep.core.terms import flat

#: The most numbers in a dense matrix over bins, and the most smooth modes along one axis.
MOST_ENTRIES = 25_000_000
MOST_MODES = 1000
#: A smooth mode is left out only if it moves no bin by this share of its band. Data can be a
#: thousand times as precise as a band, and then see modes that its plot would never show.
_NEGLIGIBLE = 1e-4


def unit_rows(matrix: Array) -> Array:
    """Rows rescaled to unit length. A row of zeros follows the first nuisance."""
    rows = divide(matrix, np.linalg.norm(matrix, axis=1, keepdims=True))
    rows[~rows.any(axis=1), 0] = 1
    return rows


def check_dense(rows: int, columns: int, what: str) -> None:
    """Refuse a dense matrix beyond the limit before any memory is taken for it."""
    if rows * columns > MOST_ENTRIES:
        raise MhouError(
            f"{what} needs a dense matrix of {rows} by {columns}, and the limit is "
            f'{MOST_ENTRIES:g} entries. Rebin, or use fewer nuisances, as with "smooth".'
        )


def _oriented(columns: Array) -> Array:
    """Each column with its first sizeable entry positive, whatever the linear algebra library."""
    size = np.abs(columns)
    first = np.argmax(size > 0.1 * size.max(axis=0), axis=0)
    return columns * np.sign(columns[first, np.arange(columns.shape[1])])  # type: ignore[no-any-return]


def factorised(given: Any, size: int) -> Array:
    """From a correlation matrix, the largest mode first."""
    matrix = finite(given, "The correlation matrix", (size, size))
    if not np.allclose(matrix, matrix.T, atol=1e-6) or not np.allclose(matrix.diagonal(), 1):
        raise MhouError(
            "A correlation matrix must be symmetric, with ones on its diagonal. "
            "Divide a covariance by its standard deviations first."
        )
    values, vectors = np.linalg.eigh(matrix)
    if values[0] < -1e-6 * size:
        raise MhouError(
            f"The correlation matrix has the negative eigenvalue {values[0]:.3g}, so no "
            "distribution has it. Give more digits, or mend the entries."
        )
    keep = np.flatnonzero(values > 1e-10 * values[-1])[::-1]
    return unit_rows(_oriented(vectors[:, keep] * np.sqrt(values[keep])))


def smooth(series: Series, length: Any) -> tuple[Array, Array]:
    """The modes of ``exp(-d^2 / 2)``, with ``d`` the distance over ``length``; and the lengths.

    Bins without edges are one apart, and categories are uncorrelated. See `_closed` for end bins.
    """
    shape = series.shape
    edges: Sequence[Array | None] = series.edges or [np.arange(n + 1.0) for n in shape]
    if length is None:
        edges = [None if e is None else _closed(e, None) for e in edges]
        length = [1.0 if e is None else np.ptp(e) / 4 for e in edges]
    lengths = finite(length, "length")
    if lengths.shape not in ((), (len(shape),)) or np.any(lengths < 1e-100):
        raise MhouError("length must be a positive number in the axis' unit, or one for each axis.")
    lengths = lengths * np.ones(len(shape))
    # The kernel is a product over the axes, and so are its modes.
    factors = [
        None if e is None else _kernel_modes(_centres(_closed(e, scale)) / scale)
        for e, scale in zip(edges, lengths, strict=True)
    ]
    peaks = [
        np.ones(n) if modes is None else np.maximum(modes.max(axis=1), -modes.min(axis=1))
        for modes, n in zip(factors, shape, strict=True)
    ]
    kept = np.argwhere(functools.reduce(np.multiply.outer, peaks, np.ones(())) > _NEGLIGIBLE)
    check_dense(math.prod(shape), len(kept), '"smooth" at this length')
    # The largest modes come first. Rounding keeps equal ones in one order on every machine.
    sizes = np.zeros(len(kept))
    for modes, chosen in zip(factors, kept.T, strict=True):
        sizes += 0 if modes is None else np.log(np.einsum("mb,mb->m", modes, modes))[chosen]
    kept, rows = kept[np.argsort(-sizes.round(4), kind="stable")], np.ones((len(kept), 1))
    for modes, n, chosen in zip(factors, shape, kept.T, strict=True):
        own = np.equal.outer(chosen, np.arange(n)) if modes is None else modes[chosen]
        rows = (rows[:, :, None] * own[:, None]).reshape(len(kept), -1)
    rows /= np.sqrt(np.einsum("mb,mb->b", rows, rows))
    return rows.T, lengths


def _closed(edges: Array, length: float | None) -> Array:
    """Finite edges, with end bins that are at most as wide as all bins between them together.

    The reach of a catch-all bin is arbitrary, and must not set the default length. With a given
    ``length`` only infinite bins are cut. Without bins between them, the narrower end is the
    measure, and two infinite ones lie two lengths apart, as any two bins do by default.

    >>> _closed(np.array([0, 80, 130, 250, 6500.0]), None)
    array([  0.,  80., 130., 250., 420.])
    """
    ends = edges[[1, -1]] - edges[[0, -2]]
    most = edges[-2] - edges[1] if len(edges) > 3 else ends.min()
    most = most if np.isfinite(most) else 2 * (length or 1.0)
    low, high = ends > most * (1 + 1e-9) if length is None else np.isinf(ends)
    if len(edges) == 2:
        return np.array([0, most]) if low else edges
    closed = np.array(edges, dtype=float)
    closed[0] = edges[1] - most if low else edges[0]
    closed[-1] = edges[-2] + most if high else edges[-1]
    return closed


def _centres(edges: Array) -> Array:
    return (edges[1:] + edges[:-1]) / 2


def _kernel_modes(places: Array) -> Array:
    """The modes along one axis, shaped (modes, bins), the largest first.

    A pivoted Cholesky factor needs only as many columns of the kernel as there are modes.
    """
    size = places.size
    rows, left, rank = np.empty((min(size, 16), size)), np.ones(size), 0
    while left[pivot := int(np.argmax(left))] > _NEGLIGIBLE**2 / 100:
        if rank == MOST_MODES:
            raise MhouError(
                f'"smooth" needs more than {MOST_MODES} modes along an axis at this length. '
                'Raise length=, or use "none".'
            )
        if rank == len(rows):
            check_dense(size, rank + 1, '"smooth" at this length')
            rows = np.concatenate([rows, np.empty_like(rows)])
        kernel = np.exp(-(np.minimum(np.abs(places - places[pivot]), 13) ** 2) / 2)
        rows[rank] = (kernel - rows[:rank, pivot] @ rows[:rank]) / math.sqrt(left[pivot])
        left -= rows[rank] ** 2
        rank += 1
    rows = rows[:rank]
    return _oriented((np.linalg.eigh(rows @ rows.T)[1][:, ::-1].T @ rows).T).T


def migration(series: Series, sigma: Array, total: float) -> Array:
    """A rate mode that moves the sum by ``total``, and one per correction that keeps the sum.

    The starting guess ``u_i`` is a common relative shift, and each known correction less its own
    change of the rate. The unit rows nearest to it that have the wanted sums are
    ``(u_i + v) / |u_i + v|``, where ``v`` minimises ``sum_i sigma_i |u_i + v| - total v_0``.
    Weiszfeld's iteration finds it.
    """
    cumulative = flat(series.cumulative)
    if len(cumulative) < 2:
        raise MhouError(
            f'"migration" follows the known corrections, and there is only {series.orders[0]}. '
            'Use "full", "smooth" or "none".'
        )
    share = divide(np.abs(cumulative[-1]), np.abs(cumulative[-1]).sum())
    terms = np.diff(cumulative, axis=0)[::-1]
    terms = terms * divide(sigma.sum(), np.abs(terms).sum(axis=1, keepdims=True))
    moves = (terms - terms.sum(axis=1, keepdims=True) * share) / math.sqrt(len(terms))
    guess = divide(np.vstack([total * share, moves]), sigma).T
    if total >= sigma.sum() * (1 - 1e-9) or np.abs(guess[:, 1:]).max() < 1e-9:
        return unit_rows(np.zeros_like(guess))
    target, offset = np.zeros((2, guess.shape[1]))
    target[0] = total
    for _ in range(2000):
        rows = guess + offset
        weights = sigma / np.maximum(np.linalg.norm(rows, axis=1), 1e-9)
        miss = weights @ rows - target
        if np.abs(miss).max() < 1e-10 * sigma.sum():
            break
        offset -= miss / weights.sum()
    return unit_rows(guess + offset)
