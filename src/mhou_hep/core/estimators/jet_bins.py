"""Uncertainties of exclusive jet bins, after Stewart and Tackmann (arXiv:1107.2117)."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from mhou_hep.core.arrays import Array
from mhou_hep.core.band import Band
from mhou_hep.core.errors import MhouError
from mhou_hep.core.flags import Flag
from mhou_hep.core.summing import summed

from . import as_estimator
from .base import Estimator
from .templates import gaussian_band

if TYPE_CHECKING:
    from mhou_hep.core.series import Series

_ONE_SIGMA = math.erf(math.sqrt(0.5))
_MOST_BINS = 100


@dataclass(frozen=True, kw_only=True)
class StewartTackmann(Estimator):
    """Jet bins whose inclusive cross sections have independent uncertainties.

    The bins must hold exactly 0, 1, ... jets, and the last all that have more. With ``D_N`` the
    uncertainty of the rate with at least ``N`` jets, bin ``N`` has the variance
    ``D_N^2 + D_(N+1)^2``. The first mode changes the total, and each of the others moves events
    across one boundary.

    Parameters
    ----------
    model
        The method that gives ``D_N``: the larger of the distances from the central value to the
        ends of its band, taken at one standard deviation if it has a probability.
    """

    name: ClassVar[str] = "stewart-tackmann"
    title: ClassVar[str] = "Stewart-Tackmann"
    references: ClassVar[tuple[str, ...]] = ("arXiv:1107.2117",)
    #: It applies to jet bins only, so a comparison of all methods leaves it out.
    general: ClassVar[bool] = False

    model: str | Estimator = "scale"

    def __post_init__(self) -> None:
        as_estimator(self.model)

    @property
    def needs_empty_overflow(self) -> bool:
        return True

    def __call__(self, series: Series) -> Band:
        if len(series.shape) != 1 or not 0 < series.shape[0] <= _MOST_BINS:
            raise MhouError(
                f"{self.title} needs one axis, the number of jets, with up to {_MOST_BINS} bins. "
                f"These have the shape {series.shape}: project onto that axis first."
            )
        inclusive = _inclusive(series)
        try:
            band = as_estimator(self.model)(inclusive)
        except MhouError as error:
            if series.unlabelled() and not series.varied():
                raise MhouError(
                    f"{self.title} sums the jet bins, which a stored envelope does not allow. Give "
                    f"single scale points, or another model=. ({error})"
                ) from None
            raise
        low, high = band.interval(_ONE_SIGMA if band.probabilistic else None)
        sizes = np.maximum(high - band.central, band.central - low)
        unknown = np.isinf(sizes) | band.flagged(Flag.NO_ESTIMATE)
        steps = np.eye(sizes.size) - np.eye(sizes.size, k=-1)
        return gaussian_band(
            series,
            self,
            np.where(unknown, 0, sizes)[:, None] * steps,
            unknown=unknown | np.append(unknown[1:], False),
            used={"inclusive_uncertainties": sizes},
            caption=f"{self.title} ({band.label})",
            remarks=band.remarks,
        )


def _inclusive(series: Series) -> Series:
    """The rates with at least 0, 1, ... jets."""
    if series.derived == "ratio":
        raise MhouError("Ratios cannot be summed over jet bins. Use the cross sections.")

    def upwards(values: Array) -> Array:
        return np.cumsum(values[..., ::-1], axis=-1)[..., ::-1]

    # The sum of stored envelopes is not the envelope of the sum.
    points = {key: array for key, array in series.variations.items() if key.kind == "value"}
    return summed(series.evolve(variations=points), upwards)
