"""What MCFM's file names and its ``part`` setting say of a run."""

from __future__ import annotations

import functools
import re
from typing import Any

from mhou_hep.core import Point, parse_order

#: The factors (muR, muF) of the variations, by label, in the order in which MCFM numbers them.
VARIATIONS: dict[str, Point] = {
    "uu": (2, 2),
    "dd": (0.5, 0.5),
    "u-": (2, 1),
    "d-": (0.5, 1),
    "-u": (1, 2),
    "-d": (1, 0.5),
    "ud": (2, 0.5),
    "du": (0.5, 2),
}
_ALIASES = {"lord": "LO", "tota": "NLO", "todk": "NLO", "snlo": "NLO"}
_PIECES = dict.fromkeys(("virt", "real", "snlor", "snlov", "frag"), "NLO") | dict.fromkeys(
    ("nnlovv", "nnlorv", "nnlorr"), "NNLO"
)
_PART = rf"(?:{'|'.join([*_ALIASES, *_PIECES])}|res[a-z\d]+|n3lo|n{{0,2}}lo)(?:coeff)?"
_START = re.compile(rf"(?i)(?P<case>.{{6}})_(?P<part>{_PART})(?:_?(?P<ew>exact|sudakov))?_")
# Multipliers of a dynamic scale, or whole GeV padded to four places, or to three in version 6.
_SCALES = [
    re.compile(rf"(.+?)_({field})_({field})(?:_|$)")
    for field in (
        r"\d+\.\d\d",
        r"[1-9](?:___|\d__|\d\d_|\d\d\d)",
        r"[1-9](?:__|\d_|\d\d)",
    )
]
_PDF = re.compile(r"(?i)(?:nnpdf|pdf4lhc|mstw|mmht|msht|ct\d|cteq|abm|herapdf)")


def part_fields(part: str) -> dict[str, Any]:
    """The `Record` fields for a value of ``part``."""
    base = part.lower().removesuffix("coeff")
    order = _ALIASES.get(base) or parse_order(base)
    if order is None:
        return {"order": _PIECES.get(base), "piece": part}
    return {"order": order, "correction": base != part.lower() and order != "LO"}


def is_standard(base: str) -> bool:
    """Whether a name starts as MCFM's own do."""
    return _START.match(base) is not None


@functools.lru_cache(maxsize=256)
def name_fields(base: str) -> dict[str, Any]:
    """The `Record` fields for ``<case>_<part>_<pdf>_<scales>_...``, or for a renamed file."""
    start = _START.match(base)
    if start is None:
        return _renamed(base)
    fields = part_fields(start["part"]) | {"process": start["case"]}
    if start["ew"]:
        fields["notes"] = (f"{fields['order']} includes electroweak corrections ({start['ew']}).",)
    found = next(filter(None, (scales.match(base, start.end()) for scales in _SCALES)), None)
    if found and all(mu := tuple(float(found[i].rstrip("_")) for i in (2, 3))):
        fields.update(pdf=found[1], mu=mu, fixed_scale="." not in found[2])
        # What follows is the Higgs mass and the run string, but for the slicing cut.
        fields["tag"] = re.sub(r"\d\.\dE[+-]\d+_?", "", base[found.end() :]).strip("_") or None
    return fields


def _renamed(base: str) -> dict[str, Any]:
    """Use the only word that is a ``part``, unless it belongs to the name of a PDF set."""
    words = ["", *re.split(r"[_.\s-]+", base), ""]
    parts = {
        word.lower()
        for before, word, after in zip(words, words[1:], words[2:], strict=False)
        if re.fullmatch(_PART, word, re.IGNORECASE) and not (_PDF.match(before) or after == "as")
    }
    fields = part_fields(parts.pop()) if len(parts) == 1 else {}
    return fields if fields.get("order") else {}
