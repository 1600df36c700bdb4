"""The numbers of one YODA object, as contents per bin."""

from __future__ import annotations

import functools
import json
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import hist
import numpy as np

from mhou_hep.core import MhouError, warn
from mhou_hep.histograms import Bins
from mhou_hep.io import join_edges, line_number, parse_number, parse_table

from .._columns import Array, grid
from .blocks import Block

_KIND = re.compile(
    r"(YODA_)?(?:BINNED)?(HISTO|ESTIMATE|SCATTER)(?:(\d)D|GRAM|<([DIS](?:,[DIS])*)>)(?:_V(\d))?"
)
_ROW = re.compile(r"\n[ \t]*(?:[-+.\d]|(?i:nan|inf)\b)(?!--+[ \t]*\n)")
_FLOWS = ("underflow", "overflow")
_STATISTICAL = re.compile(r"(?i)stat(?:s|istical)?|")
#: Stands in for nan, which YODA writes for the flow bins of a density, while a table is parsed.
_NO_VALUE = "1.5e308"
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


class _Grid(NamedTuple):
    axes: tuple[Any, ...]
    volumes: Array


class _Binning(NamedTuple):
    edges: list[Array]
    #: The rows before which a bin is missing, and the rows in the order of the bins.
    gaps: Any
    rows: Any


