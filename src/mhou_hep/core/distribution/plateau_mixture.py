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
        typical = np.exp(np.einsum("kb,kb->b", weights, logs))
        # Row j holds the three sums that fix the law between the half-widths j - 1 and j.
        narrower, wider, slope = sums = np.zeros((3, nodes + 1, stride))
        with np.errstate(divide="ignore"):
            narrower[0], narrower[1:] = -np.inf, np.log(weights) + count * logs
        np.logaddexp.accumulate(narrower, axis=0, out=narrower)
        np.cumsum(weights[::-1], axis=0, out=wider[-2::-1])
        np.cumsum((weights / widths)[::-1], axis=0, out=slope[-2::-1])
        edges, table = widths.ravel(), sums.reshape(3, -1)

        def evaluate(size: Array, which: Which) -> tuple[Array, Array]:
            # A binary search in every bin at once, for the number of half-widths below the size.
            own, n, passed = column[which], counts[which], np.zeros(size.shape, dtype=np.intp)
            for bit in reversed(range(nodes.bit_length())):
                trial = np.minimum(passed + (1 << bit), nodes)
                passed = np.where(edges[(trial - 1) * stride + own] < size, trial, passed)
            log_moment, flat, height = table.take(passed * stride + own, axis=1)
            far = np.maximum(size, edges[own])
            falling = np.exp(log_moment - n * np.log(far))
            tail = flat + (falling - size * height * n) / (n + 1)
            return tail, (falling / far + height) * n / (n + 1)

        return evaluate, typical[column]


def merge_nodes(factors: Array, weights: Array, cells: int) -> tuple[Array, Array]:
    """Reduce nodes shaped (any, bins), in any order, to ``cells`` increasing ones.

    Nodes that are close on a logarithmic scale become one, with the same mean square.
    """
    size = factors.shape[1]
    mean = np.einsum("kb,kb->b", factors, weights)
    place = (factors / (factors + mean) * (cells - 1e-9)).astype(np.intp) * size
    place += np.arange(size)
    mass, squares = (
        np.bincount(place.ravel(), what.ravel(), cells * size).reshape(cells, size)
        for what in (weights, weights * factors * factors)
    )
    centres = (np.arange(cells)[:, None] + 0.5) / cells
    filled = mass > 1e-100
    merged = np.where(filled, np.sqrt(divide(squares, mass)), mean * centres / (1 - centres))
    return merged, mass.astype(float)
