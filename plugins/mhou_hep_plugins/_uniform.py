"""Histograms of the plotting package that MCFM 6 to 8, DYNNLO and HNNLO share.

It writes densities at the centres of even bins, can leave empty bins out, and states neither the
width nor the number of bins.
"""

from __future__ import annotations

import functools
import math
import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeVar

import numpy as np

from mhou_hep import Bins
from mhou_hep.core import Array

from ._spans import RowError, Span

_T = TypeVar("_T")
_OFF_CENTRE = 0.02  # of a bin's width, from printing the centres with six digits
MOST_EMPTY_BINS = 100_000  # They take memory, but no room in the file.
_MOST_KEPT_ROWS = 1000
_LIMITS = re.compile(r"(?i)LIMITS[ \t]+X\s+(\S+)\s+(\S+)")
_ORDER = re.compile(r"(?i)ORDER[ \t]+X[ \t]+Y[ \t]+DY")
_INTEGRAL = re.compile(r"(?i)INTGRL\s*=\s*(\S+)")
_NEW_PLOT = re.compile(r"(?i)NEW[ \t]+PLOT")
_SET = re.compile(r"(?im)^[ \t]*SET\b")


class Block(NamedTuple):
    """The title of a histogram in a file, and a function that parses it."""

    title: str
    bins: Callable[[], Bins]
    #: Where it stands, if the file is text.
    span: Span | None = None


def block(title: re.Match[str], span: Span, parse: Callable[..., Bins], *arguments: Any) -> Block:
    """A histogram that ``parse(span, *arguments)`` gives."""
    return Block(title[1].strip(), functools.partial(span.parsed, parse, *arguments), span)


def closing(span: Span, end: str) -> re.Match[str]:
    """The match of `Span.scan` that closes a histogram."""
    if match := next(span.scan(end), None):
        return match
    raise span.error("this histogram has no end. The file is cut off or damaged: copy it again")


def need_no_more(rest: Span) -> None:
    """Refuse a file whose ``rest``, after the last histogram, starts another."""
    if _SET.search(rest.text, rest.start):
        raise rest.cut_off("its last histogram has no title")


def topdrawer(file: Span, *, loses_last_bin: bool = False) -> Iterator[Block]:
    """The histograms of a Topdrawer file."""
    text = file.text
    titled = file.blocks(r'BOTTOM[ \t]+"([^\n]*)"')
    between = file.part(0, titled[0][0].start() if titled else file.end)
    for title, span in titled:
        if untitled := _NEW_PLOT.search(text, between.start, between.end):
            raise file.error("the histogram that ends here has no title. Mend it", untitled.start())
        rows_end = closing(span, r"PLOT(?<=\sPLOT)(?=[ \t]*\n)").start()
        end = span.find(_NEW_PLOT, "NEW PLOT", rows_end).end()
        between, span.end = file.part(end, span.end), end
        yield block(title, span, _topdrawer_bins, rows_end, loses_last_bin)
    need_no_more(between)


def _topdrawer_bins(span: Span, rows_end: int, loses_last_bin: bool) -> Bins:
    limits = span.find(_LIMITS, "SET LIMITS X")
    stated = span.find(_INTEGRAL, "INTGRL", rows_end)
    low, high, integral = span.number(limits, 1), span.number(limits, 2), span.number(stated)
    rows = span.part(span.find(_ORDER, "SET ORDER X Y DY", limits.end()).end(), rows_end).table(3)
    values = rows[:, 1]
    total, size = float(np.add.reduce(values)), float(np.add.reduce(np.abs(values)))
    # Where signs cancel, the integral says little about the width.
    implied = integral / total if abs(total) > 0.05 * size and integral * total > 0 else None
    width = bin_width(rows[:, 0], low, implied)
    if abs(width * total - integral) > 2e-3 * width * size:
        raise span.error(
            f"the rows add up to {width * total:.5g}, but INTGRL is {integral:.5g}. "
            "A row is missing or changed: copy the file again",
            stated.start(),
        )
    # DYNNLO truncates this quotient without any tolerance, and so do we.
    count = (high - low) / float(f"{width:.6g}") + (0 if loses_last_bin else 1e-3)
    return place_rows(rows, low, width, count)


