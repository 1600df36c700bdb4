"""Scale variation, by the four recipes of arXiv:1409.5036, section 2.1."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Literal, get_args

import numpy as np

from mhou_hep.core.arrays import Array
from mhou_hep.core.band import Band
from mhou_hep.core.errors import MhouError
from mhou_hep.core.flags import Flag, Flags
from mhou_hep.core.layers import Layer
from mhou_hep.core.options import check_choice, check_factor
from mhou_hep.core.points import (
    CENTRAL,
    SAME_FACTOR,
    Point,
    as_point,
    find_point,
    format_points,
    point_set,
)
from mhou_hep.core.terms import flat, series_flags, split_terms

from .base import Estimator

if TYPE_CHECKING:
    from mhou_hep.core.series import Series

Recipe = Literal["envelope", "scan", "symmetric", "symmetric-scan"]
_CAPTIONS: dict[int | str, str] = {"mur": "muR", "muf": "muF"}


class MissingPoints(MhouError):
    """The series lacks scale points that were asked for."""


@dataclass(frozen=True, kw_only=True)
class ScaleVariation(Estimator):
    """The spread of the highest order under changes of muR and muF. It has no probability.

    Parameters
    ----------
    points
        3 (both scales together; muR alone if the series is not hadronic), 5 (one at a time),
        7 (both of those), 9 (opposite changes too), "mur", "muf", or a list of (muR, muF).
        By default 7. An input that holds exactly one of the smaller sets, or only an envelope,
        gives that, and the band's label says so.
    r
        The factor on the scales. By default 2, or the only one that the input has.
    recipe
        "envelope" of the centre and the end points (eq. 2.2); "scan", the envelope with all the
        points between them (2.3); "symmetric" about the centre, as wide as the end points are
        apart (2.5); or "symmetric-scan", as wide as the scan (2.6).
    """

    name: ClassVar[str] = "scale"
    title: ClassVar[str] = "scale"

    points: int | str | Sequence[Point] | None = None
    r: float | None = None
    recipe: Recipe = "envelope"

    def __post_init__(self) -> None:
        check_choice("recipe", self.recipe, get_args(Recipe))
        if self.r is not None:
            check_factor(self.r)
        if isinstance(self.points, Iterable) and not isinstance(self.points, str):
            object.__setattr__(self, "points", tuple(map(as_point, self.points)))
        elif self.points is not None:
            point_set(self.points)

    def __call__(self, series: Series) -> Band:
        central, order, remarks = series.cumulative[-1], series.orders[-1], []
        used: dict[str, Any]
        if self._takes_envelope(series):
            layers = list(series.unlabelled())
            caption, used = "scale envelope", {"points": "stored"}
            if any(layer.kind == "value" for layer in layers):
                layers += [Layer("value", order, point) for point in series.varied()]
            if series.envelope_summed and any(layer.kind == "low" for layer in layers):
                remarks.append(
                    "The stored envelope was summed over bins or parts, so the scale band is "
                    "conservative: the true one can be narrower."
                )
        else:
            caption, points = self.choose(series)
            layers, used = [Layer("value", order, point) for point in points], {"points": points}
        arrays = [series.variations[layer] for layer in layers]
        _need_absolute(series, arrays)
        if self.recipe != "symmetric":
            arrays.append(central)
        low, high = (functools.reduce(extreme, arrays) for extreme in (np.minimum, np.maximum))
        if self.recipe.startswith("symmetric"):
            low, high = central - (high - low) / 2, central + (high - low) / 2
        return Band(
            series=series,
            estimator=self,
            bounds=(low, high),
            used=used,
            caption=caption if self.recipe == "envelope" else f"{caption} ({self.recipe})",
            remarks=tuple(remarks),
            find_flags=functools.partial(_flags, series, layers, low, high),
        )

    def _takes_envelope(self, series: Series) -> bool:
        if not series.unlabelled() or self != ScaleVariation():
            return False
        present, named = list(series.varied()), any(k.kind == "value" for k in series.unlabelled())
        return named or _usual_set(present, usual_factor(present)) is None

    def choose(self, series: Series) -> tuple[str, list[Point]]:
        """The name of the set, and the varied points of the highest order that belong to it."""
        order, present = series.orders[-1], list(series.varied())
        if not present:
            raise MissingPoints(_no_points(series))
        r = self.r or usual_factor(present)
        if isinstance(self.points, tuple):
            wanted = [point for point in self.points if point != CENTRAL]
            caption = f"{len(wanted) + 1}-point scale"
        else:
            name: Any = self.points if self.points is not None else _usual_set(present, r)
            if name is None or (name == 3 and self.points):
                name = "mur" if not series.hadronic else name or 7
            wanted = point_set(name, r)
            caption = f"{_CAPTIONS.get(name, f'{name}-point')} scale"
            caption += "" if r == 2 else f", r = {r:.3g}"
        found = [find_point(point, present) for point in wanted]
        missing = [point for point, match in zip(wanted, found, strict=True) if match is None]
        if missing or not wanted:
            raise MissingPoints(
                f"The {caption} band at {order} lacks (muR, muF) = {format_points(missing)}. "
                f"The points present are {format_points([CENTRAL, *present])}. "
                "Add the missing ones, or choose among these with points= and r= "
                "(--method scale:points=3)."
            )
        ends = [point for point in found if point is not None]
        if not self.recipe.endswith("scan"):
            return caption, ends
        scanned = _between(ends, present)
        if len(scanned) == len(ends):
            raise MhouError(
                f"A scan needs points between the ends, and {order} has only "
                f'{format_points([CENTRAL, *present])}. Add some, or use recipe="envelope".'
            )
        return caption, scanned


def usual_factor(present: list[Point]) -> float:
    """Two, unless the points reach only one other factor."""
    factors = {factor for point in present for factor in point if factor > 1}
    return factors.pop() if len(factors) == 1 else 2.0


def _usual_set(present: list[Point], r: float) -> int | str | None:
    """7 if those points are there, or a smaller set if no point suggests that more were meant."""

    def held(name: int | str) -> int:
        return sum(find_point(point, present) is not None for point in point_set(name, r))

    sets: tuple[int | str, ...] = (7, 5, 3, "mur", "muf")
    return next((name for name in sets if len(point_set(name)) == held(name) == held(7)), None)


def _between(ends: list[Point], present: list[Point]) -> list[Point]:
    """The points whose muR, muF and muR / muF lie within the ranges that the ends span."""
    directions = np.array([[1, 0, 1], [0, 1, -1]])
    reach, place = np.log([CENTRAL, *ends]) @ directions, np.log(present) @ directions
    inside = (place > reach.min(axis=0) - SAME_FACTOR) & (place < reach.max(axis=0) + SAME_FACTOR)
    return [point for point, keep in zip(present, inside.all(axis=1), strict=True) if keep]


def _no_points(series: Series) -> str:
    order = series.orders[-1]
    if series.unlabelled():
        return (
            f"{order} has only an envelope, whose points are not known. "
            "Leave out points=, r= and recipe= to use it."
        )
    others = [other for other in series.orders if series.varied(other) or series.unlabelled(other)]
    if others:
        way_out = f"Add some, or choose {' or '.join(others)} with order=."
    elif series.derived:
        way_out = "A ratio or shape needs single points: a stored envelope gives it no scale band."
    else:
        way_out = "Add runs at other scales."
    return f"{order} has no scale variations: the only point present is (1, 1). {way_out}"


def _need_absolute(series: Series, arrays: list[Array]) -> None:
    """Refuse variations that all lie far below the centre: no change of scale does that."""
    sample = slice(None, None, 1 + series.cumulative[-1].size // 4096)
    centre, *sizes = (np.abs(a.flat[sample]).sum() for a in (series.cumulative[-1], *arrays))
    if len(sizes) > 1 and not series.derived and max(sizes) < 0.5 * centre:
        raise MhouError(
            f"All variations of {series.orders[-1]} are below half of the central values, so they "
            "seem to be differences, errors or ratios. Give the varied values themselves; MCFM's "
            "differences are known by the ending _scalevar_NN."
        )


def _flags(series: Series, layers: list[Layer], low: Array, high: Array) -> Flags:
    central = series.cumulative[-1]
    flags = series_flags(series, *split_terms(flat(series.cumulative))).reshape(series.shape)
    flags &= ~np.uint16(Flag.UNCALIBRATED)
    reach = np.maximum(high - central, central - low)
    for layer in (layer for layer in layers if layer.kind == "value"):
        noise = series.variations.get(layer._replace(kind="shift_error"))
        error = series.variations.get(layer._replace(kind="error"))
        if noise is None and error is not None and series.errors is not None:
            noise = np.abs(error - series.errors[-1])  # the least that any correlation allows
        missed = (series.variations[layer] == 0) & (central != 0)
        flags |= Flag.MC_NOISE.where(missed if noise is None else missed | (noise > reach / 2))
    return flags | Flag.ZERO_WIDTH.where((low == high) & (central != 0))
