"""The numbers of a plain table."""

from __future__ import annotations

import contextlib
import csv
import re
from pathlib import Path

import numpy as np

from mhou_hep.core import MhouError
from mhou_hep.io import parse_number, parse_table, read_text

from .._columns import Array
from .header import RANGE, Header, cells

_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
_NOT_THOUSANDS = re.compile(r"\d,(?:\d{1,2}|\d{4,})\b")
_DECIMAL_COMMA = re.compile(r"[+-]?\d*,\d+(?:[eE][+-]?\d+)?")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d*)?")
_FOOTER = re.compile(r"(?i)(?:total|sum)\b")


def read_rows(path: Path, header: Header) -> tuple[Array, dict[int, Array]]:
    """The low and high edges of each row, and the columns of results by their position."""
    text, start = read_text(path), 0
    for _ in range(header.line + 1):
        start = text.find("\n", start) + 1
    if len(header.bounds) > 1:
        # Most tables hold nothing but numbers. The others are tidied, which names any bad cell.
        with contextlib.suppress(MhouError):
            table = parse_table(
                _with_points(text, start, header),
                path,
                start=start,
                columns=len(header.names),
                delimiter=header.delimiter,
            )
            return table[:, header.bounds], {i: table[:, i] for i in header.results}
    try:
        rows = _rows(text[start:], path, header)
    except csv.Error as error:
        raise MhouError(f"{path} cannot be split into cells ({error}). Mend it.") from None
    return _tidied(rows, path, header)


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
        row = cells(line if header.delimiter else line.partition("#")[0], header.delimiter)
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
    if rows and _FOOTER.match(next(filter(None, rows[max(rows)]), "")):
        rows.popitem()
    return rows


def _tidied(
    rows: dict[int, list[str]], path: Path, header: Header
) -> tuple[Array, dict[int, Array]]:
    used = [*header.bounds, *header.results]
    commas = _comma_meaning({n: [row[i] for i in used] for n, row in rows.items()}, path)

    def column(i: int, words: dict[int, str]) -> Array:
        with contextlib.suppress(ValueError):
            if (joined := "".join(words.values())).isascii() and "_" not in joined:
                numbers = np.array([word.replace(",", commas) for word in words.values()], float)
                if np.isfinite(numbers).all():
                    return numbers
        return np.array([number(word, line, i) for line, word in words.items()])

    def number(word: str, line: int, i: int) -> float:
        place = f'{path}, line {line}, column "{header.names[i]}"'
        if not word:
            raise MhouError(f"{place}: the cell is empty. Fill it, with 0 for an empty bin.")
        if i in header.bounds and word.lower().lstrip("+-") in ("inf", "infinity"):
            return float(word)
        return parse_number(word.replace(",", commas), place)

    edges = [{line: row[i] for line, row in rows.items()} for i in header.bounds]
    if len(edges) > 1:
        bounds = [column(i, words) for i, words in zip(header.bounds, edges, strict=True)]
    elif not edges[0] or not RANGE.fullmatch(next(iter(edges[0].values()))):
        every = column(header.bounds[0], edges[0])
        if len(rows) < 2 or any(rows[max(rows)][i] for i in header.results):
            raise MhouError(
                f"{path}: one column of edges needs a last row with the last edge alone. "
                "Add it, or give the columns low and high."
            )
        rows.popitem()
        bounds = [every[:-1], every[1:]]
    else:
        ranges = {line: RANGE.fullmatch(word) for line, word in edges[0].items()}
        if bad := next((line for line, match in ranges.items() if not match), None):
            raise MhouError(f'{path}, line {bad}: "{edges[0][bad]}" is not a bin such as 0-10.')
        bounds = [
            column(header.bounds[0], {line: match[side] for line, match in ranges.items() if match})
            for side in (1, 2)
        ]
    if not rows:
        raise MhouError(f"{path} has no rows under its header. Is it cut off?")
    results = {i: column(i, {line: row[i] for line, row in rows.items()}) for i in header.results}
    return np.transpose(bounds), results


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
