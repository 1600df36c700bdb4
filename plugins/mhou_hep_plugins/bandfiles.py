"""Bands as CSV and as JSON."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, pairwise, product, repeat
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from mhou_hep import Flag, Reader, Writer, hookimpl
from mhou_hep.core import flag_labels
from mhou_hep.histograms import PredictionBand, edges_of, file_header
from mhou_hep.io import NotAPrediction, describe_band, head

from ._export import encodable

_FIRST = ("observable", "method", "order", "level")
_LAST = ("central", "low", "high", "mc_error", "unit", "flags", "alpha_s", "settings", "notes")
_ROWS_AT_ONCE = 20_000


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


def _cell(text: str | None) -> str:
    """Text that stays one cell, and that a spreadsheet will not take for a formula."""
    text = encodable(text or "")
    text = f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
    return '"{}"'.format(text.replace('"', '""')) if re.search(r'[",\r\n]', text) else text


def write_csv(bands: Sequence[PredictionBand], path: Path, levels: Sequence[float]) -> None:
    """One plain table. Contents are per bin; the level of a scale band is blank."""
    ndim = max(len(band.axes) for band in bands)
    letters = "xyz"[:ndim] if ndim <= 3 else [f"x{i}" for i in range(ndim)]
    names = [*_FIRST, *(f"{x}_{end}" for x in letters for end in ("low", "high")), *_LAST]
    with path.open("w", newline="", encoding="utf-8") as file:
        file.write(",".join(names) + "\r\n")
        for band in bands:
            rows = _rows(band, levels, ndim)
            while part := list(islice(rows, _ROWS_AT_ONCE)):
                file.write("\r\n".join([*part, ""]))


def _rows(band: PredictionBand, levels: Sequence[float], ndim: int) -> Iterator[str]:
    """Text that many rows share is made once: the csv module would take three times as long."""
    series, size = band.series, band.central.size

    def numbers(values: Any) -> Iterable[str]:
        if np.ndim(values) == 0:
            return repeat("" if values is None else repr(float(values)), size)
        return map(repr, np.broadcast_to(values, band.central.shape).ravel().tolist())

    bins = [*map(_bins, band.axes), *[[","]] * (ndim - len(band.axes))]
    noise = None if series.errors is None else series.errors[-1]
    central, errors, alpha_s = (list(numbers(x)) for x in (band.central, noise, series.alpha_s))
    flags = np.ravel(band.flags).tolist()
    labels = {bits: f"{_cell(band.unit)},{_cell(Flag(bits).label)}" for bits in set(flags)}
    settings = {k: v for k, v in describe_band(band)["settings"].items() if k != "alpha_s"}
    last = f"{_cell(json.dumps(settings))},{_cell(' '.join(band.notes))}"
    for level, (low, high) in band.intervals(levels).items():
        first = ",".join([*map(_cell, (band.name, band.method, band.order)), str(level or "")])
        cells = [map(",".join, product([first], *bins)), central, numbers(low), numbers(high)]
        cells += [errors, map(labels.__getitem__, flags), alpha_s, repeat(last, size)]
        yield from map(",".join, zip(*cells, strict=True))


def _bins(axis: Any) -> list[str]:
    """The two cells of each bin."""
    if (edges := edges_of(axis)) is None:
        return [f"{cell},{cell}" for cell in map(_cell, map(str, axis))]
    return list(map(",".join, pairwise(map(repr, edges.tolist()))))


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
