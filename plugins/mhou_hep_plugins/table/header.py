"""Finding the header of a plain table, and what each of its columns means."""

from __future__ import annotations

import csv
import re
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from typing import NamedTuple

from mhou_hep.core import CENTRAL, ORDER_PATTERN, Point, parse_order
from mhou_hep.io import parse_scale

from .units import AXIS_UNIT, ONLY_UNIT, UNIT, Unit

#: The most lines of titles and comments above the header.
MOST_TITLE_LINES = 100
_EDGE = r"([+-]?(?:\d[\d.]*|\.\d+|inf)(?:e[+-]?\d+)?)"
_RANGE = re.compile(rf"(?i)[\[(]?\s*{_EDGE}\s*(--|-|\bto\b|[,;:]|\s\.\.)\s*{_EDGE}\s*[\])\[]?")
_COMMA_IN_RANGE = re.compile(r"(?<=\d),(?=\d)")
#: What word processors and spreadsheets put in place of plain signs.
PLAIN = str.maketrans(
    {
        "\N{MINUS SIGN}": "-",
        "\N{EN DASH}": "-",
        "\N{NO-BREAK SPACE}": " ",
        "\N{NARROW NO-BREAK SPACE}": " ",
        "\N{INFINITY}": "inf",
        "\N{GREEK SMALL LETTER MU}": "mu",
        "\N{MICRO SIGN}": "mu",
        "\N{GREEK SMALL LETTER SIGMA}": "sigma",
    }
)
_NUMERIC = re.compile(
    r"(?i)[\[(]?\s*[+-]?(?:\.?\d|inf\b)(?:[\d\s.,;:+\-ed%*\])\[]|inf|to)*|nan|[+-]?infinity|\*{3,}"
)
_WORD = re.compile(r'"[^"]*"|(?:[^\s\[(]| ?[\[(][^\[(\])]*[\])]|[\[(])+')
_START, _END = r"(?<![a-z0-9])", r"(?![a-z])"
_ORDER = re.compile(rf"(?i){_START}{ORDER_PATTERN}{_END}(?:[ _.]QCD{_END})?")
_RULED = re.compile(r"(?:^|\s)\|(?:\s|$)|^\|.*\|$")
_ERROR = re.compile(
    rf"(?i){_START}(?:(?:mc|stat|num)[ _.]*)?(?:errors?|err)\.?{_END}"
    rf"|{_START}(?:mc|stat|num)(?:[ _.]*unc(?:ertainty)?)?\.?{_END}"
)
_QUANTITY = re.compile(
    rf"(?i){_START}(?:values?|d?sigma(?:\s*/\s*d[\w|]+)?|xsec|xs|cross[ _-]?section|prediction)"
    + _END
)
_ONLY = re.compile(rf"(?i){_START}(?:only|correction){_END}")
_EDGES = re.compile(r"(?i)(.*?)[ _]*(?:bin[ _]*)?edges?")
_PAIRS = [
    ("low", "high"),
    ("lower", "upper"),
    ("low", "up"),
    ("lo", "hi"),
    ("min", "max"),
    ("left", "right"),
    ("from", "to"),
    ("start", "end"),
    ("start", "stop"),
]
_SIDES = {"up": "max", "upper": "max", "hi": "max", "down": "min", "dn": "min", "lower": "min"}
_LONGEST_NAME = 200
_FILLER = " _-.:@"


class Meaning(NamedTuple):
    """What a column of results holds."""

    order: str | None
    scale: Point | str = CENTRAL
    correction: bool = False
    error: bool = False
    unit: Unit = Unit()


def cells(line: str, delimiter: str | None) -> list[str]:
    """The cells of a line, without quotes, padding, or empty cells at the end."""
    line = line if line.isascii() else line.translate(PLAIN)
    if delimiter is None:
        return [word.strip('"') for word in _WORD.findall(" ".join(line.split()))]
    found = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    found = [cell.strip() for cell in found]
    while found and not found[-1]:
        found.pop()
    return found


def as_range(cell: str) -> re.Match[str] | None:
    """The low edge, the separator and the high edge of a bin such as "0-10" or "[0, 10)"."""
    return _RANGE.fullmatch(cell) or _RANGE.fullmatch(_COMMA_IN_RANGE.sub(".", cell))


