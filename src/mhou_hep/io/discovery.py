"""Finding the reader of each file, and gathering the records of a run."""

from __future__ import annotations

import contextlib
import functools
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import takewhile
from operator import eq
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from mhou_hep import registry
from mhou_hep.core.errors import MhouError, MhouWarning, warn
from mhou_hep.core.orders import ORDER_PATTERN, as_order
from mhou_hep.core.points import CENTRAL, Point, as_point
from mhou_hep.histograms.prediction import Prediction
from mhou_hep.histograms.saved import SavedFile
from mhou_hep.histograms.slots import Slot
from mhou_hep.histograms.units import as_unit

from .paths import File, Paths, find_files
from .pattern import Pattern, labelled
from .record import NotAPrediction, Reader, Record
from .text import in_view, read_text

#: The order that the user gave to files and, if any, the scale point.
Label: TypeAlias = tuple[str, Point | str | None]
_ORDER = re.compile(rf"(?i)(?<![a-z0-9]){ORDER_PATTERN}(?![a-z])")


class _UnknownFormat(NotAPrediction):
    """No reader recognises the file."""


@dataclass
class Discovery:
    """Reads files, and keeps their records, the saved predictions, and what it passed over."""

    format: str | None = None
    pattern: Pattern | None = None
    options: Mapping[str, Any] = field(default_factory=dict)
    progress: Callable[[list[File]], Iterable[File]] = iter
    records: list[Record] = field(default_factory=list)
    saved: dict[str, list[tuple[File, Callable[[], Prediction]]]] = field(default_factory=dict)
    skipped: dict[Path, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for failure in registry.failures():
            warn(failure)
        self._readers: dict[str, Reader] = registry.provided("mhou_readers")
        self._unused = set(self.options)
        self._given: dict[tuple[Path, str], Label] = {}
        if self.format is not None and self.format not in self._readers:
            raise MhouError(f'There is no format "{self.format}". Use one of: {self._formats}.')
        known = {option for reader in self._readers.values() for option in reader.options}
        if unknown := self._unused - known:
            raise MhouError(
                f"There is no option {', '.join(sorted(unknown))}. Those of the readers are: "
                f"{', '.join(sorted(known)) or 'none'}."
            )

    @property
    def _formats(self) -> str:
        return ", ".join(sorted(self._readers))

    def add(self, paths: Paths, slot: Label | None = None) -> None:
        """Read ``paths``. ``slot`` is the order and scale point that the user gave them."""
        files = find_files(paths)
        before = len(self.records), len(self.saved)
        blank: list[Path] = []
        unknown: list[Path] = []
        for file in self.progress(files):
            try:
                with contextlib.ExitStack() as stack:
                    self._add(file, _look(file, stack, blank), slot)
            except NotAPrediction as error:
                if file.named and len(files) == 1:
                    raise
                unknown += [file.path] * isinstance(error, _UnknownFormat)
                self.skipped[file.path] = str(error).removeprefix(str(file.path)).lstrip(": ")
                if file.named and file.path.suffix in {r.source.suffix for r in self.records}:
                    warn(f"Passed over {error}")
        for lost in _lost_parts(blank, unknown, self.records[before[0] :]):
            raise MhouError(
                f"{lost} looks like a part of this run, but {self.skipped[lost]} "
                "Restore it, or remove it to go on without."
            )
        if before == (len(self.records), len(self.saved)):
            reasons = [f"{f.path}: {self.skipped[f.path]}" for f in files if f.path in self.skipped]
            shown = list({reason.partition(": ")[2]: reason for reason in reasons}.values())[:4]
            name = paths if isinstance(paths, str | os.PathLike) else "the given files"
            what = f"no {slot[0]} results" if slot else "no predictions"
            raise MhouError("\n  ".join([f"There are {what} in {name}.", *shown]))

    def add_labelled(self, mapping: Mapping[Any, Paths]) -> None:
        """Read files to which the user has given orders and scale points."""
        singles, slots = True, [Slot.of(key) for key in mapping]
        for (order, point), paths in zip(slots, mapping.values(), strict=True):
            # An order's only key can stand for runs at several scales.
            alone = point == CENTRAL and sum(slot.order == order for slot in slots) == 1
            before = len(self.records)
            self.add(paths, (order, None if alone else point))
            new = [record for record in self.records[before:] if not record.aside]
            singles &= len({r.name for r in new}) == 1 and all(r.key for r in new)
        if not self.records:
            raise MhouError('The mapping is empty. Give files by order: {"LO": "a.top", ...}.')
        if singles:  # One object for each key: they belong together, whatever they are called.
            name = next(record.name for record in reversed(self.records) if not record.aside)
            self.records = [replace(record, name=name) for record in self.records]

    def finish(self) -> None:
        """Refuse options that no reader of these files took."""
        if self._unused:
            raise MhouError(f"The option {', '.join(sorted(self._unused))} is for another format.")

    def _add(self, file: File, start: str, slot: Label | None) -> None:
        path, pattern = file.path, self.pattern
        if saved := SavedFile.find(path, start, read_text):
            if saved.content != "predictions" or slot or (pattern and not file.named):
                raise NotAPrediction(
                    f"{path}: it holds {saved.content} that mhou-hep wrote. Only saved predictions "
                    "can be opened, and those without a mapping or a pattern."
                )
            for name, load in saved.loaders().items():
                self.saved.setdefault(name, []).append((file, load))
            return
        if pattern and not file.named and _for_other_files(pattern, path):
            raise NotAPrediction(f"{path}: it does not match the pattern {pattern}.")
        found = [_standard(record, path) for record in self._read(path, start)]
        if file.within:
            found = _within(found, file.within, relabel=slot is not None)
        kept: Iterable[Record | None] = found
        if pattern:
            kept = (pattern.apply(record, path) for record in found)
        if slot:
            kept = (r and labelled(r, order=slot[0], scale=slot[1]) for r in kept)
        records = [record for record in kept if record]
        if not records:
            example = f', such as "{found[0].key}",' if found and found[0].key else ""
            reason = f"neither it nor its histograms{example} match the pattern {pattern}"
            raise NotAPrediction(
                f"{path}: {reason if found and pattern else 'it has no such histograms'}."
            )
        if slot and not pattern and not any(record.order for record in found):
            self._need_one_order(file, slot)
        self.records += records

    def _need_one_order(self, file: File, slot: Label) -> None:
        """The same numbers at two orders would pass for a series that has converged."""
        first = self._given.setdefault((file.path.resolve(), file.within), slot)
        if first[0] != slot[0]:
            raise MhouError(
                f"{file.path} is given as {first[0]} and as {slot[0]}. Mend the mapping."
            )

    def _read(self, path: Path, start: str) -> list[Record]:
        reader = self._reader(path, start)
        options = {key: self.options[key] for key in reader.options if key in self.options}
        self._unused -= options.keys()
        try:
            with np.errstate(over="raise"):
                return list(reader.read(path, **options))
        except (FloatingPointError, OverflowError):
            raise MhouError(f"{path} holds a number too large to be real. Mend it.") from None
        except MhouError as error:
            if str(path) in str(error):
                raise
            raise type(error)(f"{path}: {error}") from None
        except MhouWarning:  # The user has turned warnings into errors.
            raise
        except Exception as error:  # A third-party reader can fail in any way.
            raise MhouError(
                f'{path}: the reader "{reader.name}" failed ({type(error).__name__}: {error}).'
            ) from error

    def _reader(self, path: Path, start: str) -> Reader:
        readers = [self._readers[self.format]] if self.format else self._readers.values()
        claims = [r for r in readers if not r.fallback and _recognises(r, path)]
        claims = claims or [r for r in readers if r.fallback and _recognises(r, path)]
        if len(claims) > 1:
            names = " and ".join(f'"{name}"' for name, r in self._readers.items() if r in claims)
            raise MhouError(
                f"{path}: the readers {names} both claim it. Choose with format= (--format)."
            )
        if claims:
            return claims[0]
        if start.startswith("\ufffd\ufffd") and "\0" in start:
            raise _UnknownFormat(f"{path}: it is binary or UTF-16 text. Save text as UTF-8.")
        formats = self.format or self._formats
        raise _UnknownFormat(f"{path}: its content has none of the formats ({formats}).")


def _look(file: File, stack: contextlib.ExitStack, blank: list[Path]) -> str:
    """The head of a file. One that is empty or cannot be read is added to ``blank``."""
    try:
        if (start := stack.enter_context(in_view(file.path))).strip():
            return start
        reason = f"{file.path}: the file is empty."
    except MhouError as error:
        reason = str(error)
    blank.append(file.path)
    raise NotAPrediction(reason)


def _lost_parts(blank: list[Path], unknown: list[Path], records: list[Record]) -> Iterator[Path]:
    """Files that cannot be read, but are named like those of the run: a killed job leaves these."""
    sources = {record.source for record in records} if blank or unknown else set()
    names = list({source.name for source in sources})[:2000] if blank else []
    for path in blank:
        for name in (name for name in names if name.endswith(path.suffix)):
            ends = (map(eq, name, path.name), map(eq, name[::-1], path.name[::-1]))
            common = sum(sum(takewhile(bool, same)) for same in ends)
            if path.suffix and common - len(path.suffix) >= len(path.stem) / 2:
                yield path
    # Logs and cards have unknown formats too, so only the order may differ in these names.
    suffixes = tuple({path.suffix for path in unknown})
    texts = (text for text in map(str, sources) if text.endswith(suffixes))
    run = {_ORDER.sub("*", text) for text in texts}
    yield from (path for path in unknown if _ORDER.sub("*", str(path)) in run)


def _within(records: list[Record], part: str, *, relabel: bool) -> list[Record]:
    """The object of that name, or else the objects in that folder or with that prefix."""
    if exact := [record for record in records if record.key == part]:
        unnamed: dict[str, Any] = {"order": None, "scale": None, "notes": ()} if relabel else {}
        return [replace(exact[0], aside=False, **unnamed)]
    inside = [record for record in records if record.key.startswith(f"{part}/")]
    inside = inside or [record for record in records if record.key.startswith(f"{part}_")]
    return inside if any(not r.aside for r in inside) else [replace(r, aside=False) for r in inside]


def _recognises(reader: Reader, path: Path) -> bool:
    try:
        return reader.recognises(path)
    except MhouError:
        raise
    except Exception as error:  # One broken plugin must not stop the rest.
        warn(f'The reader "{reader.name}" is broken ({type(error).__name__}), and is left out.')
        return False


def _for_other_files(pattern: Pattern, path: Path) -> bool:
    """Whether the pattern spells out this file's suffix, and yet does not match the file."""
    suffix = path.suffix.lower()
    about_files = suffix and all(t.lower().endswith(suffix) for t in pattern.templates)
    return bool(about_files) and pattern.match(path.absolute().as_posix()) is None


def _standard(record: Record, path: Path) -> Record:
    """With the file filled in, and the order, point and unit spelt in the standard way."""
    scale = record.scale
    hashable = scale if isinstance(scale, tuple | str | None) else as_point(scale)
    order, point, unit = _spelt(record.order, hashable, record.unit)
    return record.evolve(source=path, order=order, scale=point, unit=unit)


@functools.lru_cache(maxsize=256)
def _spelt(order: str | None, scale: Any, unit: str | None) -> tuple[Any, ...]:
    point = scale if isinstance(scale, str | None) else as_point(scale)
    return None if order is None else as_order(order), point, as_unit(unit)
