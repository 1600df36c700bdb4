"""Which of a file's event weights, by their labels, vary the scales of the hard process."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import NamedTuple

from .errors import MhouError
from .labels import END, FACTORS, NUMBER, START, find_scale, parse_factor, parse_scale
from .points import CENTRAL, Point, format_points


class ScaleChoice(NamedTuple):
    """The scale weights among all the weights of a file.

    ``positions`` maps (muR, muF) to an index into the labels. It is empty if no label varies a
    scale, and lacks (1, 1) if none names the centre: the file's nominal weight is then the centre.
    ``dynamic_scale`` is the choice that was taken, ``dynamic_scales`` are all that the labels
    state, and ``notes`` say what was left out or assumed.
    """

    positions: dict[Point, int]
    notes: tuple[str, ...] = ()
    dynamic_scale: int | None = None
    dynamic_scales: tuple[int, ...] = ()


class _Weight(NamedTuple):
    position: int
    label: str
    point: Point
    settings: dict[str, str]
    stated: bool  # whether the factors are spelt out, as they are not in "nominal"


_IS = r"[\s=:_\"']*"
_DYNAMIC_NAMES = {"sumpt": "1", "ht": "2", "ht/2": "3", "sqrts": "4"}  # MadGraph's systematics
_DYNAMIC = re.compile(
    rf"(?i){START}dyn(?:amical)?(?:_?scale)?(?:_?choice)?{_IS}(-?\d{{1,9}}(?!\d)|sum.?pt|ht/2|ht|sqrts)"
)
_PDF = re.compile(rf"(?i){START}(?:lha)?pdf(?:_?(?:set|id))?{_IS}(-?\d{{1,9}})(?!\d)")
_SHOWER_FACTOR = re.compile(rf"(?i){START}PS[._]?MU([RF]){_IS}({NUMBER})")
_SHOWER = re.compile(rf"(?i){START}(?:shower|[if]sr|ps){END}")
_ME_ONLY = re.compile(rf"(?i){START}(?:ME_?ONLY|ME(?=[._]+MU))\.?")
_SETTING = re.compile(r"""([a-z]+)(?:\s*=\s*["']?([^\s"'_,;]+)|([-\d.]*\d))?""")
_EMPTY_WORDS = ("id", "aux", "value", "weight", "nominal", "central", "default")
_DEFAULTS = {"alpsfact": 1.0, "memberid": 0.0, "tag": 0.0}
#: Where families differ only in these, generators write the one of the nominal weight first.
_NOMINAL_FIRST = {"pdf", "hdamp", "mt"}


def _read_weight(position: int, label: str) -> _Weight | None:
    """The point of a weight and its other settings; None unless it is of the hard process."""
    settings, text = {}, label
    for key, pattern in (("dyn", _DYNAMIC), ("pdf", _PDF)):
        if match := pattern.search(text):
            value = re.sub(r"[ _]", "", match[1].lower())
            settings[key] = str(int(_DYNAMIC_NAMES.get(value, value)))
            text = pattern.sub(" ", text)
    shower = {k.lower(): parse_factor(v, packed=True) for k, v in _SHOWER_FACTOR.findall(text)}
    text, me_only = _ME_ONLY.subn(" ", _SHOWER_FACTOR.sub(" ", text))
    # Bare numbers are ids here, never codes; a PDF alone says nothing of the scales.
    if re.fullmatch(r"[_ ]*+\d[\d_ ]*", text) or _SHOWER.search(text):
        return None
    text = text.strip("_ \"'\t\r\n")
    found = parse_scale(text)
    if found is None or isinstance(found.point, str) or (not text and "pdf" in settings):
        return None
    if shower:
        factors = (shower.get("r", 1.0), shower.get("f", 1.0))
        if factors not in (found.point, CENTRAL):
            return None
        if found.point != CENTRAL:
            settings["me only" if factors == CENTRAL else "with shower"] = ""
    if me_only:
        settings["me only"] = ""
    rest = found.rest
    while again := find_scale(rest):  # MadGraph states the factors twice
        rest = again.rest
    for key, value, glued in _SETTING.findall(rest.lower()):
        value = value or glued
        number = float(value) if re.fullmatch(r"-?\d++\.?\d*", value) else value
        if key not in _EMPTY_WORDS and number != _DEFAULTS.get(key):
            settings[f"{key} name" if key == "dyn" else key] = str(number)
    stated = any(pattern.search(text) for pattern in FACTORS)
    return _Weight(position, label.strip(), found.point, settings, stated)


def _one_dynamic_scale(
    weights: list[_Weight], wanted: int | None
) -> tuple[list[_Weight], int | None, tuple[int, ...]]:
    """The weights of one dynamic scale, which it is, and all that are stated."""
    varied = [weight.settings.get("dyn") for weight in weights if weight.point != CENTRAL]
    stated = tuple(int(choice) for choice in dict.fromkeys(varied) if choice)
    # The scale of the run is the one that is not named, which MadGraph also calls -1, or the first.
    own = {None, "-1"} if None in varied or not varied else {None, varied[0]}
    if wanted is not None and wanted not in stated:
        raise MhouError(
            f"There are no weights for dynamic_scale={wanted!r}. "
            f"The labels state these: {', '.join(map(str, stated)) or 'none'}."
        )
    if wanted is None or str(wanted) in own:
        chosen = next((choice for choice in stated if str(choice) in own), None)
        return [weight for weight in weights if weight.settings.get("dyn") in own], chosen, stated
    kept = [weight for weight in weights if weight.settings.get("dyn") == str(wanted)]
    if all(weight.point != CENTRAL for weight in kept):
        raise MhouError(
            f"dynamic_scale={wanted} has no weight at (1, 1), and the nominal weight belongs to "
            "another scale. Leave dynamic_scale out."
        )
    return kept, wanted, stated


def _families(varied: list[_Weight]) -> list[list[_Weight]]:
    """Weights grouped by their settings. A setting that tells no two apart is mere spelling."""
    telling = {"me only"}
    for key in {key for weight in varied for key in weight.settings} - {"dyn"}:
        having = {weight.point for weight in varied if key in weight.settings}
        lacking = {weight.point for weight in varied if key not in weight.settings}
        if having & lacking or len({w.settings[key] for w in varied if key in w.settings}) > 1:
            telling.add(key)
    families: dict[frozenset[tuple[str, str]], list[_Weight]] = {}
    for weight in varied:
        name = frozenset(item for item in weight.settings.items() if item[0] in telling)
        families.setdefault(name, []).append(weight)
    return list(families.values())


def _settings(family: list[_Weight]) -> set[tuple[str, str]]:
    return {item for weight in family for item in weight.settings.items()}


def _best_family(families: list[list[_Weight]]) -> list[_Weight]:
    """The family that varies the most of the calculation and changes the least besides."""

    def rank(family: list[_Weight]) -> tuple[bool, bool, int, int]:
        keys = {key for key, _ in _settings(family)}
        others = keys - {"dyn", "with shower"}
        return "me only" in keys, "with shower" not in keys, len(others), -len(family)

    best = min(families, key=rank)
    for family in families:
        differing = {key for key, _ in _settings(family) ^ _settings(best)}
        if rank(family) == rank(best) and differing - _NOMINAL_FIRST:
            raise MhouError(
                f"There are several families of scale weights, such as {best[0].label!r} and "
                f"{family[0].label!r}. Choose one with family=, a text that only its labels hold."
            )
    return best


def choose_scales(
    labels: Iterable[str], *, dynamic_scale: int | None = None, family: str | None = None
) -> ScaleChoice:
    """Pick the scale variations of the hard process, and their centre, from a file's weights.

    PDF members, shower variations, other dynamic scales and a second, matrix-element-only family
    are left out. The centre is the weight at (1, 1) with the settings of the family, wherever
    it is listed.

    Parameters
    ----------
    labels
        The label of every weight, in the file's order. An empty label is the nominal weight.
    dynamic_scale
        MadGraph's number for another central scale than the run's own.
    family
        A text that the labels of the wanted variations hold, such as ``"ME_ONLY"``.

    Examples
    --------
    >>> labels = ["MUR2_MUF2_PDF7", "ME_ONLY_MUR2_MUF2_PDF7", "MUR1_MUF1_PDF8", "MUR1_MUF1_PDF7"]
    >>> choose_scales(labels).positions
    {(1.0, 1.0): 3, (2.0, 2.0): 0}
    """
    labels = list(labels)
    read = [weight for item in enumerate(labels) if (weight := _read_weight(*item))]
    if any(weight.point != CENTRAL and find_scale(weight.label) for weight in read):
        # Beside labels that name the scales, "HH" or "dd" is no code for them.
        read = [w for w in read if w.point == CENTRAL or find_scale(w.label)]
    weights, chosen, stated = _one_dynamic_scale(read, dynamic_scale)
    varied = [w for w in weights if w.point != CENTRAL and (family or "") in w.label]
    if family and not varied:
        raise MhouError(f"No label of a scale variation holds family={family!r}.")
    if not varied:
        showers = [label for label in labels if _SHOWER.search(label) and find_scale(label)]
        note = f"Shower variations, such as {''.join(showers[:1])!r}, are not of the hard process."
        return ScaleChoice({}, (note,) if showers else ())
    families = _families(varied)
    best = _best_family(families)
    settings = _settings(best)
    centres = [w for w in weights if w.point == CENTRAL and set(w.settings.items()) <= settings]
    centre = max(centres, key=lambda w: (len(w.settings), w.stated), default=None)
    positions = {CENTRAL: centre.position} if centre else {}
    for weight in best:
        positions.setdefault(weight.point, weight.position)

    notes = []
    if others := [str(choice) for choice in stated if choice != chosen]:
        taken = "the run's own" if chosen is None else chosen
        notes.append(f"Dynamic scale: {taken}. Choose {' or '.join(others)} with dynamic_scale=.")
    if rivals := [other[0].label for other in families if other is not best]:
        notes.append(
            f"Took the family of {best[0].label!r}, and not that of {rivals[0]!r}. "
            "Choose with family=."
        )
    if ("me only", "") in settings:
        notes.append("The scales vary in the matrix element only, and not in the shower.")
    if twice := {w.point for w in best if positions[w.point] != w.position}:
        notes.append(f"Took the first of several weights at {format_points(sorted(twice))}.")
    if centre is None:
        notes.append("No label names the centre, so the nominal weight is taken for it.")
    if len(labels) > len(positions):
        notes.append(f"Left out {len(labels) - len(positions)} of {len(labels)} weights.")
    return ScaleChoice(positions, tuple(notes), chosen, stated)
