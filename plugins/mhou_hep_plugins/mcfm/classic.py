"""MCFM 6 to 8: all histograms in one file, as densities, with absolute scale variations."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

from mhou_hep import MhouError, Record
from mhou_hep.core import Point
from mhou_hep.histograms import open_root, root_errors
from mhou_hep.io import head

from .. import powheg
from .._cards import Settings
from .._names import Distinct, stem
from .._spans import Span
from .._uniform import Block, topdrawer
from ..root import is_root
from . import layouts
from .names import VARIATIONS, is_standard, name_fields, part_fields

_UNFINISHED = re.compile(r"(?i)[\s(#/]*+Intermediate\s+result\s+for\s+iteration")
_SETTING = re.compile(r"(?m)^[ \t]*(?:\(|#|//)(?P<value>[^\[\n]*)\[(?P<key>[^\]\n]+)\]")
_LABEL = re.compile(r"(?i)(.*): scale ([ud-]{2})")
_TITLE_LENGTH = 40
#: By what marks a layout: its histograms, and the digits of their numbers.
_LAYOUTS: dict[str, tuple[Callable[[Span], Iterable[Block]], int]] = {
    r"new\s+TH1": (layouts.macro, 15),
    r"HIST\s*=": (layouts.dat, 6),
    r"set\s+xlabel": (layouts.gnuplot, 6),
    r"TITLE\s+BOTTOM": (topdrawer, 4),
}


def recognises(path: Path) -> bool:
    """Whether it has the run header, or is a ROOT file that MCFM's macro made."""
    start = head(path)
    if is_root(path):
        file = open_root(path)
        with root_errors(path):
            keys = file.keys(recursive=False, cycle=False)
            numbered = bool(keys) and all(re.fullmatch(r"id\d+", key) for key in keys)
            return numbered and "d#sigma/d" in _y_title(file[keys[0]])
    if _is_powheg_table(path):
        return True
    finished = layouts.TOTAL.match(start) and "[part]" in start.lower()
    return bool(finished or _UNFINISHED.match(start))


def _y_title(histogram: Any) -> str:
    return str(histogram.member("fYaxis").member("fTitle")) if histogram.classname == "TH1F" else ""


def _is_powheg_table(path: Path) -> bool:
    return powheg.is_from_mcfm(path) and head(path).lstrip().startswith("#")


def read(path: Path) -> Iterable[Record]:
    """One record for each histogram and each of its copies at other scales."""
    start = head(path)
    fields: dict[str, Any] = {"source": path, "run": str(path.with_name(stem(path)))}
    fields |= name_fields(stem(path))
    if _is_powheg_table(path):
        return powheg.read(path, unit="pb", order=fields.get("order"))
    if _UNFINISHED.match(start):
        raise MhouError(
            f"{path} is the intermediate result of an unfinished run. "
            "Let the run finish, or leave the file out."
        )
    if is_root(path):
        # The macro gives the wrong axis where the width does not divide the range.
        return _records(layouts.root(path), **fields | {"process": None}, digits=7, rank=-1)
    file = Span.of(path)
    fields |= _header_fields(Span.of(path, start), fields if is_standard(path.stem) else {})
    for mark, (blocks, digits) in _LAYOUTS.items():
        if re.search(mark, start, re.IGNORECASE) and (found := list(blocks(file))):
            return _records(found, **fields, digits=digits)
    raise file.cut_off("it has a run header but no histograms")


def _header_fields(header: Span, named: dict[str, Any]) -> dict[str, Any]:
    given = Settings(header, _SETTING)
    fields = {"piece": None, "correction": False} | part_fields(given.required("part"))
    fields["process"] = f"process {given.number('nproc'):g} at {given.number('sqrts'):g} GeV"
    fields["pdf"] = given.get("pdlabel")
    mu = given.number("scale"), given.number("facscale")
    if min(mu) > 0:
        dynamic = given.get("dynamicscale", "no").strip(".").lower()
        return fields | {"mu": mu, "fixed_scale": dynamic in ("no", "none", "f", "false")}
    # A negative scale stands for a mass, whose value only the file's name has.
    return fields | {"mu": named.get("mu"), "fixed_scale": named.get("fixed_scale", False)}


def _records(blocks: list[Block], **fields: Any) -> Iterator[Record]:
    points = list(_points([block.title for block in blocks]))
    _need_last_copies(blocks, points)
    name, distinct = "", Distinct()
    record = Record("", None, unit="fb", omits_empty=True, **fields)
    for (title, bins, _), point in zip(blocks, points, strict=True):
        name = distinct(title) if point is None else name
        yield record.evolve(name=name, contents=bins, scale=point, key=title)


def _need_last_copies(blocks: list[Block], points: list[Point | None]) -> None:
    """Every histogram of a run has as many copies at other scales."""
    starts = [i for i, point in enumerate(points) if point is None]
    *before, last = [b - a for a, b in pairwise([*starts, len(points)])] or [0]
    if before and last < min(before) and (span := blocks[-1].span):
        raise span.cut_off(f'"{blocks[starts[-1]].title}" lacks scales that the others have')


def _points(titles: list[str]) -> Iterator[Point | None]:
    """The scale point of each histogram. Where a title has lost its label, its place tells it."""
    labelled = {match[2].lower() for title in titles if (match := _LABEL.fullmatch(title))}
    central = ""
    coming: list[str] = []
    for title in titles:
        match = _LABEL.fullmatch(title)
        cut = f"{central}: scale {coming[0]}"[:_TITLE_LENGTH].rstrip() if coming else None
        if match and match[1].rstrip() == central and match[2].lower() in VARIATIONS:
            coming = coming[1:]
            yield VARIATIONS[match[2].lower()]
        elif title == cut and (labelled or title != central):
            yield VARIATIONS[coming.pop(0)]
        else:
            central, coming = title, list(VARIATIONS)[: len(labelled) or 6]
            yield None
