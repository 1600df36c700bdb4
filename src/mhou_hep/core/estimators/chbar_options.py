"""The open ends of arXiv:1409.5036: an unknown ``lam``, the later terms, and noisy orders.

Each leaves the remainder in the form ``W * R * U`` of eq. 2.15, but with a random half-width
``W``. The functions here give the quadrature nodes and weights of ``W``, with the bins last.
"""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from mhou_hep.core.arrays import Array, blocks, divide
from mhou_hep.core.distribution import Plateau
from mhou_hep.core.distribution.plateau_mixture import PlateauMixture, merge_nodes
from mhou_hep.core.distribution.posterior import Index, Posterior
from mhou_hep.core.distribution.quadrature import gauss_legendre
from mhou_hep.core.terms import flat, split_terms, term_errors

if TYPE_CHECKING:
    from .chbar import Expansion

#: The summed remainder stops at the smallest term of the series, or after this many.
MOST_TERMS = 6
_MOST_NODES = 48
_REACH = 4.0  # standard deviations of the Monte Carlo error that the nodes span
_STANDS_OUT = 1.5  # standard deviations; this best matches the exact likelihood of lam
_ROWS = 13  # rows of the table of `_stretch` for each number of terms


@dataclass(frozen=True, eq=False)
class _Widened(PlateauMixture):
    """Nodes in units of ``width``, in single precision to halve their memory."""

    bins: Index
    width: Array
    count: Array
    factors: NDArray[np.float32]
    weights: NDArray[np.float32]

    def nodes(self, bins: Index) -> tuple[Array, Array, Array]:
        bins = self.bins[bins]
        weights = self.weights.take(bins, axis=1).astype(float)
        weights /= weights.sum(axis=0)
        return self.factors.take(bins, axis=1) * self.width[bins], weights, self.count[bins]


def _lam_nodes(
    prior: tuple[float, float] | None, lam: float, density: int = 34
) -> tuple[Array, Array]:
    """Falling values of lam, in units of ``lam``, and their weights under a prior flat in ln.

    ``density`` is the number of nodes for each unit of ``ln lam``.
    """
    if prior is None:
        return np.ones(1), np.ones(1)
    span = math.log(prior[1] / prior[0])
    points, weights = gauss_legendre(max(8, math.ceil(density * span)))
    return prior[1] / lam * np.exp(-span * points), weights


def _grown(expansion: Expansion) -> tuple[Array, Array]:
    """`Expansion.grown`, and the Monte Carlo errors of those terms."""
    start = split_terms(flat(expansion.series.cumulative))[1]
    return expansion.grown(), term_errors(expansion.series, start) * expansion.growth()


def _at_each_lam(grown: Array, ratios: Array) -> Array:
    """`Expansion.grown` terms at ``ratios`` times its lam, shaped (orders, ratios, bins)."""
    steps = np.arange(len(grown), 0, -1.0)
    return grown[:, None] * ratios[:, None] ** -steps[:, None, None]


def _lam_posterior(grown: Array, errors: Array, count: Any, ratios: Array, prior: Array) -> Array:
    """The weight of each lam, given the known terms and their Monte Carlo errors.

    With the common bound integrated out, ``count`` exact terms have a likelihood proportional to
    ``lam^(-count (count + 1) / 2) * width^(-count)``. Noise says nothing about lam: a term forces
    the width only by what stands out from its error, and its density is at most the Gaussian's.
    Bins without any such term keep the prior.
    """
    widths = _at_each_lam(np.maximum(grown - _STANDS_OUT * errors, 0), ratios).max(axis=0)
    usable = widths[0] > 0
    widths[:, ~usable] = 1
    log = count * (np.log(widths) + (count + 1) / 2 * np.log(ratios)[:, None])
    if errors.any():
        noise = _at_each_lam(math.sqrt(math.pi / 2) * errors, ratios) / widths
        log += np.log(np.maximum(noise, 1).prod(axis=0))
    log *= -1.0 * usable
    weights = prior[:, None] * np.exp(log - log.max(axis=0))
    return np.asarray(weights / weights.sum(axis=0))


