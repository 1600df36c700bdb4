"""Les Houches event files, plain or gzipped.

They are rarely well-formed XML, so they are scanned for tags as bytes, a block at a time.
"""

from __future__ import annotations

import functools
import gzip
import re
import zlib
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any, Literal, NoReturn

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from mhou_hep import MhouError, Reader, hookimpl
from mhou_hep.events import Chunk, EventSource, Header, Options, need_branches, weights_from_table
from mhou_hep.io import NotAPrediction, find_scale, head, parse_number

Array = NDArray[Any]
#: The most bytes in the header, and in one event.
LARGEST = 1 << 27
_BLOCK = 1 << 21
_WIDEST = 64  # bytes in a number or a <wgt> tag
_DECLARED = re.compile(r"<weight(?:info)?\s([^<>]*)>([^<]*)")
_ID = re.compile(r"""\b(?:id|name)\s*=\s*(["'])(.*?)\1""")
_WGT = re.compile(r"<wgt\s([^<>]*)>([^<]*)")
_NORM = re.compile(r"(?im)^[ \t]*['\"]?(\w+)['\"]?[ \t]*=[ \t]*event_norm\b")
_COMMENT = re.compile(rb"<!--.*?(?:-->|\Z)", re.DOTALL)
_ALIGNED = re.compile(
    rb"\s*?(?P<sign>[-+ ])?(?P<unit>\d)\.(?P<fraction>\d+)[eEdD](?P<up>[-+])(?P<exponent>\d\d)\s*"
)
_TENS = np.array([float(10**power) for power in range(23)])
#: The place of each branch in the first line of an event, and in the line of a particle.
_EVENT = {"nparticles": 0, "process": 1, "weight": 2, "scale": 3, "alpha": 4, "alpha_s": 5}
_PARTICLE = {"id": 0, "status": 1, "px": 6, "py": 7, "pz": 8, "e": 9, "m": 10, "spin": 12}
_DERIVED = {
    "pt": lambda p: np.hypot(p("px"), p("py")),
    "phi": lambda p: np.arctan2(p("py"), p("px")),
    "eta": lambda p: np.arcsinh(p("pz") / np.hypot(p("px"), p("py"))),
    "y": lambda p: np.arctanh(p("pz") / p("e")),
}


@hookimpl
def mhou_event_sources() -> list[EventSource]:
    """Les Houches event files."""
    return [EventSource("lhe", _recognises, read, description="Les Houches event files")]


@hookimpl
def mhou_readers() -> list[Reader]:
    """A reader that only tells the way."""
    return [Reader("lhe", _recognises, _refuse, description="Les Houches events, for mhou fill")]


def _recognises(path: Path) -> bool:
    return "<LesHouchesEvents" in head(path)


def _refuse(path: Path) -> NoReturn:
    raise NotAPrediction(
        f"{path} holds events, not histograms. Fill some with mhou_hep.scale_weights and "
        "mhou_hep.fill, or with `mhou fill`."
    )


def read(path: Path, options: Options, branches: Collection[str], _size: int) -> Iterator[Chunk]:
    """The events of a file, a few megabytes at a time."""
    for name in ("nominal", "tree", "branch"):
        if getattr(options, name) is not None:
            raise MhouError(f"{name}= does not apply to an LHE file. Leave it out.")
    need_branches(branches, [*_EVENT, *_PARTICLE, *_DERIVED])
    pieces = _pieces(path)
    text = next(pieces).decode(errors="replace")
    header, declared = _header(text), _declared(text)
    if isinstance(options.labels, Mapping):
        if unknown := options.labels.keys() - declared.keys():
            raise MhouError(f"No weight has the id {unknown.pop()!r}. Mend labels=.")
        choice = options.choose([options.labels.get(name, "?") for name in declared])
    elif options.labels is not None:
        choice = options.layout(len(declared))
    else:
        choice = options.choose(list(declared.values()))
    done = 0
    for piece in pieces:
        block = _Block(piece, done)
        if done and not len(block.events):
            continue
        table, empty = block.weights(list(declared), list(choice.positions.values()))
        weights = weights_from_table(
            table,
            list(choice.positions),
            block.nominal(),
            options,
            relative=bool(options.relative),
            empty=empty,
            notes=choice.notes,
        )
        yield Chunk(weights, block.columns(branches) if branches else {}, header)
        done += len(weights)


