"""Bands from nuisance templates: the user's own, and those of other methods."""

from __future__ import annotations

import functools
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from mhou_hep.core.arrays import Array, finite, frozen
from mhou_hep.core.band import Band
from mhou_hep.core.distribution import Gaussian
from mhou_hep.core.errors import MhouError
from mhou_hep.core.flags import Flag, Flags
from mhou_hep.core.options import switch
from mhou_hep.core.terms import flat, split_terms

from . import as_estimator
from .base import Estimator
from .known import width_flags

if TYPE_CHECKING:
    from mhou_hep.core.series import Series


@dataclass(frozen=True, kw_only=True, eq=False)
class Templates(Estimator):
    """Your own theory nuisance parameters, such as those of a resummation (arXiv:2411.18606).

    Parameters
    ----------
    shifts
        For each nuisance, the change of every bin when it moves by one standard deviation: a
        list of arrays or histograms, or a mapping from names to them. The nuisances are
        independent unit Gaussians.
    relative
        Whether the shifts are fractions of the central value. One number may then serve all bins.
    plus
        Another method with Gaussian modes, such as "tnp", whose nuisances follow yours.

    Examples
    --------
    >>> from mhou_hep import Series
    >>> band = Series([[10.0, 20.0]]).band("templates", shifts={"hard": [3, 0], "soft": [4, 1]})
    >>> band.distribution.scale
    array([5., 1.])
    """

    name: ClassVar[str] = "templates"
    title: ClassVar[str] = "templates"
    #: It needs more than a series, so a comparison of all methods leaves it out.
    general: ClassVar[bool] = False

    shifts: Any = field(default=(), repr=False)
    relative: bool = False
    plus: str | Estimator | None = None

    def __post_init__(self) -> None:
        switch(self.relative, "relative")
        if self.plus is not None:
            as_estimator(self.plus)

    @property
    def needs_empty_overflow(self) -> bool:
        return self.plus is not None and as_estimator(self.plus).needs_empty_overflow

    def __call__(self, series: Series) -> Band:
        named = self._named()
        modes = np.array([self._mode(name, shift, series) for name, shift in named.items()])
        if self.plus is None:
            return gaussian_band(series, self, modes, used={"nuisances": tuple(named)})
        other = as_estimator(self.plus)(series)
        if other.modes is None or not isinstance(other.distribution, Gaussian):
            raise MhouError(
                f"A {other.label} band has no Gaussian modes to add to templates. "
                'Use plus="tnp", "point-prescription" or "stewart-tackmann".'
            )
        names = (*named, *(f"{other.method} {i}" for i in range(1, len(other.modes) + 1)))
        return gaussian_band(
            series,
            self,
            np.concatenate([modes, other.modes]),
            unknown=np.isinf(other.distribution.scale),
            used={"nuisances": names},
            caption=f"templates + {other.label}",
            remarks=other.remarks,
        )

    def _named(self) -> dict[str, Any]:
        if isinstance(self.shifts, Mapping):
            named = {str(name): shift for name, shift in self.shifts.items()}
        else:
            many = np.iterable(self.shifts) and not isinstance(self.shifts, str | bytes)
            listed = self.shifts if many else ()
            named = {f"template {i}": shift for i, shift in enumerate(listed, 1)}
        if not named:
            raise MhouError(
                'The method "templates" needs shifts=[...], with one array for each nuisance.'
            )
        return named

    def _mode(self, name: str, shift: Any, series: Series) -> Array:
        if hasattr(shift, "axes") and callable(getattr(shift, "values", None)):
            for axis, edges in zip(shift.axes, series.edges or (), strict=False):
                if edges is None or len(edges) != len(axis.edges):
                    continue
                if not np.allclose(axis.edges, edges, rtol=1e-6, atol=1e-9):
                    raise MhouError(f'The shift "{name}" has other bin edges than the prediction.')
            shift = shift.values()
        shape = () if self.relative and np.isscalar(shift) else series.shape
        values = finite(shift, f'The shift "{name}"', shape)
        return values * series.cumulative[-1] if self.relative else values


def gaussian_band(
    series: Series, estimator: Estimator, modes: Array, *, unknown: Any = False, **fields: Any
) -> Band:
    """The band of independent unit Gaussians that move the bins by ``modes``, flat or shaped.

    It is infinite in the bins that are ``unknown``. ``fields`` are further fields of the band.
    """
    modes = modes.reshape(len(modes), math.prod(series.shape))
    sigma = np.sqrt(np.einsum("ij,ij->j", modes, modes))
    extreme = (sigma < 1e-140) | (sigma > 1e140)  # The squares have left the range of floats.
    sigma[extreme] = np.hypot.reduce(modes[:, extreme], axis=0, initial=0)
    np.copyto(sigma, np.inf, where=np.ravel(unknown))
    fields.setdefault("find_flags", functools.partial(_flags, series, sigma))
    return Band(
        series=series,
        estimator=estimator,
        distribution=Gaussian(sigma.reshape(series.shape)),
        modes=frozen(modes.reshape(len(modes), *series.shape)),
        **fields,
    )


def _flags(series: Series, sigma: Array) -> Flags:
    flags = width_flags(series, sigma, *split_terms(flat(series.cumulative)))
    return (flags & ~np.uint16(Flag.UNCALIBRATED)).reshape(series.shape)