@dataclass
class Contents:
    """Reads the blocks of one file. The objects of all weights share their axes."""

    text: str
    path: Path
    #: The errors of estimates and scatters are a scale envelope.
    envelope: bool = False
    _grids: dict[object, _Grid] = field(default_factory=dict)
    _binnings: dict[object, _Binning] = field(default_factory=dict)

    def bins(self, block: Block, density: bool, side: str | None = None) -> Bins:
        """The contents, or the "min" or "max" ``side`` of their envelope."""
        shape = layout(block.kind)
        assert shape is not None
        # Annotations are YAML, whose lines can start like rows. Older blocks have no such rule.
        rule = self.text.find("\n---\n", block.start, block.end) if "_V" in block.kind else -1
        row = _ROW.search(self.text, max(rule, block.start), block.end)
        start = row.start() if row else block.end
        header = self.text[block.start : start]
        try:
            with np.errstate(over="raise", invalid="raise"):
                if shape.form == "HISTO":
                    sums = self._sums if shape.edges_above else self._sums_by_row
                    return sums(block, shape, header, start)
                heights = self._estimates if shape.edges_above else self._points
                cells, values, errors, down, up = heights(block, shape, header, start)
                if side:
                    values, errors = values + (down if side == "min" else up), None
                size = cells.volumes if density else 1.0
                return Bins(cells.axes, values * size, None if errors is None else errors * size)
        except (FloatingPointError, OverflowError):
            raise MhouError("a number is too large, or a sum of squares is negative.") from None

    def _grid(self, key: object, bins: Sequence[Any], letters: str, flow: bool) -> _Grid:
        """The axes for these edges or categories."""
        if (key, flow) not in self._grids:
            axes = tuple(_axis(*pair, flow) for pair in zip(letters, bins, strict=True))
            widths = (np.diff(axis.edges) for axis in axes)
            self._grids[key, flow] = _Grid(axes, functools.reduce(np.multiply.outer, widths))
        return self._grids[key, flow]

    # YODA 2: the edges, then a row for every cell.

    def _grid_above(self, header: str, letters: str, flow: bool) -> _Grid:
        if not letters:
            return self._grid("total", [[0, 1]], "D", False)
        lines = tuple(_line(header, f"Edges(A{i + 1})") for i in range(len(letters)))
        if known := self._grids.get(((letters, lines), flow)):
            return known
        bins = list(map(_list, lines))
        if math.prod(len(one) + 1 for one in bins) > len(self.text):
            raise MhouError("its edges need more rows than the file has. Copy the file again.")
        return self._grid((letters, lines), bins, letters, flow)

    def _cells(self, table: Array, grid: _Grid, letters: str, header: str) -> Array:
        """The columns of a table, each shaped like the axes with all their flow bins."""
        shape = [a.size + 1 + (x == "D") for a, x in zip(grid.axes, letters, strict=False)] or [1]
        if len(table) != math.prod(shape):
            raise MhouError(
                f"it has {len(table)} rows, but its edges need {math.prod(shape)} with the flow "
                "bins. Copy the file again."
            )
        if "MaskedBins" in header:
            masked = _list(_line(header, "MaskedBins"))
            if not all(isinstance(i, int) and 0 <= i < len(table) for i in masked):
                raise MhouError("MaskedBins must list numbers of rows.")
            table[masked] = 0
        return table.reshape([*shape[::-1], -1]).T  # The first axis runs fastest.

    def _sums(self, block: Block, shape: Layout, header: str, start: int) -> Bins:
        n, cells = len(shape.axes), self._grid_above(header, shape.axes, True)
        width = 3 + 2 * n + n * (n - 1) // 2
        table = parse_table(self.text, self.path, start=start, end=block.end, columns=width)
        sums = self._cells(table, cells, shape.axes, header)[:2]
        for i, letter in enumerate(shape.axes, 1):
            # YODA puts the bin for all other categories first, and hist puts it last.
            sums = sums if letter == "D" else np.roll(sums, -1, axis=i)
        return Bins(cells.axes, sums[0].copy(), np.sqrt(sums[1]))

    def _estimates(self, block: Block, shape: Layout, header: str, start: int) -> tuple[Any, ...]:
        cells = self._grid_above(header, shape.axes, False)
        labels = _labels(_line(header, "ErrorLabels")) if "ErrorLabels" in header else ()
        rows = self.text[start : block.end]
        rows = (rows.replace("nan", _NO_VALUE) if "n" in rows else rows).replace("---", "0")
        try:
            table = parse_table(rows, self.path, columns=1 + 2 * len(labels))
        except MhouError:  # Again, so that the message has the line within the file.
            rows = "\n" * (line_number(self.text, start) - 1) + rows
            table = parse_table(rows, self.path, columns=1 + 2 * len(labels))
        visible = (slice(1, -1 if letter == "D" else None) for letter in shape.axes)
        columns = self._cells(table, cells, shape.axes, header)[:, *visible]
        if np.count_nonzero(np.abs(columns) == float(_NO_VALUE)):
            where = np.argwhere((np.abs(columns) == float(_NO_VALUE)).any(axis=0))[0]
            raise MhouError(
                f"bin {', '.join(map(str, where))} holds nan. Leave this observable out."
            )
        noise = next((i for i, statistical in enumerate(labels) if statistical), None)
        down, up = columns[1::2], columns[2::2]
        if not self.envelope:
            errors = None if noise is None else _symmetric(down[noise], up[noise])
            if len(labels) > (errors is not None):
                self._warn_of_errors()
            return cells, columns[0], errors, None, None
        noise = noise if len(labels) == 2 else None
        if len(labels) != 1 + (noise is not None):
            raise MhouError(
                'graph_errors="envelope" needs exactly one error besides the statistical one.'
            )
        errors = None if noise is None else np.abs(up[noise])
        return cells, columns[0], errors, down[int(noise == 0)], up[int(noise == 0)]

    # YODA 1, scatters and the flat format: each row has its own edges.

    def _grid_of_rows(
        self, block: Block, bounds: Array, numbers: Array, flow: bool
    ) -> tuple[_Grid, Array]:
        """The axes, and the columns of ``numbers`` shaped like them."""
        if bounds.shape[1] == 0:
            if len(numbers) > 1:
                raise MhouError("it has several points, and no bins for them.")
            return self._grid_above("", "", False), numbers.T
        if (key := (bounds.shape, bounds.tobytes())) not in self._binnings:
            self._binnings[key] = self._binning(block, bounds)
        edges, gaps, rows = self._binnings[key]
        cells = self._grid(key, edges, "D" * len(edges), flow)
        numbers = np.insert(numbers, gaps, 0, axis=0) if gaps.size else numbers
        return cells, numbers[rows].T.reshape(-1, *cells.volumes.shape)

    def _binning(self, block: Block, bounds: Array) -> _Binning:
        """Where an analysis leaves a range of a single axis out, an empty bin is put in."""
        if np.any(bounds[:, 1::2] <= bounds[:, 0::2]):
            raise MhouError("some of its points have no width, so they are not bins.")
        low, high = bounds.T[:2]
        widths = high - low
        apart = low[1:] - high[:-1] > 0.05 * np.minimum(widths[1:], widths[:-1])
        gaps = np.flatnonzero(apart & (bounds.shape[1] == 2)) + 1
        if gaps.size:
            bounds = np.insert(bounds, gaps, np.column_stack([high[gaps - 1], low[gaps]]), axis=0)
        edges, rows = grid(bounds)
        if gaps.size:
            warn(
                f'{self.path}: "{block.path.partition("[")[0]}" has no bin from '
                f"{high[gaps[0] - 1]:g} to {low[gaps[0]]:g}. Gaps are read as empty bins."
            )
        return _Binning(edges, gaps, rows)

    def _sums_by_row(self, block: Block, shape: Layout, header: str, start: int) -> Bins:
        n = len(shape.axes)
        width = 7 if n == 1 else 12
        table = parse_table(self.text, self.path, start=start, end=block.end, columns=width)
        header = header.lower()
        flow = n == 1 and any(f"\n{name}" in header for name in _FLOWS)
        flows = [_flow(header, name) for name in _FLOWS] if flow else []
        cells, sums = self._grid_of_rows(
            block, table[:, : 2 * n], table[:, 2 * n : 2 * n + 2], flow
        )
        sums = np.column_stack([flows[0], sums, flows[1]]) if flow else sums
        return Bins(cells.axes, sums[0].copy(), np.sqrt(sums[1]))

    def _points(self, block: Block, shape: Layout, header: str, start: int) -> tuple[Any, ...]:
        n, flat = len(shape.axes), shape.form == "FLAT"
        widths = (2 * n + 2, 2 * n + 3) if flat else 3 * n + 3
        table = parse_table(self.text, self.path, start=start, end=block.end, columns=widths)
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
        warn(f"{self.path}: {OTHER_ERRORS}")


