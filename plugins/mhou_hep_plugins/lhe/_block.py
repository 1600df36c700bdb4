"""The numbers in a run of whole events, found with array operations on its bytes."""

from __future__ import annotations

import functools
import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mhou_hep import MhouError
from mhou_hep.io import parse_number

Array = NDArray[Any]
ID = re.compile(r"""(?i)\b(?:id|name)\s*=\s*(["'])(.*?)\1""")
_WIDEST = 64  # bytes in a number or a <wgt> tag
_MOST_WEIGHTS = 1 << 24  # in one block. Only events that have none can claim more.
_MOST_COMMENTS = 100_000  # in the header, or in one block
_LOWER = np.uint64(0x2020202020202020)
_WGT = re.compile(rb"(?i)<wgt\s([^<>]*)>([^<]*)")
_BLANKS = bytes(byte if byte == ord("\n") else ord(" ") for byte in range(256))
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
BRANCHES = (*_EVENT, *_PARTICLE, *_DERIVED)


def without_comments(data: bytes) -> bytes:
    """With blanks for each comment, so that all else keeps its place and its line."""
    if b"!" not in data:
        return data
    if data.count(b"<!--") > _MOST_COMMENTS:
        raise MhouError(f"It has over {_MOST_COMMENTS} comments close together. Remove them.")
    return _COMMENT.sub(lambda found: found[0].translate(_BLANKS), data)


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
    fixed = list(set(range(len(columns))).difference(mantissa, exponent, signs))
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


