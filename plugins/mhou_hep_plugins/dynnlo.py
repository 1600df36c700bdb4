"""DYNNLO and HNNLO Topdrawer files. One file is one order at one pair of scales."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mhou_hep import MhouError, Reader, Record, hookimpl
from mhou_hep.core import order_name
from mhou_hep.io import head, parse_number, read_text

from ._uniform import topdrawer

_ITEM = re.compile(r"\b(\w++)=[ \t]*+([^\s=]++)(?![^\s=]*=)")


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
    text = read_text(path)
    blocks = list(topdrawer(text, path, loses_last_bin=True))
    if not blocks:
        raise MhouError(f"{path} has no histograms: it is cut off, or the run has not finished.")
    header = "\n".join(re.findall(r"(?m)^[ \t]*\(.*", head(path)))
    items = {key.lower(): value for key, value in _ITEM.findall(header)}
    if not items and not blocks[0].bins().errors.any():  # type: ignore[union-attr]
        raise MhouError(
            f"{path} is from an unfinished run: it has no header, and its errors are zero. "
            "Let the run finish, or leave the file out."
        )
    fields = _fields(items, path)
    seen: Counter[str] = Counter()
    fields |= {"unit": "fb", "run": str(path), "digits": 6, "omits_empty": True, "source": path}
    record = Record("", None, **fields)
    for title, bins in blocks:
        seen[title] += 1
        name = title if seen[title] == 1 else f"{title} #{seen[title]}"
        yield record.evolve(name=name, contents=bins)


def _fields(items: dict[str, str], path: Path) -> dict[str, Any]:
    def number(key: str) -> float:
        return parse_number(items[key], f"{path}, {key}= in the header")

    fields: dict[str, Any] = {"pdf": items.get("pdfname")}
    if "order" in items:
        if number("order") not in (0, 1, 2):
            raise MhouError(f"{path}: order= in the header is {items['order']}, not 0, 1 or 2.")
        fields["order"] = order_name(int(number("order")))
    part = items.get("part", "tota").lower()
    if part != "tota" and not (part == "lord" and fields.get("order") == "LO"):
        fields["piece"] = part
    if items.keys() >= {"mur", "muf"}:
        fields.update(mu=(number("mur"), number("muf")), fixed_scale=True)
        if min(fields["mu"]) <= 0:
            raise MhouError(f"{path}: mur= and muf= in the header must be positive.")
    if "sqrts" in items:
        beams = f"{items.get('ih1', '1')}, {items.get('ih2', '1')}"
        fields["process"] = f"beams {beams} at {number('sqrts'):g} GeV"
    return fields
