"""What is known of a sample from before any selection. All of it adds over chunks and files."""

from __future__ import annotations

import functools
import hashlib
import math
import uuid
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from mhou_hep.core.arrays import finite
from mhou_hep.core.errors import MhouError
from mhou_hep.core.points import CENTRAL, Point, as_point, format_points

from . import categories as labelling

#: The kinds of event that are counted, in the words of the report.
EMPTY = "have no scale weights"
ONES = "have scale weights that are all exactly 1"
OFF_CENTRE = "have a weight at (1, 1) more than 1% from the nominal one"
DOUBLED = "have scale weights around twice the nominal one"
HALVED = "have scale weights around half the nominal one"
NEGATIVE = "have a negative weight"
WILD = "have a ratio below 0 or above 10, which is kept as it is"
_CONVENTIONS = ("average", "sum", None)


def _added(sums: Iterable[Mapping[Point, float]]) -> dict[Point, float]:
    sums = list(sums)
    points = sorted({point for part in sums for point in part})
    return {point: math.fsum([part.get(point, 0.0) for part in sums]) for point in points}


def checked_sums(sums: Mapping[Point, float]) -> dict[Point, float]:
    """Sums of weights that a user or a plugin gives."""
    if not isinstance(sums, Mapping) or not sums:
        raise MhouError("Give the totals by scale point: {(1, 1): 120.0, (2, 2): 98.5, ...}.")
    return {as_point(at): float(finite(total, "A total", ())) for at, total in sums.items()}


@dataclass(frozen=True)
class Tally:
    """Counts and sums over the events that were read."""

    events: int = 0
    sums: Mapping[Point, float] = field(default_factory=dict)
    #: The sums of the generator's nominal weight, over the events kept and those dropped.
    nominal: float = 0.0
    dropped: float = 0.0
    counts: Counter[str] = field(default_factory=Counter)

    @classmethod
    def of(cls, tallies: Sequence[Tally]) -> Tally:
        """The sum of one or more."""
        counts: Counter[str] = Counter()
        for tally in tallies:
            counts.update(tally.counts)
        return cls(
            sum(tally.events for tally in tallies),
            _added(tally.sums for tally in tallies if tally.events) or tallies[0].sums,
            math.fsum(tally.nominal for tally in tallies),
            math.fsum(tally.dropped for tally in tallies),
            counts,
        )

    @property
    def kept(self) -> float:
        """The share of the sample that was not dropped for want of scale weights."""
        whole = self.nominal + self.dropped
        return self.nominal / whole if whole else 1.0

    def describe(self, kind: str) -> str:
        """How many events are of one kind."""
        return f"{self.counts[kind]} of {self.events} events {kind}"

    def check(self, *, missing: str | None, offset: float | None) -> None:
        """Refuse weights that would give a false band, unless the user has said what to do."""
        lacking = [kind for kind in (EMPTY, ONES) if self.counts[kind]]
        usable = self.events - sum(self.counts[kind] for kind in lacking)
        found = " and ".join(map(self.describe, lacking))
        if lacking and not usable and not missing:
            raise MhouError(f"{found}: the rows are empty or were never set. Use another sample.")
        if lacking and not missing:
            raise MhouError(
                f'{found}: their rows are empty or were never set. Pass missing="drop" (--missing) '
                'to leave them out, or "ones" to keep them unvaried, which shrinks the band.'
            )
        for kind, factor in ((DOUBLED, 2), (HALVED, 0.5)):
            if offset is None and self.counts[kind] > usable / 2:
                raise MhouError(
                    f"{self.describe(kind)}: they are off by a factor of two, as in some MadGraph "
                    f"2.6 NLO samples. Pass offset={factor} (--offset) to divide them by {factor}, "
                    "or offset=1 if they are right."
                )

    def doubts(self) -> list[str]:
        """What deserves a warning."""
        found = []
        if self.counts[OFF_CENTRE] > self.events / 100:
            size = self.sums[CENTRAL] / self.nominal if self.nominal else math.inf
            found.append(
                f"{self.describe(OFF_CENTRE)}, and its sum is {size:.3g} times the nominal sum. "
                "The centre of the band is the declared weight at (1, 1)."
            )
        centre = self.sums.get(CENTRAL, 0.0)
        dead = [
            point
            for point, total in self.sums.items()
            if point != CENTRAL
            and centre
            and any(math.isclose(total, same, rel_tol=1e-9) for same in (centre, self.nominal))
        ]
        if dead:
            found.append(
                f"The variation is dead at (muR, muF) = {format_points(dead)}: the sum of weights "
                "does not move. That is right only if the process does not depend on that scale, "
                "as at leading order without alpha_s."
            )
        return found