def _symmetric(down: Array, up: Array) -> Array | None:
    """A Monte Carlo error is the same on both sides. Any other error is none."""
    down, up = np.abs(down), np.abs(up)
    return up if down.tobytes() == up.tobytes() or (np.abs(down - up) <= 1e-4 * up).all() else None


def _line(header: str, name: str) -> str:
    """What follows ``name:`` in the lines above a table."""
    _, found, rest = header.rpartition(f"\n{name}:")
    if not found:
        raise MhouError(f'it has no line "{name}: [...]". Copy the file again.')
    return rest.partition("\n")[0]


def _list(text: str) -> list[Any]:
    try:
        items = json.loads(text)
    except (ValueError, RecursionError):
        items = None
    if not isinstance(items, list):
        raise MhouError(f'"{text.strip()[:40]}" is not a list of numbers or of quoted names.')
    return items


@functools.lru_cache(maxsize=16)
def _labels(text: str) -> tuple[bool, ...]:
    """For each labelled error, whether it is the statistical one."""
    return tuple(bool(_STATISTICAL.fullmatch(str(label))) for label in _list(text))


def _flow(header: str, name: str) -> list[float]:
    """The sum of weights and of their squares in a row such as ``Overflow Overflow 1.2 0.3``."""
    _, found, rest = header.rpartition(f"\n{name}")
    words, name = rest.partition("\n")[0].split(), name.title()
    if not found or len(words) < 6:
        raise MhouError(f'its row "{name}" is incomplete. Copy the file again.')
    return [parse_number(word, f'the row "{name}"') for word in words[1:3]]


def _axis(letter: str, bins: Any, flow: bool) -> Any:
    if letter == "D":
        if len(bins) < 2 or (isinstance(bins, list) and not set(map(type, bins)) <= {int, float}):
            raise MhouError("its edges must be two numbers or more.")
        edges, outside = np.array(bins, dtype=float), (0.0, 0.0) if flow else None
        edges = join_edges(edges[:-1], edges[1:])
        return Bins.from_edges(edges, edges[1:], underflow=outside, overflow=outside).axes[0]
    kind, axis = (str, hist.axis.StrCategory) if letter == "S" else (int, hist.axis.IntCategory)
    sound = set(map(type, bins)) == {kind} and len(set(bins)) == len(bins)
    if not sound or (kind is int and max(map(abs, bins)) >= 2**31):
        raise MhouError(
            f"its categories must be different {'names' if kind is str else 'integers'}."
        )
    return axis(bins, overflow=flow)
