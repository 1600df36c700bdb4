"""Patterns that read the order, the scales and the observable from names."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mhou_hep.core.errors import MhouError
from mhou_hep.core.labels import find_scale, parse_factor, parse_scale
from mhou_hep.core.orders import ORDER_PATTERN, as_order
from mhou_hep.core.points import CENTRAL, Point, as_point, find_point, format_points

from .record import Record

_FACTOR = r"[\d.]+(?:p\d+)?(?:[de][+-]?\d+)?|h|half|up|down|dn|nom"
_FIELDS = {
    "order": ORDER_PATTERN,
    "mur": _FACTOR,
    "muf": _FACTOR,
    "scale": r"[^/]*?",
    "observable": r"[^/]+?",
}
_MOST_WILDCARDS = 8  # fields and stars: each one multiplies the time of a match that fails


class Pattern:
    """Templates with the fields {order}, {mur}, {muf}, {scale} and {observable}, and ``*``.

    A template matches the end of a file's path, or the end of a histogram's path within a file,
    in whole components and without regard to case.
    """

    def __init__(self, templates: str | Sequence[str]) -> None:
        self.templates = [templates] if isinstance(templates, str) else list(templates)
        self._compiled = [_compile(template) for template in self.templates]

    def __str__(self) -> str:
        return " or ".join(f'"{template}"' for template in self.templates)

    def match(self, text: str) -> dict[str, Any] | None:
        """The `Record` fields that ``text`` gives, or None if it does not match."""
        for strict, bare in self._compiled:
            unlabelled = bare and find_scale(text.rpartition("/")[2]) is None
            for regex in (strict, bare if unlabelled else None):
                if regex and (fields := _first_sensible(regex, text)) is not None:
                    return fields
        return None

    def apply(self, record: Record, path: Path) -> Record | None:
        """The record with what the pattern says of it, or None if the pattern leaves it out."""
        file = path.absolute().as_posix()
        inside = [record.key, f"{file}/{record.key}", f"{file}:{record.key}"] if record.key else []
        fields = self.match(file)
        if fields is not None:
            return labelled(record, **fields)
        for text in inside:
            if (fields := self.match(text)) is not None:
                if record.aside and record.order and "scale" not in fields:
                    return None
                # The pattern replaces what the reader made of the object's name.
                fields.setdefault("name", path.stem if "order" in fields else record.name)
                fields.setdefault("scale", None)
                return record.evolve(**fields, notes=(), aside=False)
        return None


def labelled(
    record: Record,
    *,
    order: str | None = None,
    scale: Point | str | None = None,
    name: str | None = None,
) -> Record | None:
    """A record of a file whose order, scale point or observable the user has named."""
    if order and record.order and order != record.order:
        if record.key:  # One file can hold several orders; the user has picked one.
            return None
        raise MhouError(
            f"{record.source} is given as {order}, but says that it is {record.order}. "
            "Mend the mapping or the pattern."
        )
    if scale is None or (scale == CENTRAL and record.scale is not None):
        scale = record.scale
    elif isinstance(record.scale, tuple) and isinstance(scale, tuple) and record.difference:
        if not find_point(scale, [record.scale]):
            raise MhouError(
                f"{record.source} is given as {format_points([scale])}, but holds "
                f"{format_points([record.scale])}. Mend the mapping or the pattern."
            )
    elif record.scale not in (None, CENTRAL, scale):
        return None  # Variations about another centre are not points of this one.
    mu = record.mu
    if mu and isinstance(scale, tuple) and record.scale in (None, CENTRAL):
        mu = mu[0] / scale[0], mu[1] / scale[1]
    order, name = order or record.order, name or record.name
    return record.evolve(order=order, scale=scale, name=name, mu=mu)


def _first_sensible(regex: re.Pattern[str], text: str) -> dict[str, Any] | None:
    match = regex.search(text)
    if match is None:
        return None
    groups = {key: value for key, value in match.groupdict().items() if value is not None}
    fields: dict[str, Any] = {}
    if (
        "observable" in groups
        and "scale" in groups
        and match.end("observable") < match.start("scale")
    ):
        # Both can hold the separator, so move it along until the rest is a scale label.
        gap = text[match.end("observable") : match.start("scale")]
        while gap and _point(groups["scale"]) is None and gap in groups["scale"]:
            more, _, groups["scale"] = groups["scale"].partition(gap)
            groups["observable"] += gap + more
    if "scale" in groups:
        if (point := _point(groups["scale"])) is None:
            return None
        fields["scale"] = point
    if groups.keys() & {"mur", "muf"}:
        factors = [parse_factor(groups.get(key, "1"), packed=True) for key in ("mur", "muf")]
        if not all(factors):
            return None
        fields["scale"] = as_point(factors)
    if "order" in groups:
        fields["order"] = as_order(groups["order"])
    if "observable" in groups:
        fields["name"] = groups["observable"]
    return fields


def _point(text: str) -> Point | str | None:
    """What stands in the place of {scale}. There, "up" and "down" are scale variations too."""
    label = parse_scale(text)
    if label is None:
        return text.lower() if text.lower() in ("up", "down", "dn") else None
    return None if label.rest else label.point


def _compile(template: str) -> tuple[re.Pattern[str], re.Pattern[str] | None]:
    """The template and, as central results often have no suffix, the template without {scale}."""
    if template.count("*") + template.count("{") > _MOST_WILDCARDS:
        raise MhouError(f'The pattern "{template}" has too many fields and stars. Simplify it.')
    bare = re.sub(r"[_.-]\{scale\}", "", template)
    return _regex(template), _regex(bare) if bare != template else None


def _regex(template: str) -> re.Pattern[str]:
    parts, seen = [], set()
    for piece in re.split(r"(\{[^{}]*\}|\*+)", template):
        name = piece[1:-1].lower()
        if piece.startswith("*"):
            # A star must not swallow the first letters of the order: NNLO is not N + NLO.
            parts.append(r"[^/]*?")
        elif not piece.startswith("{"):
            parts.append(re.escape(piece))
        elif name not in _FIELDS:
            known = ", ".join(f"{{{field}}}" for field in _FIELDS)
            raise MhouError(f'The pattern "{template}" has the unknown field {piece}. Use {known}.')
        else:
            parts.append(f"(?P={name})" if name in seen else f"(?P<{name}>{_FIELDS[name]})")
            seen.add(name)
    return re.compile(rf"(?:^|(?<=/)){''.join(parts)}$", re.IGNORECASE)
