"""The numbers of one YODA object, as contents per bin."""

from __future__ import annotations

import functools
import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from mhou_hep.core import Array, MhouError, warn
from mhou_hep.histograms import Bins

from .._columns import grid
from .._spans import RowError, Span
from .axes import Above, Grid, axis_of, grid_of, read_above, shaped
from .blocks import Block

_KIND = re.compile(
    r"(YODA_)?(?:BINNED)?(HISTO|ESTIMATE|SCATTER)(?:(\d)D|GRAM|<([DIS](?:,[DIS])*)>)(?:_V(\d))?"
)
# A row is one, too, if its first number is damaged.
_ROW = re.compile(
    r"(?i)\n[ \t]*+(?:(?:[-+.\d*]|(?:nan|inf(?:inity)?)\b)(?!--+[ \t]*\n)"
    r"|(?!total|underflow|overflow)[^\s#=:]++[ \t]++[-+.\d][-+.\de \t]*+\n)"
)
_COMMENTS = re.compile(r"(?:\n---)?(?:\s*+#.*)*+")
_FLOW = r"[ \t]+\S++[ \t]+(\S++)[ \t]+(\S++)(?:[ \t]+\S++){3}"
_FLOWS = re.compile(rf"(?i)\n[ \t]*Underflow{_FLOW}.*+\s++Overflow{_FLOW}")
_ANY_FLOW = re.compile(r"(?i)\n[ \t]*(?:Under|Over)flow")
#: Stands in for nan, which YODA writes for the flow bins of a density, while a table is parsed.
_NO_VALUE = "9.87654321e99"
OTHER_ERRORS = (
    "Errors that are asymmetric, or labelled as other than statistical, are left out. If they "
    'are a scale band, pass graph_errors="envelope".'
)


class Layout(NamedTuple):
    """How a type of block is written."""

    #: "HISTO" (sums of weights), "ESTIMATE", "SCATTER", or "FLAT" (edges, height and errors).
    form: str
    #: One letter for each axis: D for edges, I for integers and S for strings.
    axes: str
    #: The edges stand above the table, which has the flow bins too.
    edges_above: bool


@functools.lru_cache(maxsize=64)
def layout(kind: str) -> Layout | None:
    """The layout of a type of block; None for types that hold no cross sections."""
    if not (match := _KIND.fullmatch(kind)):
        return None
    yoda, form, dimension, letters, version = match.groups()
    count = int(dimension or 1) - (form == "SCATTER")
    axes = letters.replace(",", "") if letters else "D" * count
    above = form == "ESTIMATE" or (form == "HISTO" and int(version or 1) >= 3)
    if count < 0 or (form == "HISTO" and not (axes and (above or count <= 2))):
        return None
    return Layout("FLAT" if form == "HISTO" and not yoda else form, axes, above)


class _Binning(NamedTuple):
    grid: Grid
    #: The rows before which a bin is missing, and the rows in the order of the bins.
    gaps: Any
    rows: Any


