"""The unit of a HEPData column, and whether it is a density, where its header leaves no doubt."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

from .._columns import IN_GEV

_UNIT = re.compile(r"([afpnum]b)((?:/[mgt]ev(?:\*\*|\^)?\d?|[mgt]ev(?:\*\*|\^)-\d|/rad)*)")
_DERIVATIVE = re.compile(r"(?<![a-z])d\^?(\d?)\(?(?:sig|σ)")  # noqa: RUF001
#: What follows the "d" of a differential is not the "d" of a word such as "lead" or "fid".
_DIFFERENTIAL = re.compile(r"d(?!elta)(?=p_?t|[ym](?![a-ce-z])|eta|phi|\|)")
_LOGARITHM = re.compile(r"(?:^|[^a-z]|d)(?:log|ln)")
#: The longest header that is looked at.
_LONGEST = 500


class Header(NamedTuple):
    """The name and the unit of a variable, without LaTeX markup and blanks, in lower case."""

    name: str
    unit: str

    @classmethod
    def of(cls, name: str, units: str) -> Header:
        """The unit comes from its own field, or from brackets in the name."""
        bracketed = re.findall(r"\[([^][]*)\]", name[:_LONGEST])
        return cls(_bare(name), _bare(units or "".join(bracketed[-1:])))


def _bare(text: str) -> str:
    text = re.sub(r"\\mu(?![a-z])|[µμ]", "u", text[:_LONGEST].lower())
    return re.sub(r"\\(?:text|mathrm|rm|frac|left|right|[,;!])|[\\${}\s~]", "", text)


def _energy(unit: str) -> tuple[int, float]:
    """The power of energy in a unit, whatever its sign, and its size in that power of GeV."""
    found = [
        (IN_GEV[name], int(power or 1))
        for name, power in re.findall(r"([mgt]ev)(?:(?:\*\*|\^)?-?(\d))?", unit)
    ]
    return sum(power for _, power in found), math.prod(size**power for size, power in found)


def meaning(
    column: Header, binned: Sequence[Header], has_bins: bool
) -> tuple[str | None, bool | None, float]:
    """The unit of a bin's content, whether values are densities, and the widths' conversion."""
    name, match = column.name, _UNIT.fullmatch(column.unit)
    if not match or re.search(r"10(?:\*\*|\^)", name):
        return None, None if has_bins else False, 1.0
    derivative, (power, size) = _DERIVATIVE.search(name), _energy(match[2])
    if not (match[2] or derivative):
        per_bin = not has_bins or (name.startswith(("sig", "σ")) and "/" not in name)  # noqa: RUF001
        return match[1], False if per_bin else None, 1.0
    powers, sizes = zip((0, 1.0), *(_energy(axis.unit) for axis in binned), strict=True)
    order = int(derivative[1]) if derivative and derivative[1] else len(_DIFFERENTIAL.findall(name))
    # The values must be differential in just the variables whose edges the table gives.
    plain = (
        len(binned) == max(order, 1)
        and (power == sum(powers) or (power == 1 and not all(axis.unit for axis in binned)))
        and bool(_LOGARITHM.search(name)) == any(_LOGARITHM.search(axis.name) for axis in binned)
        and not ("rad" in match[2] and any(axis.unit.startswith("deg") for axis in binned))
    )
    stretch = math.prod(sizes) / size if power == sum(powers) else 1.0
    return match[1], plain or not binned or None, stretch
