"""Histograms of the plotting package that MCFM 6 to 8, DYNNLO and HNNLO share.

It writes densities at the centres of even bins, can leave empty bins out, and states neither the
width nor the number of bins.
"""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mhou_hep import Bins, MhouError
from mhou_hep.histograms import check_size
from mhou_hep.io import line_number, parse_number, parse_table

_OFF_CENTRE = 0.02  # of a bin's width, from printing the centres with six digits


class Block(NamedTuple):
    """The title of a histogram in a file, and a function that parses it."""

    title: str
    bins: Callable[[], Bins]


def split(text: str, path: Path, start: str, end: str) -> Iterator[tuple[re.Match[str], int]]:
    """Each match of ``start``, with the offset at which ``end`` closes that block."""
    starts = list(re.finditer(start, text, re.IGNORECASE))
    closing = re.compile(end, re.IGNORECASE)
    for match, limit in zip(starts, [*(m.start() for m in starts[1:]), len(text)], strict=False):
        if not (closed := closing.search(text, match.end(), limit)):
            raise MhouError(
                f"{path}, line {line_number(text, match.start())}: this histogram has no end. "
                "The file is cut off or damaged: copy or write it again."
            )
        yield match, closed.start()


def find(pattern: str, text: str, path: Path, span: tuple[int, int], what: str) -> re.Match[str]:
    """The first match within the block ``span``, which must have one."""
    if match := re.compile(pattern, re.IGNORECASE).search(text, *span):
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
    opened = re.findall(r"(?i)SET[ \t]+SYMBOL", text)
    blocks = list(split(text, path, r'TITLE[ \t]+BOTTOM[ \t]+"([^\n]*)"', r"NEW[ \t]+PLOT"))
    if len(opened) > len(blocks):
        raise MhouError(f"{path}: a histogram has no title. The file is cut off or damaged.")
    for title, end in blocks:
        contents = partial(_topdrawer_bins, text, path, (title.end(), end), loses_last_bin)
        yield Block(title[1].strip(), contents)


def _topdrawer_bins(text: str, path: Path, span: tuple[int, int], loses_last_bin: bool) -> Bins:
    look = partial(find, text=text, path=path, span=span)
    low, high = numbers(look(r"LIMITS[ \t]+X\s+(\S+)\s+(\S+)", what="SET LIMITS X"), path)
    (integral,) = numbers(look(r"INTGRL\s*=\s*(\S+)", what="INTGRL"), path)
    start = look(r"ORDER[ \t]+X[ \t]+Y[ \t]+DY", what="SET ORDER X Y DY").end()
    end = look(r"\n[ \t]*PLOT", what="PLOT").start()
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
    gaps = np.diff(centres, prepend=2 * low - centres[0])
    if np.any(gaps <= 0):
        raise MhouError("the bin centres do not increase from the lower limit on")
    if gaps.max() > 1e7 * gaps.min():
        raise MhouError("the bin centres do not lie on even bins")
    if estimate is None and len(centres) == 1:
        raise MhouError("the width of its only bin cannot be told. Use the .dat or .C file")
    for parts in [max(1, round(gaps.min() / estimate))] if estimate else range(1, 65):
        steps = np.rint(gaps / (gaps.min() / parts))
        places = np.cumsum(steps) - steps[0] / 2
        width = float((centres[-1] - low) / places[-1])
        if steps[0] % 2 and np.allclose((centres - low) / width, places, 0, _OFF_CENTRE):
            return width
    raise MhouError("the bin centres do not lie on even bins. Is a row damaged?")


def place_rows(rows: Any, low: float, width: float, count: float) -> Bins:
    """Put rows of (centre, density, error) into ``count`` bins. The others are empty."""
    check_size([max(count, (rows[-1, 0] - low) / width, 1)])
    index = np.rint((rows[:, 0] - low) / width - 0.5).astype(int)
    size = max(math.floor(count), index[-1] + 1)
    values, errors = np.zeros((2, size))
    values[index], errors[index] = rows[:, 1], rows[:, 2]
    high = low + size * float(f"{width:.6g}")
    return Bins.from_edges(
        np.linspace(low, float(f"{high:.12g}"), size + 1), values, errors, density=True
    )


def even_edges(centres: Any) -> Any:
    """The edges of bins that are all written, without their range."""
    if len(centres) < 2:
        raise MhouError("the width of its only bin cannot be told. Use another of the run's files")
    width = (centres[-1] - centres[0]) / (len(centres) - 1)
    if width <= 0 or not np.allclose(np.diff(centres), width, rtol=_OFF_CENTRE, atol=0):
        raise MhouError("the bin centres are not evenly spaced, so the edges cannot be told")
    decimals = 6 - math.floor(math.log10(width))
    low, high = round(centres[0] - width / 2, decimals), round(centres[-1] + width / 2, decimals)
    return np.linspace(low, high, len(centres) + 1)
