"""The keys of the arrays that a series holds."""

from __future__ import annotations

from typing import Literal, NamedTuple

from .points import CENTRAL, Point

Kind = Literal["value", "error", "shift_error", "low", "high"]
ERROR_KINDS = ("error", "shift_error")


class Layer(NamedTuple):
    """The key of one array of a series.

    ``kind`` is a "value", its Monte Carlo "error", the "shift_error" of a varied value minus the
    central one, or the "low" or "high" side of a stored envelope. A ``point`` that is a string
    names a variation whose factors are not known.
    """

    kind: Kind
    order: str
    point: Point | str = CENTRAL