def _is_numbers(row: list[str]) -> bool:
    numbers = sum(_NUMERIC.fullmatch(cell) is not None for cell in row)
    return numbers >= 2 and (2 * numbers > sum(map(bool, row)) or _starts_with_numbers(row))


def _starts_with_numbers(row: list[str]) -> bool:
    return all(_NUMERIC.fullmatch(cell) for cell in row[:2])


def _rejoined(names: list[str]) -> list[str]:
    """Join the halves of a label such as ``NLO (2,1)`` that was typed without quotes."""
    joined: list[str] = []
    for name in names:
        if joined and joined[-1].count("(") > joined[-1].count(")") and ")" in name:
            joined[-1] += f",{name}"
        else:
            joined.append(name)
    return joined


def _meaning(name: str) -> Meaning | None:
    rest = re.sub(r"(?<=sigma)(?=N*LO)", " ", UNIT.sub(" ", name))
    order, rest = _ORDER.search(rest), _ORDER.sub(" ", rest, count=1)
    rest, errors = _ERROR.subn(" ", rest)
    rest, only = _ONLY.subn(" ", rest)
    rest, quantity = _QUANTITY.subn(" ", rest)
    rest = re.sub(r"(?i)mu (?=[rf])", "mu", rest)
    rest = re.sub(r"\(\s*\)|\[\s*\]", "", rest).strip(" _:@")
    label = parse_scale(_SIDES.get(rest.lower(), rest.strip(".") and rest))
    if label is None or label.rest.strip(f"{_FILLER}(),"):
        return None
    if not (order or errors or quantity or rest) or (only and not order):
        return None
    return Meaning(
        parse_order(re.sub(r"(?i)[ _.]QCD$", "", order[0])) if order else None,
        label.point,
        bool(only),
        bool(errors),
        Unit.of_column(name),
    )


def _edge_pairs(names: list[str]) -> dict[str, tuple[int, int]]:
    """By the name of the axis, the columns of its low and high edges."""
    bare = [re.sub(r"(?i)[ _-]*edge$", "", AXIS_UNIT.sub("", name)) for name in names]
    found: list[tuple[bool, int, int, str]] = []
    for high, name in enumerate(bare):
        for low_word, high_word in _PAIRS:
            for axis, partner in _partners(name.lower(), high_word, low_word):
                lows = [i for i, other in enumerate(bare) if other.lower() == partner]
                if lows and not (
                    axis and (_ORDER.search(axis) or _meaning(axis) or "scale" in axis)
                ):
                    low = min(lows, key=lambda i: (abs(i - high), i))
                    # A bare "min" and "max" are an envelope if other columns are the edges.
                    start = name.lower().find(axis)
                    found.append(
                        (not axis and low_word == "min", low, high, name[start:][: len(axis)])
                    )
    pairs: dict[str, tuple[int, int]] = {}
    for _, low, high, axis in sorted(found):
        taken = [i for pair in pairs.values() for i in pair]
        if not pairs or (axis and all(pairs) and axis not in pairs and low == max(taken) + 1):
            pairs[axis] = low, high
    return pairs


def _partners(name: str, word: str, other: str) -> list[tuple[str, str]]:
    """If ``name`` starts or ends with ``word``: the rest, and the name with ``other`` instead."""
    before, after = name.removesuffix(word), name.removeprefix(word)
    options = [(before, before + other), (after, other + after)]
    return [(rest.strip(_FILLER), partner) for rest, partner in options if rest != name]


