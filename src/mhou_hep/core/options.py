"""Checks of users' options and arguments, worded alike."""

from __future__ import annotations

import numbers
from collections.abc import Collection, Iterable, Mapping
from typing import Any, TypeVar

import numpy as np

from .errors import MhouError

T = TypeVar("T")


def _within(value: Any, low: float, high: float) -> bool:
    real = isinstance(value, numbers.Real) and not isinstance(value, bool)
    return bool(real and low <= value <= high)


def check_number(name: str, value: Any, low: float, high: float, *, whole: bool = False) -> None:
    """Refuse an option that is not a number from ``low`` to ``high``."""
    if not _within(value, low, high) or (whole and value % 1):
        raise MhouError(
            f"{name} is {value!r}. Give a {'whole ' * whole}number from {low:g} to {high:g}."
        )


def switch(value: Any, what: str) -> bool:
    """True or False. Python would take the text "False" for true, and None for false."""
    if not isinstance(value, numbers.Integral | np.bool_) or value not in (0, 1):
        raise MhouError(f"{what} is {value!r}. Give True or False.")
    return bool(value)


def check_choice(name: str, value: Any, choices: Collection[object]) -> None:
    """Refuse an option that is not one of ``choices``."""
    if not isinstance(value, str | numbers.Integral) or value not in choices:
        raise MhouError(f"{name} is {value!r}. Give one of {', '.join(map(repr, choices))}.")


def check_factor(r: Any) -> None:
    """Refuse an ``r`` that is no factor on a scale."""
    if not (_within(r, 1.001, 1000)):
        raise MhouError(f"r is {r!r}. Give a factor above 1, from 1.001 to 1000, such as 2.")


def as_list(given: Any) -> list[Any]:
    """One item or several, as a list. A text is one item."""
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def several(given: object, kind: type[T], user: str, hint: str) -> list[T]:
    """One or more objects of ``kind`` as a list, or an error that says what ``user`` needs."""
    many = isinstance(given, Iterable) and not isinstance(given, kind | str | Mapping)
    items: list[Any] = list(given) if many else [given]  # type: ignore[call-overload]
    wrong = [f"a {type(item).__name__}" for item in items if not isinstance(item, kind)]
    if wrong or not items:
        got = wrong[0] if wrong else "nothing"
        raise MhouError(f"{user} needs a {kind.__name__}, and got {got}. {hint}")
    return items
