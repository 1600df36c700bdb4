"""Which categories of a histogram each set of events went into, and so which are one sample."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

Labels: TypeAlias = frozenset[str | int]
#: By the position of a category axis, the labels that were given for all events at once. Along
#: any other axis, the events may lie anywhere.
Categories: TypeAlias = Mapping[int, Labels]


def joined(first: Categories, second: Categories) -> Categories:
    """Those of two fills with the same events."""
    return {axis: labels | second[axis] for axis, labels in first.items() if axis in second}


def samples(each: Iterable[Categories], axis: int) -> set[Labels]:
    """The labels of an axis in groups that share no events.

    Each dataset is a group of its own. Regions form one, even if some chunks left some out.
    """
    group: dict[str | int, Labels] = {}
    for labels in {categories.get(axis, frozenset()) for categories in each}:
        whole = labels.union(*(group.get(label, ()) for label in labels))
        group.update(dict.fromkeys(whole, whole))
    return set(group.values())


def to_data(categories: Categories) -> list[Any]:
    """As JSON data."""
    return [[axis, sorted(labels)] for axis, labels in sorted(categories.items())]


def from_data(data: Any) -> Categories:
    """The inverse of `to_data`."""
    return {int(axis): frozenset(labels) for axis, labels in data}
