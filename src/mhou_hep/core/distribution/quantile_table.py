"""A memory of quantiles, for fits and toys that ask for them again and again."""

from __future__ import annotations

import threading
from typing import TYPE_CHECKING

import numpy as np

from mhou_hep.core.arrays import Array, Mask

if TYPE_CHECKING:
    from .posterior import Index, Posterior

#: The table spans this many standard deviations of the Gaussian on each side.
_REACH = 9
#: With more bins, filling a table costs too much, and every quantile is searched for.
_MOST_BINS = 1024
#: Each bin starts with this many cells, and a cell is split into parts up to a depth.
_ROOTS, _PARTS, _DEPTH = 36, 8, 4
#: In place of the index of a cell's first part: it needs none, or has none yet.
_GOOD, _ROUGH = 0, -1
_FILLING = threading.RLock()


class QuantileTable:
    """The shift as a function of a Gaussian ``z``, by cubic pieces that are made on demand.

    The pieces describe ``asinh(shift / width)``, which is tame for power-law tails. Each is
    checked at its middle against the exact quantile, and split if it misses. The result does
    not depend on what was asked before.
    """

    def __init__(self, posterior: Posterior) -> None:
        self.posterior = posterior
        size = posterior.part.size if posterior.part.size <= _MOST_BINS else 0
        self.used = size * _ROOTS
        self.first_part = np.full(self.used, _ROUGH)
        self.cubics = np.zeros((self.used, 4))
        bins, half = np.arange(size), np.full(size, 0.5)
        self.width = (self.exact(bins, half) - self.exact(bins, -half)) / 8
        self.tabulated = (self.width > 0) & (self.width < np.inf)
        # Empty bins read zero from the table, and those without an estimate do not use it.
        self.first_part.reshape(size, _ROOTS)[~self.tabulated] = _GOOD
        self.width[~self.tabulated] = 0
        self.tabulated |= ~posterior.spread[:size] & ~posterior.unknown.ravel()[:size]

    def exact(self, bins: Index, z: Array) -> Array:
        """The shifts, without the table."""
        from scipy.special import ndtr

        return self.posterior.quantile(bins, np.where(z > 0, 1.0, -1.0), ndtr(-np.abs(z)))

    def __call__(self, bins: Index, z: Array) -> Array:
        if not self.used:
            return self.exact(bins, z)
        inside = (np.abs(z) < _REACH - 1e-9) & self.tabulated[bins]
        length = 2 * _REACH / _ROOTS
        place = (np.where(inside, z, 0) + _REACH) / length
        cell = place.astype(np.intp)
        t, cell, at = place - cell, cell + bins * _ROOTS, np.arange(z.size)
        for depth in range(1, _DEPTH + 1):
            at = at[self.first_part[cell[at]] != _GOOD]
            if not at.size:
                break
            if (self.first_part[cell[at]] == _ROUGH).any():
                start = np.floor(place[at] * _PARTS ** (depth - 1)) * length - _REACH
                self._split(cell[at], bins[at], start, length, last=depth == _DEPTH)
            part, t[at] = np.divmod(t[at] * _PARTS, 1)
            cell[at] = self.first_part[cell[at]] + part.astype(np.intp)
            length /= _PARTS
        c0, c1, c2, c3 = self.cubics[cell].T
        shift: Array = self.width[bins] * np.sinh(c0 + t * (c1 + t * (c2 + t * c3)))
        if not inside.all():
            shift[~inside] = self.exact(bins[~inside], z[~inside])
        return shift

    def _split(self, cells: Index, bins: Index, start: Array, length: float, last: bool) -> None:
        """Make the parts of those of ``cells`` that have none."""
        with _FILLING:
            new = np.unique(cells, return_index=True)[1]
            new = new[self.first_part[cells[new]] == _ROUGH]
            cubics, good = self._pieces(bins[new, None], start[new, None], length)
            begin, self.used = self.used, self.used + good.size
            if self.used > len(self.cubics):
                self.cubics = np.resize(self.cubics, (2 * self.used, 4))
                self.first_part = np.resize(self.first_part, 2 * self.used)
            self.cubics[begin : self.used] = cubics.reshape(-1, 4)
            self.first_part[begin : self.used] = np.where(good | last, _GOOD, _ROUGH).ravel()
            self.first_part[cells[new]] = np.arange(begin, self.used, _PARTS)

    def _pieces(self, owner: Index, start: Array, length: float) -> tuple[Array, Mask]:
        """Hermite cubics for the parts of some cells, and whether each is good. Lines if not."""
        width = self.width[owner]
        bins, z = np.broadcast_arrays(owner, start + np.linspace(0, length, 2 * _PARTS + 1))
        shift = self.exact(bins.ravel(), z.ravel()).reshape(z.shape)
        height = np.arcsinh(shift / width)
        bins, z, shift, middle = bins[:, ::2], z[:, ::2], shift[:, ::2], height[:, 1::2]
        density = self.posterior.above(bins.ravel(), np.ones(z.size), shift.ravel())[1]
        with np.errstate(all="ignore"):
            slope = np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi) / density.reshape(z.shape)
            slope *= length / _PARTS / np.hypot(shift, width)
            left, rise = height[:, :-1:2], np.diff(height[:, ::2])
            s0, s1 = slope[:, :-1], slope[:, 1:]
            cubic = s0 + s1 - 2 * rise
            good = np.abs(left + rise / 2 + (s0 - s1) / 8 - middle) < self.posterior.accuracy
            # The middle alone cannot see a cubic that swings about it.
            good &= np.abs(cubic) <= 0.01 * rise
            shape = np.where(good, [s0, rise - s0 - cubic, cubic], [rise, 0 * rise, 0 * rise])
        return np.stack([left, *shape], axis=-1), good
