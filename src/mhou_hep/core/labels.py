"""The one parser of scale labels, in every spelling that generators and people use."""

from __future__ import annotations

import functools
import math
import re
from typing import NamedTuple

from .points import CENTRAL, Point, as_point

#: The two sides of a stored envelope, where a scale point is expected.
LOW, HIGH = "min", "max"

START, END = r"(?<![A-Za-z])", r"(?![a-z])"
NUMBER = r"(?:\d+(?:[.p]\d*)?|\.\d+)(?:[ed][+-]?\d+)?"
_SCALE = r"(?:QCD_?)?(?:scale_?)?"
_NAMES = (r"mu_?r|renscfact|renorm|ren|xir|kmuren", r"mu_?f|facscfact|fact|fac|xif|kmufac")
FACTORS = [
    re.compile(
        rf"(?i){START}{_SCALE}(?:{name})(?:_?scale)?"
        rf"(?:(?P<sign>\s*+[=:]\s*+[\"']?\s*+|_?)(?P<number>{NUMBER})[\"']?"
        rf"|[_ -]?(?P<way>up|down|dn|nom))"
    )
    for name in _NAMES
]
_STATED = [re.compile(rf"(?i){START}(?:{name})\s*+[=:]") for name in _NAMES]
_WAYS = {"up": 2.0, "down": 0.5, "dn": 0.5, "nom": 1.0}
_BOTH = re.compile(rf"(?i){START}(?:mu_?r_?mu_?f|murf|ren_?fact?)_?(up|down|dn){END}")
_PACKED = re.compile(rf"(?i){START}scale_?(05|10|20)(05|10|20)(?!\d)")
_CENTRE = re.compile(rf"(?i){START}(?:nominal|central){END}")
_SIDE = re.compile(rf"(?i){START}(?:scale|envelope)[_ ]?(min|max)(?:imum)?{END}")
# Only after "QCD" may a name follow: CMS_scale_j is the energy scale of jets.
_UNSPECIFIED = re.compile(
    rf"(?i){START}(?:QCD_?scale(?:_[a-z0-9]+?)?|(?:PDF_?)?scale)_?(?:up|down|dn){END}"
)
_FOR_PROCESS = re.compile(rf"(?i)(QCD_?scale_(?:ren|fac))_[a-z0-9]+?(?=_?(?:up|down|dn){END})")
# Codes that are scale labels only when they stand alone.
_PAIR = re.compile(rf"(?i)\(?\s*({NUMBER})\s*[,;_ ]\s*({NUMBER})\s*\)?")
_LETTERS = {"u": 2.0, "d": 0.5, "-": 1.0, "2": 2.0, "h": 0.5, "1": 1.0}
_WORDS: dict[str, Point | str] = {
    **dict.fromkeys(("", "nom", "default"), CENTRAL),
    **dict.fromkeys(("min", "minimum", "low"), LOW),
    **dict.fromkeys(("max", "maximum", "high"), HIGH),
}


class ScaleLabel(NamedTuple):
    """What a label says of the scales, and the rest of its text.

    ``point`` is (muR, muF); "min" or "max" for a side of an envelope; or, for a scale variation
    whose factors are not stated, its name. ``rest`` can change the meaning (another PDF, dynamic
    scale or shower setting), so the caller must look at it.
    """

    point: Point | str
    rest: str = ""


def parse_factor(text: str, *, packed: bool = False) -> float | None:
    """A scale factor as written in a name: 0.5, 0p5, 05, 2d0, H or up.

    With ``packed``, 10, 20 and 40 are numbers that have lost their dot.
    """
    text = text.strip().lower()
    if not re.fullmatch(NUMBER, text):
        return {**_WAYS, "h": 0.5, "half": 0.5}.get(text)
    text = text.replace("p", ".").replace("d", "e")
    if "." not in text and (re.match(r"0\d", text) or (packed and text in ("10", "20", "40"))):
        text = f"{text[0]}.{text[1:]}"
    return float(text) if 0 < float(text) < math.inf else None


def _cut(text: str, match: re.Match[str]) -> str:
    before, after = text[: match.start()].rstrip("_-, "), text[match.end() :].lstrip("_, ")
    joined = not (before and after) or before.endswith("/") or after.startswith("/")
    return f"{before}{'' if joined else '_'}{after}"


def find_scale(text: str) -> ScaleLabel | None:
    """The scale label within a longer name, or None. A scale that is not named has factor 1.

    >>> find_scale("MUR0.5_MUF1_PDF260000")
    ScaleLabel(point=(0.5, 1.0), rest='PDF260000')
    >>> find_scale("ttbar_fact_up")
    ScaleLabel(point=(1.0, 2.0), rest='ttbar')
    """
    if match := _BOTH.search(text):
        return ScaleLabel(as_point([_WAYS[match[1].lower()]] * 2), _cut(text, match))
    if match := _PACKED.search(text):
        return ScaleLabel(
            as_point(int(digits) / 10 for digits in match.groups()), _cut(text, match)
        )
    factors, rest = [], _FOR_PROCESS.sub(r"\1", text)
    for pattern in FACTORS:
        factor = None
        if match := pattern.search(rest):
            packed = not (match["sign"] or "").strip("_")
            factor = parse_factor(match["number"] or match["way"], packed=packed)
            rest = _cut(rest, match) if factor else rest
        factors.append(factor)
    if any(factors):
        if any(f is None and named.search(rest) for f, named in zip(factors, _STATED, strict=True)):
            return None  # As in "muR=NaN muF=2": a factor that cannot be read is not 1.
        return ScaleLabel(as_point(factor or 1 for factor in factors), rest)
    if match := _SIDE.search(text):
        return ScaleLabel(match[1].lower(), _cut(text, match))
    if match := _UNSPECIFIED.search(text):
        return ScaleLabel(match[0], _cut(text, match))
    if match := _CENTRE.search(text):
        return ScaleLabel(CENTRAL, _cut(text, match))
    return None


@functools.lru_cache(maxsize=4096)
def parse_scale(label: str) -> ScaleLabel | None:
    """Like `find_scale`, for text that is known to be a label, so that bare codes count too.

    >>> [parse_scale(label).point for label in ("u-", "1H", "(2, 0.5)", "maximum")]
    [(2.0, 1.0), (1.0, 0.5), (2.0, 0.5), 'max']
    """
    code = label.strip().lower()
    if code in _WORDS:
        return ScaleLabel(_WORDS[code])
    if re.fullmatch(r"[ud-]{2}|[12h]{2}", code):
        return ScaleLabel((_LETTERS[code[0]], _LETTERS[code[1]]))
    if match := _PAIR.fullmatch(code):
        factors = [parse_factor(number) for number in match.groups()]
        return ScaleLabel(as_point(factors)) if all(factors) else None
    return find_scale(label)


def scale_label(point: Point | str) -> str:
    """The library's own label for a point, which `parse_scale` reads back.

    >>> scale_label((2.0, 0.5)), scale_label((1.0, 1.0))
    ('muR2.0_muF0.5', 'nominal')
    """
    if isinstance(point, str):
        return f"scale_{point}" if point in (LOW, HIGH) else point
    return "nominal" if point == CENTRAL else f"muR{point[0]}_muF{point[1]}"
