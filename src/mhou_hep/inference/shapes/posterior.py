"""Posteriors on a grid, and their regions of highest density (arXiv:1702.05106, eq. 16)."""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from mhou_hep.core.arrays import Array, Mask
from mhou_hep.core.display import Displayed, Summary
from mhou_hep.core.errors import MhouError, warn

from ..checks import as_count, as_level, one_of
from ..evidence.box import Box, split_priors
from ..evidence.surface import Surface, Treatment
from ..likelihood.questions import Likelihood

#: The probabilities within one, two and three standard deviations of a Gaussian.
LEVELS = tuple(math.erf(n / math.sqrt(2)) for n in (1, 2, 3))
_MOST_POINTS = 4_000_000


@dataclass(frozen=True, eq=False, repr=False)
class Region(Displayed):
    """The smallest set of parameter values that holds a given probability."""

    names: tuple[str, ...]
    level: float
    #: The posterior density on its border.
    threshold: float
    #: The points of the posterior's grid that lie in it.
    inside: Mask
    #: The range of each parameter in each disconnected piece, shaped (pieces, parameters, 2).
    pieces: Array
    #: Its length or area.
    size: float

    @property
    def intervals(self) -> list[tuple[float, float]]:
        """The ends of each piece, for one parameter."""
        if len(self.names) > 1:
            raise MhouError("A region of two parameters has pieces. Take .marginal(name) first.")
        return [(low, high) for low, high in self.pieces[:, 0].tolist()]

    def __str__(self) -> str:
        return " or ".join(
            " x ".join(f"[{low:.4g}, {high:.4g}]" for low, high in piece) for piece in self.pieces
        )

    def summary(self) -> Summary:
        """The extent of each piece."""
        return Summary(f"{self.level:.2%} region of {', '.join(self.names)}", [str(self)])


