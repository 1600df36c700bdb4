"""NNPDF's point prescriptions for a theory covariance (arXiv:1906.10698)."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from mhou_hep.core.arrays import Array
from mhou_hep.core.band import Band
from mhou_hep.core.errors import MhouError
from mhou_hep.core.options import check_choice
from mhou_hep.core.points import Point

from .base import Estimator
from .scale import ScaleVariation, usual_factor
from .templates import gaussian_band

if TYPE_CHECKING:
    from mhou_hep.core.series import Series

# A point is written as in the paper: muF, then muR, each raised, lowered or central. A
# prescription has the norm of the outer products within one process, and between processes a
# weight for the outer product of each sum of points.
_PRESCRIPTIONS: dict[int | str, tuple[float, dict[str, float]]] = {
    3: (1 / 2, {"++ --": 1 / 4}),
    "3f": (1 / 2, {"+0": 1 / 2, "-0": 1 / 2}),
    "3r": (1 / 2, {"0+ 0-": 1 / 4}),
    5: (1 / 2, {"+0": 1 / 2, "-0": 1 / 2, "0+ 0-": 1 / 4}),
    "5bar": (1 / 2, {"++ +-": 1 / 4, "-+ --": 1 / 4}),
    7: (1 / 3, {"+0": 1 / 3, "-0": 1 / 3, "0+ 0-": 1 / 6, "++ --": 1 / 6}),
    9: (1 / 4, {"+0 ++ +-": 1 / 12, "-0 -+ --": 1 / 12, "0+ 0-": 1 / 8}),
}
_EXPONENT = {"+": 1, "0": 0, "-": -1}


@dataclass(frozen=True, kw_only=True)
class PointPrescription(Estimator):
    """A Gaussian whose covariance is a sum over the shifts of the highest order at some scales.

    This is one process alone. `TheoryCovariance` joins several.

    Parameters
    ----------
    points
        3 (both scales together), "3f" (muF alone), "3r" (muR alone), 5 (one at a time), "5bar"
        (the four corners), 7 or 9.
    r
        The factor on the scales. By default 2, or the only one that the input has.
    """

    name: ClassVar[str] = "point-prescription"
    title: ClassVar[str] = "point prescription"
    references: ClassVar[tuple[str, ...]] = ("arXiv:1906.10698",)

    points: int | str = 7
    r: float | None = None

    def __post_init__(self) -> None:
        check_choice("points", self.points, _PRESCRIPTIONS)
        ScaleVariation(r=self.r)

    def __call__(self, series: Series) -> Band:
        modes = self.shifts(series)
        modes *= np.sqrt(_PRESCRIPTIONS[self.points][0])
        return gaussian_band(series, self, modes, caption=self.caption)

    @property
    def caption(self) -> str:
        """The prescription, for people."""
        return f"{self.points}-point covariance"

    def _codes(self) -> list[str]:
        return " ".join(_PRESCRIPTIONS[self.points][1]).split()

    def shifts(self, series: Series) -> Array:
        """The varied values minus the central ones, shaped (points, bins)."""
        if not series.varied():
            raise MhouError(
                f"A {self.caption} needs single scale points, and {series.orders[-1]} has "
                f"{'only an envelope' if series.unlabelled() else 'none'}. "
                "Add runs at other scales."
            )
        r = self.r or usual_factor(list(series.varied()))
        wanted: list[Point] = [(r ** _EXPONENT[c[1]], r ** _EXPONENT[c[0]]) for c in self._codes()]
        _, points = ScaleVariation(points=wanted).choose(series)
        varied, central = series.varied(), series.cumulative[-1]
        shifts = np.empty((len(points), central.size))
        for row, point in zip(shifts, points, strict=True):
            np.subtract(np.ravel(varied[point]), np.ravel(central), out=row)
        return shifts

    def factors(self) -> tuple[Array, Array]:
        """Matrices that turn `shifts` into the nuisances common to all processes, and the rest."""
        norm, sums = _PRESCRIPTIONS[self.points]
        member = [[code in group.split() for code in self._codes()] for group in sums]
        shared = np.sqrt(list(sums.values()))[:, None] * member
        # Each sum takes all the variance along its own direction, so what it leaves to each
        # process are the contrasts among its points.
        contrasts = [
            np.sqrt(norm / (k * k + k)) * ((place < k) - k * (place == k)) * row
            for row in np.array(member)
            for place in [np.cumsum(row) - 1]
            for k in range(1, row.sum())
        ]
        return shared, np.reshape(contrasts, (-1, shared.shape[1]))
