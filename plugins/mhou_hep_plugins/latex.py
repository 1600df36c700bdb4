"""Bands as LaTeX tables, rounded to the digits that their uncertainties leave."""

from __future__ import annotations

import math
import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise, product
from pathlib import Path
from typing import Any

import numpy as np

from mhou_hep import Flag, MhouError, Writer, __version__, hookimpl
from mhou_hep.histograms import PredictionBand, edges_of

from ._export import Interval, by_observable, intervals, method_text, one_line

_ROWS_PER_TABLE = 32  # what fits a page, below a caption
_ESCAPES = str.maketrans(
    {
        **{c: f"\\{c}" for c in "#$%&_{}"},
        **{c: f"${c}$" for c in "<>|"},
        **{c: f"{{{c}}}" for c in "[]*"},  # which \\ and \caption would take for their own
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
    }
)
_GREEK_NAMES = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi o pi rho varsigma "
    "sigma tau upsilon phi chi psi omega"
)
_GREEK = {chr(0x3B1 + i): name for i, name in enumerate(_GREEK_NAMES.split()) if name != "o"}
_GREEK |= {c.upper(): name.title() for c, name in _GREEK.items() if c in "γδθλξπσφψω"}
_ESCAPES |= {ord(letter): f"$\\{name}$" for letter, name in _GREEK.items()}
_SIGNS = {
    "\N{MICRO SIGN}": r"\mu",
    "\N{MINUS SIGN}": "-",
    "\N{MULTIPLICATION SIGN}": r"\times",
    "\N{SCRIPT SMALL L}": r"\ell",
    "±": r"\pm",
    "≤": r"\leq",
    "≥": r"\geq",
    "≈": r"\approx",
    "→": r"\to",
    "√": r"\surd",
    "∞": r"\infty",
    "·": r"\cdot",
    "°": r"^\circ",
    "²": "^2",
    "⁺": "^+",
    "⁻": "^-",
}
_ESCAPES |= {ord(sign): f"${code}$" for sign, code in _SIGNS.items()}
_ESCAPES |= {0x2013: "-", 0x2014: "-", 0x2018: "`", 0x2019: "'"}
# The accents that plain LaTeX has: grave, acute, circumflex, tilde, dieresis, ring, caron, cedilla.
_ACCENTED = re.compile("[A-Za-z][\u0300-\u0303\u0308\u030a\u030c\u0327]")


@hookimpl
def mhou_writers() -> list[Writer]:
    """The writer "latex"."""
    description = "a table for each observable, for \\input"
    return [
        Writer("latex", (".tex",), write, description=description, options=("digits", "density"))
    ]


def write(
    bands: Sequence[PredictionBand],
    path: Path,
    levels: Sequence[float],
    *,
    digits: int = 2,
    density: bool = False,
) -> None:
    """Tables that need no package. The smallest uncertainty of a bin keeps ``digits`` digits."""
    if digits not in range(1, 10):
        raise MhouError(f"digits is {digits!r}. Give a whole number from 1 to 9.")
    tables = [f"% Written by mhou-hep {__version__}\n"]
    for own in by_observable(bands):
        found = intervals(own, levels, density=density)
        for _, same in groupby(found, key=lambda interval: interval.central.tobytes()):
            tables += _tables(list(same), int(digits))
    path.write_text("\n".join(tables), encoding="utf-8")


def escaped(text: str) -> str:
    """Text that LaTeX prints as it is."""
    text = one_line(text).translate(_ESCAPES).replace("--", "-{}-")
    return re.sub(r"[^ -~]", _printable, text)


def _printable(match: re.Match[str]) -> str:
    """A letter that LaTeX has, or else its code: an unknown one would stop the whole paper."""
    letter = match[0]
    known = ord(letter) < 0x180 and _ACCENTED.fullmatch(unicodedata.normalize("NFD", letter))
    return letter if known or letter in "ßøØæÆłŁ" else f"(U+{ord(letter):04X})"


