"""Bands as YODA objects."""

from __future__ import annotations

import gzip
import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mhou_hep import MhouError, __version__
from mhou_hep.histograms import PredictionBand, edges_of

from .._export import Interval, by_observable, intervals, method_text, rows
from .._names import Distinct

SIGNATURE = "# Bands written by mhou-hep"
_NUMBER = "%.9e"


def write(
    bands: Sequence[PredictionBand],
    path: Path,
    levels: Sequence[float],
    *,
    yoda_version: int = 2,
    density: bool = True,
) -> None:
    """One object for each band and level, as YODA would add several errors in quadrature.

    The first of an observable has its path, so that Rivet's plots pair it with the data.
    """
    if yoda_version not in (1, 2):
        raise MhouError(f"yoda_version is {yoda_version!r}. Use 1 or 2.")
    found, paths = [], []
    for own in by_observable(bands):
        for i, interval in enumerate(intervals(own, levels, density=density)):
            found.append(interval)
            paths.append(_path(interval, first=i == 0))
    blocks = map(_estimate if yoda_version == 2 else _scatter, found, map(Distinct("{}_{}"), paths))
    data = "\n".join([f"{SIGNATURE} {__version__}\n", *blocks]).encode()
    path.write_bytes(gzip.compress(data, 6, mtime=0) if path.suffix.lower() == ".gz" else data)


def _path(interval: Interval, *, first: bool) -> str:
    band = interval.band
    name = band.name if band.name.startswith("/") else f"/MHOU/{band.name or 'unnamed'}"
    level = "" if interval.level is None else f"_{100 * interval.level:g}"
    name += "" if first else f"_{band.method}_{band.order}{level}"
    # Brackets would name a weight, and YODA ends a path at the first blank.
    return re.sub(r"[^A-Za-z0-9_/:=+.-]+", "_", name)


def _block(interval: Interval, path: str, kind: str, version: int, body: str) -> str:
    band = interval.band
    annotations = {
        "Path": path,
        "Title": f"{band.order}, {interval.label}",
        "Type": kind,
        "Observable": band.name,
        "Unit": interval.unit,
        "Method": method_text(band),
        "Flags": band.flag_summary(),
        "Notes": " ".join(band.notes),
    }
    lines = [
        f"{key}: {text if key in ('Path', 'Type') else _quoted(text)}"
        for key, text in annotations.items()
        if text
    ]
    name = f"YODA_{kind.upper()}_V{version}"
    return "\n".join([f"BEGIN {name} {path}", *lines, "---", f"{body}END {name}\n"])


def _quoted(text: str) -> str:
    """A string on one line, in which YODA's reader finds none of its keywords."""
    return re.sub(r"(BEGIN|END) ", r"\1_", json.dumps(text))


def _estimate(interval: Interval, path: str) -> str:
    axes = interval.band.axes
    letters = "".join(map(_letter, axes))
    plain = set(letters) <= {"d"} and len(letters) <= 3
    kind = f"Estimate{len(letters)}D" if plain else f"BinnedEstimate<{','.join(letters)}>"
    columns = {"mhou": [interval.down, interval.up]}
    if interval.errors is not None:
        columns["stats"] = [-interval.errors, interval.errors]
    table = np.stack([interval.central, *(side for pair in columns.values() for side in pair)])
    flows = [(1, int(letter == "d")) for letter in letters]
    table = np.pad(table, [(0, 0), *flows], constant_values=np.nan).T.reshape(-1, len(table))
    numbers = rows("\t".join([_NUMBER] * table.shape[1]) + "\n", table.T)
    names = (f"errDn({i})\terrUp({i})" for i in range(1, len(columns) + 1))
    header = [
        *(f"Edges(A{i}): [{', '.join(_edges(axis))}]" for i, axis in enumerate(axes, 1)),
        f"ErrorLabels: {json.dumps(list(columns))}",
        "\t".join(["# value", *names]),
    ]
    return _block(interval, path, kind, 3, "\n".join([*header, numbers.replace("\tnan", "\t---")]))


def _letter(axis: Any) -> str:
    return "d" if edges_of(axis) is not None else "s" if isinstance(axis[0], str) else "i"


def _edges(axis: Any) -> Iterator[str]:
    if (edges := edges_of(axis)) is None:
        return (_quoted(item) if isinstance(item, str) else str(int(item)) for item in axis)
    if not np.isfinite(edges).all():
        raise MhouError("YODA has no visible bins of infinite width. Slice that bin away.")
    return (_NUMBER % edge for edge in edges)


def _scatter(interval: Interval, path: str) -> str:
    axes = interval.band.axes
    if len(axes) > 2 or not all(_letter(a) == "d" and np.isfinite(a.edges).all() for a in axes):
        raise MhouError(
            f'"{interval.band.name}" does not fit a scatter, which has at most two axes, with '
            "finite edges. Leave out yoda_version=1."
        )
    centres, widths = (np.meshgrid(*sides, indexing="ij") for sides in (axes.centers, axes.widths))
    columns = [
        c for x, width in zip(centres, widths, strict=True) for c in (x, width / 2, width / 2)
    ]
    columns += [interval.central, -interval.down, interval.up]
    names = "\t".join(f"{x}val\t{x}err-\t{x}err+" for x in "xyz"[: len(axes) + 1])
    numbers = rows("\t".join([_NUMBER] * len(columns)) + "\n", columns)
    return _block(interval, path, f"Scatter{len(axes) + 1}D", 2, f"# {names}\n{numbers}")