@dataclass(frozen=True, kw_only=True)
class Header:
    """What an event file states about its sample. Leave out whatever it does not state."""

    #: Whether the "average" or the "sum" of the weights is the cross section in pb.
    convention: Literal["average", "sum"] | None = None
    #: The cross section in pb, unless it is a dummy.
    cross_section: float | None = None
    #: The sums of weights from before the selection that made the file.
    sums: Mapping[Point, float] | None = None
    #: Why the sums from before that selection cannot be known.
    problem: str = ""
    notes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not isinstance(self.convention, str | None) or self.convention not in _CONVENTIONS:
            raise MhouError(f'The convention is {self.convention!r}. Use "average" or "sum".')
        if self.cross_section is not None and finite(self.cross_section, "cross_section", ()) <= 0:
            raise MhouError(f"cross_section is {self.cross_section}. Leave out a dummy value.")
        if self.sums is not None:
            object.__setattr__(self, "sums", checked_sums(self.sums))


@dataclass(frozen=True)
class _Part:
    tally: Tally
    header: Header = Header()
    #: Whether the header's sums cover all the parts that have the same.
    shared: bool = False
    categories: labelling.Categories = field(default_factory=dict)

    def to_data(self) -> dict[str, Any]:
        def rows(sums: Mapping[Point, float] | None) -> Any:
            return None if sums is None else [[*point, total] for point, total in sums.items()]

        return {
            "read": vars(self.tally) | {"sums": rows(self.tally.sums)},
            "stated": vars(self.header) | {"sums": rows(self.header.sums)},
            "shared": self.shared,
        } | ({"categories": labelling.to_data(self.categories)} if self.categories else {})

    @classmethod
    def from_data(cls, data: Mapping[str, Any]) -> _Part:
        def number(value: Any) -> float:
            return float(finite(value, "A total", ()))

        def sums(rows: Any) -> dict[Point, float]:
            return {as_point((mur, muf)): number(total) for mur, muf, total in rows}

        read, stated = data["read"], data["stated"]
        tally = Tally(
            int(read["events"]),
            sums(read["sums"]),
            number(read["nominal"]),
            number(read["dropped"]),
            Counter({kind: int(count) for kind, count in read["counts"].items()}),
        )
        header = Header(
            convention=stated["convention"],
            cross_section=number(stated["cross_section"]) if stated["cross_section"] else None,
            sums=None if stated["sums"] is None else sums(stated["sums"]),
            problem=str(stated["problem"]),
            notes=tuple(map(str, stated["notes"])),
        )
        return cls(
            tally, header, bool(data["shared"]), labelling.from_data(data.get("categories", ()))
        )

    def sums(self) -> Mapping[Point, float]:
        if self.header.problem:
            raise MhouError(self.header.problem)
        if self.header.sums is None:
            return self.tally.sums if self.tally.events else {}
        return {point: total * self.tally.kept for point, total in self.header.sums.items()}

    def exposure(self) -> float:
        """What the weights must be divided by to be in pb."""
        tally, stated = self.tally, self.header.cross_section
        if not tally.events and self.header.sums is None:
            return 0.0
        if self.header.convention == "average":
            return tally.events * tally.kept
        if self.header.convention == "sum":
            total = tally.nominal + tally.dropped
            if stated is None or abs(total / stated - 1) < 0.2:
                return tally.kept
            raise MhouError(
                f"The weights should add up to the file's cross section of {stated:g} pb, but give "
                f"{total:g}, as after splitting or joining files. Pass the cross section."
            )
        if stated is None:
            raise MhouError(
                "The events do not state their cross section, or state a dummy. "
                "Pass it: to_cross_section(831.8) (--cross-section)."
            )
        return tally.nominal / stated


def _united(first: Mapping[str, _Part], second: Mapping[str, _Part]) -> dict[str, _Part]:
    parts = {**first, **second}
    for key, part in second.items():
        if key in first and first[key].categories != part.categories:
            both = labelling.joined(first[key].categories, part.categories)
            parts[key] = replace(part, categories=both)
    return parts