def _tables(found: list[Interval], digits: int) -> Iterator[str]:
    """The table of intervals about one central value, in parts that each fit a page."""
    first, bands = found[0], list({id(i.band): i.band for i in found}.values())
    axes = first.band.axes
    flags = np.bitwise_or.reduce([band.flags for band in bands]).ravel().tolist()
    letters = {
        flag: chr(ord("a") + i) for i, flag in enumerate(Flag(np.bitwise_or.reduce(flags).item()))
    }
    names = [a.label if a.label and not a.label.startswith("Axis ") else "bin" for a in axes]
    header = [*names, first.band.order, *["MC error"] * (first.errors is not None)]
    header += [*(interval.label for interval in found), *["flags"] * bool(letters)]
    errors = [] if first.errors is None else [first.errors]
    shifts = [side for interval in found for side in (interval.down, interval.up)]
    numbers = np.column_stack([np.ravel(c) for c in (first.central, *errors, *shifts)]).tolist()
    lines = []
    for bins, row, bits in zip(product(*map(_bins, axes)), numbers, flags, strict=True):
        marks = [", ".join(letters[flag] for flag in Flag(bits))] if letters else []
        lines.append(" & ".join([*bins, *_cells(row, len(errors), digits), *marks]) + r" \\")
    title = f"{first.band.name or 'Prediction'} at {first.band.order}, in {first.unit}"
    legend = ", ".join(f"({letter}) {flag.label}" for flag, letter in letters.items())
    caption = [f"{title}. Missing higher orders:", *map(method_text, bands)]
    caption += [f"Flags: {legend}."] * bool(legend)
    notes = dict.fromkeys(note for band in bands for note in band.notes)
    columns = (
        "l" * len(axes) + "r" * (len(header) - len(axes) - bool(letters)) + "l" * bool(letters)
    )
    for start in range(0, len(lines), _ROWS_PER_TABLE):
        text = f"{title} (continued)." if start else " ".join(caption)
        yield "\n".join(
            [
                *(f"% Note: {escaped(note)}" for note in notes if not start),
                r"\begin{table}[p]" if len(lines) > _ROWS_PER_TABLE else r"\begin{table}[htbp]",
                r"\centering\small\renewcommand{\arraystretch}{1.25}\setlength{\tabcolsep}{4pt}",
                rf"\caption{{{escaped(text)}}}",
                rf"\begin{{tabular}}{{{columns}}}",
                r"\hline",
                " & ".join(map(escaped, header)) + r" \\",
                r"\hline",
                *lines[start : start + _ROWS_PER_TABLE],
                r"\hline",
                r"\end{tabular}",
                "\\end{table}\n",
            ]
        )


def _bins(axis: Any) -> list[str]:
    if (edges := edges_of(axis)) is None:
        return [escaped(str(category)) for category in axis]
    slack = min(0.01 * np.diff(edges).min(), 1e300)
    for digits in range(6, 18):  # as many as tell the edges apart
        texts = [np.format_float_positional(e, digits, fractional=False, trim="-") for e in edges]
        if np.allclose(np.array(texts, float), edges, rtol=0, atol=slack):
            break
    texts = [text.replace("inf", r"\infty") for text in texts]
    return [f"$[{low}, {high})$" for low, high in pairwise(texts)]


def _cells(row: list[float], errors: int, digits: int) -> list[str]:
    """A bin's value, ``errors`` symmetric errors and pairs of shifts, all to one decimal place."""
    central, shifts = row[0], row[1 + errors :]
    pairs = list(zip(shifts[::2], shifts[1::2], strict=True))
    widths = [width for down, up in pairs if 0 < (width := max(-down, up)) < math.inf]
    # Without a width, the value alone sets the digits.
    smallest = max(min(widths, default=abs(central) / 100), abs(central) * 1e-10)
    if not smallest:
        smallest = max((abs(x) for x in row if math.isfinite(x)), default=0) or 10 ** (digits - 1)
    place = _exponent(smallest, digits) - digits + 1
    size = _exponent(max(abs(central), smallest), 12)
    power = size if not -4 <= size <= 5 else 0
    factor = rf" \times 10^{{{power}}}" if power else ""

    def number(value: float, sign: str = "", place: int = place) -> str:
        if math.isinf(value):
            return rf"{'-' if value < 0 else sign}\infty"
        return f"{round(value, -place) / 10.0**power:{sign}z.{max(power - place, 0)}f}"

    cells = [number(central)]
    for error in row[1 : 1 + errors]:  # which keeps one digit, however small it is
        cells.append(rf"\pm {number(error, place=min(place, _exponent(error or smallest, 1)))}")
    for down, up in pairs:
        below, above = number(-down), number(up)
        below = f"+{below[1:]}" if below.startswith("-") else f"-{below}"
        same = below == f"-{above}"
        cells.append(rf"\pm {above}" if same else f"{{}}^{{{number(up, '+')}}}_{{{below}}}")
    return [f"${cell}{factor}$" for cell in cells]


def _exponent(value: float, digits: int) -> int:
    """The power of ten of the leading digit, after rounding: 0.996 to two digits is 1.0."""
    return int(f"{value:.{digits - 1}e}".partition("e")[2])
