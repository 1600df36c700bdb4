"""POWHEG-BOX histogram files. disorder and the NNLOPS patches of DYNNLO write the same layout."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from mhou_hep import hookimpl
from mhou_hep.core import CENTRAL, MhouError, order_name, parse_order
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

from ._columns import given_points, named_factors, run_factors, settings, stem

_INDEX = re.compile(r"(?i)[ \t]index[ \t]*(?:\d+|\*+)[ \t]*$")
_GRID = re.compile(r'(?i)\s*set limits x 0 1 y 0 1\s+title top "dim=')
_CARD = re.compile(r"(?mi)^(?:ebeam1|ncall1|lhans1)[ \t]+\d")
_OWN_NUMBER = re.compile(r"\.\d{8}[ED][+-]\d\d\s")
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
    return [Reader("powheg", _claims, _read_any, description=description, options=("scales",))]


def recognises(path: Path) -> bool:
    """Whether a block starts with ``# <name> index <n>``."""
    start = head(path)
    return "index" in start.lower() and any(_titles(start))


def _by_product(path: Path) -> str | None:
    if _GRID.match(head(path)):
        return "integration grid"
    return "input card" if ".input" in path.name and _CARD.search(head(path)) else None


def _claims(path: Path) -> bool:
    # MCFM writes this layout too, and its reader knows the order and the unit.
    return not path.name.endswith("pwg.gdat") and (recognises(path) or bool(_by_product(path)))


def _read_any(path: Path, *, scales: Sequence[Any] | None = None) -> Iterator[Record]:
    if what := _by_product(path):
        raise NotAPrediction(f"{path}: it is a POWHEG {what}, and holds no histograms.")
    return read(path, scales=scales)


def _check_end(text: str, path: Path, first_row: int) -> tuple[str, ...]:
    """Refuse a file that is cut off, or give a note if its end cannot tell."""
    # Scripts that merge files have other number formats, and need not end a block as POWHEG does.
    own = _OWN_NUMBER.search(text, first_row, first_row + 100)
    if not own or re.search(r"\n[ \t]*\n\s*\Z", text[-200:]):
        return ()
    last = text[-200:].rpartition("\n")[2].split()
    if len(last) == 4 and re.search(r"[EeDd][+-]\d\d$", last[-1]):
        return (f"{path.name} has no final newline. If it was cut off there, bins are missing.",)
    raise MhouError(
        f"{path} is cut off: POWHEG ends each histogram with blank lines, and the last has "
        "none. Copy it again or, if it is whole, add a blank line at its end."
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
    text = read_text(path)
    titles = list(_titles(text))
    if not titles:
        raise MhouError(f'{path} has no line "# <name> index <n>". Is it cut off?')
    doubts = _check_end(text, path, titles[0][2])
    fields: dict[str, Any] = {"unit": unit, "digits": 8, "run": str(path), **_from_card(path)}
    fields |= _from_name(path, scales) | _from_disorder(text[: titles[0][1]])
    fields |= {"order": order} if order else {}
    fields["notes"] = (*fields.get("notes", ()), *doubts)
    ends = [*(start for _, start, _ in titles[1:]), len(text)]
    seen, record = set(), Record("", None, source=path, **fields)
    for number, ((name, _, start), end) in enumerate(zip(titles, ends, strict=True)):
        unique = f"{name} (index {number})" if name in seen else name
        seen.add(name)
        yield record.evolve(name=unique, contents=partial(_bins, text, path, start, end))


def _bins(text: str, path: Path, start: int, end: int) -> Bins:
    table = parse_table(text, path, start=start, end=end, columns=4).T
    edges = join_edges(table[0], table[1])
    return Bins.from_columns([edges], [table[2]], [table[3]], density=True)[0]


def _from_card(path: Path) -> dict[str, Any]:
    """The settings in ``powheg.input``. A file that was renamed can be from an earlier card."""
    card = path.with_name("powheg.input")
    given = settings(card) if _OWN_NAME.fullmatch(stem(path)) else {}
    if not given:
        return {}
    mur, muf = (parse_number(given.get(key, "1"), card) for key in ("renscfact", "facscfact"))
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
    doing = re.search(r"Doing DIS @ *(\S+) *(.*)", header)
    if doing is None:
        return {}
    pdf = re.search(r"PDF: *(\S+)", header)
    process = f"DIS {doing[2].strip()}"
    if energy := re.search(r"COM energy: *(\d+)", header):
        process += f" at s = {energy[1]} GeV^2"
    return {"order": parse_order(doing[1]), "pdf": pdf and pdf[1], "process": process}