@dataclass
class Contents:
    """Reads the blocks of one file. The objects of all weights share their axes."""

    file: Span
    #: The errors of estimates and scatters are a scale envelope.
    envelope: bool = False
    _aboves: dict[object, Above] = field(default_factory=dict)
    _binnings: dict[object, _Binning] = field(default_factory=dict)

    def bins(self, block: Block, density: bool, side: str | None = None) -> Bins:
        """The contents, or the "min" or "max" ``side`` of their envelope."""
        shape = layout(block.kind)
        assert shape is not None
        text, start = self.file.text, block.start
        # Annotations are YAML, whose lines can start like rows. Older blocks have no such rule.
        start = max(text.find("\n---\n", start, block.end), start) if "_V" in block.kind else start
        end = row.start() if (row := _ROW.search(text, start, block.end)) else block.end
        header, rows = self.file.part(start, end), self.file.part(end, block.end)
        try:
            if shape.form == "HISTO":
                sums = self._sums if shape.edges_above else self._sums_by_row
                return sums(block, shape, header, rows)
            heights = self._estimates if shape.edges_above else self._points
            cells, values, errors, down, up = heights(block, shape, header, rows)
        except RowError as error:
            raise rows.row_error(error) from None
        if side:
            values, errors = values + (down if side == "min" else up), None
        size = cells.volumes if density else 1.0
        return Bins(cells.axes, values * size, None if errors is None else errors * size)

    # YODA 2: the edges, then a row for every cell.

    def _cells(self, header: Span, letters: str, flow: bool) -> Above:
        lines = _COMMENTS.match(header.text, header.start, header.end)
        key = header.text[lines.end() if lines else header.start : header.end], letters, flow
        if (above := self._aboves.get(key)) is None:
            above = self._aboves[key] = read_above(header, letters, flow)
        return above

    def _sums(self, block: Block, shape: Layout, header: Span, rows: Span) -> Bins:
        n, above = len(shape.axes), self._cells(header, shape.axes, True)
        table = rows.table(3 + 2 * n + n * (n - 1) // 2)
        _need_squares(table[:, 1])
        sums = shaped(table, above)[:2]
        for i, letter in enumerate(shape.axes, 1):
            # YODA puts the bin for all other categories first, and hist puts it last.
            sums = sums if letter == "D" else np.roll(sums, -1, axis=i)
        return Bins(above.grid.axes, sums[0].copy(), np.sqrt(sums[1]))

    def _estimates(self, block: Block, shape: Layout, header: Span, rows: Span) -> tuple[Any, ...]:
        above = self._cells(header, shape.axes, False)
        cells, labels, text = above.grid, above.statistical, rows.text[rows.start : rows.end]
        text = text.lower() if "N" in text else text
        has_nan = "n" in text
        text = (text.replace("nan", _NO_VALUE) if has_nan else text).replace("---", "0")
        try:
            table = Span(text, rows.path, 0, len(text)).table(1 + 2 * len(labels))
        except MhouError:  # Again, so that the message has the line within the file.
            table = Span.of(rows.path, "\n" * (rows.line() - 1) + text).table(1 + 2 * len(labels))
        columns = shaped(table, above)[above.visible]
        if has_nan and (unknown := np.abs(columns) == float(_NO_VALUE)).any():
            row = shaped(np.arange(len(table)), above)[above.visible][0][unknown.any(axis=0)]
            raise RowError("a visible bin holds nan. Leave this observable out", row.min())
        noise = labels.index(True) if True in labels else None
        down, up = columns[1::2], columns[2::2]
        if not self.envelope:
            errors = None if noise is None else _symmetric(down[noise], up[noise])
            if len(labels) > (errors is not None):
                self._warn_of_errors()
            return cells, columns[0], errors, None, None
        noise = noise if len(labels) == 2 else None
        if len(labels) != 1 + (noise is not None):
            raise header.error(
                'graph_errors="envelope" needs exactly one error besides the statistical one.'
            )
        errors = None if noise is None else np.abs(up[noise])
        return cells, columns[0], errors, down[int(noise == 0)], up[int(noise == 0)]

    # YODA 1, scatters and the flat format: each row has its own edges.

    def _grid_of_rows(
        self, block: Block, bounds: Array, numbers: Array, flow: bool
    ) -> tuple[Grid, Array]:
        """The axes, and the columns of ``numbers`` shaped like them."""
        if bounds.shape[1] == 0:
            if len(numbers) > 1:
                raise RowError("it has several points, and no bins for them", 1)
            return grid_of([]), numbers.T
        if (key := (bounds.shape, flow, bounds.tobytes())) not in self._binnings:
            self._binnings[key] = self._binning(block, bounds, flow)
        cells, gaps, rows = self._binnings[key]
        numbers = np.insert(numbers, gaps, 0, axis=0) if gaps.size else numbers
        return cells, numbers[rows].T.reshape(-1, *cells.volumes.shape)

    def _binning(self, block: Block, bounds: Array, flow: bool) -> _Binning:
        """Where an analysis leaves a range of a single axis out, an empty bin is put in."""
        if (flat := (bounds[:, 1::2] <= bounds[:, 0::2]).any(axis=1)).any():
            raise RowError("this point has no width, so it is not a bin", flat.argmax())
        low, high = bounds.T[:2]
        widths = high - low
        apart = low[1:] - high[:-1] > 0.05 * np.minimum(widths[1:], widths[:-1])
        gaps = np.flatnonzero(apart & (bounds.shape[1] == 2)) + 1
        if gaps.size:
            bounds = np.insert(bounds, gaps, np.column_stack([high[gaps - 1], low[gaps]]), axis=0)
        try:
            edges, rows = grid(bounds)
        except RowError as error:  # The file has no rows for the gaps.
            added = np.count_nonzero(gaps + np.arange(gaps.size) < error.row)
            raise RowError(str(error), min(error.row - added, len(low) - 1)) from None
        if gaps.size:
            warn(
                f'{self.file.path}: "{block.path.partition("[")[0]}" has no bin from '
                f"{high[gaps[0] - 1]:g} to {low[gaps[0]]:g}. Gaps are read as empty bins."
            )
        return _Binning(grid_of([axis_of("D", one, flow) for one in edges]), gaps, rows)

    def _sums_by_row(self, block: Block, shape: Layout, header: Span, rows: Span) -> Bins:
        n = 2 * len(shape.axes)
        table = rows.table(7 if n == 2 else 12)
        _need_squares(table[:, n + 1])
        flows = _flows(header) if n == 2 else None
        cells, sums = self._grid_of_rows(block, table[:, :n], table[:, n : n + 2], bool(flows))
        if flows:
            visible, sums = sums, np.empty((2, sums.shape[1] + 2))
            sums[0, 0], sums[1, 0], sums[0, -1], sums[1, -1] = flows
            sums[:, 1:-1] = visible
        return Bins(cells.axes, sums[0].copy(), np.sqrt(sums[1]))

    def _points(self, block: Block, shape: Layout, header: Span, rows: Span) -> tuple[Any, ...]:
        n, flat = len(shape.axes), shape.form == "FLAT"
        widths = (2 * n + 2, 2 * n + 3) if flat else 3 * n + 3
        table = rows.table(widths)
        if flat:
            bounds, numbers = table[:, : 2 * n], table[:, [2 * n, 2 * n + 1, -1]]
        else:
            centre, below, above = (table[:, i : 3 * n : 3] for i in range(3))
            bounds = np.stack([centre - below, centre + above], axis=-1).reshape(len(table), -1)
            numbers = table[:, 3 * n :]
        cells, (values, down, up) = self._grid_of_rows(block, bounds, numbers, False)
        errors = None if self.envelope else _symmetric(down, up)
        if flat and errors is None and not self.envelope:  # A scatter always has this as a note.
            self._warn_of_errors()
        return cells, values, errors, -down, up

    def _warn_of_errors(self) -> None:
        warn(f"{self.file.path}: {OTHER_ERRORS}")


def _symmetric(down: Array, up: Array) -> Array | None:
    """A Monte Carlo error is the same on both sides. Any other error is none."""
    down, up = np.abs(down), np.abs(up)
    return up if down.tobytes() == up.tobytes() or (np.abs(down - up) <= 1e-4 * up).all() else None


def _need_squares(column: Array) -> None:
    if column[row := column.argmin()] < 0:
        raise RowError("a sum of squares is negative. Mend that line", row)


def _flows(header: Span) -> list[float] | None:
    """The sums of weights and of their squares in the rows ``Underflow`` and ``Overflow``."""
    if found := _FLOWS.search(header.text, header.start, header.end):
        sums = [header.number(found, group) for group in (1, 2, 3, 4)]
        if min(sums[1], sums[3]) >= 0:
            return sums
    if row := _ANY_FLOW.search(header.text, header.start, header.end):
        problem = "the rows Underflow and Overflow are incomplete or damaged. Copy the file again"
        raise header.error(problem, row.end())
    return None
