"""POWHEG-BOX histogram files. The NNLOPS patches of DYNNLO and HNNLO write the same layout."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from mhou_hep import hookimpl
from mhou_hep.histograms import UNKNOWN_UNIT, Bins
from mhou_hep.io import Reader, Record, head, join_edges, parse_table, read_text

_TITLE = re.compile(r"(?mi)^[ \t]*#(.*?\S)[ \t]+index[ \t]*(?:\d+|\*+)[ \t]*$")


@hookimpl
def mhou_readers() -> list[Reader]:
    """The reader "powheg"."""
    description = "POWHEG-BOX .top, and the NNLOPS variant of DYNNLO and HNNLO"
    return [Reader("powheg", recognises, read, description=description)]


def recognises(path: Path) -> bool:
    """Whether a block starts with ``# <name> index <n>``."""
    start = head(path)
    return "index" in start.lower() and _TITLE.search(start) is not None


def read(path: Path, *, unit: str = UNKNOWN_UNIT, order: str | None = None) -> Iterator[Record]:
    """One record for each block. The file states neither order, nor scales, nor unit."""
    text = read_text(path)
    titles = list(_TITLE.finditer(text))
    for title, end in zip(titles, [*(t.start() for t in titles[1:]), len(text)], strict=True):
        contents = partial(_bins, text, path, title.end(), end)
        yield Record(title[1].strip(), contents, order=order, unit=unit, run=str(path), digits=8)


def _bins(text: str, path: Path, start: int, end: int) -> Bins:
    low, high, values, errors = parse_table(text, path, start=start, end=end, columns=4).T
    return Bins.from_edges(join_edges(low, high), values, errors, density=True)
