"""Text files and the tables of numbers in them, for every reader."""

from __future__ import annotations

import contextlib
import functools
import gzip
import math
import os
import re
import zlib
from collections.abc import Iterator, Sequence
from contextvars import ContextVar
from io import BufferedIOBase
from pathlib import Path

import numpy as np

from mhou_hep.core.arrays import Array
from mhou_hep.core.errors import MhouError
from mhou_hep.histograms.axes import edge_tolerance

#: The most bytes that a text file may hold, after decompression.
MOST_BYTES = 1_000_000_000
#: No number is larger, so that squares and products stay finite.
LARGEST = 1e100
_UNMEASURED = 1 << 27  # bytes of a gzipped file that are read without measuring it first
_HEAD = 16384
_in_view: ContextVar[tuple[Path | None, str]] = ContextVar("in_view", default=(None, ""))
# Fortran writes a D for double precision, and drops the letter before a three-digit exponent.
_BARE_EXPONENT = re.compile(r"(\.\d+)([+-]\d{3})\b")
_CHUNK = 1 << 17  # characters that are parsed at once: they stay in the processor's cache
_MOST_KEPT_BINS = 1000


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[BufferedIOBase]:
    try:
        with gzip.open(path) if _is_gzipped(path) else open(path, "rb") as file:  # noqa: PTH123
            yield file
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise MhouError(
            f"{path}: it cannot be read ({reason}). Copy it again, or leave it out."
        ) from None


def _is_gzipped(path: Path) -> bool:
    return str(path).lower().endswith(".gz")


def _decoded(data: bytes) -> str:
    """As a file in text mode gives it, in a third of the time."""
    text = data.decode("utf-8-sig", errors="replace")
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def read_text(path: Path) -> str:
    """The text of a UTF-8 file, which can be gzipped, with plain line ends and no BOM."""
    with _opened(path) as file:
        size = os.fstat(file.fileno()).st_size
        if _is_gzipped(path):
            if len(data := file.read(_UNMEASURED)) < _UNMEASURED:
                return _decoded(data)
            # Only unpacking tells the size, and nothing is kept until that is known.
            size, data = _UNMEASURED, b""
            while size <= MOST_BYTES and (more := len(file.read(1 << 20))):
                size += more
            file.seek(0)
        if size > MOST_BYTES:
            raise MhouError(f"{path} is larger than the limit of {MOST_BYTES:g} bytes. Split it.")
        return _decoded(file.read())


def head(path: Path) -> str:
    """The first 16 kB of `read_text`. All readers that look at one file share one read."""
    known, text = _in_view.get()
    if known is path:
        return text
    with _opened(path) as file:
        return _decoded(file.read(_HEAD))


@contextlib.contextmanager
def in_view(path: Path) -> Iterator[str]:
    """Give the `head` of a file, and keep it while the readers look at that file."""
    token = _in_view.set((path, text := head(path)))
    try:
        yield text
    finally:
        _in_view.reset(token)


def line_number(text: str, offset: int) -> int:
    """The line, counted from 1, that holds ``text[offset]``."""
    return text.count("\n", 0, offset) + 1


def parse_number(word: str, place: object) -> float:
    """One number of at most 1e100 in size, in C or Fortran notation. An error names ``place``."""
    number = _float(word) if "_" not in word and word.isascii() else None
    if number is not None and abs(number) <= LARGEST:
        return number
    if number is not None and math.isfinite(number):
        cause = "is too large to be real. Mend that line"
    elif number is not None:
        cause = "is not finite, so the run has failed there. Run it again"
    elif word and set(word) == {"*"}:
        cause = "is a number that overflowed its Fortran field. Write the file with a wider format"
    else:
        cause = "is not a number. Mend that line"
    raise MhouError(f'{place}: "{word[:40]}" {cause}.')


def _float(word: str) -> float | None:
    for spell in (str, _all_exponents):
        try:
            return float(spell(word))
        except ValueError:
            continue
    return None


