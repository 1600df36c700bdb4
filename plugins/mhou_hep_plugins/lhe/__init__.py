"""Les Houches event files, plain or gzipped.

They are rarely well-formed XML, so they are scanned for tags as bytes, a block at a time.
"""

from __future__ import annotations

import gzip
import re
import zlib
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Literal, NoReturn

import numpy as np

from mhou_hep import MhouError, Reader, hookimpl
from mhou_hep.events import Chunk, EventSource, Header, Options, need_branches, weights_from_table
from mhou_hep.io import NotAPrediction, find_scale, head, line_number, parse_number

from ._block import BRANCHES, ID, Block, without_comments

#: The most bytes in the header, and in one event.
LARGEST_HEADER, LARGEST_EVENT = 1 << 26, 1 << 23
_BLOCK = 1 << 20
_DECLARED = re.compile(r"(?i)<weight(?:info)?\s([^<>]*)>([^<]*)")
_INIT = re.compile(r"(?i)<init(?:\s[^<>]*)?>([^<]*)")
_INIT_END = re.compile(rb"(?i)</init\s{0,99}>")
_EVENT_END = re.compile(rb"(?is).*</event\s{0,99}>")
_FILE_END = re.compile(rb"(?i)</LesHouchesEvents\s{0,99}>")
_NORM = re.compile(r"(?im)^[ \t]*['\"]?(\w+)['\"]?[ \t]*=[ \t]*event_norm\b")


@hookimpl
def mhou_event_sources() -> list[EventSource]:
    """Les Houches event files."""
    return [EventSource("lhe", _recognises, read, description="Les Houches event files")]


@hookimpl
def mhou_readers() -> list[Reader]:
    """A reader that only tells the way."""
    return [Reader("lhe", _recognises, _refuse, description="Les Houches events, for mhou fill")]


def _recognises(path: Path) -> bool:
    return "<leshouchesevents" in head(path).lower()


def _refuse(path: Path) -> NoReturn:
    raise NotAPrediction(
        f"{path} holds events, not histograms. Fill some with mhou_hep.scale_weights and "
        "mhou_hep.fill, or with `mhou fill`."
    )


def read(path: Path, options: Options, branches: Collection[str], _size: int) -> Iterator[Chunk]:
    """The events of a file, a megabyte at a time."""
    for name in ("nominal", "tree", "branch"):
        if getattr(options, name) is not None:
            raise MhouError(f"{name}= does not apply to an LHE file. Leave it out.")
    need_branches(branches, BRANCHES)
    pieces = _pieces(path)
    text = bytes(next(pieces)[0]).decode(errors="replace")
    header, declared = _header(text, path), _declared(text, path)
    if isinstance(options.labels, Mapping):
        if unknown := options.labels.keys() - declared.keys():
            raise MhouError(f"No weight has the id {unknown.pop()!r}. Mend labels=.")
        choice = options.choose([options.labels.get(name, "?") for name in declared])
    elif options.labels is not None:
        choice = options.layout(len(declared))
    else:
        choice = options.choose(list(declared.values()))
    done = 0
    for piece, line in pieces:
        block = Block(piece, path, line, done)
        if done and not len(block.events):
            continue
        nominal = block.nominal()
        table, empty = block.weights(list(declared), list(choice.positions.values()))
        weights = weights_from_table(
            table,
            list(choice.positions),
            nominal,
            options,
            relative=bool(options.relative),
            empty=empty,
            notes=choice.notes,
        )
        yield Chunk(weights, block.columns(branches) if branches else {}, header)
        done += len(weights)


def _pieces(path: Path) -> Iterator[tuple[memoryview, int]]:
    """The header, runs of whole events, and what follows the last; each with its first line."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    rest, line, in_header = b"", 1, True
    try:
        with opener(path, "rb") as file:
            while more := file.read(max(_BLOCK, len(rest) // 4)):
                rest += more
                # A comment that is still open hides all that follows, and stays in the rest.
                plain = without_comments(rest if b"\n" in rest else rest.replace(b"\r", b"\n"))
                start = 0
                while match := (_INIT_END.search if in_header else _EVENT_END.match)(plain, start):
                    piece = memoryview(plain)[start : match.end()]
                    yield piece, line
                    line += int(np.count_nonzero(np.frombuffer(piece, np.uint8) == ord("\n")))
                    start, in_header = match.end(), False
                rest = rest[start:]
                if len(rest) > (limit := LARGEST_HEADER if in_header else LARGEST_EVENT):
                    raise MhouError(
                        f"{path}, line {line}: no {'</init>' if in_header else '</event>'} comes "
                        f"within the limit of {limit} bytes. Mend the file."
                    )
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise MhouError(
            f"{path}, after line {line}: it is damaged or cut off ({error}). Copy it again."
        ) from None
    rest = without_comments(rest)
    if in_header or not _FILE_END.search(rest):
        last = line + rest.rstrip().count(b"\n")
        raise MhouError(
            f"{path}, line {last}: it is cut off before "
            f"{'</init>' if in_header else '</LesHouchesEvents>'}. Copy or generate it again."
        )
    yield memoryview(rest), line


def _declared(text: str, path: Path) -> dict[str, str]:
    """The label of each weight by its id. The scales can be in the attributes, text or id."""
    found = {}
    for weight in _DECLARED.finditer(text):
        match, label = ID.search(weight[1]), weight[2].strip()
        if match is None or (name := match[2].strip()) in found:
            fault = f"the id {name!r} is declared twice" if match else "a weight has no id"
            line = line_number(text, weight.start())
            raise MhouError(f"{path}, line {line}: {fault}. Mend the header.")
        places = (ID.sub("", weight[1]), label, name)
        found[name] = next(filter(find_scale, places), label or name or "?")
    return found


def _header(text: str, path: Path) -> Header:
    """How the weights give the cross section."""
    init = max(_INIT.finditer(text), key=re.Match.start, default=None)
    start = init.start() if init else len(text)
    place = f"{path}, <init> at line {line_number(text, start)}"
    words = re.sub(r"#.*", "", init[1] if init else "").split()
    numbers = [parse_number(word, place) for word in words[:10]]
    if len(numbers) < 10 or not 0 <= 4 * numbers[9] <= len(words) - 10:
        raise MhouError(f"{place}: the block is incomplete. Copy or generate the file again.")
    stated = sum(parse_number(word, place) for word in words[10::4][: int(numbers[9])])
    norm = match[1].lower() if (match := _NORM.search(text, 0, start)) else None
    convention: Literal["average", "sum"] | None = None
    if norm == "sum":
        convention = "sum"
    elif norm in ("average", "bias") or (norm is None and abs(numbers[8]) == 4):
        convention = "average"
    return Header(convention=convention, cross_section=stated if 0 < stated != 1 else None)