def _pieces(path: Path) -> Iterator[bytes]:
    """The header through </init>, runs of whole events, and what follows the last."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    rest, end = b"", b"</init>"
    try:
        with opener(path, "rb") as file:
            while more := file.read(max(_BLOCK, len(rest))):
                rest += more
                if end == b"</init>" and (place := rest.find(end)) >= 0:
                    yield rest[:place]
                    rest, end = rest[place + len(end) :], b"</event>"
                if end == b"</event>" and (place := rest.rfind(end)) >= 0:
                    comment = rest.rfind(b"<!--", 0, place) if b"!" in rest else -1
                    if comment < 0 or rest.find(b"-->", comment, place) >= 0:
                        yield rest[: place + len(end)]
                        rest = rest[place + len(end) :]
                if len(rest) > LARGEST:
                    raise MhouError(f"No {end.decode()} comes within {LARGEST:g} bytes. Mend it.")
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise MhouError(f"It is damaged or cut off ({error}). Copy it again.") from None
    if end == b"</init>" or b"</LesHouchesEvents>" not in rest:
        raise MhouError("It is cut off before </LesHouchesEvents>. Copy or generate it again.")
    yield rest


def _declared(text: str) -> dict[str, str]:
    """The label of each weight by its id. The scales can be in the attributes, text or id."""
    found = {}
    for attributes, label in _DECLARED.findall(_COMMENT.sub(b"", text.encode()).decode()):
        if (match := _ID.search(attributes)) is None:
            raise MhouError(f"The weight <weight {attributes}> has no id. Mend the header.")
        name, label = match[2].strip(), label.strip()
        if name in found:
            raise MhouError(f"Two weights are declared with the id {name!r}. Mend the header.")
        places = (_ID.sub("", attributes), label, name)
        found[name] = next(filter(find_scale, places), label or name or "?")
    return found


def _header(text: str) -> Header:
    """How the weights give the cross section."""
    before, _, init = text.rpartition("<init")
    words = re.sub(r"#.*", "", init.partition(">")[2].partition("<")[0]).split()
    numbers = [parse_number(word, "<init>") for word in words[:10]]
    if len(numbers) < 10 or len(words) < 10 + 4 * numbers[9]:
        raise MhouError("The <init> block is incomplete. Copy or generate the file again.")
    stated = sum(parse_number(word, "<init>") for word in words[10::4][: int(numbers[9])])
    norm = match[1].lower() if (match := _NORM.search(before)) else None
    convention: Literal["average", "sum"] | None = None
    if norm == "sum":
        convention = "sum"
    elif norm in ("average", "bias") or (norm is None and abs(numbers[8]) == 4):
        convention = "average"
    return Header(convention=convention, cross_section=stated if 0 < stated != 1 else None)


def _aligned_numbers(texts: Array) -> Array | None:
    """Rows of bytes that all have the form of the first, such as ``+1.234e+05``; else None.

    An integer of up to 15 digits and a power of ten up to 22 are exact in float64, so that their
    product or quotient is correctly rounded (Clinger, PLDI 1990).
    """
    form = _ALIGNED.fullmatch(texts[:1].tobytes())
    if form is None or len(form["fraction"]) > 14:
        return None
    columns = np.ascontiguousarray(texts.T)
    mantissa = [form.start("unit"), *range(*form.span("fraction"))]
    exponent = list(range(*form.span("exponent")))
    signs = [place for place in (form.start("sign"), form.start("up")) if place >= 0]
    fixed = np.setdiff1d(np.arange(len(columns)), mantissa + exponent + signs)
    digits, marks = columns[mantissa + exponent] - np.uint8(ord("0")), columns[signs]
    minus = marks == ord("-")
    plus = marks == ord("+")
    plus[:-1] |= marks[:-1] == ord(" ")
    if digits.max() > 9 or not (minus | plus).all() or (columns[fixed] != columns[fixed, :1]).any():
        return None
    whole = _TENS[: len(mantissa)][::-1] @ digits[: len(mantissa)].astype(float)
    power = 10 * digits[-2].astype(int) + digits[-1]
    power = np.where(minus[-1], -power, power) - len(form["fraction"])
    if np.abs(power).max() >= len(_TENS):
        return None
    numbers: Array = whole * _TENS[np.maximum(power, 0)] / _TENS[np.maximum(-power, 0)]
    return np.where(minus[:-1].any(axis=0), -numbers, numbers)


class _Block:
    """Whole events, with the places of their tags. ``done`` events came before."""

    def __init__(self, data: bytes, done: int) -> None:
        data = _COMMENT.sub(b"", data) if b"!" in data else data
        self.data, self.done = data + b"<".ljust(4 * _WIDEST), done
        self.bytes = np.frombuffer(self.data, np.uint8)
        self.tags = np.flatnonzero(self.bytes == ord("<"))
        self.names = np.ndarray(len(self.data) - 8, "<u8", self.data, 1, (1,))[self.tags]
        if self._find(b"eventgro").size:
            raise MhouError(
                "It has groups of correlated events (<eventgroup>), which are not read."
            )
        if self._find(b"init>").size:
            raise MhouError("It is several LHE files joined into one. Give them one by one.")
        self.events, closing = self._find(b"event"), self._find(b"/event>")
        order = np.column_stack([self.events[: len(closing)], closing[: len(self.events)]]).ravel()
        if len(self.events) != len(closing) or np.any(np.diff(order) < 0):
            wrong = np.append(np.diff(order) < 0, True).argmax() // 2
            raise MhouError(
                f"{self._place(wrong)} or the next is cut off. Generate the file again."
            )
        self.starts, self.ends = self.tags[self.events] + len(b"<event>"), self.tags[closing]
        attributes = self.bytes[self.starts - 1] != ord(">")
        if attributes.any():
            angles = np.flatnonzero(self.bytes == ord(">"))
            self.starts = angles[np.searchsorted(angles, self.starts - 1)] + 1

    def _place(self, event: Any) -> str:
        return f"Event {self.done + event + 1}"

    def _find(self, name: bytes) -> Array:
        """Which of the tags start with ``name``."""
        mask = np.uint64((1 << 8 * len(name)) - 1)
        return np.flatnonzero(self.names & mask == np.uint64(int.from_bytes(name, "little")))

    def _event_of(self, tags: Array) -> Array:
        return np.searchsorted(self.events, tags) - 1

    def _words(self, starts: Array, ends: Array) -> tuple[Array, Array, Array, Array]:
        """The words within spans: their starts and ends, and the first and count of each span."""
        spans = map(self.data.__getitem__, map(slice, starts.tolist(), ends.tolist()))
        filled = np.frombuffer(b" ".join([b"", *spans, b""]), np.uint8) > ord(" ")
        changes = np.flatnonzero(filled[1:] != filled[:-1])
        offsets = np.concatenate([[0], np.cumsum(ends - starts + 1)])
        first = np.searchsorted(changes[::2], offsets)
        shift = np.repeat(starts - offsets[:-1], np.diff(first))
        return changes[::2] + shift, changes[1::2] + shift, first[:-1], np.diff(first)

    def _numbers(self, starts: Array, ends: Array) -> Array:
        """The number in each span."""
        lengths = (ends - starts).ravel()
        width = min(int(lengths.max(initial=1)), _WIDEST)
        texts = sliding_window_view(self.bytes, width)[starts.ravel()]
        if lengths.min(initial=width) < width:
            texts[np.arange(width) >= lengths[:, None]] = ord(" ")
        if lengths.max(initial=0) <= width and (quick := _aligned_numbers(texts)) is not None:
            return quick.reshape(starts.shape)
        np.putmask(texts, texts | 32 == ord("d"), ord("e"))
        try:
            numbers = texts.view(f"S{width}").astype(float)
            if np.isfinite(numbers).all() and lengths.max(initial=0) <= width:
                return numbers.reshape(starts.shape)
        except ValueError:
            pass
        events = np.searchsorted(self.starts, starts.ravel(), "right") - 1
        rare = [
            parse_number(self.data[start:end].decode(errors="replace").strip(), self._place(event))
            for start, end, event in zip(starts.ravel(), ends.ravel(), events, strict=True)
        ]
        return np.reshape(rare, starts.shape)

    def nominal(self) -> Array:
        """XWGTUP, the third number of each event."""
        ends = self.tags[self.events + 1]
        for reach in (np.minimum(ends, self.starts + _WIDEST), ends):
            starts, stops, first, count = self._words(self.starts, np.maximum(reach, self.starts))
            if np.all(count > 3):
                return self._numbers(starts[first + 2], stops[first + 2])
        raise MhouError(f"{self._place(count.argmin())} lacks its first line. Mend the file.")

    def weights(self, ids: list[str], wanted: list[int]) -> tuple[Array, Array]:
        """The wanted ones of the declared weights, and which events have none."""
        table = np.full((len(self.events), len(wanted)), np.nan)
        tags = self._find(b"wgt")
        bounds = np.searchsorted(tags, np.append(self.events, len(self.tags)))
        counts = np.diff(bounds)
        names = [ids[i] for i in wanted]
        if counts.any():
            self._by_id(table, tags, bounds[:-1], counts, names)
        # A bare list counts only where there is no <wgt>: beside them it is something else.
        lists = self._find(b"weights>")
        lists = lists[(self._event_of(lists) >= 0) & (counts[self._event_of(lists)] == 0)]
        if lists.size:
            events: Array = self._event_of(lists)
            spans = self.tags[lists] + len(b"<weights>"), self.tags[lists + 1]
            starts, ends, first, count = self._words(*spans)
            if (odd := (count != len(ids)) & (count != 0)).any():
                raise MhouError(
                    f"{self._place(events[odd.argmax()])} lists {count[odd.argmax()]} weights, but "
                    f"{len(ids)} are declared, so their meaning is not known. Mend the file."
                )
            places: Array = first[count > 0, None] + np.array(wanted)
            table[events[count > 0]] = self._numbers(starts[places], ends[places])
        lacking = np.isnan(table)
        empty = lacking.all(axis=1) if lacking.any() else np.zeros(len(table), bool)
        table[empty] = lacking[empty] = 0
        if lacking.any():
            event, column = np.argwhere(lacking)[0]
            raise MhouError(
                f"{self._place(event)} lacks the weight {names[column]!r}. Mend the file."
            )
        return table, empty

    def _by_id(
        self, table: Array, tags: Array, first: Array, counts: Array, names: list[str]
    ) -> None:
        """Read <wgt> tags: at once for all events that spell them like a model, else one by one."""
        model = int(counts.argmax())
        found = self._named(model)
        left = counts > 0
        if all(name in found for name in names) and len(found) == counts[model]:
            alike = np.flatnonzero(counts == counts[model])
            order: Array = np.array([found[name][0] for name in names])
            places = tags[first[alike, None] + order]
            starts, same = self.tags[places], np.ones(len(alike), bool)
            for column, name in enumerate(names):
                tag = found[name][1].encode()[: 2 * _WIDEST]
                texts = sliding_window_view(self.bytes, len(tag))[starts[:, column]]
                if not tag.endswith(b">") or texts.tobytes() != tag * len(texts):
                    same &= (texts.view(f"S{len(tag)}")[:, 0] == tag) & tag.endswith(b">")
                starts[:, column] += len(tag)
            table[alike[same]] = self._numbers(starts[same], self.tags[places[same] + 1])
            left[alike[same]] = False
        for event in np.flatnonzero(left).tolist():
            found = self._named(event)
            for column, name in enumerate(names):
                if name in found:
                    table[event, column] = parse_number(found[name][2].strip(), self._place(event))

    def _named(self, event: Any) -> dict[str, tuple[int, str, str]]:
        """The place, the tag and the text of each <wgt> of one event, by id."""
        text = self.data[self.starts[event] : self.ends[event]].decode(errors="replace")
        return {
            match[2].strip(): (place, f"<wgt {attributes}>", number)
            for place, (attributes, number) in enumerate(_WGT.findall(text))
            if (match := _ID.search(attributes))
        }

    def columns(self, branches: Collection[str]) -> dict[str, Any]:
        """Numbers of the events, and lists over their particles."""
        import awkward as ak

        starts, ends, first, count = self._words(self.starts, self.tags[self.events + 1])
        sizes = self._numbers(starts[first], ends[first])
        if (short := (count < 6 + 13 * sizes) | (sizes < 0) | (sizes % 1 != 0)).any():
            raise MhouError(f"{self._place(short.argmax())} lacks particles. Mend the file.")
        sizes = sizes.astype(int)
        lines = np.repeat(first + 6 - 13 * (np.cumsum(sizes) - sizes), sizes)
        lines += 13 * np.arange(len(lines))

        @functools.cache
        def column(name: str) -> Any:
            if name in _DERIVED:
                with np.errstate(all="ignore"):  # The beams have infinite rapidity.
                    return _DERIVED[name](column)
            places = first + _EVENT[name] if name in _EVENT else lines + _PARTICLE[name]
            return self._numbers(starts[places], ends[places])

        found = {name: column(name) for name in branches}
        column.cache_clear()
        return {
            n: array if n in _EVENT else ak.unflatten(array, sizes) for n, array in found.items()
        }