@dataclass(frozen=True, eq=False, repr=False)
class Posterior(Displayed):
    """A normalised density of one or two parameters. Made by `posterior`."""

    names: tuple[str, ...]
    #: The values of each parameter.
    grids: tuple[Array, ...]
    #: The density, with one axis for each parameter.
    density: Array
    #: The length that each value of each grid stands for.
    widths: tuple[Array, ...]

    @property
    def mode(self) -> dict[str, float]:
        """The point of the grid with the highest density."""
        index = np.unravel_index(np.argmax(self.density), self.density.shape)
        return {n: float(grid[i]) for n, grid, i in zip(self.names, self.grids, index, strict=True)}

    def marginal(self, name: str) -> Posterior:
        """The posterior of one parameter, with the other integrated out."""
        i = self.names.index(one_of(name, self.names, "parameter"))
        if len(self.names) == 1:
            return self
        density = np.moveaxis(self.density, i, 0) @ self.widths[1 - i]
        return Posterior((name,), (self.grids[i],), density, (self.widths[i],))

    def region(self, level: float = LEVELS[0]) -> Region:
        """The region of highest density with the probability ``level``. It may be disconnected."""
        from scipy import ndimage

        level = as_level(level)
        grids, density, volumes = self._refined
        order = np.argsort(density, axis=None)[::-1]
        falling, masses = density.ravel()[order], (density * volumes).ravel()[order]
        reached = (np.cumsum(masses) - masses / 2) / masses.sum()
        threshold = float(np.interp(level, reached, falling))
        inside = density >= threshold
        labels = ndimage.label(inside, np.ones((3,) * inside.ndim))[0]
        pieces = [
            [grid[part][[0, -1]] for grid, part in zip(grids, piece, strict=True)]
            for piece in ndimage.find_objects(labels)
        ]
        size = float(volumes[inside].sum())
        return Region(
            self.names, level, threshold, self.density >= threshold, np.array(pieces), size
        )

    @functools.cached_property
    def _refined(self) -> tuple[list[Array], Array, Array]:
        """Finer grids, with the density interpolated in its logarithm, and the cells' sizes."""
        logs, grids, widths = np.log(np.maximum(self.density, 1e-300)), [], []
        for axis, (grid, width) in enumerate(zip(self.grids, self.widths, strict=True)):
            steps = max(1, (40000 if logs.ndim == 1 else 600) // len(grid))
            places = np.arange((len(grid) - 1) * steps + 1) / steps
            left = np.minimum(places.astype(int), len(grid) - 2)
            rows, share = np.moveaxis(logs, axis, -1), places - left
            logs = np.moveaxis(
                rows[..., left] * (1 - share) + rows[..., left + 1] * share, -1, axis
            )
            grids.append(np.interp(places, np.arange(len(grid)), grid))
            # A gap between the stretches of a grid is longer than both its ends stand for.
            gaps = np.diff(grid) > (width[1:] + width[:-1]) * (1 + 1e-9)
            widths.append(_trapezium(np.repeat(np.diff(grid) * ~gaps / steps, steps)))
        return grids, np.exp(logs), functools.reduce(np.multiply.outer, widths)

    def summary(self) -> Summary:
        """The mode, and the extent of the usual regions."""
        mode = ", ".join(f"{name} = {value:.4g}" for name, value in self.mode.items())
        rows = [[f"{level:.2%}", str(self.region(level))] for level in LEVELS]
        header = ["level", " x ".join(self.names)]
        return Summary(f"Posterior of {', '.join(self.names)}", [f"mode: {mode}"], header, rows)


def posterior(
    like: Likelihood,
    /,
    *,
    nuisances: Treatment = "marginalise",
    points: int | None = None,
    **priors: Any,
) -> Posterior:
    """The posterior of one or two parameters with flat priors.

    Parameters
    ----------
    priors
        For each free parameter: a number to hold it there, an array of values to use as its grid,
        or a pair (low, high), in which a grid is laid wherever the posterior is not negligible.
    nuisances
        As for `Poisson.log_evidence`.
    points
        The size of each grid that is laid. By default 200; 60 for two parameters with nuisances.

    Examples
    --------
    >>> from mhou_hep import Morphing, Poisson
    >>> rate = Morphing({0: 100, 1: 500, -1: 500}, names="c")
    >>> print(posterior(Poisson(rate.at(c=1), signal=rate), c=(-5, 5)).region(0.95))
    [-1.055, -0.9453] or [0.9453, 1.055]
    """
    several, held = split_priors(like, priors)
    if not 1 <= len(several) <= 2:
        raise MhouError("A posterior needs a range or a grid for one or two parameters.")
    surface = Surface(like, list(several), held, nuisances)
    usual = 200 if len(several) == 1 or surface.treatment == "fixed" else 60
    count = max(as_count(usual if points is None else points, "points"), 8)
    if math.prod(count if v.size == 2 else v.size for v in several.values()) > _MOST_POINTS:
        raise MhouError(f"The grid has more than {_MOST_POINTS:g} points. Take fewer.")
    laid = [(values, _trapezium(np.diff(values))) for values in several.values()]
    if any(values.size == 2 for values in several.values()):
        ranges = {name: values[[0, -1]] for name, values in several.items()}
        cells = Box(like, held | ranges, nuisances).integral().cells
        for i, values in enumerate(several.values()):
            if values.size == 2 and cells.size:
                laid[i] = _covering(cells[0, :, i], cells[1, :, i], count)
    grids, widths = zip(*laid, strict=True)
    mesh = np.meshgrid(*grids, indexing="ij")
    cost = surface(np.reshape(mesh, (len(mesh), -1)).T).reshape(mesh[0].shape)
    if surface.lowest == np.inf:
        raise MhouError("The data are impossible at every point. Widen the priors.")
    density = np.exp(np.maximum(surface.lowest - cost, -700)) * (cost < np.inf)
    masses = density * functools.reduce(np.multiply.outer, widths)
    _check_resolution(masses / masses.sum())
    return Posterior(tuple(several), grids, density / masses.sum(), widths)


def _trapezium(steps: Array) -> Array:
    return np.convolve(steps, [0.5, 0.5])


def _covering(low: Array, high: Array, count: int) -> tuple[Array, Array]:
    """A grid on the union of some intervals, with as many points in each stretch; its widths."""
    order = np.argsort(low)
    low, high = low[order], np.maximum.accumulate(high[order])
    apart = np.flatnonzero(low[1:] > high[:-1] + 1e-3 * (high - low).min())
    starts, ends = low[[0, *(apart + 1)]], high[[*apart, -1]]
    stretches = np.linspace(starts, ends, max(count // len(starts), 8), axis=1)
    return stretches.ravel(), np.concatenate([_trapezium(np.diff(row)) for row in stretches])


def _check_resolution(masses: Array) -> None:
    """On a grid that is fine enough, no point has much more than the mean of its neighbours."""
    for axis in range(masses.ndim):
        rows = np.moveaxis(masses, axis, 0)
        if np.abs(np.diff(rows, 2, axis=0)).sum() > 0.7 or rows.max() > 0.3:
            warn("The grid is too coarse for this posterior. Raise points=, or give finer grids.")
            return
