"""NNLOJET's combined results, ``<order>.<observable>.dat``."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from mhou_hep import hookimpl
from mhou_hep.core import CENTRAL, MhouError, Point, order_name, parse_order
from mhou_hep.io import NotAPrediction, Reader, Record, head

from .._columns import Shared
from .._names import given_points, stem
from .layout import LABELS, Layout
from .scales import Card, can_check, cards_in, contradiction, is_card, read_card

# Real and virtual pieces, and single channels of any piece.
_PIECE = re.compile(r"(?i)([RV]{1,3})[ab]?(?:_\w+)?|LO_\d+")
_ONLY = re.compile(r"(?i)(?<![a-z0-9])(N+LO|N\dLO)_only(?![a-z])")
_UNKNOWN = (
    "The scale factors are not known{why}. The scale band is the envelope of all columns; "
    "pass scales= (--option scales=...) to use single points."
)
_UNCHECKED = (
    "The scale factors are those of the run card. They are not checked against the numbers, as "
    "the folder has no file that is named as LO."
)
_OVERRULED = "scales= differs from the run card, and is used in its place."
_BOTH_SIDES = "The overflow holds all that lies outside the range, below it too."
_CUMULATIVE = "The distribution is cumulative: each bin holds the value at its low edge."


@hookimpl
def mhou_readers() -> list[Reader]:
    """The reader "nnlojet"."""
    options = ("scales", "runcard", "channel")
    description = "NNLOJET combined results, with the scale factors of a run card"
    return [Reader("nnlojet", recognises, read, description=description, options=options)]


def recognises(path: Path) -> bool:
    """Whether a ``#labels:`` line names the columns, or the file is a run card."""
    start = head(path)
    return ("[1]" in start and LABELS.search(start) is not None) or is_card(path)


def read(
    path: Path,
    *,
    scales: Sequence[Any] | None = None,
    runcard: str | Path | None = None,
    channel: str = "tot",
) -> Iterator[Record]:
    """One record for each scale.

    ``scales`` lists the factors (muR, muF) of the columns. Without it they come from ``runcard``,
    or from a ``*.run`` file in the same folder. ``channel`` picks one parton channel.
    """
    if is_card(path):
        raise NotAPrediction(f"{path}: it is NNLOJET's run card. Open the results beside it.")
    layout = Layout.of(path)
    if channel.lower() not in map(str.lower, layout.channels):
        known = ", ".join(layout.channels)
        raise NotAPrediction(f'{path}: it has no channel "{channel}", only {known}.')
    name, fields = _named(stem(path), layout.variable)
    points, card, notes = _factors(path, len(layout.columns(channel)), scales, runcard)
    if card:
        fields |= {"mu": card.mu, "fixed_scale": card.mu is not None, "hadronic": card.hadronic}
    if None in points and scales is None:
        notes.append("The columns for other choices of the central scale are left out.")
    if layout.x_columns == 1:
        notes.append(_CUMULATIVE)
    elif layout.may_hold_underflow():
        notes.append(_BOTH_SIDES)
    fields |= {"unit": "fb", "digits": 12, "run": str(path.absolute().parent), "source": path}
    contents = Shared(layout.parse, channel)
    for i, point in enumerate(points):
        if point:
            yield Record(name, contents[i], scale=point, notes=tuple(notes), **fields)


def _named(name: str, variable: str) -> tuple[str, dict[str, Any]]:
    """The observable, and what the first part of the file's name says of the order."""
    prefix, _, observable = name.partition(".")
    whole = prefix.lower().removesuffix("_only")
    if observable and (order := parse_order(whole)):
        return observable, {"order": order, "correction": whole != prefix.lower() and order != "LO"}
    if observable and (piece := _PIECE.fullmatch(prefix)):
        return observable, {"order": order_name(len(piece[1] or "")), "piece": prefix}
    if only := _ONLY.search(name):
        return variable, {"order": parse_order(only[1]), "correction": True}
    return variable, {}


def _factors(
    path: Path, count: int, scales: Sequence[Any] | None, runcard: str | Path | None
) -> tuple[Sequence[Point | str | None], Card | None, list[str]]:
    """The scale of each column, the card if it can be trusted, and what the user should know."""
    files = [Path(runcard).expanduser()] if runcard else cards_in(path.parent)
    card, doubt = None, None
    try:
        cards = set(map(read_card, files))
        if len(cards) > 1:
            doubt = f"the run cards {', '.join(file.name for file in files[:4])} disagree"
        elif cards and (doubt := contradiction((card := cards.pop()).points, path, count)):
            card, doubt = None, f"{files[0].name} does not fit the numbers, as {doubt}"
    except MhouError as error:
        doubt = str(error).rstrip(".")
    if scales is not None:
        points = given_points(scales)
        if wrong := contradiction(points, path, count):
            raise MhouError(
                f"{path}: scales= does not fit the numbers, as {wrong}. List the factors "
                "(muR, muF) in the order of the run card's SCALES block."
            )
        differs = card and any(p and p != own for p, own in zip(points, card.points, strict=True))
        return points, card if points[0] == CENTRAL else None, [_OVERRULED] if differs else []
    if runcard and doubt:
        raise MhouError(f"{path}: {doubt}. Name the card of this run, or pass scales=.")
    if card:
        return card.points, card, [] if count == 1 or can_check(path) else [_UNCHECKED]
    names = [f"scale{number:02}" for number in range(2, count + 1)]
    note = _UNKNOWN.format(why=f": {doubt}" if doubt else "")
    return [CENTRAL, *names], None, [note] if names else []
