"""The open ends of arXiv:1409.5036: an unknown ``lam``, the later terms, and noisy orders.

Each leaves the remainder in the form ``W * R * U`` of eq. 2.15, but with a random half-width
``W``. The functions here give the quadrature nodes and weights of ``W``, with the bins last.
"""

from __future__ import annotations

import functools
import math
from typing import TYPE_CHECKING, Any

import numpy as np

from mhou_hep.core.arrays import Array, blocks, divide
from mhou_hep.core.distribution import Plateau
from mhou_hep.core.distribution.plateau_mixture import PlateauMixture, merge_nodes
from mhou_hep.core.terms import flat, split_terms, term_errors

if TYPE_CHECKING:
    from .chbar import Expansion

#: The summed remainder stops at the smallest term of the series, or after this many.
MOST_TERMS = 6
_MOST_NODES = 48
_REACH = 4.0  # standard deviations of the Monte Carlo error that the nodes span
_ROWS = 13  # rows of the table of `_stretch` for each number of terms


@functools.cache
def _legendre(count: int) -> tuple[Array, Array]:
    """Gauss-Legendre points and weights on (0, 1)."""
    points, weights = np.polynomial.legendre.leggauss(count)
    return (points + 1) / 2, weights / 2


def lam_nodes(
    prior: tuple[float, float] | None, lam: float, density: int = 34
) -> tuple[Array, Array]:
    """Falling values of lam, in units of ``lam``, and their weights under a prior flat in ln.

    ``density`` is the number of nodes for each unit of ``ln lam``.
    """
    if prior is None:
        return np.ones(1), np.ones(1)
    span = math.log(prior[1] / prior[0])
    points, weights = _legendre(max(8, math.ceil(density * span)))
    return prior[1] / lam * np.exp(-span * points), weights


def at_each_lam(grown: Array, ratios: Array) -> Array:
    """`Expansion.grown` terms at ``ratios`` times its lam, shaped (orders, ratios, bins)."""
    steps = np.arange(len(grown), 0, -1.0)
    return grown[:, None] * ratios[:, None] ** -steps[:, None, None]


def lam_posterior(widths: Array, count: Any, ratios: Array, prior: Array) -> Array:
    """The weight of each lam, given the known terms and the half-``widths`` that they imply.

    With the common bound integrated out, ``count`` terms have a likelihood proportional to
    ``lam^(-count (count + 1) / 2) * width^(-count)``. Bins without terms keep the prior.
    """
    usable = (widths[0] > 0) & (widths[0] < np.inf)
    log = np.log(np.where(usable, widths, 1)) + (count + 1) / 2 * np.log(ratios)[:, None]
    log *= -count * usable
    weights = prior[:, None] * np.exp(log - log.max(axis=0))
    return np.asarray(weights / weights.sum(axis=0))


def _noisy_maximum(sizes: Array, errors: Array, count: int) -> tuple[Array, Array]:
    """``count + 1`` nodes of the largest ``|size + error * z|`` along the first axis.

    Its distribution function is a product, and is integrated by parts, so that a term without
    an error, which puts a finite probability on one value, needs no care.
    """
    from scipy.special import ndtr

    points, steps = _legendre(count)
    low = np.maximum((sizes - _REACH * errors).max(axis=0), 0)
    span = (sizes + _REACH * errors).max(axis=0) - low
    where = low + span * points[:, None, None]
    below = np.ones(where.shape)
    for size, error in zip(sizes, np.maximum(errors, 1e-200), strict=True):
        upper, lower = (where - size) / error, (-where - size) / error
        chance, near, mirrored = np.ones(where.shape), upper < 6, lower > -6
        chance[near] = ndtr(upper[near])
        chance[mirrored] -= ndtr(lower[mirrored])
        below *= chance
    weights = np.maximum(np.diff(below, axis=0, prepend=0, append=1), 0)
    nodes = np.append(0, np.cumsum(steps))
    # Steps overstate the spread. Drawing the nodes together restores the exact variance.
    mean, square = np.tensordot([steps, 2 * steps * points], 1 - below, 1)
    coarse = np.tensordot(nodes**2, weights, 1) - mean**2
    shrink = np.sqrt(np.clip(divide(square - mean**2, coarse, 1.0), 0, 0.9999))
    return low + span * (mean + shrink * (nodes[:, None, None] - mean)), weights


