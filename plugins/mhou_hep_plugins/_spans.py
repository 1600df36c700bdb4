"""Parts of a text file, which know the line of whatever is wrong in them."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, Self, TypeVar

from mhou_hep.core import Array, MhouError
from mhou_hep.io import line_number, parse_number, parse_table, read_text

_T = TypeVar("_T")
_ROW = re.compile(r"(?m)^[ \t]*[-+]?(?:\.?\d|(?i:nan))")


class RowError(MhouError):
    """A fault in one row of a table. `Span.parsed` turns the row, counted from 0, into a line."""

    def __init__(self, problem: str, row: Any = 0) -> None:
        super().__init__(problem)
        self.row = int(row)


@dataclass(slots=True)
class Span:
    """``text[start:end]``, where ``text`` is all of the file ``path``, or its start."""

    text: str
    path: Path
    start: int
    end: int

    @classmethod
    def of(cls, path: Path, text: str | None = None) -> Self:
        """The whole file, or all of the ``text`` that was read from it."""
        text = read_text(path) if text is None else text
        return cls(text, path, 0, len(text))

    def part(self, start: int, end: int) -> Span:
        """Another span of the same file."""
        return Span(self.text, self.path, start, end)

    def line(self, offset: int | None = None) -> int:
        """The line of an offset in the text, by default of the start."""
        return line_number(self.text, self.start if offset is None else offset)

    def error(self, problem: str, offset: int | None = None) -> MhouError:
        """An error that names the line. The library adds the file and the histogram."""
        stop = "" if problem.endswith((".", "?")) else "."
        return MhouError(f"line {self.line(offset)}: {problem}{stop}")

    def cut_off(self, sign: str, way_out: str = "Copy it again") -> MhouError:
        """The error for a file that ends too soon, as ``sign`` shows."""
        return self.error(f"the file is cut off: {sign}. {way_out}", self.last_line())

    def table(self, columns: int | Sequence[int] | None, comment: str = "#") -> Array:
        """The rows of numbers."""
        return parse_table(
            self.text, self.path, start=self.start, end=self.end, columns=columns, comment=comment
        )

    def parsed(self, parse: Callable[..., _T], *arguments: Any) -> _T:
        """``parse(self, *arguments)``, with a line for any `RowError`."""
        try:
            return parse(self, *arguments)
        except RowError as error:
            raise self.row_error(error) from None

    def row_error(self, error: RowError, rows: re.Pattern[str] = _ROW) -> MhouError:
        """The error with its line, where each match of ``rows`` is in one row."""
        row = next(islice(rows.finditer(self.text, self.start, self.end), error.row, None), None)
        return self.error(str(error), row.start() if row else None)

    def find(self, pattern: re.Pattern[str], what: str, start: int | None = None) -> re.Match[str]:
        """The first match, which a histogram must have."""
        if match := pattern.search(self.text, self.start if start is None else start, self.end):
            return match
        raise self.error(f"this histogram lacks {what}. Is the file cut off or edited?")

    def number(self, match: re.Match[str], group: int | str = 1) -> float:
        """A group of a match in the text, as a number."""
        try:
            return parse_number(match[group].strip(), "")
        except MhouError as error:  # Counting lines is slow, so it is done only now.
            raise self.error(str(error).removeprefix(": "), match.start(group)) from None

    def scan(self, pattern: str) -> Iterator[re.Match[str]]:
        """The matches, in any letter case, of a ``pattern`` that starts with a letter.

        Only the places of that letter are tried, which passes over rows of numbers many times
        faster than a regular expression does.
        """
        text, start, end = self.text, self.start, self.end
        regex, big, small = _compiled(pattern)
        next_big = next_small = -1
        while start < end:
            if next_big < start and (next_big := text.find(big, start, end)) < 0:
                next_big = end
            if next_small < start and (next_small := text.find(small, start, end)) < 0:
                next_small = end
            start = next_big if next_big < next_small else next_small
            if match := regex.match(text, start, end):
                yield match
            start = match.end() if match else start + 1

    def blocks(self, title: str) -> list[tuple[re.Match[str], Span]]:
        """Each match of ``title``, as for `scan`, with all that follows it up to the next."""
        titles = list(self.scan(title))
        ends = [*(match.start() for match in titles[1:]), self.end]
        return [(m, self.part(m.end(), end)) for m, end in zip(titles, ends, strict=False)]

    def last_line(self) -> int:
        """Where the last line of the file that is not blank starts."""
        near = max(len(self.text) - 10_000, 0)  # A copy of all the text would be slow.
        end = near + len(tail) if (tail := self.text[near:].rstrip()) else len(self.text.rstrip())
        return self.text.rfind("\n", 0, end) + 1

    def ends_in_blank_line(self) -> bool:
        """Whether the last line of the file is blank."""
        return re.search(r"\n[ \t]*\n\s*\Z", self.text[-200:]) is not None

    def need_whole_last_row(self) -> None:
        """Refuse a table of fixed width that ends within its last row."""
        *_, before, last = ["", *self.text[-2000:].split("\n")]
        in_table = not re.search("[a-df-zA-DF-Z#]", before)
        if in_table and last.strip() and len(last) < len(before.rstrip()):
            raise self.cut_off("its last row is shorter than the one before")


@functools.cache
def _compiled(pattern: str) -> tuple[re.Pattern[str], str, str]:
    return re.compile(pattern, re.IGNORECASE), pattern[0].upper(), pattern[0].lower()
