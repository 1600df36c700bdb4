"""The numbers of a plain table."""

from __future__ import annotations

import contextlib
import csv
import re
from pathlib import Path
from typing import Any

import numpy as np

from mhou_hep.core import Array, MhouError
from mhou_hep.io import line_number, parse_number, parse_table, read_text

from .header import Header, as_range, cells

_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
_NOT_THOUSANDS = re.compile(r"\d,(?:\d{1,2}|\d{4,})\b")
_DECIMAL_COMMA = re.compile(r"[+-]?\d*,\d+(?:[eE][+-]?\d+)?")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d*)?")
_GROUPED_WITH_COMMA = re.compile(r"[+-]?[1-9]\d{0,2}(?:[. ]\d{3})+,\d+")
_FOOTER = re.compile(r"(?i)(?:total|sum)\b")
# A point that cannot group thousands.
_DECIMAL_POINT = re.compile(r"\.(?:(?!\d{3}\b(?![eE]))|(?<![1-9]\.)(?<!\d\d\.)|(?<=\d{4}\.))")
_GROUPED_BY_POINT = re.compile(r"(?<!\d)\d++\.\d{3}")


def read_rows(path: Path, header: Header) -> tuple[Array, dict[int, Array]]:
    """The low and high edges of each row, and the columns of results by their position."""
    text, start = _below_header(path, header)
    if header.delimiter == ";":
        _need_clear_points(text, start, path, header)
    if len(header.bounds) > 1:
        # Most tables are regular. The others are tidied, which names any bad cell.
        with contextlib.suppress(MhouError, ValueError, csv.Error):
            columns = _regular(_with_points(text, start, header), start, path, header)
            bounds = np.column_stack([columns[i] for i in header.bounds])
            return bounds, {i: columns[i] for i in header.results}
    return _tidied(_rows(text[start:], path, header), path, header)


def line_of_row(path: Path, header: Header, row: int) -> int:
    """The line of a row of `read_rows`."""
    text, start = _below_header(path, header)
    return list(_rows(text[start:], path, header))[row]


def _below_header(path: Path, header: Header) -> tuple[str, int]:
    text, start = read_text(path), 0
    for _ in range(header.line + 1):
        start = text.find("\n", start) + 1
    return text, start


def _regular(text: str, start: int, path: Path, header: Header) -> dict[int, Array]:
    """The columns in use, if all rows have the same number of cells, and numbers in those."""
    used, end = {*header.bounds, *header.results}, len(text.rstrip(' \t\n,;"'))
    end, last = text.find("\n", end) + 1 or len(text), text.rfind("\n", 0, end) + 1
    if _is_footer(cells(text[last:end].strip("\n"), header.delimiter), header):
        end = last
    width = len(header.names)
    if len(used) == width and text.find('"', start, end) < 0:
        with contextlib.suppress(MhouError):
            table = parse_table(
                text, path, start=start, end=end, columns=width, delimiter=header.delimiter
            )
            return dict(enumerate(table.T))
    lines = text[start:end].strip("\n").split("\n")
    if not lines[0].strip() or text.find("#", start, end) >= 0:
        raise ValueError("comments")
    kinds = [(str(i), float if i in used else "U1") for i in range(width)]
    rows = np.loadtxt(lines, kinds, None, header.delimiter, ndmin=1, quotechar='"')
    columns = {i: rows[str(i)].copy() for i in used}
    if len(rows) != len(lines) or not all(map(_is_real, columns.values())):
        raise ValueError("a quote that is not closed, or a number that is not finite")
    return columns


def _is_real(numbers: Array) -> bool:
    """Whether `parse_number` would take them all."""
    return bool((np.abs(numbers) <= 1e100).all())


def _is_footer(row: list[str], header: Header) -> bool:
    """A row of totals, and not a bin whose label only starts with that word."""
    label = next(filter(None, row), "")
    if not (word := _FOOTER.match(label)):
        return False
    has_edges = all(i < len(row) and re.match(r"[\[(+-.\d]", row[i]) for i in header.bounds)
    return not (has_edges and label[word.end() :].strip(" :"))


def _need_clear_points(text: str, start: int, path: Path, header: Header) -> None:
    """Where semicolons separate the cells, 1.500 beside 950 can be a thousand and a half."""
    word = _GROUPED_BY_POINT.search(text, start) if text.find(",", start) < 0 else None
    if word is None or _DECIMAL_POINT.search(text, start):
        return
    rows = (line.split(";") for line in text[start:].split("\n"))
    if any(
        re.fullmatch(r"-?[1-9]\d*", c) for r in rows for i, c in enumerate(r) if i in header.results
    ):
        raise MhouError(
            f'{path}, line {line_number(text, word.start())}: the point in "{word[0]}" can be a '
            "decimal mark or group thousands. Save the table without marks for thousands, and with "
            "the same number of decimals in all cells."
        )


def _with_points(text: str, start: int, header: Header) -> str:
    """The text with decimal points, if it has commas that can be nothing else."""
    if header.delimiter == "," or text.find(",", start) < 0 or text.find(".", start) >= 0:
        return text
    return text.replace(",", ".") if _NOT_THOUSANDS.search(text, start) else text


