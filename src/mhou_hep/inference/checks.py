"""The checks of users' arguments that several parts of this package make."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping
from typing import Any

from mhou_hep.core.arrays import finite
from mhou_hep.core.band import as_levels
from mhou_hep.core.errors import MhouError, UnknownName
from mhou_hep.core.options import as_list


def as_range(pair: Any, what: str) -> tuple[float, float]:
    """An increasing pair, in which None stands for no limit."""
    try:
        low, high = pair
        low, high = (
            -math.inf if low is None else float(low),
            math.inf if high is None else float(high),
        )
    except (TypeError, ValueError):
        low = high = math.nan
    if not low < high:
        raise MhouError(f"{what} must be a pair (low, high), with None for no limit, not {pair!r}.")
    return low, high


def as_count(number: Any, what: str) -> int:
    """A positive whole number."""
    value = finite(number, what, ())
    if not 1 <= value <= 1e8 or value % 1:
        raise MhouError(f"{what} is {number}. Give a whole number from 1 to 1e8.")
    return int(value)


def as_level(level: Any) -> float:
    """A probability strictly between 0 and 1."""
    finite(level, "level", ())
    return as_levels(level)[0]


def by_name(given: Any, what: str, example: str) -> Mapping[str, Any]:
    """A mapping whose keys are names. None stands for an empty one."""
    if given is None:
        return {}
    if not isinstance(given, Mapping) or not all(isinstance(key, str) for key in given):
        raise MhouError(f"{what} must map names to values, such as {example}, not {given!r}.")
    return given


def as_names(given: Any, what: str) -> list[str]:
    """One name, or any number of them."""
    names = as_list(given)
    if not all(isinstance(name, str) for name in names):
        raise MhouError(f"{what} is {given!r}. Give a name, or a list of names.")
    return names


def one_of(name: Any, known: Collection[str], what: str) -> str:
    """``name``, which must be among the ``known`` ones."""
    if not isinstance(name, str) or name not in known:
        listed = ", ".join(map(repr, list(known)[:12])) + ", ..." * (len(known) > 12)
        raise UnknownName(f"There is no {what} {name!r}. There are: {listed or 'none'}.")
    return name
