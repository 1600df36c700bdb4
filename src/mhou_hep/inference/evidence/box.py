"""The evidence of a hypothesis, by integration and in its Gaussian limit (arXiv:1702.05106)."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mhou_hep.core.arrays import Array, finite
from mhou_hep.core.errors import MhouError, warn

from ..likelihood.questions import Likelihood
from ..likelihood.results import Estimate
from . import cubature, views
from .surface import Surface, Treatment

#: The relative error asked of the coarse rule, and the most evaluations, for each treatment.
_EFFORT = {"fixed": (1e-4, 20_000_000), "profile": (1e-2, 400_000), "marginalise": (3e-2, 100_000)}


def split_priors(
    like: Likelihood, priors: Mapping[str, Any]
) -> tuple[dict[str, Array], dict[str, float]]:
    """The parameters that are given several values, and those that are held at one."""
    views.need_counts(like)
    several, held = {}, {}
    for name, given in priors.items():
        values, at = finite(given, f"The prior of {name}"), like.position(name)
        if not values.ndim:
            held[name] = float(values)
        elif at >= len(like.free):
            raise MhouError(f'"{name}" is a nuisance, and has its own prior. Leave it out.')
        elif values.ndim > 1 or values.size < 2 or np.any(np.diff(values) <= 0):
            raise MhouError(f"The prior of {name} is {given}. Give a number, or (low, high).")
        else:
            several[name] = values
    if missing := [name for name in like.free if name not in priors]:
        raise MhouError(
            f"There is no prior for {', '.join(missing)}. Give {missing[0]}=(low, high) for a flat "
            "one, or a number to hold it fixed."
        )
    return several, held


class Box:
    """A likelihood over flat priors."""

    def __init__(self, like: Likelihood, priors: Mapping[str, Any], nuisances: Treatment) -> None:
        ranges, held = split_priors(like, priors)
        for name, values in ranges.items():
            if values.size != 2:
                raise MhouError(f"The prior of {name} has {values.size} values. Give (low, high).")
        self.low, self.high = np.reshape(list(ranges.values()), (-1, 2)).T
        self.names, self.held = list(ranges), held
        self.surface = Surface(like, self.names, held, nuisances)
        if len(ranges) > 3 and self.surface.treatment == "marginalise":
            raise MhouError(
                f"Nuisances are marginalised under at most 3 flat priors, and there are "
                f'{len(ranges)}. Hold some parameters fixed, or use nuisances="profile".'
            )

    def integral(self) -> cubature.Integral:
        """ln of the mean of the likelihood, over that of a perfect fit."""
        if not self.low.size:
            cost = self.surface(np.empty((1, 0)))[0]
            return cubature.Integral(-float(cost), 0.0, np.empty((2, 0, 0)))
        tolerance, most = _EFFORT[self.surface.treatment]
        mean = partial(cubature.mean, low=self.low, high=self.high, most=most)
        if not self.surface.levels_off or self.low.size > 3:
            return mean(self.surface, tolerance=tolerance)
        # Narrow peaks cannot be seen from afar on that surface, but they can with Gaussian bands.
        guide = Surface(self.surface.like, self.names, self.held, "gaussian")
        return mean(self.surface, tolerance=tolerance, partition=mean(guide, tolerance=1).partition)

    def log_evidence(self) -> Estimate:
        """ln of the probability of the data, with its numerical error."""
        found = self.integral()
        error = math.hypot(found.error, self.surface.error)
        if not error < 0.3:
            warn(
                f"The log evidence has a numerical error of {error:.1g}. Narrow the priors, or use "
                'fewer nuisances or nuisances="profile".'
            )
        return Estimate(self.surface.like.perfect + found.log, error)

    def gaussian_limit(self) -> float | None:
        """That of the highest peak, once `integral` has found it; None if it is no Gaussian."""
        surface, like = self.surface, self.surface.like
        if not self.low.size or surface.lowest == np.inf:
            return like.perfect - surface.lowest
        moving = surface.moving & (surface.treatment != "fixed")
        moving[0, surface.at] = True
        problem = replace(like.problem, bounds=None)
        top = problem.solve(surface.rows(surface.best[None]), moving)[0].x[:, surface.at]
        if np.any((top <= self.low) | (top >= self.high)):
            return None
        try:
            peak = like.perfect - float(surface(top)[0])
            return peak + gaussian_evidence(surface.curvature(top[0]), self.high - self.low)
        except MhouError:
            return None


def gaussian_evidence(information: ArrayLike, width: ArrayLike, distance: ArrayLike = 0.0) -> float:
    """ln of the evidence of a Gaussian likelihood, over its value ``distance`` from its peak.

    It is ``d I d / 2 - ln det(I / 2 pi) / 2 - ln V``, for flat priors of volume ``V``. With the
    distance to the null point, that is the discovery Bayes factor, eq. 4. With none it is each
    model's Occam factor in eq. 6. The paper prints ``V`` for ``V^2`` in the first, and leaves the
    half and the volumes out of the second.

    Examples
    --------
    >>> print(f"{gaussian_evidence(400, width=2, distance=0.2):.5f}")
    5.23006
    """
    matrix = np.atleast_2d(finite(information, "information"))
    try:
        widths, shift = (
            np.broadcast_to(finite(given, what), len(matrix))
            for given, what in ((width, "width"), (distance, "distance"))
        )
        root = np.linalg.cholesky(matrix.reshape(len(matrix), len(matrix)) / (2 * math.pi))
    except (ValueError, np.linalg.LinAlgError):
        raise MhouError(
            "A Gaussian limit needs a positive definite information, and one width and one "
            "distance for each parameter."
        ) from None
    if np.any(widths <= 0):
        raise MhouError(f"width is {widths}. Give the positive width of each flat prior.")
    return float(shift @ matrix @ shift / 2 - np.log(root.diagonal() * widths).sum())