@dataclass(frozen=True, eq=False)
class Totals:
    """The sums of weights from before any selection.

    Each set of events that was read counts once, however many selections of it are added up.
    """

    #: The parts by key, in groups of falling size, so that adding one copies few of the others.
    groups: tuple[Mapping[str, _Part], ...]

    @property
    def parts(self) -> dict[str, _Part]:
        """Each set of events, under a key of its own."""
        return functools.reduce(_united, self.groups, {})

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Totals) and self.parts == other.parts

    @classmethod
    def of(cls, tally: Tally, header: Header | None = None, file: str = "") -> Totals:
        """The totals of one set of events, or of one file."""
        # Rounded, because the last digits depend on the size of the chunks.
        mark = repr((file, tally.events, [f"{total:.8g}" for total in tally.sums.values()]))
        key = hashlib.sha256(mark.encode()).hexdigest()[:32] if file else uuid.uuid4().hex
        return cls(({key: _Part(tally, header or Header())},))

    def to_data(self) -> dict[str, Any]:
        """As JSON data."""
        return {key: part.to_data() for key, part in self.parts.items()}

    @classmethod
    def from_data(cls, data: Mapping[str, Any]) -> Totals:
        """The inverse of `to_data`."""
        if not data:
            raise ValueError("the totals are empty")
        return cls(({key: _Part.from_data(part) for key, part in data.items()},))

    def __add__(self, other: Totals) -> Totals:
        groups = list(self.groups)
        for group in other.groups:
            groups.append(group)
            while len(groups) > 1 and len(groups[-2]) < 2 * len(groups[-1]):
                groups[-2:] = [_united(*groups[-2:])]
        return Totals(tuple(groups))

    @property
    def empty(self) -> bool:
        """Whether no event was read."""
        return not any(part.tally.events for group in self.groups for part in group.values())

    def overlaps(self, other: Totals) -> bool:
        """Whether some events are in both."""
        keys = [key for key, part in other.parts.items() if part.tally.events]
        return any(key in group for key in keys for group in self.groups)

    @property
    def tally(self) -> Tally:
        """The counts and sums over all events that were read."""
        return Tally.of([part.tally for part in self.parts.values()])

    def sums(self) -> dict[Point, float]:
        """The sum of weights at each (muR, muF)."""
        merged: dict[object, _Part] = {}
        for key, part in self.parts.items():
            group = frozenset((part.header.sums or {}).items()) if part.shared else key
            before = merged.get(group)
            tally = Tally.of([before.tally, part.tally]) if before else part.tally
            merged[group] = _Part(tally, part.header)
        return _added(part.sums() for part in merged.values())

    def exposure(self) -> float:
        """What the weights must be divided by to be in pb, by the files' own convention."""
        stated = [p.header.cross_section for p in self.parts.values() if p.header.cross_section]
        if stated and max(stated) > 1.2 * min(stated):
            raise MhouError(
                f"The files state cross sections from {min(stated):g} to {max(stated):g} pb, as "
                "different processes do. Normalise each process by itself and add the results. "
                "If they are one sample, pass its cross section."
            )
        return math.fsum(part.exposure() for part in self.parts.values())

    def with_sums(self, sums: Mapping[Point, float]) -> Totals:
        """The same events, with sums from before an earlier selection."""
        header = Header(sums=checked_sums(sums))
        parts = {key: replace(part, header=header, shared=True) for key, part in self.parts.items()}
        return Totals((parts,))

    def under(self, categories: labelling.Categories) -> Totals:
        """Those of a fill that put all its events into these categories."""
        return Totals(({k: replace(p, categories=categories) for k, p in self.parts.items()},))

    def samples(self, axis: int) -> set[labelling.Labels]:
        """The labels of an axis in groups that share no events, as datasets do."""
        return labelling.samples((part.categories for part in self.parts.values()), axis)

    def picked(self, axis: int, labels: Collection[str | int]) -> Totals:
        """Without the samples that have none of these labels."""
        if len(samples := self.samples(axis)) < 2:
            return self
        gone = frozenset().union(*(own for own in samples if own.isdisjoint(labels)))
        parts = {k: p for k, p in self.parts.items() if gone.isdisjoint(p.categories.get(axis, ()))}
        return Totals((parts,)) if parts else Totals.of(Tally())

    def on_axes(self, kept: Sequence[int]) -> Totals:
        """Those of a histogram that keeps only the axes at these positions, in this order."""

        def moved(part: _Part) -> _Part:
            own = part.categories
            new = {i: own[old] for i, old in enumerate(kept) if old in own}
            return part if new == own else replace(part, categories=new)

        return Totals(({key: moved(part) for key, part in self.parts.items()},))

    def stated(self) -> list[str]:
        """What the files say of their totals."""
        notes = (note for part in self.parts.values() for note in part.header.notes)
        return list(dict.fromkeys(notes))

    def describe(self) -> list[str]:
        """The report, for people."""
        tally = self.tally
        counted = [f"{tally.describe(kind)}." for kind in sorted(tally.counts)]
        return [f"Read {tally.events} events.", *counted, *self.stated()]
