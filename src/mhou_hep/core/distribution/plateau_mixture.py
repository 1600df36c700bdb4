"""Plateaus whose width is itself uncertain."""

from __future__ import annotations

from abc import abstractmethod
from typing import Any

import numpy as np

from mhou_hep.core.arrays import Array, divide

from .inversion import Evaluate, Which
from .posterior import EvenLaw, Index


class PlateauMixture(EvenLaw):
    """The law of a `Plateau` whose half-width takes one of several values."""

    block = 1024

    @abstractmethod
    def nodes(self, bins: Index) -> tuple[Array, Array, Any]:
        """The half-widths, their probabilities, and the ``count`` of all these bins or of each.

        The first two are shaped (nodes, bins). The half-widths are positive and increase.
        """

    def sizes(self, bins: Index) -> tuple[Evaluate, Array]:
        distinct, column = np.unique(bins, return_inverse=True)
        widths, weights, count = self.nodes(distinct)
        nodes, stride = widths.shape
        counts = np.broadcast_to(count, stride)[column]
        logs = np.log(widths)
        typical = np.einsum("kb,kb->b", weights, logs)
        logs -= typical
        logs *= count
        moments = weights * np.exp(np.minimum(logs, 690, out=logs), out=logs)
        # Row j holds the three sums that fix the law between the half-widths j - 1 and j.
        narrower, wider, slope = sums = np.empty((3, nodes + 1, stride))
        _running_sum(moments, narrower)
        _running_sum(weights[::-1], wider[::-1])
        _running_sum((weights / widths)[::-1], slope[::-1])
        edges, table = widths.ravel(), sums.reshape(3, -1)

        def evaluate(size: Array, which: Which) -> tuple[Array, Array]:
            # A binary search in every bin at once, for the number of half-widths below the size.
            own, n, passed = column[which], counts[which], np.zeros(size.shape, dtype=np.intp)
            for bit in reversed(range(nodes.bit_length())):
                trial = np.minimum(passed + (1 << bit), nodes)
                passed = np.where(edges[(trial - 1) * stride + own] < size, trial, passed)
            moment, flat, height = table.take(passed * stride + own, axis=1)
            far = np.maximum(size, edges[own])
            with np.errstate(divide="ignore"):
                falling = np.exp(np.log(moment) + n * (typical[own] - np.log(far)))
            tail = flat + (falling - size * height * n) / (n + 1)
            return tail, (falling / far + height) * n / (n + 1)

        return evaluate, np.exp(typical[column])


def _running_sum(rows: Array, out: Array) -> None:
    """Zeros, then `numpy.cumsum` down the columns, which is slow at that unless they are few."""
    out[0] = 0
    if rows.shape[1] < 128:
        np.cumsum(rows, axis=0, out=out[1:])
        return
    for row, before, after in zip(rows, out, out[1:], strict=False):
        np.add(before, row, out=after)


def merge_nodes(factors: Array, weights: Array, cells: int) -> tuple[Array, Array]:
    """Reduce nodes shaped (any, bins), in any order, to ``cells`` increasing ones.

    Nodes that are close on a logarithmic scale become one, with the same mean square.
    """
    size = factors.shape[1]
    moments = weights * factors
    mean = moments.sum(axis=0)
    moments *= factors
    place = (factors / (factors + mean) * (cells - 1e-4)).astype(np.intp)
    place *= size
    place += np.arange(size)
    mass, squares = (
        np.bincount(place.ravel(), what.ravel(), cells * size).reshape(cells, size)
        for what in (weights, moments)
    )
    centres = (np.arange(cells)[:, None] + 0.5) / cells
    filled = mass > 1e-100
    merged = np.where(filled, np.sqrt(divide(squares, mass)), mean * centres / (1 - centres))
    return merged, mass.astype(float)
