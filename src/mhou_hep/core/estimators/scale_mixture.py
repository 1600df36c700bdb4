"""A probabilistic model at several scales: averaging and marginalisation."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np

from mhou_hep.core.arrays import Array, divide, frozen
from mhou_hep.core.band import Band
from mhou_hep.core.distribution.mixture import Mixture
from mhou_hep.core.errors import MhouError
from mhou_hep.core.flags import Flag, Flags
from mhou_hep.core.layers import Layer
from mhou_hep.core.options import check_choice
from mhou_hep.core.points import CENTRAL, Point, as_point, find_point, format_points
from mhou_hep.core.running import evolved

from . import as_estimator
from .base import Estimator
from .chbar import CH, CHBar, Expansion
from .known import KnownTerms, remark
from .scale import ScaleVariation

if TYPE_CHECKING:
    from mhou_hep.core.series import Series


@dataclass(frozen=True, kw_only=True)
class ScaleAverage(Estimator):
    """A model is applied at each scale point, and its distributions are averaged.

    Each is centred on the prediction at its own scales, and uses the coupling there. The prior
    is flat in the logarithms of the scales. Every order needs every point.

    Parameters
    ----------
    model
        Any method with a probability, by name or as an object with its options.
    points, r
        As for `ScaleVariation`. On 3 points the weights are those of ``quadrature``, and on 9
        their products. On 7 they are those of 9 without the two corners, which is our own rule.
    quadrature
        "trapezoid" weights the factors 1/2, 1, 2 as 1:2:1, and takes any number of points.
        "gauss-legendre" weights them as 5:8:5, which stands for a range of a factor 2.45.
    """

    name: ClassVar[str] = "scale-average"
    title: ClassVar[str] = "scale average"
    references: ClassVar[tuple[str, ...]] = ("arXiv:2106.04585",)

    model: str | Estimator = "chbar"
    points: int | str | Sequence[Point] | None = None
    r: float | None = None
    quadrature: Literal["trapezoid", "gauss-legendre"] = "trapezoid"

    def __post_init__(self) -> None:
        check_choice("quadrature", self.quadrature, ("trapezoid", "gauss-legendre"))
        object.__setattr__(self, "points", ScaleVariation(points=self.points, r=self.r).points)
        as_estimator(self.model)

    @property
    def needs_empty_overflow(self) -> bool:
        return as_estimator(self.model).needs_empty_overflow

    def __call__(self, series: Series) -> Band:
        model = as_estimator(self.model)
        if series.unlabelled() and not series.varied():
            raise MhouError(
                f"A {self.title} needs single scale points, and there is only an envelope."
            )
        points = [CENTRAL, *ScaleVariation(points=self.points, r=self.r).choose(series)[1]]
        bands = [model(seen) for seen in _seen_from(series, points)]
        components = [band.distribution for band in bands if band.distribution is not None]
        if not components:
            raise MhouError(
                f"A {self.title} needs a model with a probability, and a {bands[0].label} band has "
                'none. Use model="chbar", "geometric" or "abc".'
            )
        prior = self._prior(points).reshape(-1, *[1] * len(series.shape))
        factors, remarks = self._factors(bands)
        weights = prior * factors / (prior * factors).sum(axis=0)
        offsets = np.array([band.central - bands[0].central for band in bands])
        return Band(
            series=series,
            estimator=self,
            distribution=Mixture(components, offsets, weights),
            used={"model": model, "points": points[1:], "weights": frozen(weights)},
            caption=f"{bands[0].label}, {len(points)}-point {self.title}",
            remarks=(*bands[0].remarks, *remarks),
            find_flags=functools.partial(_flags, bands),
        )

    def _factors(self, bands: list[Band]) -> tuple[Array, list[str]]:
        """What multiplies the prior of each point in each bin, and remarks on that."""
        return np.ones((len(bands), *bands[0].series.shape)), []

    def _prior(self, points: list[Point]) -> Array:
        logs = np.log(points).T
        # Points along one line are one integral, not two.
        axes = logs[:1] if np.allclose(logs[0], logs[1], atol=1e-2) else logs
        prior = np.ones(len(points))
        for axis in axes:
            values, place = np.unique(axis.round(6), return_inverse=True)
            if len(values) == 1:
                continue
            if self.quadrature == "trapezoid":
                prior *= np.convolve(np.diff(values), [1, 1])[place]
            elif len(values) == 3 and abs(values[0] + values[2]) < 0.02:
                prior *= np.array([5, 8, 5])[place]
            else:
                raise MhouError(
                    f"Gauss-Legendre weights need the factors 1/r, 1 and r, but the points are "
                    f'{format_points(points)}. Use quadrature="trapezoid".'
                )
        return prior


@dataclass(frozen=True, kw_only=True)
class ScaleMarginal(ScaleAverage):
    """`ScaleAverage`, with each point also weighted by the evidence of its known terms.

    This favours the scales at which the corrections are small, by accident too. The evidence is
    that of the terms divided by LO. A model supplies it as its method ``log_evidence(series)``.
    For CH-bar it is that of the paper's model at the central ``lam``.
    """

    name: ClassVar[str] = "scale-marginal"
    title: ClassVar[str] = "scale marginalisation"
    references: ClassVar[tuple[str, ...]] = ("arXiv:2006.16293",)

    def _factors(self, bands: list[Band]) -> tuple[Array, list[str]]:
        known = [KnownTerms.of(band.series, self.title) for band in bands]
        logs = np.array([_log_evidence(*pair) for pair in zip(bands, known, strict=True)])
        spans = np.array([[terms.start, terms.count] for terms in known])
        # Densities of different numbers of terms cannot be compared.
        alike = (spans == spans[0]).all(axis=(0, 1)).reshape(logs.shape[1:])
        logs = np.where(alike & np.isfinite(logs).all(axis=0), logs, 0)
        unlike = "the number of terms depends on the scale, so the scales are averaged instead"
        return np.exp(np.maximum(logs - logs.max(axis=0), -600)), remark(~alike, unlike)


def _log_evidence(band: Band, known: KnownTerms) -> Any:
    model, series = band.estimator, band.series
    if hasattr(model, "log_evidence"):
        return model.log_evidence(series)
    if not isinstance(model, CH | CHBar):
        raise MhouError(
            f'{model.title} has no evidence by which to weight the scales. Use "scale-average".'
        )
    # With n bounded terms and a prior flat in the log of the bound, the evidence is the product
    # of the factors that grow each term to the next order, over the n-th power of the plateau.
    # Only the coupling in those factors depends on the scale.
    lam = float(np.exp(np.mean(np.log(band.settings["lam"]))))
    plateau = Expansion.of(
        series, model.title, lam=lam, factorial=isinstance(model, CHBar)
    ).plateau()
    n, width = plateau.count, divide(plateau.width, np.abs(known.first).reshape(series.shape))
    with np.errstate(divide="ignore"):
        return n * (n + 1) / 2 * np.log(series.coupling.need_alpha_s("CH-bar")) - n * np.log(width)


def _seen_from(series: Series, points: list[Point]) -> list[Series]:
    """The series with each of the points, the first of which is the centre, as its centre."""
    couplings: list[Any] = [None] * len(points)
    if series.alpha_s is not None:
        couplings = [
            a if a.ndim else float(a) for a in evolved(series.alpha_s, [p[0] for p in points])
        ]
    found = [series]
    for point, alpha_s in zip(points[1:], couplings[1:], strict=True):
        values, errors = [], []
        variations: dict[Layer, Array] = {}
        for number, order in enumerate(series.orders):
            values.append(series.values(order, point))
            own = find_point(point, series.varied(order)) or point
            if series.errors is not None:
                layer = Layer("error", order, own)
                errors.append(series.variations.get(layer, series.errors[number]))
            others = {CENTRAL: series.cumulative[number], **series.varied(order)}
            variations |= {
                Layer("value", order, as_point(np.divide(other, own))): array
                for other, array in others.items()
                if other != own
            }
        found.append(
            series.evolve(
                cumulative=frozen(values),
                errors=frozen(errors) if errors else None,
                variations=variations,
                coupling=replace(series.coupling, alpha_s=alpha_s),
            )
        )
    return found


def _flags(bands: list[Band]) -> Flags:
    anywhere = np.bitwise_or.reduce([band.flags for band in bands])
    flags: Flags = bands[0].flags | anywhere & int(
        Flag.NO_ESTIMATE | Flag.MC_NOISE | Flag.SMALL_TERM
    )
    return flags
