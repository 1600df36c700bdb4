"""POWHEG-BOX histogram files. disorder and the NNLOPS patches of DYNNLO write the same layout."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from mhou_hep import hookimpl
from mhou_hep.core import CENTRAL, order_name, parse_order
from mhou_hep.histograms import UNKNOWN_UNIT, Bins
from mhou_hep.io import NotAPrediction, Reader, Record, head

from ._cards import settings
from ._columns import NUMBER, row_edges
from ._names import Distinct, given_points, named_factors, run_factors, stem
from ._spans import Span

_INDEX = re.compile(r"(?i)[ \t]index[ \t]*(?:\d+|\*+)[ \t]*$")
_GRID = re.compile(r'(?i)\s*set limits x 0 1 y 0 1\s+title top "dim=')
_CARD = re.compile(r"(?mi)^(?:ebeam1|ncall1|lhans1)[ \t]+\d")
_OWN_NUMBER = re.compile(r"(?i)\.\d{8}[ED][+-]\d\d\s")
_ROW = re.compile(rf"(?m)^[ \t]*+(?:{NUMBER}[ \t]++){{3}}{NUMBER}[ \t]*$")
_OWN_NAME = re.compile(r"pwg(?:-st\d)?(?:-\d{4})?(?:-?N?LO|LHEF_analysis|POWHEG\+\w+-output)")
_SEED = re.compile(r"(?<=pwg)(?:-st\d)?-\d{4}(?=-)")
_WEIGHT = re.compile(r"-W(\d{1,6})$")
_SIDE = re.compile(r"(?<![A-Za-z])(?:central|min|max)(?![A-Za-z])")
_SIDES = {"central": CENTRAL, "min": "min", "max": "max"}
_LIST_WEIGHTS = (
    "POWHEG does not name its weights: give the factors (muR, muF) of W1, W2, ... as "
    "scales=[(1, 1), (2, 1), ...] (--option scales=...), with None for other weights."
)
_MERGE_SEEDS = "These are seeds of one run: combine them with POWHEG's mergedata first."


@hookimpl
def mhou_readers() -> list[Reader]:
    """The reader "powheg"."""
    description = "POWHEG-BOX .top, disorder, and the NNLOPS variant of DYNNLO and HNNLO"
    return [Reader("powheg", recognises, _read_any, description=description, options=("scales",))]


def recognises(path: Path) -> bool:
    """Whether a block starts with ``# <name> index <n>``, or the file is a card or a grid."""
    start = head(path)
    has_blocks = "#" in start and "index" in start.lower() and any(_titles(start))
    return (has_blocks or bool(_by_product(path))) and not is_from_mcfm(path)


def is_from_mcfm(path: Path) -> bool:
    """MCFM writes this layout too, and its reader knows the order and the unit."""
    return path.name.removesuffix(".gz").endswith("pwg.gdat")


def _by_product(path: Path) -> str | None:
    if _GRID.match(head(path)):
        return "integration grid"
    return "input card" if ".input" in path.name and _CARD.search(head(path)) else None


def _read_any(path: Path, *, scales: Sequence[Any] | None = None) -> Iterator[Record]:
    if what := _by_product(path):
        raise NotAPrediction(f"{path}: it is a POWHEG {what}, and holds no histograms.")
    return read(path, scales=scales)


def _check_end(file: Span, first_row: int) -> tuple[str, ...]:
    """Refuse a file that is cut off, or give a note if its end cannot tell."""
    # Scripts that merge files have other number formats, and need not end a block as POWHEG does.
    if not _OWN_NUMBER.search(file.text, first_row, first_row + 100) or file.ends_in_blank_line():
        return ()
    last = file.text[-200:].rpartition("\n")[2].split()
    if len(last) == 4 and re.search(r"[EeDd][+-]\d\d$", last[-1]):
        return (
            f"{file.path.name} has no final newline. If it was cut off there, bins are missing.",
        )
    raise file.cut_off(
        "POWHEG ends each histogram with blank lines, and the last has none",
        "Copy it again or, if it is whole, add a blank line at its end",
    )


