"""Where the objects of a YODA file lie. No number is read here."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from mhou_hep.io import head

from .._spans import Span

_TYPE = r"(?:YODA_\w|(?:HISTO[12]D|HISTOGRAM|SCATTER[23]D|PLOT)\b)"
_START = re.compile(rf"(?mi)^[# \t]*BEGIN[ \t]+{_TYPE}")
# In small letters, the keywords can be prose, and count only before a type.
_EDGE = rf"[# \t]*(?:(?-i:BEGIN|END)[ \t]|(?:BEGIN|END)[ \t]+(?:{_TYPE}|DATA[ \t]*\n|PROFILE))"
_FIRST = re.compile(rf"(?mi)^{_EDGE}")
# Blank lines and comments; in the flat format, the BEGIN line can itself look like a comment.
_GAP = rf"(?:\s+|#(?!{_EDGE}).*)*+"
_BEGIN = re.compile(rf"(?i){_GAP}[# \t]*BEGI(N)[ \t]+([\w<>,]+)[ \t]*(.*)")
_KEYWORD = re.compile(r"(?i)[# \t]*(BEGIN|END)[ \t]+([\w<>,]+)")
_REST = re.compile(_GAP, re.IGNORECASE)


class Block(NamedTuple):
    """An object: its type in capitals, its path, and where its body starts and ends."""

    kind: str
    path: str
    start: int
    end: int


def recognises(path: Path) -> bool:
    """Whether a line opens a block of YODA or of the flat format."""
    start = head(path)
    return "BEGIN" in start.upper() and _START.search(start) is not None


def blocks(file: Span) -> Iterator[Block]:
    """Every block, checking that each is closed and that nothing stands between them."""
    text = file.text
    position = first.start() if (first := _FIRST.search(text)) else 0
    while begin := _BEGIN.match(text, position):
        letter, kind, path = begin.groups()
        start, kind = begin.end(), kind.upper()
        closing = _closing(text, start, kind, letter) or _closing(
            text, start, kind, letter.swapcase()
        )
        if not closing:
            raise file.error(f'"{path[:80]}" has no line "END {kind[:40]}". Is it cut off?', start)
        yield Block(kind, path.rstrip(), start, closing.start())
        position = closing.end()
    position = _REST.match(text, position).end()  # type: ignore[union-attr]
    if position < len(text):
        raise file.error(
            "this line is outside any block from BEGIN to END. Is the file cut off or edited?",
            position,
        )


def _closing(text: str, start: int, kind: str, letter: str) -> re.Match[str] | None:
    """The line that ends a block, unless another begins first. Both keywords hold ``letter``."""
    # A search for one letter that numbers lack is many times quicker than one for a word.
    while (found := text.find(letter, start)) >= 0:
        if keyword := _KEYWORD.match(text, text.rfind("\n", 0, found) + 1):
            if keyword[2].upper() == kind:
                return keyword if keyword[1].upper() == "END" else None
            if keyword[1].isupper() or keyword[2][:5].upper() == "YODA_":  # not just prose
                return None
        start = text.find("\n", found) + 1 or len(text)
    return None
