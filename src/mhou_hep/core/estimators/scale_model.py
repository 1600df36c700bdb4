"""Bonvini's scale-variation model (arXiv:2006.16293), not checked against his program."""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from mhou_hep.core.arrays import Array, Mask, divide
from mhou_hep.core.band import Band
from mhou_hep.core.distribution.inversion import Evaluate, Which
from mhou_hep.core.distribution.posterior import EvenLaw, Index, Posterior
from mhou_hep.core.errors import MhouError
from mhou_hep.core.options import check_number
from mhou_hep.core.points import SAME_FACTOR, Point

from .base import Estimator
from .known import VANISHING, KnownTerms, remark

if TYPE_CHECKING:
    from mhou_hep.core.series import Series

#: A relative scale dependence below this is rounding.
_FLAT = 1e-7


@dataclass(frozen=True, kw_only=True)
class ScaleModel(Estimator):
    """The scale dependence of each order bounds the term that follows it.

    With ``r_k`` the largest ``|S_k(mu') / S_k(mu) - 1| / |ln(mu' / mu)|`` among the scale points,
    the term ``k + 1``, over LO, is uniform within ``lam r_k`` of zero. The known terms teach
    ``lam``. A term is left out if it vanishes, or if the order before it has no scale dependence.
    The formulas have not been checked against the author's program.

    Parameters
    ----------
    gamma
        The prior of ``lam`` is proportional to ``lam^gamma exp(-lam)``; a whole number.
    r
        Points up to this factor from the central scales are used, except those that move muR
        and muF in opposite directions. The distance of a point is that of the farther scale.
    """

    name: ClassVar[str] = "scale-model"
    title: ClassVar[str] = "scale model"
    references: ClassVar[tuple[str, ...]] = ("arXiv:2006.16293",)

    gamma: int = 1
    r: float = 4.0

    def __post_init__(self) -> None:
        check_number("gamma", self.gamma, 1, 10, whole=True)
        check_number("r", self.r, 1.1, 100)

    def __call__(self, series: Series) -> Band:
        known = KnownTerms.of(series, self.title)
        slopes = self._slopes(series)
        counted, bound = _data(known, slopes)
        unit = np.abs(known.first) * slopes[-1]
        count, parts = np.where(unit > 0, counted.sum(axis=0), -1), []
        for n in np.flatnonzero(np.bincount(count + 1)[1:]):
            bins = np.flatnonzero(count == n)
            parts.append((bins, _NextTerm(int(1 + self.gamma - n), bound[bins], unit[bins])))
        unknown = known.filled & (unit == 0)
        reach = max(self._distances(series, series.orders[-1]).values())
        remarks = remark(
            unknown, "the scale dependence is zero or undefined, so there is no estimate"
        )
        if reach < math.log(self.r) - SAME_FACTOR:
            remarks.append(
                f"The scale model takes the scale dependence from points up to a factor "
                f"{math.exp(reach):.3g} away, where it would use up to {self.r:g}."
            )
        if bare := [order for order in series.orders if not self._distances(series, order)]:
            remarks.append(
                f"There are no scale points at {', '.join(bare)}, so the scale model does not "
                "learn from the term that follows."
            )
        return Band(
            series=series,
            estimator=self,
            distribution=Posterior(parts, unknown.reshape(series.shape)),
            remarks=tuple(remarks),
            find_flags=functools.partial(known.flags, unknown=unknown),
        )

    def log_evidence(self, series: Series) -> Array:
        """The logarithm of the density of each bin's known terms, divided by its first."""
        slopes = self._slopes(series)
        counted, bound = _data(KnownTerms.of(series, self.title), slopes)
        count = counted.sum(axis=0)
        log = -np.log(np.where(counted, 2 * slopes[:-1], 1)).sum(axis=0) - bound
        for n in np.flatnonzero(np.bincount(count)):
            log[count == n] += np.log(_upper_gamma(int(1 + self.gamma - n), bound[count == n]))
        return np.reshape(log - math.lgamma(1 + self.gamma), series.shape)

    def _distances(self, series: Series, order: str) -> dict[Point, float]:
        logs = {point: np.log(point) for point in series.varied(order)}
        far = {point: float(np.abs(log).max()) for point, log in logs.items() if log.prod() >= 0}
        return {point: d for point, d in far.items() if d < math.log(self.r) + SAME_FACTOR}

    def _slopes(self, series: Series) -> Array:
        """``r_k``, shaped (orders, bins); zero where it is not known."""
        if not self._distances(series, series.orders[-1]):
            raise MhouError(
                f"The scale model needs single scale points within a factor {self.r:g}, and "
                f"{series.orders[-1]} has none. Add runs at other scales."
            )
        slopes = np.zeros((len(series.orders), math.prod(series.shape)))
        for slope, order, central in zip(slopes, series.orders, series.cumulative, strict=True):
            varied = series.varied(order)
            for point, distance in self._distances(series, order).items():
                np.maximum(slope, np.abs(varied[point] - central).ravel() / distance, out=slope)
            slope[:] = divide(slope, np.abs(central).ravel())
        return np.where(slopes > _FLAT, slopes, 0)


def _data(known: KnownTerms, slopes: Array) -> tuple[Mask, Array]:
    """Which corrections count, and the least ``lam`` that they allow."""
    sizes = divide(np.abs(known.terms[1:]), np.abs(known.first) * slopes[:-1])
    counted = (sizes > VANISHING) & (np.arange(len(sizes))[:, None] >= known.start)
    return counted, (sizes * counted).max(axis=0, initial=0)


class _NextTerm(EvenLaw):
    """``unit lam V``, where ``lam`` has the density ``lam^(s-1) exp(-lam)`` above ``bound``."""

    def __init__(self, s: int, bound: Array, unit: Array) -> None:
        self.s, self.bound, self.unit = s, bound, unit
        self.norm = _upper_gamma(s, bound)

    def sizes(self, bins: Index) -> tuple[Evaluate, Array]:
        s, bound, unit, norm = self.s, self.bound[bins], self.unit[bins], self.norm[bins]
        on_plateau = _upper_gamma(s - 1, bound)

        def evaluate(size: Array, which: Which) -> tuple[Array, Array]:
            t = np.minimum(size / unit[which], bound[which] + 1e3)
            u = np.maximum(t, bound[which])
            factor, lower = np.exp(bound[which] - u) / norm[which], on_plateau[which].copy()
            beyond = np.flatnonzero(t > bound[which])
            lower[beyond] = _upper_gamma(s - 1, u[beyond])
            tail = ((s - 1 - t) * lower + u ** (s - 1)) * factor
            return tail, lower * factor / unit[which]

        return evaluate, 0.7 * unit * (bound + (s if s > 0 else np.minimum(bound, 1) / (1 - s)))


def _upper_gamma(s: int, x: Array) -> Any:
    """``exp(x)`` times the upper incomplete gamma function, for any whole ``s``."""
    from scipy.special import expn

    if s > 0:
        return sum(math.perm(s - 1, k) * x ** (s - 1 - k) for k in range(s))
    near, far = np.minimum(x, 500), x > 500
    scaled = np.exp(near) * expn(1 - s, near)
    if far.any():
        ratios = (s - 1 - np.arange(12)) / x[far, None]
        scaled[far] = (1 + np.cumprod(ratios, axis=1).sum(axis=1)) / x[far]
    return x**s * scaled
