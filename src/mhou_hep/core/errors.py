"""The errors and the warning that the library raises on purpose."""

from __future__ import annotations

import importlib
import sys
import warnings
from collections.abc import Iterable, Mapping
from types import FrameType, ModuleType
from typing import Any, TypeVar

T = TypeVar("T")


class MhouError(Exception):
    """Base of every error that the library raises on purpose."""


class MhouWarning(UserWarning):
    """Doubtful physics or input, which did not stop the calculation."""


class UnknownName(MhouError, KeyError):
    """A look-up by a name that does not exist."""

    __str__ = Exception.__str__


class MissingExtra(MhouError, ImportError):
    """A feature needs a package that is not installed."""


def warn(message: str) -> None:
    """Issue a `MhouWarning` that points at the caller's own code."""
    level = 1
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_globals.get("__name__", "").startswith("mhou_hep"):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, MhouWarning, stacklevel=level)


def several(given: object, kind: type[T], user: str, hint: str) -> list[T]:
    """One or more objects of ``kind`` as a list, or an error that says what ``user`` needs."""
    many = isinstance(given, Iterable) and not isinstance(given, kind | str | Mapping)
    items: list[Any] = list(given) if many else [given]  # type: ignore[call-overload]
    wrong = [f"a {type(item).__name__}" for item in items if not isinstance(item, kind)]
    if wrong or not items:
        got = wrong[0] if wrong else "nothing"
        raise MhouError(f"{user} needs a {kind.__name__}, and got {got}. {hint}")
    return items


def require(module: str, *, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtra(
            f'This needs {module}, which is optional. Install it: pip install "mhou-hep[{extra}]"'
        ) from error
