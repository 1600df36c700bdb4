"""Names of perturbative orders."""

from __future__ import annotations

import functools
import re

from .errors import MhouError

#: The order of a result whose source does not say it. Only scale bands can be made from it.
UNSTATED = "unstated"

_PREFIX = r"(?:N[2-9]|N{0,5})"
#: A regular expression for any order's name, to be matched without regard to case.
ORDER_PATTERN = rf"(?:{_PREFIX}LO\+{_PREFIX}LL'?|res{_PREFIX}LO|{_PREFIX}LO|{_PREFIX}LL'?)"


def _depth(prefix: str) -> int:
    return int(prefix[1]) if prefix[1:].isdigit() else len(prefix)


def _prefix(depth: int) -> str:
    return "N" * depth if depth < 3 else f"N{depth}"


def order_name(index: int) -> str:
    """The name of the fixed order with this many corrections: LO, NLO, NNLO, N3LO, ..."""
    return f"{_prefix(index)}LO"


@functools.lru_cache(maxsize=256)
def parse_order(text: str) -> str | None:
    """The standard spelling of an order, or None if ``text`` names none.

    >>> parse_order("n2lo"), parse_order("NNNLO"), parse_order("nlo+nnll"), parse_order("NLO_EW")
    ('NNLO', 'N3LO', 'NLO+NNLL', None)
    """
    text = text.strip().upper()
    if text == UNSTATED.upper():
        return UNSTATED
    if not re.fullmatch(ORDER_PATTERN, text, re.IGNORECASE):
        return None
    text = re.sub(r"N\d|N+", lambda match: _prefix(_depth(match[0])), text)
    return text.replace("RES", "res")


def as_order(text: object) -> str:
    """Like `parse_order`, for a name that must be an order."""
    order = parse_order(text) if isinstance(text, str) else None
    if order is None:
        raise MhouError(f'{text!r} is not an order. Use "LO", "NLO", "NNLO", "N3LO", "NLL", ...')
    return order


@functools.lru_cache(maxsize=256)
def order_index(order: str) -> int | None:
    """The number of corrections in a fixed order; None for a resummed or unstated one."""
    match = re.fullmatch(r"(N\d|N*)LO", order)
    return _depth(match[1]) if match else None


def order_rank(order: str) -> tuple[bool, list[int], str]:
    """A key that sorts fixed orders upwards, and resummed ones after them."""
    depths = [_depth(prefix) for prefix in re.findall(r"(N\d|N*)L[OL]", order)]
    return order_index(order) is None, depths, order
