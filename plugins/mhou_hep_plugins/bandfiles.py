"""Bands as CSV and as JSON."""

from __future__ import annotations

import csv
import json
from collections.abc import Iterator, Sequence
from itertools import repeat
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from mhou_hep import Reader, Writer, hookimpl
from mhou_hep.core import flag_labels
from mhou_hep.histograms import PredictionBand, edges_of, file_header
from mhou_hep.io import NotAPrediction, describe_band, head

_FIRST = ("observable", "method", "order", "level")
_LAST = ("central", "low", "high", "mc_error", "unit", "flags", "alpha_s", "settings", "notes")


@hookimpl
def mhou_writers() -> list[Writer]:
    """The writers "csv" and "json"."""
    return [
        Writer("csv", (".csv",), write_csv, description="one row for each bin, method and level"),
        Writer("json", (".json",), write_json, description="nested lists, with all settings"),
    ]


@hookimpl
def mhou_readers() -> list[Reader]:
    """A reader that keeps a table of bands, left in a run's folder, from passing for input."""

    def refuse(path: Path) -> NoReturn:
        raise NotAPrediction(f"{path}: it holds bands that mhou-hep wrote, not their orders.")

    def recognises(path: Path) -> bool:
        return head(path).startswith(",".join(_FIRST))

    return [Reader("bands", recognises, refuse, description="passes over our own CSV of bands")]


def _text(text: str) -> str:
    """Text that a spreadsheet will not take for a formula."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def write_csv(bands: Sequence[PredictionBand], path: Path, levels: Sequence[float]) -> None:
    """One plain table. Contents are per bin; the level of a scale band is blank."""
    ndim = max(len(band.axes) for band in bands)
    letters = "xyz"[:ndim] if ndim <= 3 else [f"x{i}" for i in range(ndim)]
    with path.open("w", newline="", encoding="utf-8") as file:
        table = csv.writer(file)
        table.writerow([*_FIRST, *(f"{x}_{e}" for x in letters for e in ("low", "high")), *_LAST])
        for band in bands:
            table.writerows(_rows(band, levels, ndim))


def _rows(band: PredictionBand, levels: Sequence[float], ndim: int) -> Iterator[tuple[Any, ...]]:
    shape, series, about = band.central.shape, band.series, describe_band(band)

    def column(values: Any) -> Any:
        if np.ndim(values) == 0:
            return repeat(np.asarray(values).item(), band.central.size)
        return np.broadcast_to(values, shape).ravel().tolist()

    edges: list[Any] = []
    for i, axis in enumerate(band.axes):
        found = edges_of(axis)
        sides = [[_text(str(c)) for c in axis]] * 2 if found is None else [found[:-1], found[1:]]
        edges += [np.reshape(side, (-1,) + (1,) * (len(shape) - i - 1)) for side in sides]
    edges += [""] * 2 * (ndim - len(shape))
    settings = {key: value for key, value in about["settings"].items() if key != "alpha_s"}
    errors = "" if series.errors is None else series.errors[-1]
    rest = [errors, band.unit, flag_labels(band.flags), series.alpha_s, json.dumps(settings)]
    for level, (low, high) in band.intervals(levels).items():
        cells = [_text(band.name), band.method, band.order, level, *edges, band.central, low, high]
        yield from zip(*map(column, [*cells, *rest, _text(" ".join(band.notes))]), strict=True)


def write_json(bands: Sequence[PredictionBand], path: Path, levels: Sequence[float]) -> None:
    """A list of bands. The limits of a bin without an estimate, which are infinite, are null."""

    def numbers(array: Any) -> Any:
        finite = np.isfinite(array)
        null: Any = None
        return (np.asarray(array) if finite.all() else np.where(finite, array, null)).tolist()

    def axis_data(axis: Any) -> dict[str, Any]:
        edges = edges_of(axis)
        bins = {"categories": list(axis)} if edges is None else {"edges": numbers(edges)}
        return {"name": axis.name, **bins}

    entries = [
        describe_band(band)
        | {
            "axes": [axis_data(axis) for axis in band.axes],
            "central": numbers(band.central),
            "mc_error": None if band.series.errors is None else numbers(band.series.errors[-1]),
            "intervals": [
                {"level": level, "low": numbers(low), "high": numbers(high)}
                for level, (low, high) in band.intervals(levels).items()
            ],
            "bin_flags": flag_labels(band.flags).tolist(),
        }
        for band in bands
    ]
    text = json.dumps(file_header("bands") | {"bands": entries}, allow_nan=False)
    path.write_text(text + "\n", encoding="utf-8")