def _per_binning(work: Callable[..., _T]) -> Callable[..., _T]:
    """Keep what ``work(centres, ...)`` gives, as all orders and scales have the same centres."""
    kept = functools.lru_cache(256)(lambda packed, *rest: work(np.frombuffer(packed), *rest))

    def recalled(centres: Array, *rest: float) -> _T:
        small = len(centres) <= _MOST_KEPT_ROWS
        return kept(centres.tobytes(), *rest) if small else work(centres, *rest)

    return recalled


def bin_width(centres: Array, low: float, estimate: float | None = None) -> float:
    """The width of even bins from ``low`` on that have these centres.

    It is the widest that fits or, given an ``estimate``, the one nearest to that.
    """
    if estimate is None and len(centres) == 1:
        raise RowError("the width of its only bin cannot be told. Use the .dat or .C file")
    least = _gaps(centres, low)[1]
    parts = (max(1, round(min(least / estimate, 1e9))),) if estimate else range(1, 65)
    return _fitting_width(centres, low, parts)


@_per_binning
def _gaps(centres: Array, low: float) -> tuple[Array, float]:
    """The distances of the centres, the first from its mirror image in ``low``, and the least."""
    gaps = np.diff(centres, prepend=2 * low - centres[0])
    if (least := float(gaps.min())) <= 0:
        raise RowError("the bin centres do not increase from the lower limit on", gaps.argmin())
    if gaps.max() > 1e7 * least:
        raise RowError("the bin centres do not lie on even bins", _odd_gap(gaps))
    return gaps, least


def _odd_gap(gaps: Array) -> np.intp:
    return np.abs(gaps - np.median(gaps)).argmax()


@_per_binning
def _fitting_width(centres: Array, low: float, choices: Any) -> float:
    """The first width that fits, of those that divide the least gap into ``choices`` parts."""
    gaps, least = _gaps(centres, low)
    for parts in choices:
        steps = np.rint(gaps / (least / parts))
        places = steps.cumsum() - steps[0] / 2
        width = float((centres[-1] - low) / places[-1])
        if steps[0] % 2 and np.abs((centres - low) / width - places).max() <= _OFF_CENTRE:
            return width
    raise RowError("the bin centres do not lie on even bins. Is a row damaged?", _odd_gap(gaps))


def place_rows(rows: Array, low: float, width: float, count: float) -> Bins:
    """Put rows of (centre, density, error) into ``count`` bins. The others are empty."""
    centres, columns = rows[:, 0], rows.T[1:]
    if (
        not (implied := max(count, (float(centres[-1]) - low) / width))
        <= len(rows) + MOST_EMPTY_BINS
    ):
        raise RowError(
            f"{len(rows)} rows stand for {implied:g} bins, which is outside the limits: at most "
            f"{MOST_EMPTY_BINS} empty bins can be left out. Is the range or a row damaged?"
        )
    places = _places if implied > _MOST_KEPT_ROWS else _kept_places
    edges, index = places(centres, low, width, math.floor(max(count, 0)))
    if len(rows) < len(edges) - 1:
        columns = np.zeros((2, len(edges) - 1))
        columns[:, index] = rows.T[1:]
    return Bins.from_columns([edges], [columns[0]], [columns[1]], density=True)[0]


def _places(centres: Array, low: float, width: float, count: int) -> tuple[Array, Any]:
    """The edges of at least ``count`` bins, and the bin of each centre."""
    index = np.rint((centres - low) / width - 0.5).astype(int)
    size = max(count, int(index[-1]) + 1)
    high = low + size * float(f"{width:.6g}")
    return np.linspace(low, float(f"{high:.12g}"), size + 1), index


_kept_places = _per_binning(_places)


@_per_binning
def even_edges(centres: Array) -> Array:
    """The edges of bins that are all written, without their range. They must not be changed."""
    if len(centres) < 2:
        raise RowError("the width of its only bin cannot be told. Use another of the run's files")
    width, gaps = (centres[-1] - centres[0]) / (len(centres) - 1), np.diff(centres)
    if width <= 0 or np.abs(gaps - width).max() > _OFF_CENTRE * width:
        problem = "the bin centres are not evenly spaced, so the edges cannot be told"
        raise RowError(problem, _odd_gap(gaps) + 1)
    decimals = 6 - math.floor(math.log10(width))
    low, high = float(centres[0] - width / 2), float(centres[-1] + width / 2)
    return np.linspace(round(low, decimals), round(high, decimals), len(centres) + 1)
