"""MATRIX: distributions in the layouts of versions 1 and 2, rates, and whole result folders."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from mhou_hep import hookimpl
from mhou_hep.core import CENTRAL, MhouError, Point, order_index, parse_order
from mhou_hep.histograms import UNKNOWN_UNIT, Bins
from mhou_hep.io import (
    NotAPrediction,
    Reader,
    Record,
    head,
    join_edges,
    parse_number,
    parse_table,
    read_text,
)

from ._columns import NUMBER, Shared, grid, need_whole_last_row, settings, stem, totals

_LAYOUT = re.compile(
    r"(?i)\s*(?:(?P<low_edges>#\s*\S+\s+central\s+num_err\s+min \(scale\))"
    r"|(?P<both_edges>#\s*left-edge1?\s+right-edge1?\s[^\n]*scale-central)"
    r"|(?P<rate_rows>#\s*muR\s+muF\s+cross_section\s+num_err)"
    r"|(?P<rate_columns>#\s*qTcut\s+xiR=)"
    rf"|(?P<bare>(?:{NUMBER}[ \t]+){{6}}{NUMBER}[ \t]*\n)"
    r"|(?P<summary>/-+\\\s*\|\s*Final result for:)"
    r"|(?P<card>#+\s*# MATRIX (?:input|distribution)))"
)
_WORKING_NAME = re.compile(r"(?:\w+\.)?plot\.(?P<name>.+)\.\.(?P<tag>.+)")
_RESULT_NAME = re.compile(r"(?P<name>.+)__(?P<tag>.+)")
_RATE_NAME = re.compile(r"rate_(?:(?P<limit>extrapolated)_|(?P<cut>rcut[\d.e-]+)_)?(?P<tag>.+)")
_QCD = re.compile(r"(?i)(N*LO|N\dLO)(?:[._]QCD)?(?:[._](CS|QT))?")
_ANY_TAG = re.compile(r"LO|EW|QCD|loop|(?i:(?<![a-z])n*lo(?![a-z]))")
_RUN = re.compile(r"(N*LO)-run")
_FINITE_CUT = "The NNLO rate is at a finite r_cut, and not extrapolated to zero."


@hookimpl
def mhou_readers() -> list[Reader]:
    """The reader "matrix"."""
    description = "MATRIX distributions, rates and result folders"
    return [Reader("matrix", recognises, read, description=description, options=("other_tags",))]


def _layout(path: Path) -> str | None:
    match = _LAYOUT.match(head(path))
    return match and match.lastgroup


def recognises(path: Path) -> bool:
    """By the header or, in files without one, by seven columns and a repeated last row."""
    layout = _layout(path)
    if layout != "bare" or _WORKING_NAME.fullmatch(stem(path)):
        return layout is not None
    rows = [row.split()[1:] for row in read_text(path).rstrip().rsplit("\n", 2)[-2:]]
    return len(rows) == 2 and rows[0] == rows[1]


def read(path: Path, *, other_tags: bool = False) -> Iterator[Record]:
    """The central value with its envelope, or a rate at each scale point.

    With ``other_tags``, electroweak and loop-induced results are read as observables of their own.
    """
    layout, name = _layout(path), stem(path)
    if layout in ("summary", "card"):
        what = "summary of the rate files" if layout == "summary" else "input card"
        raise NotAPrediction(f"{path}: it is MATRIX's {what}. Open the result folder.")
    rate = layout in ("rate_rows", "rate_columns")
    named = _RATE_NAME.fullmatch(name) if rate else _WORKING_NAME.fullmatch(name)
    named = named or _RESULT_NAME.fullmatch(name)
    parts = named.groupdict() if named else {}
    name, tag = "rate" if rate else parts.get("name", name), parts.get("tag")
    qcd = _QCD.fullmatch(tag or "")
    if tag and not qcd and _ANY_TAG.search(tag):
        if not other_tags:
            raise NotAPrediction(
                f'{path}: "{tag}" is not an order of the QCD series. It marks an electroweak, '
                "loop-induced or partial result, or a renamed file. Pass other_tags=True (--option "
                "other_tags=True) to read it as an observable of its own."
            )
        name = f"{name}__{tag}"
    order = parse_order(qcd[1]) if qcd else None
    fields = _run_fields(path)
    if layout == "low_edges" and order:  # Version 1 keeps one order's distributions in each run.
        fields["subrun"] = f"{order}-run"
    fields.update(order=order, digits=8, unit=UNKNOWN_UNIT if layout == "bare" else "fb")
    # The two versions give the plain name to opposite files.
    finite_cut = parts.get("cut") or (layout == "rate_rows" and not parts.get("limit"))
    fields["rank"] -= bool(finite_cut) + 2 * bool(qcd and (qcd[2] or "").upper() == "QT")
    if finite_cut and order == "NNLO":
        fields["notes"] = (_FINITE_CUT,)
    scales: list[Any]
    if layout == "rate_rows":
        scales, contents = _rate_rows(path)
    elif layout == "rate_columns":
        scales = _header_points(path)
        contents = Shared(_rate_columns, path, len(scales))
    else:
        scales = [CENTRAL, "min", "max"]
        contents = Shared(_both_edges if layout == "both_edges" else _low_edges, path)
    if rate and min(map(min, scales)) <= 0:
        raise MhouError(f"{path}: a scale factor is not positive. Copy the file again.")
    for i, scale in enumerate(scales):
        yield Record(name, contents[i], scale=scale, **fields)


def _run_fields(path: Path) -> dict[str, Any]:
    """What the result folder says: which of its runs holds the file, and that run's settings."""
    folders = path.absolute().parents[:2]
    run = next((folder for folder in folders if _RUN.fullmatch(folder.name)), None)
    if run is None:
        folder = folders[0].parent if folders[0].name.startswith("distributions") else folders[0]
        return {"run": str(folder), "subrun": folder.name, "rank": 0}
    order, result = run.name.removesuffix("-run"), run.parent
    card = result / "input_of_run" / "parameter.dat"
    card = card if settings(card) else result / "parameter.dat"
    given = settings(card)
    fields: dict[str, Any] = {
        "run": str(result),
        "subrun": run.name,
        # The run of the highest order repeats the lower ones with its own PDF set.
        "rank": 4 * (order_index(order) or 0),
        "pdf": given.get(f"lhapdf_{order.lower()}"),
    }
    if "process_class" in given and "e" in given:
        energy = 2 * parse_number(given["e"], card)
        fields["process"] = f"{given['process_class']} at {energy:g} GeV"
    keys = ("scale_ren", "scale_fact", "factor_central_scale")
    if given.get("dynamic_scale") == "0" and all(key in given for key in keys):
        mur, muf, factor = (parse_number(given[key], card) for key in keys)
        fields |= {"mu": (mur * factor, muf * factor), "fixed_scale": True}
    return fields


