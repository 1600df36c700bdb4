"""Variation of the renormalisation scale for a series that was run at one scale only."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import ClassVar

from mhou_hep.core.band import Band
from mhou_hep.core.options import check_factor
from mhou_hep.core.rebuild import rebuild_mur
from mhou_hep.core.running import beta_coefficients
from mhou_hep.core.series import Series

from .base import Estimator
from .scale import Recipe, ScaleVariation


@dataclass(frozen=True, kw_only=True)
class RebuiltMuR(Estimator):
    """The scale band of `rebuild_mur`, by any recipe and at any ``r``. muF is not varied.

    Parameters
    ----------
    r, recipe
        As for `ScaleVariation`.
    loops, flavours
        The running of the coupling: 1 to 5 loops, with a fixed number of flavours.
    """

    name: ClassVar[str] = "rebuilt-mur"
    title: ClassVar[str] = "rebuilt muR"
    references: ClassVar[tuple[str, ...]] = ("arXiv:1409.5036", "arXiv:1606.08659")

    r: float = 2.0
    recipe: Recipe = "envelope"
    loops: int = 4
    flavours: int = 5

    def __post_init__(self) -> None:
        check_factor(self.r)
        beta_coefficients(loops=self.loops, flavours=self.flavours)
        ScaleVariation(recipe=self.recipe)

    def __call__(self, series: Series) -> Band:
        scan = self.recipe.endswith("scan")
        rebuilt = rebuild_mur(series, r=self.r, scan=scan, loops=self.loops, flavours=self.flavours)
        band = ScaleVariation(points="mur", r=self.r, recipe=self.recipe)(rebuilt)
        return replace(
            band,
            series=series,
            estimator=self,
            used={"alpha_s": series.alpha_s, "born_power": series.born_power},
            caption=f"rebuilt {band.label}",
            remarks=rebuilt.notes[len(series.notes) :],
        )
