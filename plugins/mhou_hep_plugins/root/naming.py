"""The order, the scale point and the observable, from the common ways of naming ROOT objects."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from mhou_hep.core import CENTRAL, ORDER_PATTERN, parse_order
from mhou_hep.io import find_scale

# An order as a word of its own, unless it is electroweak or part of a PDF set's name.
_WORD = re.compile(
    rf"(?i)(?<![a-z\d])(?<!pdf\d\d_)({ORDER_PATTERN})(?:_?QCD)?"
    r"(?![a-z\d])(?![_.](?:ew|as_|sud|mix))"
)
# An order inside a word, as in "zlo" and "znlo012": a prefix, the order, and a suffix.
_INSIDE = re.compile(r"(?i)(?<![a-z\d])([a-z\d]*?[a-mo-z\d])(n{0,2}lo|n[3-5]lo)([a-z\d]*)")
_ELECTROWEAK = re.compile(r"(?i)ewk?(?![a-z])")
_OTHER_VARIATION = re.compile(r"(?i:up|down|dn|pdf_?\d*|replica_?\d+)(?:_[A-Z])?(?:/|$)")
_CORRECTION = re.compile(r"(?i)(?<![a-z])(?:only|coeff|corr|correction|delta)(?![a-z])")


def interpret(keys: list[str], stem: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each key with the fields of its `Record`. ``stem`` is the name of the file."""
    found = {key: _without_scale(key) for key in keys}
    centres = {rest for key, (rest, point) in found.items() if _is_centre(key, point)}
    others = {key for key, (rest, _) in found.items() if rest not in centres}
    others = {key for key in others if _has_relative(found[key][0], centres)}
    varied = {rest for key, (rest, point) in found.items() if point and key not in others}
    families = _families([rest for key, (rest, _) in found.items() if key not in others])
    names = {rest: _without_order(rest, families) for rest, _ in found.values()}
    for rest in names:  # Beside "hi", "lo" is no order.
        if (high := re.sub(r"(?<![a-z])lo(?![a-z])", "hi", rest)) != rest and high in names:
            names[rest] = [(rest, None)]
    has_orders = any(order for choices in names.values() for _, order in choices)
    fallback, file_order = _without_order(stem, {})[0]
    for key, (rest, point) in found.items():
        for name, order in names[rest][: 1 if key in others else None]:
            notes = []
            if isinstance(point, tuple) and re.search(r"(?i)up|down|dn", key.replace(rest, "")):
                notes.append('"Up" and "down" in the names are taken as factors of two.')
            if order and not _WORD.search(rest):
                notes.append(f'{order} is taken from "{rest.partition("/")[0]}".')
            yield (
                key,
                {
                    "name": key if key in others else name or fallback or stem,
                    "order": order if has_orders else file_order,
                    "scale": None if key in others else point,
                    "aside": key in others or (has_orders and not order and rest not in varied),
                    "notes": tuple(notes),
                },
            )


def _is_centre(key: str, point: Any) -> bool:
    return point == CENTRAL or (point is None and not _OTHER_VARIATION.search(key))


def _without_scale(key: str) -> tuple[str, Any]:
    label = find_scale(key)
    if label is None:
        return key, None
    # Weight names carry the PDF set along; two sets at one point would be refused as rivals.
    rest = (
        label.rest
        if label.point == CENTRAL
        else re.sub(r"(?i)_?(?:LHA)?PDF=?\d{5,}$", "", label.rest)
    )
    return rest.strip("/"), label.point


def _has_relative(name: str, centres: set[str]) -> bool:
    """Whether cutting the end off one component leaves a central histogram."""
    parts = name.split("/")
    for i, part in enumerate(parts):
        for end in [0, *(match.start() for match in re.finditer("_", part))]:
            if "/".join(filter(None, [*parts[:i], part[:end], *parts[i + 1 :]])) in centres:
                return True
    return False


def _families(names: list[str]) -> dict[str, set[str]]:
    """The prefixes that stand before both "lo" and "nlo", each with the suffixes after "nlo"."""
    leading, suffixes = set(), defaultdict(set)
    for name in names:
        if len(found := set(_INSIDE.findall(name))) == 1 and not _ELECTROWEAK.search(name):
            prefix, order, suffix = found.pop()
            if order.lower() != "lo":
                suffixes[prefix].add(suffix)
            elif not suffix:
                leading.add(prefix)
    return {prefix: suffixes[prefix] for prefix in leading & suffixes.keys()}


def _without_order(text: str, families: dict[str, set[str]]) -> list[tuple[str, str | None]]:
    """The observables that an object belongs to, with its order. An LO can serve several."""
    orders = {parse_order(order) for order in _WORD.findall(text)}
    if len(orders) == 1 and not _CORRECTION.search(text):
        return [(_tidy(_WORD.sub("", text)), orders.pop())]
    inside = set(_INSIDE.findall(text))
    if len(inside) == 1 and "_over_" not in text:
        prefix, order, suffix = inside.pop()
        if prefix in families and (suffix in families[prefix] or not suffix):
            variants = sorted(families[prefix]) if order.lower() == "lo" else [suffix]
            word = prefix + order + suffix
            return [(_tidy(text.replace(word, prefix + v)), parse_order(order)) for v in variants]
    return [(_tidy(text), None)]


def _tidy(name: str) -> str:
    """Without stray separators, and without a folder whose name the object repeats."""
    parts = [re.sub(r"__+", "_", part).strip("_-. ") for part in name.split("/")]
    parts = [part for part in parts if part]
    pairs = zip(parts, [*parts[1:], ""], strict=False)
    return "/".join(part for part, inner in pairs if not f"{inner}_".startswith(f"{part}_"))