def _titles(text: str) -> Iterator[tuple[str, int, int]]:
    """The name of each block, and where its title line starts and ends."""
    end = 0
    while (start := text.find("#", end)) >= 0:
        end = text.find("\n", start)
        end = len(text) if end < 0 else end
        if (index := _INDEX.search(text, start, end)) and (name := text[start + 1 : index.start()]):
            yield name.strip(), start, end


def read(
    path: Path,
    *,
    unit: str = UNKNOWN_UNIT,
    order: str | None = None,
    scales: Sequence[Any] | None = None,
) -> Iterator[Record]:
    """One record for each block. ``scales`` lists the factors of the files ``-W1``, ``-W2``, ..."""
    file = Span.of(path)
    titles = list(_titles(text := file.text))
    if not titles:
        raise file.cut_off('it has no line "# <name> index <n>"')
    if row := _ROW.search(text, 0, titles[0][1]):
        raise file.error(
            'this row has no line "# <name> index <n>" above it. Mend that', row.start()
        )
    doubts = _check_end(file, titles[0][2])
    fields: dict[str, Any] = {"unit": unit, "digits": 8, "run": str(path), **_from_card(path)}
    fields |= _from_name(path, scales) | _from_disorder(text[: titles[0][1]])
    fields |= {"order": order} if order else {}
    fields["notes"] = (*fields.get("notes", ()), *doubts)
    ends = [*(start for _, start, _ in titles[1:]), len(text)]
    record, distinct = Record("", None, source=path, **fields), Distinct()
    for (name, _, start), end in zip(titles, ends, strict=True):
        contents = partial(Span.parsed, file.part(start, end), _bins)
        yield record.evolve(name=distinct(name), contents=contents)


def _bins(span: Span) -> Bins:
    table = span.table(4).T
    edges = row_edges(table[0], table[1])
    return Bins.from_columns([edges], [table[2]], [table[3]], density=True)[0]


def _from_card(path: Path) -> dict[str, Any]:
    """The settings in ``powheg.input``. A file that was renamed can be from an earlier card."""
    if not (
        _OWN_NAME.fullmatch(stem(path)) and (given := settings(path.with_name("powheg.input")))
    ):
        return {}
    mur, muf = (given.number(key) if key in given else 1.0 for key in ("renscfact", "facscfact"))
    fields = run_factors((mur, muf)) if min(mur, muf) > 0 else {}
    if given.get("inclusive_only") == "1" and given.get("qcd_order") in ("1", "2", "3", "4"):
        fields["order"] = order_name(int(given["qcd_order"]) - 1)  # proVBFH
    return fields


def _from_name(path: Path, scales: Sequence[Any] | None) -> dict[str, Any]:
    """A weight, a seed, a side of an envelope, or scale factors."""
    name = stem(path)
    if weight := _WEIGHT.search(name):
        if scales is None:
            return {"advice": _LIST_WEIGHTS}
        points, number = given_points(scales), int(weight[1])
        if not 0 < number <= len(points) or points[number - 1] is None:
            raise NotAPrediction(f"{path}: scales= gives no factors for weight {number}.")
        return {"scale": points[number - 1]}
    if scales is not None:
        raise NotAPrediction(f"{path}: scales= is for files of one weight each, named *-W1.top.")
    if _SEED.search(name):
        merged = path.with_name(_SEED.sub("", path.name))
        notes = ("This is one seed of a parallel run.",)
        return {"run": str(merged), "rank": -1, "notes": notes, "advice": _MERGE_SEEDS}
    for side in _SIDE.finditer(name):
        # "min" can also name a cut, so the word counts only beside another file of the envelope.
        before, after = path.name[: side.start()], path.name[side.end() :]
        if any(
            path.with_name(before + word + after).is_file() for word in _SIDES.keys() - {side[0]}
        ):
            return {"scale": _SIDES[side[0]]}
    return named_factors(name)


def _from_disorder(header: str) -> dict[str, Any]:
    doing = re.search(r"(?i)Doing DIS @ *(\S+) *(.*)", header)
    if doing is None:
        return {}
    pdf = re.search(r"(?i)PDF: *(\S+)", header)
    process = f"DIS {doing[2].strip()}"
    if energy := re.search(r"(?i)COM energy: *(\d+)", header):
        process += f" at s = {energy[1]} GeV^2"
    return {"order": parse_order(doing[1]), "pdf": pdf and pdf[1], "process": process}
