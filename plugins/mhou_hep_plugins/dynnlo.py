"""DYNNLO and HNNLO Topdrawer files. One file is one order at one pair of scales."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mhou_hep import MhouError, Reader, Record, hookimpl
from mhou_hep.core import order_name
from mhou_hep.io import head

from ._cards import Settings
from ._names import Distinct
from ._spans import Span
from ._uniform import topdrawer

_ITEM = re.compile(r"\b(?P<key>\w++)=[ \t]*+(?P<value>[^\s=]++)(?![^\s=]*=)")
_NO_HEADER_LINE = re.compile(r"(?m)^(?![ \t]*+\().+")


@hookimpl
def mhou_readers() -> list[Reader]:
    """The reader "dynnlo"."""
    return [Reader("dynnlo", recognises, read, description="DYNNLO and HNNLO .top")]


def recognises(path: Path) -> bool:
    """Whether it has DYNNLO's header or, as HNNLO writes none, the blocks without MCFM's."""
    start = head(path).lower()
    if "(runstring=" in start:
        return True
    of_mcfm = "[part]" in start or "intermediate result" in start
    return (
        not of_mcfm
        and "intgrl" in start
        and re.search(r'\n[ \t]*title\s+bottom\s+"', start) is not None
    )


def read(path: Path) -> Iterator[Record]:
    """One record for each histogram, with the order and the scales of the header."""
    file = Span.of(path)
    blocks = list(topdrawer(file, loses_last_bin=True))
    if not blocks:
        raise file.cut_off("it has no histograms", "Copy it again, or let the run finish")
    items = Settings(Span.of(path, _NO_HEADER_LINE.sub("", head(path))), _ITEM)
    if not items and not blocks[0].bins().errors.any():  # type: ignore[union-attr]
        raise MhouError(
            f"{path} is from an unfinished run: it has no header, and its errors are zero. "
            "Let the run finish, or leave the file out."
        )
    fields = _fields(items)
    fields.update(unit="fb", run=str(path), digits=6, omits_empty=True)
    record, distinct = Record("", None, source=path, **fields), Distinct()
    for title, bins, _ in blocks:
        yield record.evolve(name=distinct(title), contents=bins)


def _fields(items: Settings) -> dict[str, Any]:
    fields: dict[str, Any] = {"pdf": items.get("pdfname")}
    if "order" in items:
        if (order := items.number("order")) not in (0, 1, 2):
            raise items.error("order", f"order= is {items['order']}, not 0, 1 or 2. Mend it.")
        fields["order"] = order_name(int(order))
    part = items.get("part", "tota").lower()
    if part != "tota" and not (part == "lord" and fields.get("order") == "LO"):
        fields["piece"] = part
    if items.keys() >= {"mur", "muf"}:
        mu = tuple(items.number(key, positive=True) for key in ("mur", "muf"))
        fields.update(mu=mu, fixed_scale=True)
    if "sqrts" in items:
        beams = f"{items.get('ih1', '1')}, {items.get('ih2', '1')}"
        fields["process"] = f"beams {beams} at {items.number('sqrts'):g} GeV"
    return fields
