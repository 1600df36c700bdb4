"""Bands as LaTeX tables, rounded to the digits that their uncertainties leave."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator, Sequence
from decimal import Decimal
from itertools import groupby, pairwise, product
from pathlib import Path
from typing import Any

import numpy as np

from mhou_hep import Flag, MhouError, Writer, __version__, hookimpl
from mhou_hep.core import Array
from mhou_hep.histograms import PredictionBand, edges_of

from ._export import (
    Interval,
    bands_of,
    by_observable,
    intervals,
    method_text,
    name_and_unit,
    one_line,
    rows,
)

_ROWS_PER_TABLE = 32  # what fits a page, below a caption
_CLOSING = (r"\hline", r"\end{tabular}", "\\end{table}\n")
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
    first, bands = found[0], bands_of(found)
    axes = first.band.axes
    flags = np.bitwise_or.reduce([band.flags for band in bands]).ravel().tolist()
    letters = {
        flag: chr(ord("a") + i) for i, flag in enumerate(Flag(np.bitwise_or.reduce(flags).item()))
    }
    labels = (name_and_unit(first.band, i) for i in range(len(axes)))
    names = [f"{name} [{unit}]" if unit else name for name, unit in labels]
    header = [*names, first.band.order, *["MC error"] * (first.errors is not None)]
    header += [*(interval.label for interval in found), *["flags"] * bool(letters)]
    cells: list[Any] = [map(" & ".join, product(*map(_bins, axes)))] * bool(axes) + _cells(
        found, digits
    )
    if letters:
        marks = {bits: ", ".join(letters[flag] for flag in Flag(bits)) for bits in set(flags)}
        cells.append(map(marks.__getitem__, flags))
    lines = [rf"{row} \\" for row in map(" & ".join, zip(*cells, strict=True))]
    title = f"{first.band.name or 'Prediction'} at {first.band.order}, in {first.unit}"
    legend = ", ".join(f"({letter}) {flag.label}" for flag, letter in letters.items())
    caption = [f"{title}. Missing higher orders:", *map(method_text, bands)]
    caption += [f"Flags: {legend}."] * bool(legend)
    notes = dict.fromkeys(note for band in bands for note in band.notes)
    columns = (
        "l" * len(axes) + "r" * (len(header) - len(axes) - bool(letters)) + "l" * bool(letters)
    )
    body = [rf"\begin{{tabular}}{{{columns}}}", r"\hline"]
    body += [" & ".join(map(escaped, header)) + r" \\", r"\hline"]
    opening = [
        r"\begin{table}[p]" if len(lines) > _ROWS_PER_TABLE else r"\begin{table}[htbp]",
        r"\centering\small\renewcommand{\arraystretch}{1.25}\setlength{\tabcolsep}{4pt}",
    ]
    top = [*(f"% Note: {escaped(note)}" for note in notes), *opening]
    top += [rf"\caption{{{escaped(' '.join(caption))}}}", *body]
    again = [*opening, rf"\caption{{{escaped(title)} (continued).}}", *body]
    for start in range(0, len(lines), _ROWS_PER_TABLE):
        part = lines[start : start + _ROWS_PER_TABLE]
        yield "\n".join([*(again if start else top), *part, *_CLOSING])


def _bins(axis: Any) -> list[str]:
    if (edges := edges_of(axis)) is None:
        return [escaped(str(category)) for category in axis]
    widths = np.pad(np.diff(edges), 1, constant_values=np.inf)
    slack = np.minimum(0.01 * np.minimum(widths[1:], widths[:-1]), 1e300)
    for digits in range(6, 18):  # as many as tell the edges apart
        texts = [f"{edge:.{digits}g}" for edge in edges.tolist()]
        if np.isclose(np.array(texts, float), edges, rtol=0, atol=slack).all():
            break
    texts = [f"{Decimal(t):f}" if "e" in t else t.replace("inf", r"\infty") for t in texts]
    return [f"$[{low}, {high})$" for low, high in pairwise(texts)]


def _cells(found: list[Interval], digits: int) -> list[list[str]]:
    """The columns of the value, its error and each interval. A row has one decimal place."""
    central, errors = np.ravel(found[0].central), found[0].errors
    errors = None if errors is None else np.ravel(errors)
    shifts = np.array([(np.ravel(i.down), np.ravel(i.up)) for i in found])
    widths = np.maximum(-shifts[:, 0], shifts[:, 1])
    smallest = np.where(widths > 0, widths, np.inf).min(axis=0)
    # Without a width, the value alone sets the digits, or else the error.
    smallest = np.where(np.isinf(smallest), np.abs(central) / 100, smallest)
    smallest = np.maximum(smallest, np.abs(central) * 1e-10)
    for other in (0 if errors is None else errors, 10.0 ** (digits - 1)):
        smallest = np.where(smallest > 0, smallest, other)
    place = _exponent(smallest, digits) - digits + 1
    size = _exponent(np.maximum(np.abs(central), smallest), 12)
    power = np.where((size >= -4) & (size <= 5), 0, size)
    ends = [rf" \times 10^{{{n}}}$" if n else "$" for n in power.tolist()]

    def numbers(values: Array, place: Any = place) -> list[str]:
        decimals = power - place
        scaled = values / 10.0**power
        # Formats round to decimal places only, and keep the sign of what becomes zero.
        scaled = np.where(decimals < 0, np.rint(values / 10.0**place) / 10.0**decimals, scaled)
        scaled[np.abs(scaled) <= 0.5 / 10.0**decimals] = 0
        text = rows("%.*f ", [np.maximum(decimals, 0).astype(object), scaled])
        return text.replace("inf", r"\infty").split()

    columns = [[f"${x}{end}" for x, end in zip(numbers(central), ends, strict=True)]]
    if errors is not None:  # An error keeps one digit, however small it is.
        own = np.minimum(place, _exponent(np.where(errors > 0, errors, smallest), 1))
        columns.append(
            [rf"$\pm {x}{end}" for x, end in zip(numbers(errors, own), ends, strict=True)]
        )
    for down, up in shifts:
        columns.append(list(map(_shifts, numbers(-down), numbers(up), ends)))
    return columns


def _shifts(below: str, above: str, end: str) -> str:
    if below == above and above[0] != "-":
        return rf"$\pm {above}{end}"
    below = f"+{below[1:]}" if below[0] == "-" else f"-{below}"
    return f"${{}}^{{{'+' * (above[0] != '-')}{above}}}_{{{below}}}{end}"


def _exponent(values: Array, digits: int) -> Any:
    """The power of ten of the leading digit, after rounding: 0.996 to two digits is 1.0."""
    rounded_up = np.maximum(values, 1e-290) / (1 - 0.5 * 10.0**-digits)
    return np.floor(np.log10(rounded_up)).astype(int)
