"""Where the objects of a YODA file lie. No number is read here."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from mhou_hep import MhouError
from mhou_hep.io import head, line_number

_START = re.compile(
    r"(?m)^[# \t]*BEGIN[ \t]+(?:YODA_\w|(?:HISTO[12]D|HISTOGRAM|SCATTER[23]D|PLOT)\b)"
)
# Blank lines and comments; in the flat format, the BEGIN line can itself look like a comment.
_GAP = r"(?:\s+|#(?![# \t]*(?:BEGIN|END)[ \t]).*)*+"
_BEGIN = re.compile(rf"{_GAP}[# \t]*(BEGIN)[ \t]+([\w<>,]+)[ \t]*(.*)")
_END = re.compile(r"END[ \t]+([\w<>,]+)")
_REST = re.compile(_GAP)


class Block(NamedTuple):
    """An object: its type as the file spells it, its path, and the span of its body."""

    kind: str
    path: str
    start: int
    end: int


def recognises(path: Path) -> bool:
    """Whether a line opens a block of YODA or of the flat format."""
    start = head(path)
    return "BEGIN" in start and _START.search(start) is not None


def blocks(text: str, path: Path) -> Iterator[Block]:
    """Every block, checking that each is closed and that nothing stands between them."""
    first = re.search(r"(?m)^[# \t]*(?:BEGIN|END)[ \t]", text)
    position = first.start() if first else 0
    while begin := _BEGIN.match(text, position):
        start = begin.end()
        end = _keyword(text, "END", start, len(text))
        closing = _END.match(text, end) if end >= 0 else None
        if not closing or closing[1] != begin[2] or _keyword(text, "BEGIN", start, end) >= 0:
            raise MhouError(
                f'{path}, line {line_number(text, start)}: "{begin[3][:80]}" has no line '
                f'"END {begin[2][:40]}". Is the file cut off?'
            )
        yield Block(begin[2], begin[3].rstrip(), start, end)
        position = closing.end()
    position = _REST.match(text, position).end()  # type: ignore[union-attr]
    if position < len(text):
        raise MhouError(
            f"{path}, line {line_number(text, position)}: this line is outside any block from "
            "BEGIN to END. Is the file cut off or edited?"
        )


def _keyword(text: str, word: str, start: int, end: int) -> int:
    """Where ``word`` next opens a line, or -1."""
    # A search for one letter that numbers lack is many times quicker than one for a word.
    offset, words = word.index("N"), (f"{word} ", f"{word}\t")
    while (found := text.find("N", start, end)) >= 0:
        at = found - offset
        if text.startswith(words, at) and not text[text.rfind("\n", 0, at) + 1 : at].strip("# \t"):
            return at
        start = text.find("\n", found) + 1 or end
    return -1