def _stretch_quantiles(ratios: Array, points: Array) -> Array:
    """Quantiles of the ``V > 0`` for which ``V U`` is distributed like ``U + sum_j r_j U_j``.

    Any even density that falls away from zero has such a ``V`` (Khinchin's theorem). Here its
    density is ``v (g(v - 1) - g(v + 1))``, with ``g`` that of the sum over ``j``.
    """
    if not ratios.any():
        return np.ones(points.size)
    step, mass = ratios.sum() / 256, np.ones(1)
    for cells in ratios / step:
        edges = np.arange(-math.ceil(cells) - 0.5, math.ceil(cells) + 1)
        mass = np.convolve(mass, np.diff(np.clip(edges / (2 * cells), -0.5, 0.5)))
    rest = step * (np.arange(mass.size) - mass.size // 2)
    density = np.maximum(1 + rest, 0) * np.maximum(mass - np.interp(rest + 2, rest, mass, 0, 0), 0)
    return np.asarray(np.interp(points, np.cumsum(density) / density.sum(), 1 + rest + step / 2))


@functools.lru_cache(maxsize=64)
def _stretch_table(power: int, count: int) -> tuple[Array, Array]:
    """Where the number of terms drops, in ``alpha_s / lam``, and the nodes of ``V`` in between."""
    growth = power + np.arange(1.0, MOST_TERMS)
    limits, points = np.append(0, 1 / growth[::-1]), _legendre(count)[0]
    rows = [
        _stretch_quantiles(np.cumprod(x * growth[: growth.size - piece]), points)
        for piece in range(growth.size)
        for x in np.linspace(limits[piece], limits[piece + 1], _ROWS)
    ]
    return limits, np.array([*rows, np.ones(count), np.ones(count)]).T.copy()


def _stretch(parameter: Array, last: Array, count: int) -> Array:
    """Nodes of the factor by which the terms after the first missing one stretch the plateau.

    ``parameter`` is ``alpha_s / lam``, shaped (lams, bins); ``last`` is the highest known power.
    """
    nodes = np.empty((count, *parameter.shape))
    for power in range(last.min(), last.max() + 1):
        bins = slice(None) if last.min() == last.max() else last == power
        limits, table = _stretch_table(max(power, 0), count)
        piece, part = np.divmod(np.interp(parameter[:, bins], limits, range(limits.size)), 1)
        row, part = np.divmod(_ROWS * piece + (_ROWS - 1) * part, 1)
        before, after = (table.take(row.astype(np.intp) + i, axis=1) for i in (0, 1))
        nodes[:, :, bins] = before + part * (after - before)
    return nodes


def widened(
    expansion: Expansion,
    plateau: Plateau,
    *,
    prior: tuple[float, float] | None,
    summed: bool,
    noisy: bool,
) -> PlateauMixture:
    """The posterior with the chosen options, built on the paper's ``plateau``."""
    series = expansion.series
    terms, start = split_terms(flat(series.cumulative))
    size, growth = start.size, expansion.growth()
    grown = np.abs(terms) * growth
    errors = term_errors(series, start) * growth if noisy else np.zeros(grown.shape)
    width = (grown + errors).max(axis=0)
    grown, errors = divide(grown, width), divide(errors, width)
    grown[-1, width == 0] = 1  # Any nodes will do in a bin without a width.
    width[np.isinf(plateau.width.ravel())] = np.inf
    count = np.broadcast_to(plateau.count, series.shape).ravel().astype(float)
    parameter = np.broadcast_to(expansion.alpha_s / expansion.lam, size)
    last = np.broadcast_to(expansion.power + len(terms) - 1, size)

    # Options that act together smooth each other, and then need fewer nodes each.
    ratios, chances = lam_nodes(prior, expansion.lam, 14 if noisy else 34)
    noise_nodes, sum_nodes = (7, 4) if prior else (23, 16)
    total = ratios.size * (noise_nodes + 1 if noisy else 1) * (sum_nodes if summed else 1)
    merged = total > _MOST_NODES or (prior is not None) + summed + noisy > 1
    factors, weights = np.empty((2, _MOST_NODES if merged else total, size))
    for bins in blocks(size, 2**16 // total + 1):
        sizes = at_each_lam(grown[:, bins], ratios)
        nodes = sizes.max(axis=0)
        odds = lam_posterior(nodes, count[bins], ratios, chances)
        if noisy:
            nodes, noise = _noisy_maximum(sizes, at_each_lam(errors[:, bins], ratios), noise_nodes)
            odds = odds * noise
        if summed:
            stretch = _stretch(parameter[bins] / ratios[:, None], last[bins], sum_nodes)
            nodes = nodes * stretch[:, None]
            odds = odds * _legendre(sum_nodes)[1][:, None, None, None]
        found = nodes.reshape(total, -1), odds.reshape(total, -1)
        factors[:, bins], weights[:, bins] = merge_nodes(*found, _MOST_NODES) if merged else found
    return PlateauMixture(width.reshape(series.shape), plateau.count, factors, weights)


def learnt_lam(expansion: Expansion, prior: tuple[float, float]) -> Array:
    """The geometric mean of the posterior of lam in each bin."""
    ratios, chances = lam_nodes(prior, expansion.lam)
    widths = at_each_lam(expansion.grown(), ratios).max(axis=0)
    count = np.broadcast_to(expansion.plateau().count, expansion.series.shape).ravel()
    mean = np.log(ratios) @ lam_posterior(widths, count.astype(float), ratios, chances)
    return np.asarray(expansion.lam * np.exp(mean)).reshape(expansion.series.shape)
