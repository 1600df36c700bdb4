"""Histograms of the plotting package that MCFM 6 to 8, DYNNLO and HNNLO share.

It writes densities at the centres of even bins, can leave empty bins out, and states neither the
width nor the number of bins.
"""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterator
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mhou_hep import Bins, MhouError
from mhou_hep.io import line_number, parse_number, parse_table

_OFF_CENTRE = 0.02  # of a bin's width, from printing the centres with six digits
MOST_EMPTY_BINS = 100_000  # They take memory, but no room in the file.


class Block(NamedTuple):
    """The title of a histogram in a file, and a function that parses it."""

    title: str
    bins: Callable[[], Bins]


def scan(pattern: str, text: str, start: int, end: int) -> Iterator[re.Match[str]]:
    """The matches of ``pattern`` in any letter case.

    If it starts with a letter, only the places of that letter are tried: rows of numbers are
    passed over many times faster than a regular expression does it.
    """
    regex = _compiled(pattern)
    if not pattern[0].isalpha():
        yield from regex.finditer(text, start, end)
        return
    big, small = pattern[0].upper(), pattern[0].lower()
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


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.IGNORECASE)


def split(text: str, path: Path, start: str, end: str) -> Iterator[tuple[re.Match[str], int]]:
    """Each match of ``start``, with the offset at which ``end`` closes that block."""
    starts = list(scan(start, text, 0, len(text)))
    for match, limit in zip(starts, [*(m.start() for m in starts[1:]), len(text)], strict=False):
        if not (closed := next(scan(end, text, match.end(), limit), None)):
            raise MhouError(
                f"{path}, line {line_number(text, match.start())}: this histogram has no end. "
                "The file is cut off or damaged: copy or write it again."
            )
        yield match, closed.start()


def find(pattern: str, text: str, path: Path, span: tuple[int, int], what: str) -> re.Match[str]:
    """The first match within the block ``span``, which must have one."""
    if match := next(scan(pattern, text, *span), None):
        return match
    raise MhouError(f"{path}, line {line_number(text, span[0])}: this histogram lacks {what}.")


def numbers(match: re.Match[str], path: Path) -> list[float]:
    """The groups of ``match`` as numbers."""
    try:
        return [parse_number(word, path) for word in match.groups()]
    except MhouError:  # Counting the lines is slow, so it is done only now.
        place = f"{path}, line {line_number(match.string, match.start(1))}"
        return [parse_number(word, place) for word in match.groups()]


def topdrawer(text: str, path: Path, *, loses_last_bin: bool = False) -> Iterator[Block]:
    """The histograms of a Topdrawer file."""
    opened = list(scan(r"SET[ \t]+SYMBOL", text, 0, len(text)))
    blocks = list(split(text, path, r'TITLE[ \t]+BOTTOM[ \t]+"([^\n]*)"', r"NEW[ \t]+PLOT"))
    if len(opened) > len(blocks):
        raise MhouError(f"{path}: a histogram has no title. The file is cut off or damaged.")
    for title, end in blocks:
        contents = partial(_topdrawer_bins, text, path, (title.end(), end), loses_last_bin)
        yield Block(title[1].strip(), contents)


def _topdrawer_bins(text: str, path: Path, span: tuple[int, int], loses_last_bin: bool) -> Bins:
    look = partial(find, text=text, path=path, span=span)
    low, high = numbers(look(r"LIMITS[ \t]+X\s+(\S+)\s+(\S+)", what="SET LIMITS X"), path)
    start = look(r"ORDER[ \t]+X[ \t]+Y[ \t]+DY", what="SET ORDER X Y DY").end()
    end = look("PLOT", span=(start, span[1]), what="PLOT").start()
    (integral,) = numbers(look(r"INTGRL\s*=\s*(\S+)", span=(end, span[1]), what="INTGRL"), path)
    rows = parse_table(text, path, start=start, end=end, columns=3)
    total, size = rows[:, 1].sum(), np.abs(rows[:, 1]).sum()
    # Where signs cancel, the integral says little about the width.
    implied = integral / total if abs(total) > 0.05 * size and integral * total > 0 else None
    width = bin_width(rows[:, 0], low, implied)
    if abs(width * total - integral) > 2e-3 * width * size:
        raise MhouError(
            f"{path}, line {line_number(text, start)}: the rows add up to {width * total:.5g}, but "
            f"INTGRL is {integral:.5g}. A row is missing or changed: copy the file again."
        )
    # DYNNLO truncates this quotient without any tolerance, and so do we.
    count = (high - low) / float(f"{width:.6g}") + (0 if loses_last_bin else 1e-3)
    return place_rows(rows, low, width, count)


def bin_width(centres: Any, low: float, estimate: float | None = None) -> float:
    """The width of even bins from ``low`` on that have these centres.

    It is the widest that fits or, given an ``estimate``, the one nearest to that.
    """
    gaps = centres - np.concatenate(([2 * low - centres[0]], centres[:-1]))
    least = gaps[gaps.argmin()]
    if least <= 0:
        raise MhouError("the bin centres do not increase from the lower limit on")
    if gaps[gaps.argmax()] > 1e7 * least:
        raise MhouError("the bin centres do not lie on even bins")
    if estimate is None and len(centres) == 1:
        raise MhouError("the width of its only bin cannot be told. Use the .dat or .C file")
    for parts in [max(1, round(least / estimate))] if estimate else range(1, 65):
        steps = np.rint(gaps / (least / parts))
        places = steps.cumsum() - steps[0] / 2
        width = float((centres[-1] - low) / places[-1])
        if steps[0] % 2 and np.abs((centres - low) / width - places).max() <= _OFF_CENTRE:
            return width
    raise MhouError("the bin centres do not lie on even bins. Is a row damaged?")


def place_rows(rows: Any, low: float, width: float, count: float) -> Bins:
    """Put rows of (centre, density, error) into ``count`` bins. The others are empty."""
    if not (implied := max(count, (rows[-1, 0] - low) / width)) <= len(rows) + MOST_EMPTY_BINS:
        raise MhouError(
            f"{len(rows)} rows stand for {implied:g} bins, which is outside the limits: at most "
            f"{MOST_EMPTY_BINS} empty bins can be left out. Is the range or a row damaged?"
        )
    index = np.rint((rows[:, 0] - low) / width - 0.5).astype(int)
    size = max(math.floor(count), index[-1] + 1)
    values, errors = np.zeros((2, size))
    values[index], errors[index] = rows[:, 1], rows[:, 2]
    high = low + size * float(f"{width:.6g}")
    edges = _even(low, float(f"{high:.12g}"), int(size))
    return Bins.from_columns([edges], [values], [errors], density=True)[0]


def _even(low: float, high: float, size: int) -> Any:
    """The edges of even bins. Those of small histograms are shared, and must not be changed."""
    return (_shared_edges if size <= 1000 else np.linspace)(low, high, size + 1)


_shared_edges = lru_cache(maxsize=128)(np.linspace)


def even_edges(centres: Any) -> Any:
    """The edges of bins that are all written, without their range."""
    if len(centres) < 2:
        raise MhouError("the width of its only bin cannot be told. Use another of the run's files")
    width = (centres[-1] - centres[0]) / (len(centres) - 1)
    if width <= 0 or np.abs(centres[1:] - centres[:-1] - width).max() > _OFF_CENTRE * width:
        raise MhouError("the bin centres are not evenly spaced, so the edges cannot be told")
    decimals = 6 - math.floor(math.log10(width))
    low, high = float(centres[0] - width / 2), float(centres[-1] + width / 2)
    return _even(round(low, decimals), round(high, decimals), len(centres))
