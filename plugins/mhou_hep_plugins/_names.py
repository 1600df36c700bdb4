"""Names of files and of histograms, and the scale factors that they or the user give."""

from __future__ import annotations

import math
import re
from pathlib import Path
from typing import Any

from mhou_hep.core import CENTRAL, ORDER_PATTERN, MhouError, Point
from mhou_hep.io import find_scale, parse_scale

#: The name of an order as a word within a longer name.
ORDER = re.compile(rf"(?i)(?<![a-z0-9]){ORDER_PATTERN}(?![a-z0-9])")


class Distinct:
    """Gives each name back, with a number if it was there before.

    >>> list(map(Distinct(), ["pt", "y", "pt"]))
    ['pt', 'y', 'pt #2']
    """

    def __init__(self, form: str = "{} #{}") -> None:
        self._form = form
        self._counts: dict[str, int] = {}

    def __call__(self, name: str) -> str:
        """The name, or else the first free one that the form makes of it."""
        unique = name
        while unique in self._counts:
            self._counts[name] += 1
            unique = self._form.format(name, self._counts[name])
        self._counts[unique] = 1
        return unique


def stem(path: Path) -> str:
    """The name of a file without its suffix, and without ``.gz``."""
    return Path(path.stem).stem if path.suffix.lower() == ".gz" else path.stem


def named_factors(name: str) -> dict[str, Any]:
    """The `Record` fields for a separate run whose name has a label such as ``muR2_muF1``."""
    label = find_scale(name.replace("\N{GREEK SMALL LETTER MU}", "mu"))
    return run_factors(label.point) if label and isinstance(label.point, tuple) else {}


def run_factors(factors: Point) -> dict[str, Any]:
    """The `Record` fields for a separate run with these factors on muR and muF."""
    return {"mu": factors, "scale": CENTRAL if factors == CENTRAL else None}


def given_points(scales: Any) -> list[Point | None]:
    """The option ``scales=``: a pair, a label, or None for each column or file."""
    try:
        points = [None if entry is None else _point(entry) for entry in scales]
    except (TypeError, ValueError):
        points = []
    known = [point for point in points if point]
    if CENTRAL not in known or len(set(known)) < len(known):
        raise MhouError(
            f"scales={scales!r} must list different factors (muR, muF), among them (1, 1), as in "
            "[(1, 1), (0.5, 0.5), (2, 2)]. None leaves an entry out."
        )
    return points


def _point(entry: Any) -> Point:
    if isinstance(entry, str):
        label = parse_scale(entry)
        entry = label.point if label and not label.rest else ()
    mur, muf = map(float, entry)
    if not (0 < mur < math.inf and 0 < muf < math.inf):
        raise ValueError(entry)
    return mur, muf
