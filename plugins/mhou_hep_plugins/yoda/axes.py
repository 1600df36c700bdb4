"""The axes of a YODA object, and the lines in which YODA 2 states them."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import hist
import numpy as np

from mhou_hep.core import Array, MhouError
from mhou_hep.histograms import Bins, volumes
from mhou_hep.io import join_edges

from .._cards import Settings
from .._spans import RowError, Span

_ABOVE = re.compile(r"(?i)\n[ \t]*(?P<key>Edges\(A\d+\)|ErrorLabels|MaskedBins):(?P<value>.*)")
_STATISTICAL = re.compile(r"(?i)stat(?:s|istical)?|")


class Grid(NamedTuple):
    """The axes, and the size of each visible bin."""

    axes: tuple[Any, ...]
    volumes: Array


class Above(NamedTuple):
    """What the lines above a table of YODA 2 say."""

    grid: Grid
    #: The size of each axis with all its flow bins, and the visible bins within that.
    shape: list[int]
    visible: tuple[slice, ...]
    masked: list[int]
    #: For each labelled error, whether it is the statistical one.
    statistical: list[bool]


def read_above(header: Span, letters: str, flow: bool) -> Above:
    """``letters`` gives the type of each axis, and ``flow`` says that it keeps its flow bins."""
    lines = Settings(header, _ABOVE)
    bins = []
    for i, letter in enumerate(letters, 1):
        if (key := f"edges(a{i})") not in lines:
            raise header.error(f'it has no line "Edges(A{i}): [...]". Copy the file again')
        listed = _list(lines, key)
        try:
            bins.append(axis_of(letter, listed, flow))
        except (MhouError, OverflowError) as error:
            raise lines.error(key, str(error)) from None
    shape = [axis.size + 1 + (x == "D") for axis, x in zip(bins, letters, strict=True)] or [1]
    if math.prod(shape) > len(header.text):
        raise header.error("its edges need more rows than the file has. Copy the file again")
    masked = _list(lines, "maskedbins")
    if not all(isinstance(i, int) and 0 <= i < math.prod(shape) for i in masked):
        raise lines.error("maskedbins", "MaskedBins must list numbers of rows.")
    visible = (slice(1, -1 if letter == "D" else None) for letter in letters)
    labels = [bool(_STATISTICAL.fullmatch(str(label))) for label in _list(lines, "errorlabels")]
    return Above(grid_of(bins), shape, (slice(None), *visible), masked, labels)


def _list(lines: Settings, key: str) -> list[Any]:
    try:
        items = json.loads(lines.get(key, "[]"))
    except (ValueError, RecursionError):
        items = None
    if not isinstance(items, list):
        raise lines.error(key, f'"{lines[key][:40]}" is not a list of numbers or of quoted names.')
    return items


def shaped(table: Any, above: Above) -> Any:
    """The columns of a table, each shaped like the axes with all their flow bins."""
    if len(table) != (needed := math.prod(above.shape)):
        raise RowError(
            f"it has {len(table)} rows, but its edges need {needed} with the flow bins. "
            "Copy the file again",
            len(table) - 1,
        )
    if above.masked:
        table[above.masked] = 0
    return table.reshape([*above.shape[::-1], -1]).T  # The first axis runs fastest.


def grid_of(axes: Sequence[Any]) -> Grid:
    """Without axes, it has one bin from 0 to 1."""
    axes = tuple(axes) or (axis_of("D", [0, 1], False),)
    return Grid(axes, volumes(axes))


def axis_of(letter: str, bins: Any, flow: bool) -> Any:
    """From edges (D), integers (I) or strings (S)."""
    if letter == "D":
        if len(bins) < 2 or (isinstance(bins, list) and not set(map(type, bins)) <= {int, float}):
            raise MhouError("its edges must be two numbers or more.")
        edges, outside = np.array(bins, dtype=float), (0.0, 0.0) if flow else None
        if not np.isfinite(edges).all():
            raise MhouError("its edges must be finite.")
        edges = join_edges(edges[:-1], edges[1:])
        return Bins.from_edges(edges, edges[1:], underflow=outside, overflow=outside).axes[0]
    kind, axis = (str, hist.axis.StrCategory) if letter == "S" else (int, hist.axis.IntCategory)
    sound = set(map(type, bins)) == {kind} and len(set(bins)) == len(bins)
    if not sound or (kind is int and max(map(abs, bins)) >= 2**31):
        raise MhouError(
            f"its categories must be different {'names' if kind is str else 'integers'}."
        )
    return axis(bins, overflow=flow)