def _rows(body: str, path: Path, header: Header) -> dict[int, list[str]]:
    """The cells by line number, without blank rows, rules, comments and a row of totals."""
    rows, width = {}, len(header.names)
    for number, line in enumerate(body.split("\n"), header.line + 2):
        if not line.strip(' \t,;-=:"') or line.lstrip().startswith("#"):
            continue
        try:
            row = cells(line if header.delimiter else line.partition("#")[0], header.delimiter)
        except csv.Error as error:
            raise MhouError(f"{path}, line {number}: it has no cells ({error}). Mend it.") from None
        if len(row) > width:
            raise MhouError(
                f"{path}, line {number}: {len(row)} cells stand under {width} names. Name each "
                "column, and quote cells that hold the separator."
            )
        if header.delimiter is None and 1 < len(row) < width and not _FOOTER.match(row[0]):
            raise MhouError(
                f"{path}, line {number}: {len(row)} cells stand under {width} names. Fill the row "
                "or, if names hold blanks, join their words with _."
            )
        rows[number] = row + [""] * (width - len(row))
    if rows and _is_footer(rows[max(rows)], header):
        rows.popitem()
    return rows


def _tidied(
    rows: dict[int, list[str]], path: Path, header: Header
) -> tuple[Array, dict[int, Array]]:
    if not rows:
        raise MhouError(
            f"{path}, line {header.line + 1}: no rows follow the header. Is it cut off?"
        )
    first = rows[min(rows)][header.bounds[0]]
    # An edge with a decimal comma is no range.
    ranged = len(header.bounds) == 1 and as_range(first) and not _DECIMAL_COMMA.fullmatch(first)
    used = [*header.results, *([] if ranged else header.bounds)]
    _ungroup(rows, used)
    commas = _comma_meaning({n: [row[i] for i in used] for n, row in rows.items()}, path)

    def column(i: int, words: dict[int, str]) -> Array:
        with contextlib.suppress(ValueError):
            if (joined := "".join(words.values())).isascii() and "_" not in joined:
                numbers = np.array([word.replace(",", commas) for word in words.values()], float)
                if _is_real(numbers):
                    return numbers
        return np.array([number(word, line, i) for line, word in words.items()])

    def number(word: str, line: int, i: int) -> float:
        place = f'{path}, line {line}, column "{header.names[i]}"'
        if not word:
            raise MhouError(f"{place}: the cell is empty. Fill it, with 0 for an empty bin.")
        if i in header.bounds and re.fullmatch(r"[+-]?inf(inity)?", word.lower()):
            return float(word)
        return parse_number(word.replace(",", commas), place)

    edges = [{line: row[i] for line, row in rows.items()} for i in header.bounds]
    if len(edges) > 1:
        bounds = [column(i, words) for i, words in zip(header.bounds, edges, strict=True)]
    elif not ranged:
        every = column(header.bounds[0], edges[0])
        if len(rows) < 2 or any(rows[max(rows)][i] for i in header.results):
            raise MhouError(
                f"{path}, line {max(rows)}: one column of edges needs a last row with the last "
                "edge alone. Add it, or give the columns low and high."
            )
        rows.popitem()
        bounds = [every[:-1], every[1:]]
    else:
        ranges = {line: as_range(word) for line, word in edges[0].items()}
        if bad := next((line for line, match in ranges.items() if not match), None):
            raise MhouError(f'{path}, line {bad}: "{edges[0][bad]}" is not a bin such as 0-10.')
        bounds = [
            column(header.bounds[0], {line: match[side] for line, match in ranges.items() if match})
            for side in (1, 3)
        ]
        dashes = np.array([match[2] == "--" for match in ranges.values() if match])
        bounds[1] = _signed(bounds[0], bounds[1], dashes, f"{path}, line {max(rows)}")
    results = {i: column(i, {line: row[i] for line, row in rows.items()}) for i in header.results}
    return np.transpose(bounds), results


def _ungroup(rows: dict[int, list[str]], used: list[int]) -> None:
    """Turn 1.200,5 and 1 200,5 into 1200,5. A point in any other number stays, and is refused."""
    for row in rows.values():
        for i in used:
            if "," in row[i] and _GROUPED_WITH_COMMA.fullmatch(row[i]):
                row[i] = row[i].replace(".", "").replace(" ", "")


def _signed(low: Array, high: Array, dashes: Any, place: str) -> Array:
    """The high edges. Two dashes in "-2--1" are a dash and a sign, or LaTeX's long dash."""
    unclear = dashes & (low < -high) & (high > 0)
    if unclear[-1]:
        raise MhouError(
            f"{place}: the last bin can end at {-high[-1]:g} or at {high[-1]:g}. Write it as "
            f'"{low[-1]:g} to {-high[-1]:g}".'
        )
    return np.where(unclear & (np.roll(low, -1) == -high), -high, high)


def _comma_meaning(rows: dict[int, list[str]], path: Path) -> str:
    """What stands for a comma in a number: a decimal point, or nothing if it groups thousands."""
    words = {w: n for n, row in rows.items() for w in row if "," in w and w[0] not in "[("}
    if not words:
        return ","
    points = any("." in word for row in rows.values() for word in row)
    unclear = all(map(_THOUSANDS.fullmatch, words))
    if not unclear and not points and all(map(_DECIMAL_COMMA.fullmatch, words)):
        return "."
    if all(map(_GROUPED.fullmatch, words)) and (not unclear or any("." in w for w in words)):
        return ""
    word, line = next(iter(words.items()))
    raise MhouError(
        f'{path}, line {line}: the comma in "{word}" can be a decimal mark or group thousands. '
        "Save the table with decimal points, and without marks for thousands."
    )