def parse_table(
    text: str,
    path: Path,
    *,
    start: int = 0,
    end: int | None = None,
    columns: int | Sequence[int] | None = None,
    delimiter: str | None = None,
    comment: str = "#",
) -> Array:
    """The rows of numbers in ``text[start:end]``, shaped (rows, columns).

    ``text`` is the whole file, so that errors can name the line. Blank lines and ``#`` comments
    are passed over. ``columns`` is the number of columns needed, or the numbers that are allowed.
    Blanks separate the numbers, unless a ``delimiter`` does. ``comment`` ends a row.

    >>> parse_table("# x y\\n1 0.25D+01\\n2 0.1-100\\n", Path("a.dat"), columns=2)
    array([[1.0e+000, 2.5e+000], [2.0e+000, 1.0e-101]])
    """
    end = len(text) if end is None else end
    allowed = [columns] if isinstance(columns, int) else columns
    tables, place = [], start
    while place < end:
        stop = text.find("\n", place + _CHUNK, end) + 1 or end
        chunk = text[place:stop]
        if _row(comment).search(chunk):
            if (table := _numbers(chunk, allowed, delimiter, comment)) is None:
                first = line_number(text, place)
                raise _table_error(chunk, path, first, allowed, delimiter, comment)
            tables.append(table)
            allowed = [table.shape[1]]
        place = stop
    if not tables:
        raise MhouError(
            f"{path}, line {line_number(text, start)}: a table has no rows. Is the file cut off?"
        )
    return tables[0] if len(tables) == 1 else np.concatenate(tables)


@functools.cache
def _row(comment: str) -> re.Pattern[str]:
    return re.compile(rf"(?m)^[^\S\n]*[^\s{re.escape(comment)}]")


def _plain_exponents(text: str) -> str:
    return text.replace("D", "E").replace("d", "e") if "D" in text or "d" in text else text


def _all_exponents(text: str) -> str:
    return _BARE_EXPONENT.sub(r"\1E\2", _plain_exponents(text))


def _numbers(
    block: str, allowed: Sequence[int] | None, delimiter: str | None, comment: str
) -> Array | None:
    """The table, if it is sound. The second spelling is slow, and rarely needed."""
    comments = comment if comment in block else None  # numpy is quicker without
    for spell in (_plain_exponents, _all_exponents):
        try:
            table = np.loadtxt(
                spell(block).split("\n"), ndmin=2, delimiter=delimiter, comments=comments
            )
        except ValueError:
            continue
        # The first test is quicker. NaN fails both.
        sound = np.vdot(table, table) <= LARGEST**2 or np.abs(table).max() <= LARGEST
        return table if sound and (allowed is None or table.shape[1] in allowed) else None
    return None


def _table_error(
    block: str,
    path: Path,
    first: int,
    allowed: Sequence[int] | None,
    delimiter: str | None,
    comment: str,
) -> MhouError:
    """Find the row that numpy refused."""
    for number, line in enumerate(block.split("\n"), first):
        if not (row := line.partition(comment)[0]).strip():
            continue
        words = row.split(delimiter)
        for word in words:
            parse_number(word.strip(), f"{path}, line {number}")
        if allowed is not None and len(words) not in allowed:
            return MhouError(
                f"{path}, line {number}: {len(words)} numbers stand where "
                f"{' or '.join(map(str, allowed))} are needed. Is the file cut off or edited?"
            )
        allowed = [len(words)]
    return MhouError(f"{path}, line {first}: the table cannot be read as numbers.")


def join_edges(low: Array, high: Array) -> Array:
    """The edges of bins that follow each other without a gap."""
    low, high = np.asarray(low, float), np.asarray(high, float)
    if low.size > _MOST_KEPT_BINS:
        return _joined(low, high)
    return _joined_once(low.tobytes(), high.tobytes()).copy()


@functools.lru_cache(maxsize=512)
def _joined_once(low: bytes, high: bytes) -> Array:
    """All orders and scales of a run repeat the same edges."""
    return _joined(np.frombuffer(low), np.frombuffer(high))


def _joined(low: Array, high: Array) -> Array:
    edges = np.concatenate((low, high[-1:]))
    widths = edges[1:] - edges[:-1]
    if not (narrowest := widths[widths.argmin()]) > 0:
        raise MhouError(f"the edges do not increase at bin {np.argmin(widths > 0)}")
    gaps = edges[1:] - high
    if np.count_nonzero(gaps) and (off := np.abs(gaps) > edge_tolerance(edges)[1:]).any():
        i = int(np.argmax(off))
        raise MhouError(
            f"bin {i} ends at {high[i]:g}, but the next starts at {low[i + 1]:g}. Is a row missing?"
        )
    edges[np.abs(edges) < 1e-9 * narrowest] = 0.0  # Such an edge often comes with rounding noise.
    return edges
