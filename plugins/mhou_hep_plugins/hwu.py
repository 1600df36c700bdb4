"""MadGraph5_aMC@NLO HwU files: one column for each weight, and cross sections per bin in pb."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from mhou_hep import MhouError, Reader, Record, hookimpl
from mhou_hep.core import CENTRAL, Point, parse_order
from mhou_hep.histograms import Bins
from mhou_hep.io import (
    NotAPrediction,
    choose_scales,
    head,
    join_edges,
    line_number,
    parse_table,
    read_text,
)

from ._columns import Shared

_HEADER = re.compile(r"(?mi)^[^\S\n]*##\s*&(\s*xmin\s*&.*)")
_OPEN = re.compile(r'(?i)<histogram>\s*(\d{1,9})\s*"(.*)"')
_CLOSE = re.compile(r"(?i)<[\\/]histogram>")
_NEXT = re.compile(r"(?:\s+|#.*)*+")
_TAG = re.compile(r"\|(\w+)@(\S*)")
_SIDE = re.compile(r"(?i)delta_mu_(min|max)\b")
_RATIO = re.compile(r"(?i) K-factor$| N?LO(\|#\d+)?/N?LO(\|#\d+)?$")
_FIRST = ["xmin", "xmax", "central value", "dy"]
_VALUE, _ERROR = 2, 3


class _Histogram(NamedTuple):
    name: str
    order: str | None
    rows: int
    start: int
    end: int


@hookimpl
def mhou_readers() -> list[Reader]:
    """The reader "hwu"."""
    description = "MadGraph5_aMC@NLO .HwU"
    return [Reader("hwu", recognises, read, description=description, options=("dynamic_scale",))]


def recognises(path: Path) -> bool:
    """Whether a line ``##& xmin & ...`` names the columns."""
    start = head(path)
    return "##" in start and _HEADER.search(start) is not None


def read(path: Path, *, dynamic_scale: int | None = None) -> Iterator[Record]:
    """One record for each histogram and scale point of one choice of the dynamic scale."""
    text = read_text(path)
    header = _HEADER.search(text)
    labels = [" ".join(label.split()) for label in header[1].split("&")] if header else []
    if not header or [label.lower() for label in labels[:4]] != _FIRST:
        raise MhouError(f'{path}: the header must start with "##& {" & ".join(_FIRST)}".')
    unmerged = _unmerged(path, text, header.end())
    # The choice is meant for the sum: the labels of a channel need not state it.
    superseded = unmerged and Path(unmerged["run"]) != path and Path(unmerged["run"]).is_file()
    if superseded and dynamic_scale is not None:
        raise NotAPrediction(
            f"{path}: it is one integration channel of the MADatNLO.HwU beside it."
        )
    columns, notes = _columns(labels, dynamic_scale)
    fields: dict[str, Any] = {"unit": "pb", "digits": 7, "run": str(path), "notes": notes}
    fields |= unmerged
    found = list(_histograms(text, path, header))
    if not found:
        raise MhouError(f"{path} has no histograms. Is it cut off?")
    if _is_born_only(text, found):
        found = [histogram for histogram in found if histogram.order != "NLO"]
        fields["notes"] += ("The histograms tagged NLO equal those tagged LO: this is an LO run.",)
    records = [Record("", None, scale=scale, source=path, **fields) for scale in columns]
    for histogram in found:
        shared = Shared(_parse, text, path, histogram, len(labels), list(columns.values()))
        name, order = histogram.name, histogram.order
        for i, record in enumerate(records):
            yield record.evolve(name=name, contents=shared[i], order=order, key=name)


def _columns(
    labels: list[str], dynamic_scale: int | None
) -> tuple[dict[Point | str, int], tuple[str, ...]]:
    """The column of each scale point, the central one first, or of the sides of the envelope."""
    weights = [i for i in range(len(_FIRST), len(labels)) if "@aux" not in labels[i].lower()]
    choice = choose_scales([labels[i] for i in weights], dynamic_scale=dynamic_scale)
    columns: dict[Point | str, int] = {CENTRAL: _VALUE}
    columns.update({point: weights[i] for point, i in choice.positions.items()})
    notes = choice.notes
    if dynamic_scale is None or dynamic_scale == choice.dynamic_scales[0]:
        columns[CENTRAL] = _VALUE
    else:
        notes += ("The Monte Carlo errors are those at the run's own dynamic scale.",)
    if len(columns) == 1:
        for i, label in enumerate(labels):
            if side := _SIDE.match(label):
                columns.setdefault(side[1].lower(), i)
    return columns, notes