@dataclass(frozen=True)
class Header:
    """The header of a table. ``bounds`` are pairs of columns, or one column of edges or ranges."""

    line: int
    delimiter: str | None
    names: list[str]
    axes: list[str]
    bounds: list[int]
    results: dict[int, Meaning]
    #: What the titles and comments above the rows say of the numbers.
    titled: Unit = field(default_factory=Unit)

    @property
    def axis_units(self) -> list[str | None]:
        """The unit of energy of each axis, where it is stated."""
        found = (AXIS_UNIT.search(self.names[i]) for i in self.bounds[::2])
        return [(unit[1] or unit[2]).lower() if unit else None for unit in found]

    @property
    def unknown(self) -> list[str]:
        """The names of the columns that are neither edges nor results."""
        used = {*self.bounds, *self.results}
        return [name for i, name in enumerate(self.names) if name and i not in used]

    @classmethod
    def find(cls, start: str) -> Header | None:
        """The line above the first row of numbers that names edges or orders."""
        lines = start.split("\n", MOST_TITLE_LINES + 1)[: MOST_TITLE_LINES + 1]
        for number, line in enumerate(lines):
            if line.lstrip().startswith("#") or not re.search(r"\d", line):
                continue
            for delimiter in (*(sign for sign in "\t;," if sign in line), None):
                row = cells(line, delimiter)
                if _is_numbers(row) and (header := cls._above(lines[:number], delimiter, row)):
                    return header
        return None

    @classmethod
    def _above(cls, lines: list[str], delimiter: str | None, row: list[str]) -> Header | None:
        units: list[str] = []
        last = None
        for number in reversed(range(len(lines))):
            line = lines[number].lstrip(" ")
            if _RULED.search(line):  # a table in a log or a document
                break
            if not re.search(r"[^\s,;#=\-:\"]", line):
                continue
            names = _rejoined(cells(line.lstrip("#"), delimiter))
            if last is None and (units := _units(names, len(row) if delimiter is None else 0)):
                last = number
                continue
            names = [f"{name}{unit}" for name, unit in zip_longest(names, units, fillvalue="")]
            plausible = len(names) > 1 and max(map(len, names)) <= _LONGEST_NAME
            if plausible and (header := cls._of(last or number, delimiter, names, row)):
                titles = (
                    t.translate(PLAIN) for i, t in enumerate(lines) if i not in (number, last)
                )
                return replace(header, titled=Unit.of_titles(titles))
            if not line.startswith("#"):
                break
        return None

    @classmethod
    def _of(
        cls, line: int, delimiter: str | None, names: list[str], row: list[str]
    ) -> Header | None:
        pairs = _edge_pairs(names)
        axes, bounds = list(pairs), [i for pair in pairs.values() for i in pair]
        if not pairs:
            for i, (name, cell) in enumerate(zip(names, row, strict=False)):
                edges = _EDGES.fullmatch(AXIS_UNIT.sub("", name))
                if not bounds and (edges or (as_range(cell) and not _meaning(name))):
                    axes, bounds = [edges[1] if edges else name], [i]
        meanings = {i: _meaning(name) for i, name in enumerate(names) if i not in bounds}
        results = _with_context({i: meaning for i, meaning in meanings.items() if meaning})
        orders = {meaning.order for meaning in results.values()} - {None}
        if not results or not (bounds or (len(orders) > 1 and len(names) == len(row))):
            return None
        # Prose can hold such words too, but few of them, and not over edges that are numbers.
        if len(names) > max(len(row), 3 * len(results) + len(bounds)):
            return None
        if not all(i < len(row) and _NUMERIC.fullmatch(row[i]) for i in bounds):
            return None
        axes = ["" if axis.lower() == "bin" else axis for axis in axes]
        return cls(line, delimiter, names, axes, bounds, results)


def _units(row: list[str], needed: int) -> list[str]:
    """A row of units below the header, as endings for its names. Empty for any other row."""
    found = [ONLY_UNIT.fullmatch(cell) for cell in row]
    sound = all(unit or cell in ("", "-") for unit, cell in zip(found, row, strict=True))
    if not (sound and any(found) and len(row) >= max(needed, 2)):
        return []
    return [f" [{unit[1]}]" if unit and unit[1] != "rad" else "" for unit in found]


def _with_context(meanings: dict[int, Meaning]) -> dict[int, Meaning]:
    """A bare "error" is of the column before it, and a bare scale label of the order before it."""
    found: dict[int, Meaning] = {}
    has_orders = any(meaning.order for meaning in meanings.values())
    for i, meaning in meanings.items():
        before = found.get(i - 1)
        if meaning.order is None and before is not None:
            if meaning.error and meaning.scale == CENTRAL and not before.error:
                meaning = before._replace(error=True, unit=meaning.unit)
            elif meaning.scale != CENTRAL:
                meaning = meaning._replace(order=before.order, correction=before.correction)
        if meaning.order or not has_orders:
            found[i] = meaning
    return found
