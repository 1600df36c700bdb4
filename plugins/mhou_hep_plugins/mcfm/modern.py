"""MCFM 9 and 10, and CuTe-MCFM: one file for each histogram, with the cross section per bin."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from mhou_hep import Bins, MhouError, Record
from mhou_hep.core import Point
from mhou_hep.io import NotAPrediction, head, read_text

from .._columns import row_edges
from .._names import stem
from .._spans import Span
from .._uniform import even_edges
from .names import VARIATIONS, is_standard, name_fields

_START = re.compile(r"(?i)\s*+(?:#[^\n]*+\s++){1,4}?#\s*underflow\s+\S+\s+\S+\s+#\s*overflow")
_HEADER = re.compile(
    r"(?im)^[ \t]*+#([^\n]*+)\s++#\s*underflow\s+(\S+)\s+(\S+)\s+#\s*overflow\s+(\S+)\s+(\S+)"
    r"\s+#\s*sum\s+(\S+)\s+\S+\s+#([^\n]*)\n"
)
_VARIATION = re.compile(r"(?i)(?:.?_scale_[ud-]{2})?_scalevar_(\d\d|maximum|minimum)$")
_BY_PRODUCT = re.compile(r"(?i)_(taucut_[\d.]|taucutfit|pdferr_|scalevar_)")
_NUMBER_WIDTH = 9  # eight digits and a point
_COLUMNS = {"xmin xmax cross numerror": 4, "x cross numerror": 3}


def recognises(path: Path) -> bool:
    """Whether the header has the flow lines, or is the cut-off start of a file of a run."""
    start = head(path)
    cut_off = len(start) < 200 and start.startswith("# ") and is_standard(path.name)
    return cut_off or _START.match(start) is not None


def read(path: Path) -> Iterator[Record]:
    """The file's one histogram. Only its name tells a variation from a central result."""
    header = _HEADER.search(head(path))
    if header is None:
        raise MhouError(
            f"{path}, lines 1 to 5: the header is not complete. The file is cut off, or was saved "
            "again with other separators. Use it as MCFM wrote it."
        )
    title = re.sub(r"(?i): scale [ud-]{2}$", "", header[1].strip())
    variation = _VARIATION.search(name := stem(path))
    name = name[: variation.start()] if variation else name
    ending = "_" + title.replace(" ", "_")
    named = name.lower().endswith(ending.lower())
    columns = _COLUMNS.get(" ".join(header[7].lower().split()))
    if not named:
        _refuse_by_product(path, name, ending)
    if columns is None:
        raise Span.of(path, header.string).error(
            "the columns must be xmin, xmax, cross and numerror, with blanks or tabs between "
            "them. Use the file as MCFM wrote it",
            header.start(7),
        )
    base = name[: -len(ending)] if named else name
    contents = partial(_load, path, columns)
    if columns == 3:
        try:
            contents()
        except MhouError as error:
            raise NotAPrediction(f"{path}: {error} Use the .txt file, which has them.") from None
    yield Record(
        title,
        contents,
        scale=_scale(variation[1], path) if variation else None,
        difference=variation is not None,
        unit="fb",
        run=f"{path.parent}/{base}",
        rank=columns,
        digits=8,
        source=path,
        **name_fields(base),
    )


def _refuse_by_product(path: Path, name: str, ending: str) -> None:
    """Deal with a name that goes on after the title."""
    before, title, after = name.rpartition(ending)
    extended = bool(title and after) and is_standard(name)
    if _BY_PRODUCT.search(name) or (extended and path.with_stem(before + title).exists()):
        raise NotAPrediction(
            f"{path}: it is a copy, or a by-product of MCFM (on the slicing cut, other PDFs or "
            "the scales of resummation), not a prediction."
        )
    if extended:
        raise MhouError(
            f'{path}: the name goes on with "{after}" after the title, as those of differences to '
            "other PDFs do. If it is a central result, take that ending off."
        )


def _scale(code: str, path: Path) -> Point | str:
    if code.isalpha():
        return code[:3].lower()
    if not 1 <= int(code) <= len(VARIATIONS):
        raise NotAPrediction(f"{path}: variation {code} is not one of muR and muF alone.")
    return list(VARIATIONS.values())[int(code) - 1]


def _load(path: Path, columns: int) -> Bins:
    return Span.of(path, read_text(path)).parsed(_bins, columns)


def _bins(file: Span, columns: int) -> Bins:
    header = file.find(_HEADER, "the header that it had when it was opened")
    under, under_error, over, over_error, total = (file.number(header, i) for i in range(2, 7))
    *x, values, errors = file.part(header.end(), file.end).table(columns).T
    found = values.sum() + under + over
    if abs(found - total) > 1e-6 * (np.abs(values).sum() + abs(under) + abs(over)):
        raise file.error(
            f"the bins add up to {found:.8g}, but the header has {total:.8g}. "
            "The file is cut off or changed: copy it again",
            header.start(6),
        )
    _need_whole_last_number(file)
    return Bins.from_edges(
        row_edges(*x) if columns == 4 else even_edges(x[0]),
        values,
        errors,
        underflow=(under, under_error),
        overflow=(over, over_error),
    )


def _need_whole_last_number(file: Span) -> None:
    """The sum does not cover the last error. MCFM gives each number as many digits."""
    before, last = (["", *row.split()][-1] for row in f"\n{file.text[-300:]}".split("\n")[-2:])
    if file.text[-1] == last[-1:] and len(last) < _NUMBER_WIDTH <= len(before):
        raise file.cut_off("its last number lacks digits")