def _within(z: NDArray[np.float32]) -> NDArray[np.float32]:
    """``erf(z / sqrt(2))`` to 4e-5 above -6, by a fit that is much quicker. Overwrites ``z``."""
    square = np.square(np.minimum(z, 6, out=z))
    z *= 0.79771783 + square * (0.036798257 - square * 0.00031580712)
    return np.tanh(z, out=z)


def _noisy_maximum(sizes: Array, errors: Array, count: int) -> tuple[Array, Array]:
    """``count + 1`` nodes of the largest ``|size + error * z|`` along the first axis.

    Its distribution function is a product, and is integrated by parts, so that a term without
    an error, which puts a finite probability on one value, needs no care.
    """
    points, steps = gauss_legendre(count)
    low = np.maximum((sizes - _REACH * errors).max(axis=0), 0)
    span = (sizes + _REACH * errors).max(axis=0) - low
    # In units of each error. Single precision halves the time, and has digits to spare.
    units = np.array([low - sizes, low + sizes, np.broadcast_to(span, sizes.shape)])
    units = np.minimum(units / np.maximum(errors, 1e-100), 1e6).astype(np.float32)
    below = np.ones((count, *low.shape), dtype=np.float32)
    for upper, mirrored, length in units.swapaxes(0, 1):
        along = length * points[:, None, None].astype(np.float32)
        below *= (_within(along + upper) + _within(along + mirrored)) / 2
    weights = np.maximum(np.diff(below, axis=0, prepend=0.0, append=1.0), 0)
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
    limits, points = np.append(0, 1 / growth[::-1]), gauss_legendre(count)[0]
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
) -> Posterior:
    """The posterior with the chosen options, built on the paper's ``plateau``."""
    series = expansion.series
    grown, errors = _grown(expansion)
    size, width = grown.shape[1], (grown + errors * noisy).max(axis=0)
    grown, errors = divide(grown, width), divide(errors, width)
    grown[-1, width == 0] = 1  # Any nodes will do in a bin without a width.
    count = np.broadcast_to(plateau.count, series.shape).ravel().astype(float)
    parameter = np.broadcast_to(expansion.alpha_s / expansion.lam, size)
    last = np.broadcast_to(expansion.power + len(grown) - 1, size)

    # Options that act together smooth each other, and then need fewer nodes each.
    ratios, chances = _lam_nodes(prior, expansion.lam, 14 if noisy else 34)
    noise_nodes, sum_nodes = (7, 4) if prior else (23, 16)
    total = ratios.size * (noise_nodes + 1 if noisy else 1) * (sum_nodes if summed else 1)
    merged = total > _MOST_NODES or (prior is not None) + summed + noisy > 1
    factors, weights = np.empty((2, _MOST_NODES if merged else total, size), dtype=np.float32)
    for bins in blocks(size, 2**16 // total + 1):
        sizes = _at_each_lam(grown[:, bins], ratios)
        nodes = sizes.max(axis=0)
        odds = _lam_posterior(grown[:, bins], errors[:, bins], count[bins], ratios, chances)
        if noisy:
            nodes, noise = _noisy_maximum(sizes, _at_each_lam(errors[:, bins], ratios), noise_nodes)
            odds = odds * noise
        if summed:
            stretch = _stretch(parameter[bins] / ratios[:, None], last[bins], sum_nodes)
            nodes = nodes * stretch[:, None]
            odds = odds * gauss_legendre(sum_nodes)[1][:, None, None, None]
        found = nodes.reshape(total, -1), odds.reshape(total, -1)
        factors[:, bins], weights[:, bins] = merge_nodes(*found, _MOST_NODES) if merged else found
    unknown = np.asarray(np.isinf(plateau.width))
    spread = np.flatnonzero((width > 0) & ~unknown.ravel())
    return Posterior([(spread, _Widened(spread, width, count, factors, weights))], unknown)


def learnt_lam(expansion: Expansion, prior: tuple[float, float]) -> Array:
    """The geometric mean of the posterior of lam in each bin."""
    ratios, chances = _lam_nodes(prior, expansion.lam)
    count = np.broadcast_to(expansion.plateau().count, expansion.series.shape).ravel()
    mean = np.log(ratios) @ _lam_posterior(*_grown(expansion), count.astype(float), ratios, chances)
    return np.asarray(expansion.lam * np.exp(mean)).reshape(expansion.series.shape)