class Block:
    """Whole events, with the places of their tags. They start in ``line``, after ``done`` more."""

    def __init__(self, data: bytes | memoryview, path: Path, line: int, done: int) -> None:
        self.data = b"".join([data, b"\n<>\n\n".ljust(4 * _WIDEST)])
        self.path, self.line, self.done = path, line, done
        self.bytes = np.frombuffer(self.data, np.uint8)
        self.breaks = np.flatnonzero(self.bytes == ord("\n"))
        self.tags = np.flatnonzero(self.bytes == ord("<"))
        self.names = np.ndarray(len(self.data) - 8, "<u8", self.data, 1, (1,))[self.tags] | _LOWER
        for name, fault in {
            b"eventgroup": "It has groups of correlated events (<eventgroup>), which are not read.",
            b"init": "It is several LHE files joined into one. Give them one by one.",
        }.items():
            if (found := self._find(name)).size:
                raise MhouError(f"{self._place(self.tags[found[0]])}: {fault}")
        self.events, closing = self._find(b"event"), self._find(b"/event")
        both = np.sort(np.concatenate([self.events, closing]))
        wrong = (self.bytes[self.tags[both] + 1] == ord("/")) != np.arange(len(both)) % 2
        if wrong.any() or len(both) % 2:
            place = self._place(self.tags[both[wrong.argmax() if wrong.any() else -1]])
            raise MhouError(f"{place}: An event is cut off here. Generate the file again.")
        self.starts, self.ends = self._after(self.events, b"event"), self.tags[closing]

    def _place(self, offset: Any) -> str:
        return f"{self.path}, line {self.line + np.searchsorted(self.breaks, offset)}"

    def _fault(self, event: Any, text: str, offset: Any = None) -> MhouError:
        place = self._place(self.starts[event] - 1 if offset is None else offset)
        return MhouError(f"{place}: Event {self.done + event + 1} {text}. Mend the file.")

    def _find(self, name: bytes) -> Array:
        """Which of the tags have this name, in any letter case. Eight letters tell it."""
        mask = np.uint64((1 << 8 * len(name[:8])) - 1)
        found = np.flatnonzero(self.names & mask == np.uint64(int.from_bytes(name[:8], "little")))
        following = self.bytes[self.tags[found] + 1 + len(name)]
        return found.compress((following <= ord(" ")) | (following == ord(">")))

    def _after(self, tags: Array, name: bytes) -> Array:
        """Where the content of each of these tags starts."""
        ends: Array = self.tags[tags] + 1 + len(name)
        if (self.bytes[ends] != ord(">")).any():
            angles = np.flatnonzero(self.bytes == ord(">"))
            ends = angles[np.searchsorted(angles, ends)]
        return np.asarray(np.minimum(ends + 1, self.tags[tags + 1]))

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

    def _texts(self, starts: Array, width: int) -> Array:
        """A row of bytes from each start on."""
        windows = np.ndarray(len(self.data) - width, f"V{width}", self.data, 0, (1,))
        return np.asarray(windows[starts]).view(np.uint8).reshape(-1, width)

    def _numbers(self, starts: Array, ends: Array) -> Array:
        """The number in each span."""
        lengths = (ends - starts).ravel()
        width = min(int(lengths.max(initial=1)), _WIDEST)
        texts = self._texts(starts.ravel(), width)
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
        return np.reshape(list(map(self._number, starts.ravel(), ends.ravel())), starts.shape)

    def _number(self, start: int, end: int) -> float:
        word = self.data[start:end].decode(errors="replace").strip()
        try:
            return parse_number(word, "")
        except MhouError as error:
            event = self.done + np.searchsorted(self.starts, start, "right")
            raise MhouError(f"{self._place(start)}: Event {event}{error}") from None

    def nominal(self) -> Array:
        """XWGTUP, from the first line of each event, which must be sound."""
        ends = self.tags[self.events + 1]
        soon = self.breaks[np.searchsorted(self.breaks, self.starts) + 1]
        starts, stops, first, count = self._words(self.starts, np.minimum(soon, ends))
        if not count.all():  # Blank lines come first.
            starts, stops, first, count = self._words(self.starts, ends)
        if not count.all():
            raise self._fault(count.argmin(), "is empty")
        line = np.searchsorted(self.breaks, starts[first])
        count = np.minimum(count, np.searchsorted(starts, self.breaks[line]) - first)
        remark = self.bytes[starts.take(first + 6, mode="clip")] == ord("#")
        if (odd := (count < 6) | ((count > 6) & ~remark)).any():
            event = odd.argmax()
            text = f"starts with {count[event]} numbers, where 6 are needed"
            raise self._fault(event, text, starts[first[event]])
        sizes = self._numbers(starts[first], stops[first])
        lines = np.searchsorted(self.breaks, ends) - line
        if (odd := (sizes > lines) | (sizes < 0) | (sizes % 1 != 0)).any():
            event = odd.argmax()
            text = f"does not have the {sizes[event]:g} particles that it states"
            raise self._fault(event, text, starts[first[event]])
        return self._numbers(starts[first + 2], stops[first + 2])

    def weights(self, ids: list[str], wanted: list[int]) -> tuple[Array, Array]:
        """The wanted ones of the declared weights, and which events have none."""
        if len(self.events) * len(wanted) > _MOST_WEIGHTS:
            raise self._fault(0, f"and the next lack the {len(wanted)} declared scale weights")
        table = np.full((len(self.events), len(wanted)), np.nan)
        tags = self._find(b"wgt")
        bounds = np.searchsorted(tags, np.append(self.events, len(self.tags)))
        counts = np.diff(bounds)
        names = [ids[i] for i in wanted]
        if counts.any():
            self._by_id(table, tags, bounds[:-1], counts, names)
        # A bare list counts only where there is no <wgt>: beside them it is something else.
        lists = self._find(b"weights")
        lists = lists[self._event_of(lists) >= 0]
        lists = lists[counts[self._event_of(lists)] == 0]
        if lists.size:
            events: Array = self._event_of(lists)
            spans = self._after(lists, b"weights"), self.tags[lists + 1]
            starts, ends, first, count = self._words(*spans)
            if (odd := (count != len(ids)) & (count != 0)).any():
                text = f"lists {count[odd.argmax()]} weights, but {len(ids)} are declared"
                raise self._fault(events[odd.argmax()], text, spans[0][odd.argmax()])
            places: Array = first[count > 0, None] + np.array(wanted)
            table[events[count > 0]] = self._numbers(starts[places], ends[places])
        lacking = np.isnan(table)
        empty = lacking.all(axis=1) if lacking.any() else np.zeros(len(table), bool)
        table[empty] = lacking[empty] = 0
        if lacking.any():
            event, column = np.argwhere(lacking)[0]
            raise self._fault(event, f"lacks the weight {names[column]!r}")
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
                tag = found[name][1][0].partition(b">")[0][: 2 * _WIDEST] + b">"
                texts = self._texts(starts[:, column], len(tag))
                if texts.tobytes() != tag * len(texts):
                    same &= texts.view(f"S{len(tag)}")[:, 0] == tag
                starts[:, column] += len(tag)
            table[alike[same]] = self._numbers(starts[same], self.tags[places[same] + 1])
            left[alike[same]] = False
        for event in np.flatnonzero(left).tolist():
            found = self._named(event)
            for column, name in enumerate(names):
                if name in found:
                    table[event, column] = self._number(*found[name][1].span(2))

    def _named(self, event: Any) -> dict[str, tuple[int, re.Match[bytes]]]:
        """Each <wgt> of one event with its position among them, by id."""
        found: dict[str, tuple[int, re.Match[bytes]]] = {}
        for place, tag in enumerate(_WGT.finditer(self.data, self.starts[event], self.ends[event])):
            if match := ID.search(tag[1].decode(errors="replace")):
                earlier = found.setdefault(name := match[2].strip(), (place, tag))[1]
                if earlier is not tag and earlier[2].strip() != tag[2].strip():
                    raise self._fault(event, f"has two weights {name!r}", tag.start())
        return found

    def columns(self, branches: Collection[str]) -> dict[str, Any]:
        """Numbers of the events, and lists over their particles. `nominal` must have passed."""
        import awkward as ak

        starts, ends, first, count = self._words(self.starts, self.tags[self.events + 1])
        sizes = self._numbers(starts[first], ends[first]).astype(int)
        # The first word of each line that has any, and so the line of each particle.
        is_head = np.zeros(len(starts) + 1, bool)
        is_head[np.searchsorted(starts, self.breaks)] = is_head[first] = True
        heads = np.flatnonzero(is_head)
        owner = np.repeat(np.arange(len(sizes)), sizes)
        rows = (np.searchsorted(heads, first) + 1 + sizes - np.cumsum(sizes))[owner]
        rows += np.arange(len(rows))
        lines, after = heads.take(rows, mode="clip"), heads.take(rows + 1, mode="clip")
        remark = self.bytes[starts.take(lines + 13, mode="clip")] == ord("#")
        odd = (after - lines < 13) | ((after - lines > 13) & ~remark)
        if (odd := odd | (after > (first + count)[owner])).any():
            event = owner[odd.argmax()]
            offset = starts[min(lines[odd.argmax()], first[event] + count[event] - 1)]
            raise self._fault(event, "lacks a particle, or one is not 13 numbers", offset)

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
