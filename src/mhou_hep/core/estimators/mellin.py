"""CH-bar on the dominant Mellin moment (arXiv:1409.5036, section 2.3.1 and appendix B)."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import ArrayLike

from mhou_hep.core.arrays import divide, finite, frozen
from mhou_hep.core.band import Band
from mhou_hep.core.errors import MhouError
from mhou_hep.core.mellin import CoefficientFunction, Function, as_functions, dominant_moment
from mhou_hep.core.series import Series
from mhou_hep.core.terms import need_power_series

from .base import Estimator, Remainder
from .chbar import CHBar


@dataclass(frozen=True, kw_only=True)
class Mellin(Estimator):
    """The relative CH-bar band of a series of moments, carried over to the full prediction.

    It keeps the parton densities out of the estimate, and holds only where one moment and one
    partonic channel dominate every order.

    Parameters
    ----------
    moments
        The coefficients of successive powers of ``alpha_s`` at the dominant moment, LO first and
        in any normalisation. Each is a number, or one per bin.
    lam, remainder
        As for `CHBar`.

    Examples
    --------
    >>> higgs = Series([5.6, 13.3, 18.37], alpha_s=0.115, born_power=2)
    >>> band = higgs.band(Mellin(moments=[1, 12.12, 71.19]), order="NLO")
    >>> print(f"{band.interval(0.68)[1] - band.central:.2f}")
    4.54
    """

    name: ClassVar[str] = "mellin"
    title: ClassVar[str] = "Mellin CH-bar"
    references: ClassVar[tuple[str, ...]] = CHBar.references
    #: It needs more than a series, so a comparison of all methods leaves it out.
    general: ClassVar[bool] = False

    moments: ArrayLike = ()
    lam: float | tuple[float, float] | Literal["learn"] | None = None
    remainder: Remainder = "first"

    def __post_init__(self) -> None:
        moments = finite(self.moments, "moments")
        if moments.ndim == 0:
            raise MhouError("moments must be a list with one entry for each order, LO first.")
        object.__setattr__(self, "moments", tuple(moments.tolist()))
        object.__setattr__(self, "lam", CHBar(lam=self.lam, remainder=self.remainder).lam)

    @classmethod
    def from_functions(
        cls,
        functions: Sequence[CoefficientFunction],
        *,
        moment: ArrayLike | None = None,
        luminosity: Function | None = None,
        tau: float | None = None,
        alpha_s: float | None = None,
        **options: Any,
    ) -> Mellin:
        """The method for coefficient functions at LO, NLO, ..., transformed numerically.

        Give the ``moment`` (a number, or one per bin), or else the ``luminosity``, ``tau`` and
        ``alpha_s``, from which `dominant_moment` finds it.
        """
        functions = as_functions(functions)
        if moment is None and luminosity is not None and tau is not None:
            moment = dominant_moment(luminosity, tau, functions=functions, alpha_s=alpha_s)
        elif moment is None or luminosity is not None or tau is not None:
            raise MhouError("Pass either moment=, or luminosity=, tau= and alpha_s= to find it.")
        return cls(moments=[function.moment(moment) for function in functions], **options)

    def __call__(self, series: Series) -> Band:
        partonic = self._moment_series(series)
        total, central = partonic.cumulative[-1], series.cumulative[-1]
        if np.any((total == 0) & (central != 0)):
            raise MhouError(
                f"The moments add up to zero at {series.orders[-1]}, so they give no relative "
                "band. Check them, or use CH-bar on the prediction itself."
            )
        scaled = partonic.evolve(cumulative=frozen(partonic.cumulative * divide(central, total)))
        band = CHBar(lam=self.lam, remainder=self.remainder)(scaled)
        return replace(
            band,
            series=series,
            estimator=self,
            caption=f"Mellin {band.label}",
            remarks=("The Mellin method assumes that one moment and one channel dominate.",),
        )

    def _moment_series(self, series: Series) -> Series:
        need_power_series(series, self.title)
        if not series.hadronic or series.derived:
            raise MhouError(f"{self.title} is for hadronic cross sections. Use CH-bar here.")
        moments, orders = np.asarray(self.moments), len(series.orders)
        if len(moments) < orders or moments.shape[1:] not in ((), series.shape):
            raise MhouError(
                f"{self.title} needs moments= (--moments) with an entry for each of "
                f"{', '.join(series.orders)}: a number, or one per bin."
            )
        return Series.from_coefficients(
            [np.broadcast_to(moment, series.shape) for moment in moments[:orders]],
            alpha_s=series.coupling.need_alpha_s(self.title),
            born_power=series.coupling.need_born_power(self.title),
        )
