"""The histograms in the .dat, .gnu, .C and .root files of MCFM 6 to 8."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from mhou_hep import Bins, MhouError
from mhou_hep.core import Array
from mhou_hep.histograms import open_root, root_errors
from mhou_hep.io import parse_table

from .._spans import RowError, Span
from .._uniform import Block, bin_width, block, closing, even_edges, need_no_more, place_rows

#: The first line of the header.
TOTAL = re.compile(r"(?i)\s*+(?:\(|#|//)\s*Cross-section\s+is:\s*(\S+)")
_INTEGRAL = re.compile(r"(?i)INTEGRAL\s*=\s*(\S+)")
_RANGE = re.compile(r"(?i)xrange\s*\[\s*([^\s:]+)\s*:\s*([^\s\]]+)")
_PLOT = re.compile(r'(?i)plot\s+"-"[^\n]*')
_END_OF_PLOT = re.compile(r"(?i)\n[ \t]*e\s*(?:\n|$)")
# No statement that fills a bin has the last letter of "new".
_DECLARATION = r'w(?<=new)\s+TH1[FD]\s*\(\s*"id\d+"\s*,\s*"([^\n]*)"' + r"\s*,\s*([^\s,()]+)" * 3
_FILLING = re.compile(
    r"findbin\s*+\(([^)]*+)\)\s*+;[^;(]*+(?<=setbincontent)\([^,]*+,([^)]*+)\)\s*+;"
    r"[^;(]*+(?<=setbinerror)\([^,]*+,([^)]*+)\)"
)
_CALL = re.compile(r"findbin|setbincontent|setbinerror")
_FIND_BIN = re.compile(r"(?i)findbin")


def dat(file: Span) -> Iterator[Block]:
    """The histograms of a ``.dat`` file, which has every bin."""
    for title, span in file.blocks(r"HIST[ \t]*=[ \t]*\S+\s+([^\n]*)"):
        yield block(title, span, _dat_bins, closing(span, r"AVG[ \t]*=").start())


def _dat_bins(span: Span, rows_end: int) -> Bins:
    table = span.part(span.start, rows_end).table(3).T
    (made,) = Bins.from_columns([even_edges(table[0])], [table[1]], [table[2]], density=True)
    stated = span.find(_INTEGRAL, "INTEGRAL", rows_end)
    total = float(np.add.reduce(made.values))
    miss = abs(total - span.number(stated))
    if miss > 0.01 * abs(total) and miss > 0.01 * np.abs(made.values).sum():
        raise span.error(
            "the rows do not add up to INTEGRAL, so a row is missing or the histogram is "
            "cumulative. For the latter, use .cumsum() on the plain one",
            stated.start(),
        )
    return made


def gnuplot(file: Span) -> Iterator[Block]:
    """The histograms of a ``.gnu`` file."""
    total = file.number(file.find(TOTAL, "a cross section"))
    end = 0
    for title, span in file.blocks(r'xlabel[ \t]+"([^"\n]*)"'):
        span.end = end = span.find(_END_OF_PLOT, "its last line, e").start()
        yield block(title, span, _gnuplot_bins, total)
    need_no_more(file.part(end, file.end))


def _gnuplot_bins(span: Span, total: float) -> Bins:
    limits = span.find(_RANGE, "its range")
    low, high = span.number(limits, 1), span.number(limits, 2)
    rows = span.part(span.find(_PLOT, "a plot command").end(), span.end).table(3)
    estimate = _lone_width(rows[0], low, high, total) if len(rows) == 1 else None
    width = bin_width(rows[:, 0], low, estimate)
    return place_rows(rows, low, width, (high - low) / width + 1e-3)


def _lone_width(row: Array, low: float, high: float, total: float) -> float | None:
    """The widest bins that have this centre and fill the range, if the row then holds the total."""
    widths = (row[0] - low) / (np.arange(1000) + 0.5)
    counts = (high - low) / widths[widths > 0]
    fitting = widths[widths > 0][np.abs(counts - np.rint(counts)) < 1e-3]
    return next((float(w) for w in fitting if total and 0.6 < w * row[1] / total < 1.6), None)


def macro(file: Span) -> Iterator[Block]:
    """The histograms of a ``.C`` file. It is searched for MCFM's statements, and never run."""
    file = Span.of(file.path, _without_comments(file.text))
    if not file.text[-1000:].rstrip().endswith("}"):
        raise file.cut_off("the macro has no closing brace")
    for declared, span in file.blocks(_DECLARATION):
        yield Block(declared[1].strip(), partial(_macro_bins, span, declared), span)


def _without_comments(text: str) -> str:
    """Without the lines behind ``//``, but for their ends. Few stand below the header."""
    kept, start, place = [], 0, 0
    while (place := text.find("/", place)) >= 0:
        end = text.find("\n", place) + 1 or len(text) + 1
        if (
            text.startswith("//", place)
            and not text[text.rfind("\n", 0, place) + 1 : place].strip()
        ):
            kept.append(text[start:place])
            start = end - 1
        place = end
    return "".join([*kept, text[start:]])


def _macro_bins(span: Span, declared: re.Match[str]) -> Bins:
    count, low, high = (span.number(declared, group) for group in (2, 3, 4))
    if high <= low or count < 1:
        raise span.error("this histogram is declared with no bins, or with an empty range")
    rows, width = _filled(span), (high - low) / count
    try:
        if len(rows) == 1:  # The true width can be a little below the declared one.
            width = (rows[0, 0] - low) / (np.ceil((rows[0, 0] - low) / width - 0.52) + 0.5)
        return place_rows(rows, low, bin_width(rows[:, 0], low, width or None), count)
    except RowError as error:
        raise span.row_error(error, _FIND_BIN) from None


def _filled(span: Span) -> Array:
    """The rows of (centre, content, error) that the statements fill in."""
    body = span.text[span.start : span.end].lower()
    found = _FILLING.findall(body)
    if 2 * len(found) == body.count("setbin"):
        try:
            return parse_table("\n".join(map(" ".join, found)), span.path, columns=3)
        except MhouError:
            pass  # The slow way names the line.
    body = "\n" * (span.line() - 1) + re.sub(r"(?<![ \t])[ \t]++\(", "(", body)
    edited, rows, end = Span.of(span.path, body), [], 0
    for match in [*_FILLING.finditer(body), None]:
        if stray := _CALL.search(body, end, match.start() if match else len(body)):
            raise edited.error("the statements that fill this bin are not MCFM's", stray.start())
        if match:
            rows.append([edited.number(match, group) for group in (1, 2, 3)])
            end = match.end()
    if not rows:
        raise span.error("no statements of MCFM's fill this histogram")
    return np.array(rows)


def root(path: Path) -> list[Block]:
    """The histograms of the ROOT file that the macro makes."""

    def bins(key: str) -> Bins:
        with root_errors(path):
            found = Bins.of(file[key]).from_density()
        return Bins.from_edges(found.axes[0].edges, found.values, found.errors)

    file = open_root(path)
    with root_errors(path):
        keys = sorted(file.keys(recursive=False, cycle=False), key=lambda key: int(key[2:]))
        return [Block(file.title_of(key).strip(), partial(bins, key)) for key in keys]
