"""Checks of estimators' options, worded alike."""

from __future__ import annotations

import numbers
from collections.abc import Collection
from typing import Any, Literal

import numpy as np

from mhou_hep.core.errors import MhouError

#: What a distribution describes: the first missing order, or all missing orders together.
Remainder = Literal["first", "sum"]
REMAINDERS = ("first", "sum")


def check_number(owner: Any, name: str, low: float, high: float, *, whole: bool = False) -> None:
    """Refuse an option that is not a number from ``low`` to ``high``."""
    value = getattr(owner, name)
    kind = numbers.Integral if whole else numbers.Real
    if isinstance(value, bool) or not isinstance(value, kind) or not low <= float(value) <= high:
        raise MhouError(
            f'{name} is {value!r}, but "{owner.name}" needs a {"whole " if whole else ""}number '
            f"from {low:g} to {high:g}."
        )


def check_switch(owner: Any, name: str) -> None:
    """Refuse an option that is neither True nor False."""
    if not isinstance(value := getattr(owner, name), bool | np.bool_):
        raise MhouError(f'{name} is {value!r}, but "{owner.name}" takes True or False.')


def check_choice(owner: Any, name: str, choices: Collection[object]) -> None:
    """Refuse an option that is not one of ``choices``."""
    value = getattr(owner, name)
    if not isinstance(value, str | numbers.Integral) or value not in choices:
        raise MhouError(
            f'{name} is {value!r}, but "{owner.name}" takes {", ".join(map(repr, choices))}.'
        )
