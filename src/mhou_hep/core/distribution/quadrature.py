"""Quadrature rules, above all for models whose terms fall like powers of an unknown rate."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable

import numpy as np

from mhou_hep.core.arrays import Array

#: Gauss-Legendre nodes in each panel.
_NODES = 3
_PILOT = 48
#: Edges in ``-ln|a|`` that resolve the approach to 1, where the sum of a series diverges.
_NEAR_ONE = 0.2 * 3.0 ** -np.arange(16)


def rate_rule(
    log_density: Callable[[Array, Array], Array],
    lowest: Array,
    kinks: Array,
    panels: int,
    *,
    tilt: float,
    signed: bool,
    near_one: bool,
) -> tuple[Array, Array, Array]:
    """Nodes, as ``ln|a|`` and the sign of ``a``, and their widths in ``ln|a|``: (bins, nodes).

    The rule spans ``lowest < ln|a| < 0``. Its panels are narrow where ``log_density``, a function
    of ``ln|a|`` and the sign, is large, and also end at ``kinks``, which are values of ``a``.
    The density times ``|a|^tilt`` is resolved too: it makes the tails of the prediction.
    """
    span = -lowest[:, None]

    def rate(u: Array) -> tuple[Array, Array]:
        return (np.abs(u) - 1) * span, np.where(u < 0, -1.0, 1.0)

    grid = np.linspace(-1.0 if signed else 0.0, 1.0, _PILOT + 1)
    trial, sign = rate((grid[1:] + grid[:-1]) / 2)
    pilot = log_density(trial, sign) + np.array([0, tilt])[:, None, None] * trial
    need = np.exp((pilot - pilot.max(axis=2, keepdims=True)) / 4)
    need = (need / need.mean(axis=2, keepdims=True)).sum(axis=0) + 0.1
    share = np.cumsum(np.pad(need, [(0, 0), (1, 0)]), axis=1)
    # One interpolation serves all bins once each has its own stretch of the axis.
    rows = 2.0 * np.arange(len(span))[:, None]
    wanted = rows + np.linspace(0, 1, panels + 1)
    edges = [np.interp(wanted, (rows + share / share[:, -1:]).ravel(), np.tile(grid, len(span)))]
    with np.errstate(divide="ignore"):
        edges.append(np.sign(kinks) * np.clip(1 + np.log(np.abs(kinks)) / span, 0, 1))
    if signed:
        edges.append(np.zeros_like(span))
    if near_one:
        edges.append(np.clip(1 - _NEAR_ONE / span, 0, 1))
    ends = np.sort(np.concatenate(edges, axis=1), axis=1)
    nodes, weights = gauss_legendre(_NODES)
    length = np.diff(ends, axis=1)[..., None]
    u = (ends[:, :-1, None] + length * nodes).reshape(len(span), -1)
    log_rate, sign = rate(u)
    return np.minimum(log_rate, -1e-14), sign, (length * weights).reshape(u.shape) * span


@functools.cache
def gauss_legendre(count: int) -> tuple[Array, Array]:
    """Gauss-Legendre nodes and weights on (0, 1)."""
    nodes, weights = np.polynomial.legendre.leggauss(count)
    return (nodes + 1) / 2, weights / 2


def uniform_sum(log_rate: Array) -> tuple[Array, Array]:
    """``sum_j a^j V_j``, with ``V_j`` uniform on (-1, 1), as a mixture of four uniform laws.

    Returns their half-widths and weights along a new last axis. The mixture has the moments of
    the sum up to the 15th.
    """
    grid, half_widths, weights = _uniform_sum_table()
    rate = np.exp(log_rate)

    def at_rate(table: Array) -> Array:
        return np.stack([np.interp(rate, grid, column) for column in table.T], axis=-1)

    return at_rate(half_widths) / np.sqrt(-np.expm1(2 * log_rate))[..., None], at_rate(weights)


@functools.cache
def _uniform_sum_table(count: int = 4) -> tuple[Array, Array, Array]:
    """Gauss rules for ``Z^2``, where ``Z V`` is the sum times ``sqrt(1 - a^2)`` (Khinchin)."""
    from scipy.special import bernoulli

    grid, orders = np.linspace(0.06, 0.9999, 189), range(1, 2 * count)
    numbers = bernoulli(4 * count)
    cumulants = [
        4**n * numbers[2 * n] / (2 * n) * (1 - grid**2) ** n / (1 - grid ** (2 * n)) for n in orders
    ]
    even = [np.ones_like(grid)]
    for n in orders:
        parts = (math.comb(2 * n - 1, 2 * k + 1) * cumulants[k] * even[n - 1 - k] for k in range(n))
        even.append(sum(parts, np.zeros_like(grid)))
    moments = np.transpose(even) * (2 * np.arange(2 * count) + 1)
    hankel = np.add.outer(np.arange(count), np.arange(count))
    inverse = np.linalg.inv(np.linalg.cholesky(moments[:, hankel]))
    squares, vectors = np.linalg.eigh(inverse @ moments[:, hankel + 1] @ inverse.swapaxes(1, 2))
    weights = vectors[:, 0] ** 2
    # Below the grid the moments no longer tell the four apart, and at a = 0 they coincide.
    return (
        np.append(0, grid),
        np.vstack([np.ones(count), np.sqrt(squares)]),
        np.vstack([weights[0], weights]),
    )
