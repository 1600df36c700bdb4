"""A memory of quantiles, for fits and toys that ask for them again and again."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from .arrays import Array

if TYPE_CHECKING:
    from .posterior import Index, Posterior

#: The table spans this many standard deviations of the Gaussian on each side.
_REACH = 9
#: With more bins the table would take too much memory, and every quantile is searched for.
_MOST_BINS = 4096
#: Neighbouring cells that are filled together.
_RUN = 4
_BLANK, _GOOD, _ROUGH = range(3)


class QuantileTable:
    """The shift as a function of a Gaussian ``z``, by cubic pieces that are filled on demand.

    The pieces describe ``asinh(shift / width)``, which is tame for power-law tails. Each is
    checked at its middle against the exact quantile, and is not used if it misses.
    """

    def __init__(self, posterior: Posterior) -> None:
        self.posterior = posterior
        self.per_unit = 32 if posterior.accuracy < 1e-5 else 16
        self.cells = 2 * _REACH * self.per_unit
        size = posterior.part.size if posterior.part.size <= _MOST_BINS else 0
        self.state = np.zeros(size * self.cells, dtype=np.int8)
        self.cubics = np.zeros((size * self.cells, 4))
        bins, ones = np.arange(size), np.ones(size)
        with np.errstate(invalid="ignore"):
            width = (self.exact(bins, ones / 2) - self.exact(bins, -ones / 2)) / 8
        self.width = np.where((width > 0) & (width < np.inf), width, 1)
        self.unknown = posterior.unknown.ravel()
        self.state.reshape(size, self.cells)[self.unknown[:size]] = _ROUGH

    def exact(self, bins: Index, z: Array) -> Array:
        """The shifts, without the table."""
        from scipy.special import ndtr

        return self.posterior.quantile(bins, np.where(z > 0, 1.0, -1.0), ndtr(-np.abs(z)))

    def __call__(self, bins: Index, z: Array) -> Array:
        if not self.state.size:
            return self.exact(bins, z)
        inside = np.abs(z) < _REACH - 1e-9
        place = (np.where(inside, z, 0) + _REACH) * self.per_unit
        cell = place.astype(np.intp)
        t, cell = place - cell, cell + bins * self.cells
        state = self.state[cell]
        if not state.all():
            self._fill(np.unique(cell[state == _BLANK] // _RUN))
            state = self.state[cell]
        c0, c1, c2, c3 = self.cubics[cell].T
        shift: Array = self.width[bins] * np.sinh(c0 + t * (c1 + t * (c2 + t * c3)))
        if (rough := ~inside | (state == _ROUGH) & ((t > 0) | self.unknown[bins])).any():
            shift[rough] = self.exact(bins[rough], z[rough])
        return shift

    def _fill(self, runs: Index) -> None:
        cells = runs[:, None] * _RUN + np.arange(_RUN)
        owner, first = np.divmod(cells[:, :1], self.cells)
        bins, z = np.broadcast_arrays(
            owner, (first + np.arange(2 * _RUN + 1) / 2) / self.per_unit - _REACH
        )
        shift = self.exact(bins.ravel(), z.ravel()).reshape(z.shape)
        height = np.arcsinh(shift / self.width[owner])
        bins, z, shift, middle = bins[:, ::2], z[:, ::2], shift[:, ::2], height[:, 1::2]
        density = self.posterior.above(bins.ravel(), np.ones(z.size), shift.ravel())[1]
        with np.errstate(all="ignore"):
            slope = np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi) / density.reshape(z.shape)
            slope /= self.per_unit * np.hypot(shift, self.width[owner])
            left, rise = height[:, :-1:2], np.diff(height[:, ::2])
            s0, s1 = slope[:, :-1], slope[:, 1:]
            good = np.abs(left + rise / 2 + (s0 - s1) / 8 - middle) < self.posterior.accuracy
            # The middle alone cannot see a cubic that swings about it.
            good &= np.abs(s0 + s1 - 2 * rise) <= 0.05 * rise
            shape = np.where(good, [s0, 3 * rise - 2 * s0 - s1, s0 + s1 - 2 * rise], 0)
        self.cubics[cells] = np.stack([left, *shape], axis=-1)
        self.state[cells] = np.where(good, _GOOD, _ROUGH)
