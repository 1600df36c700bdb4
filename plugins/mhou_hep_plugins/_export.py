"""What the writers of bands for papers and archives have in common."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from mhou_hep.core import Array, MhouError
from mhou_hep.histograms import PredictionBand, edges_of, split_label, volumes
from mhou_hep.io import describe_band


class Interval(NamedTuple):
    """One band at one level, as the signed shifts ``down`` and ``up`` from ``central``."""

    band: PredictionBand
    level: float | None
    central: Array
    down: Array
    up: Array
    #: The Monte Carlo errors.
    errors: Array | None
    #: The numbers are divided by the bin width.
    density: bool

    @property
    def label(self) -> str:
        """The method and the level, for people."""
        return self.band.label + ("" if self.level is None else f" {100 * self.level:g}%")

    @property
    def unit(self) -> str:
        """The unit, and whether the numbers are per bin."""
        per = "per unit of bin width" if self.density else "per bin" * bool(self.band.axes)
        derived = self.band.prediction.derived
        if derived == "ratio":
            return "ratio"
        width = name_and_unit(self.band, 0)[1] if len(self.band.axes) == 1 else ""
        if self.density and self.band.unit and width.isalpha():
            return f"{self.band.unit}/{width}"
        return f"{self.band.unit or ('fraction' if derived else 'content')} {per}".strip()


def by_observable(bands: Iterable[PredictionBand]) -> list[list[PredictionBand]]:
    """The bands, grouped by the name, the unit and the bins of their prediction."""
    groups: dict[object, list[PredictionBand]] = {}
    for band in bands:
        bins = tuple(tuple(a) if edges_of(a) is None else a.edges.tobytes() for a in band.axes)
        groups.setdefault((band.name, band.unit, band.prediction.derived, bins), []).append(band)
    return list(groups.values())


def intervals(
    bands: Sequence[PredictionBand], levels: Sequence[float], *, density: bool
) -> list[Interval]:
    """Every interval of the bands of one observable. A ratio is never made a ``density``."""
    first = bands[0]
    binned = any(edges_of(axis) is not None for axis in first.axes)
    density = density and binned and first.prediction.derived != "ratio"
    size = volumes(first.axes) if density else np.ones(())
    if not np.isfinite(size).all():
        raise MhouError(
            f'"{first.name}" has a bin of infinite width, and so no density. Slice that bin away.'
        )
    found = []
    for band in bands:
        central, errors = band.central, band.series.errors
        noise = None if errors is None else errors[-1] / size
        for level, (low, high) in band.intervals(levels).items():
            numbers = central / size, (low - central) / size, (high - central) / size
            found.append(Interval(band, level, *numbers, noise, density))
    return found


def method_text(band: PredictionBand) -> str:
    """One sentence with the method, its settings, the coupling and the papers."""
    about = describe_band(band)
    settings = [
        f"{key} = {_short(value)}" for key, value in about["settings"].items() if value is not None
    ]
    details = f" ({', '.join(settings)})" if settings else ""
    papers = f", see {' and '.join(about['references'])}" if about["references"] else ""
    return f"{band.label} at {band.order}{details}{papers}."


def _short(value: Any) -> str:
    """A setting in a few characters. One that has a value for each bin gives its range."""
    if isinstance(value, float):
        return f"{value:.4g}"
    if isinstance(value, list):
        try:
            array = np.array(value, dtype=float)
        except (TypeError, ValueError):
            array = np.empty(0)
        if array.size > 4 and not (array.ndim == 2 and array.shape[1] == 2 and len(array) < 12):
            return " to ".join(dict.fromkeys(_short(float(x)) for x in (array.min(), array.max())))
        return f"({', '.join(map(_short, value))})"
    return value if isinstance(value, str) else json.dumps(value)


def encodable(text: str) -> str:
    """With "?" for the bytes of a file's name that are not UTF-8."""
    return text.encode(errors="replace").decode()


def one_line(text: str) -> str:
    """With one blank for each run of blanks, line ends and control characters."""
    return re.sub(r"[\s\x00-\x1f\x7f-\x9f]+", " ", encodable(text))


def rows(template: str, columns: Iterable[Any]) -> str:
    """``template % row`` for every row of the columns, in one step."""
    table = np.column_stack([np.ravel(column) for column in columns])
    return template * len(table) % tuple(table.ravel().tolist())


def bands_of(found: Iterable[Interval]) -> list[PredictionBand]:
    """The bands of these intervals, each once."""
    return list({id(interval.band): interval.band for interval in found}.values())


def name_and_unit(band: PredictionBand, index: int) -> tuple[str, str]:
    """Of one axis, from a label such as "pT [GeV]". A lone axis can take the band's name."""
    name, unit = split_label(band.axes[index])
    return name or (band.name if len(band.axes) == 1 else "") or f"axis {index + 1}", unit
