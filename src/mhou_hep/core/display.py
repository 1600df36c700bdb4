"""One description of a result, shown as text in a terminal and as HTML in a notebook."""

from __future__ import annotations

import html
import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

#: Rows that a ``repr`` shows before it abridges.
SHOWN_ROWS = 30
_CONTROLS = dict.fromkeys([*range(10), *range(11, 32), *range(127, 160)], " ")


def printable(text: str) -> str:
    """The text with blanks for the control characters, which a terminal would obey."""
    return text.translate(_CONTROLS)


@dataclass(frozen=True)
class Summary:
    """A title, lines of facts, a table of text, and closing remarks."""

    title: str
    facts: Sequence[str] = ()
    header: Sequence[str] = ()
    rows: Sequence[Sequence[str]] = ()
    remarks: Sequence[str] = ()

    def text(self) -> str:
        """Plain text, with the first and the last column flush left."""
        table = [self.header, *self.rows] if self.header else []
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        aligns = [str.ljust, *[str.rjust] * (len(widths) - 2), str.ljust]
        lines = [
            "  ".join(align(*cell) for align, *cell in zip(aligns, row, widths, strict=False))  # type: ignore[arg-type]
            for row in table
        ]
        body = (f"  {line}".rstrip() for line in (*self.facts, *lines, *self.remarks))
        return printable("\n".join([self.title, *body]))

    def html(self) -> str:
        """An HTML fragment in which all text is escaped."""

        def tags(tag: str, texts: Sequence[str]) -> str:
            return "".join(f"<{tag}>{html.escape(text)}</{tag}>" for text in texts)

        body = "".join(f"<tr>{tags('td', row)}</tr>" for row in self.rows)
        table = (
            f"<table><thead><tr>{tags('th', self.header)}</tr></thead><tbody>{body}</tbody></table>"
        )
        parts = (tags("div", self.facts), table if self.header else "", tags("div", self.remarks))
        return f"<div>{tags('strong', [self.title])}{''.join(parts)}</div>"


class Displayed(ABC):
    """Gives a class its ``repr`` and its notebook view, both from `summary`."""

    @abstractmethod
    def summary(self) -> Summary:
        """What to show."""

    def __repr__(self) -> str:
        return self.summary().text()

    def _repr_html_(self) -> str:
        return self.summary().html()


def shown_bins(
    shape: tuple[int, ...], most: int | None = SHOWN_ROWS
) -> tuple[list[tuple[int, ...]], list[str]]:
    """The indices of the first ``most`` bins, and a remark on those left out."""
    size = math.prod(shape)
    count = size if most is None else min(size, most)
    indices = [index for index, _ in zip(np.ndindex(shape), range(count), strict=False)]
    return indices, [f"... and {size - count} more bins"] if count < size else []
