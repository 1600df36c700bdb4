"""The columns of an NNLOJET file."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mhou_hep.core import Array, MhouError
from mhou_hep.histograms import Bins
from mhou_hep.io import head, parse_number, read_text

from .._columns import row_edges, totals
from .._spans import RowError, Span

LABELS = re.compile(r"(?mi)^[ \t]*#labels:(.*\[1\].*)")
_OVERFLOW = re.compile(r"(?mi)^[ \t]*#overflow:(?:[ \t]*lower\s+center\s+upper)?(.*)")
_VALUE = re.compile(r"(?i)(.+)_scale\d+")


@dataclass(frozen=True)
class Layout:
    """The labels of the columns, and the first lines of the file."""

    path: Path
    labels: list[str]
    start: str

    @classmethod
    def of(cls, path: Path) -> Layout:
        """Read the header."""
        start = head(path)
        start = start if start.count("\n") > 4 else read_text(path)
        match = LABELS.search(start)
        labels = [word.partition("[")[0] for word in match[1].split()] if match else []
        layout = cls(path, labels, start)
        if not layout.channels or layout.x_columns not in (0, 1, 3):
            raise layout._bad_labels("is cut off or damaged")
        return layout

    def _bad_labels(self, problem: str) -> MhouError:
        match = LABELS.search(self.start)
        problem = f'its "#labels:" line {problem}. Copy the file again'
        return Span.of(self.path, self.start).error(problem, match.start() if match else 0)

    @property
    def x_columns(self) -> int:
        """3 for a histogram, 1 for a cumulative distribution, and 0 for a total."""
        return next(i for i, label in enumerate(self.labels) if _VALUE.fullmatch(label))

    @property
    def variable(self) -> str:
        """What the bins are of."""
        return re.sub("(?i)_lower$", "", self.labels[0]) if self.x_columns else "cross"

    @property
    def channels(self) -> list[str]:
        """The parton channels, and "tot" for their sum."""
        return list(dict.fromkeys(m[1] for m in map(_VALUE.fullmatch, self.labels) if m))

    def columns(self, channel: str) -> list[int]:
        """Where the values of a channel stand, one for each scale. Their errors follow them."""
        matches = map(_VALUE.fullmatch, self.labels)
        found = [i for i, m in enumerate(matches) if m and m[1].lower() == channel.lower()]
        for number, i in enumerate(found, 1):
            wanted = [f"{channel}_scale{number:02}{end}".lower() for end in ("", "_Err")]
            if [label.lower() for label in self.labels[i : i + 2]] != wanted:
                raise self._bad_labels(f"lacks {' and '.join(wanted)} in their place")
        return found

    def first_values(self) -> Array:
        """The totals of the rows near the top of the file, shaped (scales, rows)."""
        table = Span(self.start, self.path, 0, self.start.rfind("\n")).table(len(self.labels))
        return table.T[self.columns("tot")]

    def may_hold_underflow(self) -> bool:
        """Whether the overflow is filled, and the range starts somewhere else than at zero."""
        overflow = _OVERFLOW.search(self.start)
        row = re.search(r"(?m)^[ \t]*([-\d.]+)", self.start)
        return bool(overflow and row and re.search(r"[1-9]\.", overflow[1]) and row[1].strip("-0."))

    def parse(self, channel: str) -> list[Bins]:
        """One histogram for each scale."""
        return Span.of(self.path).parsed(self._bins, channel)

    def _bins(self, file: Span, channel: str) -> list[Bins]:
        count = self.x_columns
        if not re.search(rf"(?i)#nx:\s*{count}$", file.text[-1000:].rstrip()):
            raise file.cut_off(f'its last line must be "#nx: {count}"')
        table = file.table(len(self.labels)).T
        columns = self.columns(channel)
        values, errors = [table[i] for i in columns], [table[i + 1] for i in columns]
        if count == 0:
            if table.shape[1] != 1:
                raise RowError(f"a total needs one row, not {table.shape[1]}", 1)
            return totals(np.ravel(values), np.ravel(errors))
        if count == 1:
            x = table[0]
            edges = row_edges(x, np.append(x[1:], 2 * x[-1] - x[-2] if x.size > 1 else x + 1))
            return Bins.from_columns([edges], values, errors, labels=[self.variable])
        edges = row_edges(table[0], table[2])
        outside: list[tuple[float, float] | None] = [None] * len(columns)
        if overflow := _OVERFLOW.search(self.start):
            place = f"{self.path}, line {file.line(overflow.start())}"
            numbers = [parse_number(word, place) for word in overflow[1].split()]
            if len(numbers) != len(self.labels) - count:
                raise MhouError(f"{place}: the overflow lacks or adds a column. Mend that line.")
            outside = [(numbers[i - count], numbers[i - count + 1]) for i in columns]
        return [
            Bins.from_edges(edges, v, e, density=True, labels=[self.variable], overflow=beyond)
            for v, e, beyond in zip(values, errors, outside, strict=True)
        ]
