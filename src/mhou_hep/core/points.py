"""Scale points: the factors on the renormalisation and factorisation scales."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable
from typing import Any, TypeAlias

from .errors import MhouError

Point: TypeAlias = tuple[float, float]
CENTRAL: Point = (1.0, 1.0)

# Exponents of the factor r in each named set, without the centre.
_MUR, _MUF = ((-1, 0), (1, 0)), ((0, -1), (0, 1))
_TOGETHER, _OPPOSITE = ((-1, -1), (1, 1)), ((-1, 1), (1, -1))
POINT_SETS: dict[int | str, tuple[tuple[int, int], ...]] = {
    3: _TOGETHER,
    5: _MUR + _MUF,
    7: _MUR + _MUF + _TOGETHER,
    9: _MUR + _MUF + _TOGETHER + _OPPOSITE,
    "mur": _MUR,
    "muf": _MUF,
}
#: Distance in the logarithm within which two factors are one: people write 1/3 as 0.33.
SAME_FACTOR = 0.011


def as_point(point: Any) -> Point:
    """A pair of positive factors (muR, muF), rounded so that it can serve as a key."""
    try:
        mur, muf = (float(f"{float(factor):.9g}") for factor in point)
    except (TypeError, ValueError):
        mur = muf = math.nan
    if isinstance(point, str) or not (0 < mur < math.inf and 0 < muf < math.inf):
        raise MhouError(f"{point!r} is not a scale point. Give two positive factors (muR, muF).")
    return mur, muf


def point_set(name: int | str, r: float = 2.0) -> list[Point]:
    """The varied points of a named set, for a factor ``r``.

    >>> point_set(3)
    [(0.5, 0.5), (2.0, 2.0)]
    """
    if name not in POINT_SETS:
        raise MhouError(
            f'points={name!r} is not known. Use 3, 5, 7, 9, "mur", "muf" or a list of (muR, muF).'
        )
    return [as_point((r**i, r**j)) for i, j in POINT_SETS[name]]


def find_point(wanted: Point, present: Collection[Point]) -> Point | None:
    """The point among ``present`` that is ``wanted`` up to the rounding of its factors."""
    if wanted in present:
        return wanted

    def distance(point: Point) -> float:
        return max(abs(math.log(a / b)) for a, b in zip(point, wanted, strict=True))

    nearest = min(present, key=distance, default=None)
    return nearest if nearest is not None and distance(nearest) < SAME_FACTOR else None


def format_points(points: Iterable[Point | str]) -> str:
    """Points as users write them."""
    texts = [p if isinstance(p, str) else f"({p[0]:.4g}, {p[1]:.4g})" for p in points]
    return ", ".join(texts) or "none"
