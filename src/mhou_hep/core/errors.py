"""The errors and the warning that the library raises on purpose."""

from __future__ import annotations

import importlib
import sys
import warnings
from types import FrameType, ModuleType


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


def require(module: str, *, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise MissingExtra(
            f'This needs {module}, which is optional. Install it: pip install "mhou-hep[{extra}]"'
        ) from error