def _low_edges(path: Path) -> list[Bins]:
    table = parse_table(read_text(path), path, columns=7)
    if len(table) < 2 or not np.array_equal(table[-1, 1:], table[-2, 1:]):
        raise MhouError(
            f"{path} is cut off: its last row must give the last edge, and repeat the numbers of "
            "the row before. Copy it again."
        )
    edges = join_edges(table[:-1, 0], table[1:, 0])
    return Bins.from_columns([edges], table[:-1, 1::2].T, table[:-1, 2::2].T, density=True)


def _both_edges(path: Path) -> list[Bins]:
    text = read_text(path)
    if not text[-200:].rstrip().endswith("%"):
        raise MhouError(f"{path} is cut off: its last row does not end in %. Copy it again.")
    bounds = 4 if "left-edge2" in head(path).lower() else 2
    # The last two columns repeat the envelope in per cent, and can be nan where a bin is empty.
    start = text.find("\n", text.find("#")) + 1
    if text.find("n", start) > 0:
        text = re.sub(r"(?:nan|inf)%", "0%", text)
    table = parse_table(text, path, start=start, columns=bounds + 7, comment="%")
    edges, rows = grid(table[:, :bounds])
    numbers = table[rows, bounds:-1].T
    return Bins.from_columns(edges, numbers[0::2], numbers[1::2], density=True)


def _rate_rows(path: Path) -> tuple[list[Point], Shared]:
    text = read_text(path)
    need_whole_last_row(text, path)
    table = parse_table(text, path, columns=4)
    points = [(mur, muf) for mur, muf in table[:, :2].tolist()]
    if CENTRAL not in points or len(set(points)) not in (1, 7, 9):
        raise MhouError(
            f"{path} has {len(set(points))} scale points, where MATRIX writes 1, 7 or 9 with "
            "(1, 1) among them. Is the file cut off?"
        )
    return points, Shared(totals, table[:, 2], table[:, 3])


def _header_points(path: Path) -> list[Point]:
    header = head(path).lstrip().partition("\n")[0]
    pairs = re.findall(r"(?i)xiR=(\S+)\s+xiF=(\S+)", header)
    if not pairs:
        raise MhouError(f"{path}: its header names no scale point. Is the file cut off?")
    return [(parse_number(mur, path), parse_number(muf, path)) for mur, muf in pairs]


def _rate_columns(path: Path, count: int) -> list[Bins]:
    table = parse_table(read_text(path), path, columns=1 + 2 * count)[:, 1:]
    if (table != table[0]).any():
        raise MhouError(
            f"{path}: its rows differ, so it is cut off or a scan of r_cut, and not one rate. "
            "Use the rate files of the result folder."
        )
    return totals(table[0, 0::2], table[0, 1::2])
