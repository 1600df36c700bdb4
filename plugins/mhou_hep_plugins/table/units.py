"""The units of a plain table, and whether its numbers are divided by the bin width."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from mhou_hep.core import MhouError

from .._columns import IN_GEV

_AMOUNT, _ENERGY = r"(?:[afpnum]b|mub|events)", r"[kmgt]?ev"
_INVERSE = r"\^?\{?-1\}?"
#: A unit within a name: "[pb]", "in fb", "pb/GeV", "pb_per_GeV", "(pb GeV^-1)".
UNIT = re.compile(
    rf"(?i)(?:[\[(]\s*|[ _](?:in )?)({_AMOUNT})"
    rf"(?:(?:\s*/|[ _]per[ _])\s*(\([^()]*\)|[^\])]*)|[ *]*({_ENERGY}){_INVERSE})?\s*(?:[\])]|$)"
)
AXIS_UNIT = re.compile(rf"(?i)(?<!\s)\s*+[\[(]\s*({_ENERGY})\s*[\])]|[ _]([mgt]ev)$")
#: A cell that holds nothing but a unit.
ONLY_UNIT = re.compile(rf"(?i)[\[(]?\s*((?:{_AMOUNT}|{_ENERGY}|rad)\b[^\[\]]*?)(?<!\s)\s*+[\])]?")
# In a title, "139 fb" and "20 pb" are amounts, and no statement about the columns.
_IN_TITLE = re.compile(
    rf"(?i)(?:[\[(]\s*|\b(?:in|units?)[\s:=]+|(?<![\w.])(?<!\d )(?={_AMOUNT}\s*/))({_AMOUNT})\b"
    rf"(?!\s*{_INVERSE})(?:(?:\s*/| per )\s*((?:[\d.]+\s*)?\w+))?"
)
_DIFFERENTIAL = re.compile(r"(?i)sigma\}?\s*/\s*\(?d\s*(l(?:og|n))?")
_BIN, _WIDTH, _LOGARITHM = "bin", "width", "log"


class Unit(NamedTuple):
    """The unit of the contents and what they are divided by, as far as these are stated."""

    amount: str | None = None
    per: str | None = None

    @classmethod
    def of_column(cls, name: str) -> Unit:
        """From a name such as ``NLO dsigma/dpT [pb/GeV]``."""
        unit = UNIT.search(name)
        return cls._of(name, unit[1], unit[2] or unit[3]) if unit else cls._of(name)

    @classmethod
    def of_titles(cls, lines: Iterable[str]) -> Unit:
        """From the text around the header."""
        text = " ; ".join(lines)
        found = {cls._of(text, *unit) for unit in _IN_TITLE.findall(text)} or {cls._of(text)}
        if len({unit.per for unit in found}) > 1:
            return cls(None, "?")
        unit = found.pop()
        return unit._replace(amount=None) if found else unit

    @classmethod
    def _of(cls, text: str, amount: str | None = None, per: str | None = None) -> Unit:
        per = per.strip("() ").lower() if per else None
        if "per bin" in text.lower():
            per = per or _BIN
        elif differential := _DIFFERENTIAL.search(text):
            per = _LOGARITHM if differential[1] else per or _WIDTH
        return cls(amount.lower().replace("mub", "ub") if amount else None, per)

    @property
    def density(self) -> bool:
        """Whether the numbers are said to be divided by the bin width."""
        return self.per not in (None, _BIN)

    def fits(self, other: Unit) -> bool:
        """Whether all that this states holds for ``other`` too."""
        return self.amount in (None, other.amount) and self.per in (None, _WIDTH, other.per)

    @property
    def names_width(self) -> bool:
        """Whether it names the width of a density, as "pb/GeV" does and "dsigma/dy" does not."""
        return self.density and self.per != _WIDTH

    def width(self, axis_units: Sequence[str | None]) -> float:
        """The width that a density refers to, in the unit of the edges: 10 for "events/10 GeV"."""
        per = self.per or ""
        if not self.names_width:
            return 1.0
        energies = set(re.findall(rf"(?<![a-z]){_ENERGY}\b", per))
        if single := re.fullmatch(r"(\d++\.?\d*+|\.\d+)?\s*([a-z]+|unit \w+)?", per):
            size, own = float(single[1] or 1), next(filter(None, axis_units), None)
            if size and per != _LOGARITHM and len({*axis_units} - {None}) < 2:
                return size * IN_GEV[energies.pop()] / IN_GEV[own] if energies and own else size
        squares = {f"{energy}{power}" for energy in energies for power in ("^2", "2", "**2")}
        if per in squares and len(axis_units) == 2 and {*axis_units} <= {*energies, None}:
            return 1.0
        what = {_LOGARITHM: "a logarithmic width", "?": "different widths"}.get(per, f'"{per}"')
        raise MhouError(
            f"its numbers are said to be divided by {what}, which cannot be undone from the edges. "
            'Give contents per bin or per unit of the axis, and say so, as in "[pb/bin]".'
        )
