"""What the readers of tables in columns have in common."""

from __future__ import annotations

import functools
import math
import re
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from mhou_hep.core import CENTRAL, ORDER_PATTERN, MhouError, Point
from mhou_hep.histograms import Bins
from mhou_hep.io import find_scale, join_edges, parse_scale, read_text

Array: TypeAlias = NDArray[np.float64]
#: A regular expression for a number in C or Fortran notation.
NUMBER = r"[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eEdD][+-]?\d+)?"
#: The name of an order as a word within a longer name.
ORDER = re.compile(rf"(?i)(?<![a-z0-9]){ORDER_PATTERN}(?![a-z0-9])")
_T = TypeVar("_T")
_CLOCK_TICK = 20_000_000  # ns, within which two changes of a file can get the same time
_SETTING = re.compile(r"(?m)^[ \t]*(\w[\w-]*)(?:[ \t]*=[ \t]*|[ \t]+)([^\s#!]+)")


class Shared:
    """Histograms that come from one table, which is parsed when the first of them is needed."""

    def __init__(self, parse: Callable[..., Sequence[Bins]], *arguments: Any) -> None:
        self._parse = functools.partial(parse, *arguments)
        self._parsed: Sequence[Bins] = ()

    def _take(self, index: int) -> Bins:
        self._parsed = self._parsed or self._parse()
        return self._parsed[index]

    def __getitem__(self, index: int) -> Callable[[], Bins]:
        return functools.partial(self._take, index)


def grid(bounds: Array) -> tuple[list[Array], NDArray[np.intp] | slice]:
    """From rows of (low, high) for each axis: the edges, and the rows in the order of the bins."""
    lows, highs = bounds.T[0::2], bounds.T[1::2]
    if len(lows) == 1 and (lows[0, 1:] > lows[0, :-1]).all():
        return [join_edges(lows[0], highs[0])], slice(None)
    distinct = [np.unique(low) for low in lows]
    shape = [low.size for low in distinct]
    if math.prod(shape) == len(bounds):
        places = [np.searchsorted(*pair) for pair in zip(distinct, lows, strict=True)]
        rows = np.full(len(bounds), -1)
        rows[np.ravel_multi_index(places, shape)] = np.arange(len(bounds))
        ends = [np.empty(size) for size in shape]
        for end, place, high in zip(ends, places, highs, strict=True):
            end[place] = high
        if rows.min() >= 0 and all(map(np.array_equal, map(np.take, ends, places), highs)):
            return list(map(join_edges, distinct, ends)), rows
    raise MhouError(
        f"its {len(bounds)} rows do not fill a grid of {' x '.join(map(str, shape))} bins once "
        "each. Is the file cut off, or a row missing or repeated?"
    )


def totals(values: Iterable[float], errors: Iterable[float]) -> list[Bins]:
    """Cross sections without a distribution, each as one bin from 0 to 1."""
    return [Bins.from_edges([0, 1], [v], [e]) for v, e in zip(values, errors, strict=True)]


def need_whole_last_row(text: str, path: Path) -> None:
    """Refuse a table of fixed width that ends within its last row."""
    *_, before, last = ["", *text[-2000:].split("\n")]
    if last.strip() and len(last) < len(before.rstrip()) and not re.search("[a-df-z#]", before):
        raise MhouError(f"{path} is cut off in its last row. Copy it again.")


def stem(path: Path) -> str:
    """The name of a file without its suffix, and without ``.gz``."""
    return Path(path.stem).stem if path.suffix.lower() == ".gz" else path.stem


def named_factors(name: str) -> dict[str, Any]:
    """The `Record` fields for a separate run whose name has a label such as ``muR2_muF1``."""
    label = find_scale(name.replace("\N{GREEK SMALL LETTER MU}", "mu"))
    return run_factors(label.point) if label and isinstance(label.point, tuple) else {}


def run_factors(factors: Point) -> dict[str, Any]:
    """The `Record` fields for a separate run with these factors on muR and muF."""
    return {"mu": factors, "scale": CENTRAL if factors == CENTRAL else None}


def given_points(scales: Any) -> list[Point | None]:
    """The option ``scales=``: a pair, a label, or None for each column or file."""
    try:
        points = [None if entry is None else _point(entry) for entry in scales]
    except (TypeError, ValueError):
        points = []
    known = [point for point in points if point]
    if CENTRAL not in known or len(set(known)) < len(known):
        raise MhouError(
            f"scales={scales!r} must list different factors (muR, muF), among them (1, 1), as in "
            "[(1, 1), (0.5, 0.5), (2, 2)]. None leaves an entry out."
        )
    return points


def _point(entry: Any) -> Point:
    if isinstance(entry, str):
        label = parse_scale(entry)
        entry = label.point if label and not label.rest else ()
    mur, muf = map(float, entry)
    if not (0 < mur < math.inf and 0 < muf < math.inf):
        raise ValueError(entry)
    return mur, muf


def stamp(path: Path) -> tuple[int, int] | None:
    """What changes when a file or folder does, as a key for caches. None if it is not there."""
    try:
        status = path.stat()
    except OSError:
        return None
    now, changed = time.time_ns(), status.st_mtime_ns
    return now if abs(now - changed) < _CLOCK_TICK else changed, status.st_size


def settings(card: Path) -> Mapping[str, str]:
    """The ``key = value`` or ``key value`` lines of an input card, with keys in lower case."""
    state = stamp(card)
    return _settings(card, state) if state and card.is_file() else {}


@functools.lru_cache(maxsize=256)
def _settings(card: Path, _state: object) -> Mapping[str, str]:
    return {key.lower(): value for key, value in reversed(_SETTING.findall(read_text(card)))}


def per_folder(find: Callable[[Path], _T]) -> Callable[[Path], _T]:
    """Keep what ``find`` makes of a folder until a file is added to it or removed."""
    cached = functools.lru_cache(maxsize=16)(lambda folder, _state: find(folder))
    return lambda folder: cached(folder.absolute(), stamp(folder))


def files_in(folder: Path, suffix: str) -> list[Path]:
    """The files with this suffix, gzipped or not, without hidden ones."""
    found = (file for end in (suffix, f"{suffix}.gz") for file in folder.glob(f"[!.]*{end}"))
    return sorted(filter(Path.is_file, found))
