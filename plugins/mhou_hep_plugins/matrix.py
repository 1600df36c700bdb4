"""MATRIX: distributions in the layouts of versions 1 and 2, rates, and whole result folders."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from mhou_hep import hookimpl
from mhou_hep.core import CENTRAL, Array, Point, order_index, parse_order
from mhou_hep.histograms import UNKNOWN_UNIT, Bins
from mhou_hep.io import NotAPrediction, Reader, Record, head, read_text

from ._cards import SETTING, Settings, per_file, settings
from ._columns import NO_NUMBER, NUMBER, Shared, grid, row_edges, totals
from ._names import stem
from ._spans import RowError, Span

_FIELD = rf"(?:{NUMBER}|{NO_NUMBER})"  # A failed run is still MATRIX's.
_LAYOUT = re.compile(
    r"(?i)\s*(?:(?P<low_edges>#\s*\S+\s+central\s+num_err\s+min \(scale\))"
    r"|(?P<both_edges>#\s*left-edge1?\s+right-edge1?\s[^\n]*scale-central)"
    r"|(?P<rate_rows>#\s*muR\s+muF\s+cross_section\s+num_err)"
    r"|(?P<rate_columns>#\s*qTcut\s+xiR=)"
    rf"|(?P<bare>(?:{_FIELD}[ \t]+){{6}}{_FIELD}[ \t]*\n)"
    r"|(?P<summary>/-+\\\s*\|\s*Final result for:)"
    r"|(?P<card>#+\s*# MATRIX (?:input|distribution)))"
)
_WORKING_NAME = re.compile(r"(?:\w+\.)?plot\.(?P<name>.+)\.\.(?P<tag>.+)")
_RESULT_NAME = re.compile(r"(?P<name>.+)__(?P<tag>.+)")
_RATE_NAME = re.compile(r"rate_(?:(?P<limit>extrapolated)_|(?P<cut>rcut[\d.e-]+)_)?(?P<tag>.+)")
_QCD = re.compile(r"(?i)(N*LO|N\dLO)(?:[._]QCD)?(?:[._](CS|QT))?")
_ANY_TAG = re.compile(r"LO|EW|QCD|loop|(?i:(?<![a-z])n*lo(?![a-z]))")
_RUN = re.compile(r"(N*LO)-run")
_FACTORS = re.compile(r"(?i)xiR=(\S+)\s+xiF=(\S+)")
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
    rows = [row.split()[1:] for row in read_text(path)[-2000:].split("\n") if row.strip()][-2:]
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
    run = next((f for f in path.absolute().parents[:2] if _RUN.fullmatch(f.name)), None)
    fields = _run_fields(run) if run else _folder_fields(path.absolute().parent)
    if layout == "low_edges" and order:  # Version 1 keeps one order's distributions in each run.
        fields["subrun"] = f"{order}-run"
    fields.update(order=order, digits=8, unit=UNKNOWN_UNIT if layout == "bare" else "fb")
    # The two versions give the plain name to opposite files.
    finite_cut = parts.get("cut") or (layout == "rate_rows" and not parts.get("limit"))
    fields["rank"] -= bool(finite_cut) + 2 * bool(qcd and (qcd[2] or "").upper() == "QT")
    if finite_cut and order == "NNLO":
        fields["notes"] = (_FINITE_CUT,)
    scales: list[Any] = [CENTRAL, "min", "max"]
    if layout == "rate_rows":
        scales, contents = Span.of(path).parsed(_rate_rows)
    elif layout == "rate_columns":
        scales = _header_points(Span.of(path, head(path)))
        contents = Shared(_load, path, _rate_columns, len(scales))
    elif layout == "both_edges":
        contents = Shared(_load, path, _both_edges, run, parts.get("name", ""))
    else:
        contents = Shared(_load, path, _low_edges)
    for i, scale in enumerate(scales):
        yield Record(name, contents[i], scale=scale, source=path, **fields)


def _folder_fields(folder: Path) -> dict[str, Any]:
    """For files that were taken out of their result folder."""
    folder = folder.parent if folder.name.startswith("distributions") else folder
    return {"run": str(folder), "subrun": folder.name, "rank": 0}


def _card(run: Path, name: str) -> Path:
    kept = run.parent / "input_of_run" / name
    return kept if kept.is_file() else run.parent / name


def _run_fields(run: Path) -> dict[str, Any]:
    """What the result folder says of one of its runs."""
    order, given = run.name.removesuffix("-run"), settings(_card(run, "parameter.dat"))
    fields: dict[str, Any] = {
        "run": str(run.parent),
        "subrun": run.name,
        # The run of the highest order repeats the lower ones with its own PDF set.
        "rank": 4 * (order_index(order) or 0),
        "pdf": given.get(f"lhapdf_{order.lower()}"),
    }
    if "process_class" in given and "e" in given:
        fields["process"] = f"{given['process_class']} at {2 * given.number('e'):g} GeV"
    keys = ("scale_ren", "scale_fact", "factor_central_scale")
    if given.keys() >= {"dynamic_scale", *keys} and given.number("dynamic_scale") == 0:
        mur, muf, factor = (given.number(key, positive=True) for key in keys)
        fields |= {"mu": (mur * factor, muf * factor), "fixed_scale": True}
    return fields


@per_file
def _booked(card: Path) -> dict[str, Settings]:
    """The settings of each distribution in ``distribution.dat``, by its name in lower case."""
    file = Span.of(card, None if card.is_file() else "")
    names = [m for m in SETTING.finditer(file.text) if m["key"].lower() == "distributionname"]
    ends = [*(match.start() for match in names[1:]), file.end]
    return {
        name["value"].lower(): Settings(file.part(name.end(), end))
        for name, end in zip(names, ends, strict=False)
    }


def _need_booked_range(file: Span, edges: Array, booked: Settings) -> None:
    """Version 2 has no end mark, but the card gives the range."""
    if booked.get("binningtype", "").lower() == "irregular":
        if len(edges) < (count := booked.get("edges", "").strip(":").count(":") + 1):
            raise file.cut_off(f"distribution.dat books {count - 1} bins, not {len(edges) - 1}")
    elif "endpoint" in booked:
        # The width need not divide the range.
        end, width = booked.number("endpoint"), edges[-1] - edges[-2]
        if edges[-1] + 0.99 * width < end:
            raise file.cut_off(f"its bins end at {edges[-1]:g}, and in distribution.dat at {end:g}")


def _load(path: Path, parse: Callable[..., list[Bins]], *arguments: Any) -> list[Bins]:
    return Span.of(path).parsed(parse, *arguments)


def _low_edges(file: Span) -> list[Bins]:
    table = file.table(7)
    if len(table) < 2 or not np.array_equal(table[-1, 1:], table[-2, 1:]):
        raise file.cut_off("its last row must give the last edge, and repeat the row before")
    edges = row_edges(table[:-1, 0], table[1:, 0])
    return Bins.from_columns([edges], table[:-1, 1::2].T, table[:-1, 2::2].T, density=True)


def _both_edges(file: Span, run: Path | None, name: str) -> list[Bins]:
    text = file.text
    if not re.search(r"%\s+\S+%\s*\Z", text[-200:]):
        raise file.cut_off("its last row does not end in two percentages")
    start = text.find("\n", text.find("#")) + 1
    bounds = 4 if "left-edge2" in text[:start].lower() else 2
    # The last two columns repeat the envelope in per cent, and can be nan where a bin is empty.
    if max(text.find("n", start), text.find("N", start)) > 0:
        text = re.sub(r"(?i)(?:nan|inf)%", "0%", text)
    table = Span(text, file.path, start, len(text)).table(bounds + 7, comment="%")
    edges, rows = grid(table[:, :bounds])
    if (
        run
        and bounds == 2
        and (booked := _booked(_card(run, "distribution.dat")).get(name.lower()))
    ):
        _need_booked_range(file, edges[0], booked)
    numbers = table[rows, bounds:-1].T
    return Bins.from_columns(edges, numbers[0::2], numbers[1::2], density=True)


def _rate_rows(file: Span) -> tuple[list[Point], Shared]:
    file.need_whole_last_row()
    table = file.table(4)[:10]  # A tenth row is refused, whatever it holds.
    if (least := table[:, :2].min(axis=1)).min() <= 0:
        raise RowError("a scale factor is not positive. Copy the file again", least.argmin())
    points = [(mur, muf) for mur, muf in table[:, :2].tolist()]
    if again := [i for i, point in enumerate(points) if points.index(point) < i]:
        raise RowError("this pair of scale factors stands twice. Copy the file again", again[0])
    opposite = any((mur - 1) * (muf - 1) < 0 for mur, muf in points)
    if CENTRAL not in points or len(points) not in ((9,) if opposite else (1, 7)):
        raise file.cut_off(f"its {len(points)} scale points are not MATRIX's 1, 7 or 9")
    return points, Shared(totals, table[:, 2], table[:, 3])


def _header_points(start: Span) -> list[Point]:
    first = start.text.find("#")
    pairs = _FACTORS.finditer(start.text, first, start.text.find("\n", first) + 1)
    points = [(start.number(pair, 1), start.number(pair, 2)) for pair in pairs]
    if not points or min(map(min, points)) <= 0:
        raise start.error("the header needs positive scale factors. Is it cut off?", first)
    if len(set(points)) < len(points):
        raise start.error("the header names a pair of scale factors twice. Copy it again", first)
    return points


def _rate_columns(file: Span, count: int) -> list[Bins]:
    table = file.table(1 + 2 * count)[:, 1:]
    if (other := (table != table[0]).any(axis=1)).any():
        raise RowError(
            "its rows differ, so it is cut off or a scan of r_cut, and not one rate. "
            "Use the rate files of the result folder",
            other.argmax(),
        )
    return totals(table[0, 0::2], table[0, 1::2])
