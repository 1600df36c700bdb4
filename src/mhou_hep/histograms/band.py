"""The band of a prediction, which knows its axes."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import hist
import numpy as np

from mhou_hep.core.band import Band, tabulate
from mhou_hep.core.display import Summary
from mhou_hep.core.errors import MhouError, warn
from mhou_hep.core.options import several

from . import axes as ax
from .bins import Bins

if TYPE_CHECKING:
    from .prediction import Prediction

#: The methods that are shown when the user names none.
USUAL_METHODS = ("chbar", "scale")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PredictionBand(Band):
    """A `Band` on the visible bins of a `Prediction`."""

    #: The prediction, up to the band's order.
    prediction: Prediction

    @property
    def axes(self) -> Any:
        """The hist axes."""
        return self.prediction.axes

    @property
    def name(self) -> str:
        """The name of the observable."""
        return self.prediction.name

    @property
    def unit(self) -> str | None:
        """The unit of the contents."""
        return self.prediction.unit

    def to_bins(self, level: float | None = None) -> tuple[Bins, Bins, Bins]:
        """The central, lower and upper contents.

        Flow bins get the band that they would have as further bins of the histogram. They are
        left out of all three if the method has none, as when it needs the place of each bin.
        """
        full, visible = self.prediction.full, ax.cells(self.axes)
        flow = np.array(full.cumulative.any(axis=0))
        flow[visible] = False
        band = self._with_flow if flow.any() else None
        low, high = np.zeros(full.shape), np.zeros(full.shape)
        if band:
            low[flow], high[flow] = (side[flow] for side in band.interval(level))
        low[visible], high[visible] = self.interval(level)
        errors = None if full.errors is None else full.errors[-1]
        found = [Bins(tuple(self.axes), *a) for a in ((full.values(), errors), (low,), (high,))]
        if band is None and flow.any():
            found = [bins.visible() for bins in found]
        return found[0], found[1], found[2]

    @cached_property
    def _with_flow(self) -> Band | None:
        """The band of all cells. Methods that pool bins must not see the flow bins alone."""
        with contextlib.suppress(MhouError):
            if self.estimator.general:
                return self.estimator(self.prediction.full.evolve(edges=None))
        return None

    def to_hists(
        self, level: float | None = None
    ) -> tuple[hist.Hist[Any], hist.Hist[Any], hist.Hist[Any]]:
        """`to_bins` as plain histograms: central (with its Monte Carlo errors), low and high."""
        central, low, high = self.to_bins(level)
        return central.to_hist(), low.to_hist(), high.to_hist()

    def summary(self) -> Summary:
        """The band as a table."""
        title = f"{self.prediction.title}: " if self.prediction.title else ""
        return tabulate([self], f"{title}{self.label} band at {self.order}", self.prediction)


def as_bands(bands: object, user: str) -> list[PredictionBand]:
    """One band of a prediction or several, as a list."""
    return several(bands, PredictionBand, user, 'Make one with prediction.band("chbar").')


def usual_bands(prediction: Prediction) -> list[PredictionBand]:
    """The CH-bar and the scale band. If only one of them can be made, a warning says why."""
    bands, reasons = [], []
    for method in USUAL_METHODS:
        try:
            bands.append(prediction.band(method))
        except MhouError as error:
            reasons.append(str(error))
    if not bands:
        raise MhouError("\n".join(reasons))
    for reason in reasons:
        warn(reason)
    return bands
