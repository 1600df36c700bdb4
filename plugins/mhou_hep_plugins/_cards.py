"""The settings of a run: in the header of a result, or in the input cards beside it."""

from __future__ import annotations

import functools
import re
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from mhou_hep.core import MhouError
from mhou_hep.io import parse_number

from ._spans import Span

_T = TypeVar("_T")
_CLOCK_TICK = 20_000_000  # ns, within which two changes of a file can get the same time
#: A line ``key = value`` or ``key value``.
SETTING = re.compile(r"(?m)^[ \t]*(?P<key>\w[\w-]*)(?:[ \t]*=[ \t]*|[ \t]+)(?P<value>[^\s#!]+)")


class Settings(dict[str, str]):
    """The first value of each key, in lower case, from a pattern with the groups key and value."""

    def __init__(self, span: Span, pattern: re.Pattern[str] = SETTING) -> None:
        found = list(pattern.finditer(span.text, span.start, span.end))
        self._span = span
        self._matches = {" ".join(match["key"].lower().split()): match for match in found[::-1]}
        super().__init__({key: match["value"].strip() for key, match in self._matches.items()})

    def error(self, key: str, problem: str) -> MhouError:
        """An error at the line of a key."""
        line = self._span.line(self._matches[key].start("key"))
        return MhouError(f"{self._span.path}, line {line}: {problem}")

    def required(self, key: str) -> str:
        """A value that must be there."""
        if key not in self:
            raise MhouError(f'{self._span.path} has no line for "{key}". Is it cut off or edited?')
        return self[key]

    def number(self, key: str, *, positive: bool = False) -> float:
        """A number that must be there."""
        word = self.required(key)
        try:
            number = parse_number(word, key)
        except MhouError as error:
            raise self.error(key, str(error)) from None
        if positive and number <= 0:
            raise self.error(key, f"{key} is {number:g}, and must be positive. Mend that line.")
        return number


def stamp(path: Path) -> tuple[int, int] | None:
    """What changes when a file or folder does, as a key for caches. None if it is not there."""
    try:
        status = path.stat()
    except OSError:
        return None
    now, changed = time.time_ns(), status.st_mtime_ns
    return now if abs(now - changed) < _CLOCK_TICK else changed, status.st_size


def per_file(read: Callable[[Path], _T]) -> Callable[[Path], _T]:
    """Keep what ``read`` makes of a file, or of a folder's list of files, until that changes."""
    cached = functools.lru_cache(maxsize=64)(lambda path, _state: read(path))
    return lambda path: cached(path.absolute(), stamp(path))


@per_file
def settings(card: Path) -> Settings:
    """The settings of an input card. There are none if it is not there."""
    return Settings(Span.of(card, None if card.is_file() else ""))


def files_in(folder: Path, suffix: str) -> list[Path]:
    """The files with this suffix, gzipped or not, without hidden ones."""
    found = (file for end in (suffix, f"{suffix}.gz") for file in folder.glob(f"[!.]*{end}"))
    return sorted(filter(Path.is_file, found))