def _unmerged(path: Path, text: str, start: int) -> dict[str, Any]:
    """Fields for a file as Fortran wrote it, before MadGraph summed the integration channels."""
    if not re.search(r"<histogram> 0\d{3} ", text[start : start + 100]):
        return {}
    if "SubProcesses" in path.absolute().parts[-5:]:
        raise NotAPrediction(
            f"{path}: it is one integration channel. The sum is in the run's folder under Events."
        )
    note = (
        "This file is spelt like one integration channel, which is not a full prediction. "
        "MadGraph writes the sum to Events/<run>/MADatNLO.HwU."
    )
    return {"run": str(path.with_name("MADatNLO.HwU")), "rank": -1, "notes": (note,)}


def _histograms(text: str, path: Path, header: re.Match[str]) -> Iterator[_Histogram]:
    """Every block but the ratios that MadGraph derives from the others."""
    seen: Counter[tuple[str, str | None]] = Counter()
    end = header.end()
    while (position := _NEXT.match(text, end).end()) < len(text):  # type: ignore[union-attr]
        for again in _HEADER.finditer(text, end, position):
            if again[1].split() != header[1].split():
                raise MhouError(
                    f"{path}, line {line_number(text, again.start(1))}: another header names other "
                    "columns, so this is two files in one. Keep them apart."
                )
        opening = _OPEN.match(text, position)
        closing = opening and _CLOSE.match(text, max(text.find("<", opening.end()), 0))
        if not (opening and closing):
            lack = r"has no <\histogram>" if opening else 'must open with <histogram> N "title"'
            raise MhouError(
                f"{path}, line {line_number(text, position)}: a histogram {lack}. "
                "Is the file cut off or edited?"
            )
        end = closing.end()
        if named := _name_and_order(opening[2]):
            seen[named] += 1
            name = named[0] if seen[named] == 1 else f"{named[0]} (copy {seen[named]})"
            yield _Histogram(name, named[1], int(opening[1]), opening.end(), closing.start())


def _name_and_order(title: str) -> tuple[str, str | None] | None:
    """From a title such as ``V y |X_AXIS@LIN |TYPE@NLO|#1``. None for a ratio."""
    words, order = _TAG.sub(" ", title).split(), None
    if _RATIO.search(" ".join(words)):
        return None
    for tag, value in _TAG.findall(title):
        if tag.upper() in ("T", "TYPE"):
            kind, _, counter = value.partition("#")
            kind = kind.rstrip("|")
            if kind.upper() == "AUX":
                return None
            # Other types, such as LO2 of a mixed expansion, are no orders of QCD.
            order = parse_order(kind)
            words += [kind] if kind and not order else []
            words += [f"#{counter}"] if counter not in ("", "1") else []
        elif not tag.upper().endswith("_AXIS"):
            words.append(f"{tag}={value}")
    return " ".join(words) or "untitled", order


def _is_born_only(text: str, found: list[_Histogram]) -> bool:
    """An analysis that books everything twice fills both copies alike in a run at LO."""
    born = {h.name: h for h in found if h.order == "LO"}
    pairs = [(h, born.get(h.name)) for h in found if h.order == "NLO"]
    return bool(pairs) and all(
        b and text[a.start : a.end] == text[b.start : b.end] for a, b in pairs
    )


def _parse(
    text: str, path: Path, histogram: _Histogram, width: int, columns: list[int]
) -> list[Bins]:
    table = parse_table(text, path, start=histogram.start, end=histogram.end, columns=width).T
    if table.shape[1] != histogram.rows:
        raise MhouError(
            f"{path}, line {line_number(text, histogram.start)}: the histogram announces "
            f"{histogram.rows} rows, but has {table.shape[1]}. Copy the file again."
        )
    errors = [table[_ERROR], *[None] * (len(columns) - 1)]
    return Bins.from_columns([join_edges(table[0], table[1])], table[columns], errors)
