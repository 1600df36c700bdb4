"""MadGraph5_aMC@NLO HwU files: one column for each weight, and cross sections per bin in pb."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from mhou_hep import MhouError, Reader, Record, hookimpl
from mhou_hep.core import CENTRAL, Point, parse_order
from mhou_hep.histograms import Bins
from mhou_hep.io import NotAPrediction, choose_scales, head

from ._columns import NO_NUMBER, Shared, row_edges
from ._names import Distinct
from ._spans import Span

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
    span: Span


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
    file = Span.of(path)
    header = _HEADER.search(file.text)
    labels = [" ".join(label.split()) for label in header[1].split("&")] if header else []
    if not header or [label.lower() for label in labels[:4]] != _FIRST:
        problem = f'the header must start with "##& {" & ".join(_FIRST)}"'
        raise file.error(problem, header.start() if header else 0)
    unmerged = _unmerged(path, file.text, header.end())
    # The choice is meant for the sum: the labels of a channel need not state it.
    superseded = unmerged and Path(unmerged["run"]) != path and Path(unmerged["run"]).is_file()
    if superseded and dynamic_scale is not None:
        raise NotAPrediction(
            f"{path}: it is one integration channel of the MADatNLO.HwU beside it."
        )
    try:
        columns, notes = _columns(labels, dynamic_scale)
    except MhouError as error:
        raise file.error(str(error), header.start()) from None
    fields: dict[str, Any] = {"unit": "pb", "digits": 7, "run": str(path), "notes": notes}
    fields |= unmerged
    found = list(_histograms(file, header))
    if not found:
        raise file.cut_off("it has no histograms")
    if _is_born_only(found):
        found = [histogram for histogram in found if histogram.order != "NLO"]
        fields["notes"] += ("The histograms tagged NLO equal those tagged LO: this is an LO run.",)
    records = [Record("", None, scale=scale, source=path, **fields) for scale in columns]
    used = list(columns.values())
    for name, order, rows, span in found:
        shared = Shared(span.parsed, _parse, rows, len(labels), used)
        for i, record in enumerate(records):
            yield record.evolve(name=name, contents=shared[i], order=order, key=name)


def _columns(
    labels: list[str], dynamic_scale: int | None
) -> tuple[dict[Point | str, int], tuple[str, ...]]:
    """The column of each scale point, the central one first, or of the sides of the envelope."""
    weights = [i for i in range(len(_FIRST), len(labels)) if "@aux" not in labels[i].lower()]
    if bad := next((i for i in weights if re.search(rf"=\s*{NO_NUMBER}", labels[i])), None):
        raise MhouError(f'the column "{labels[bad][:60]}" lacks a number. Mend its name')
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
    if not re.search(r"(?i)<histogram>[ \t]0\d{3}[ \t]", text[start : start + 100]):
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


def _histograms(file: Span, header: re.Match[str]) -> Iterator[_Histogram]:
    """Every block but the ratios that MadGraph derives from the others."""
    distinct: dict[str | None, Distinct] = defaultdict(lambda: Distinct("{} (copy {})"))
    text, end = file.text, header.end()
    while (position := _NEXT.match(text, end).end()) < len(text):  # type: ignore[union-attr]
        for again in _HEADER.finditer(text, end, position):
            if again[1].split() != header[1].split():
                problem = "another header names other columns, so this is two files in one"
                raise file.error(f"{problem}. Keep them apart", again.start(1))
        opening = _OPEN.match(text, position)
        closing = opening and _CLOSE.match(text, max(text.find("<", opening.end()), 0))
        if not (opening and closing):
            lack = r"has no <\histogram>" if opening else 'must open with <histogram> N "title"'
            raise file.error(f"a histogram {lack}. Is the file cut off or edited?", position)
        end = closing.end()
        if named := _name_and_order(opening[2]):
            (name, order), span = named, file.part(opening.end(), closing.start())
            yield _Histogram(distinct[order](name), order, int(opening[1]), span)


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


def _is_born_only(found: list[_Histogram]) -> bool:
    """An analysis that books everything twice fills both copies alike in a run at LO."""
    born = {h.name: h for h in found if h.order == "LO"}
    pairs = [(h, born.get(h.name)) for h in found if h.order == "NLO"]
    return bool(pairs) and all(b and _rows(a.span) == _rows(b.span) for a, b in pairs)


def _rows(span: Span) -> str:
    return span.text[span.start : span.end]


def _parse(span: Span, rows: int, width: int, columns: list[int]) -> list[Bins]:
    table = span.table(width).T
    if table.shape[1] != rows:
        raise span.error(
            f"the histogram announces {rows} rows, but has {table.shape[1]}. Copy the file again"
        )
    errors = [table[_ERROR], *[None] * (len(columns) - 1)]
    return Bins.from_columns([row_edges(table[0], table[1])], table[columns], errors)
