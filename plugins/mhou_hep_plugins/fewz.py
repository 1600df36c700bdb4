"""FEWZ results, ``<order>.<name>.dat``."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mhou_hep import hookimpl
from mhou_hep.core import MhouError, parse_order
from mhou_hep.histograms import Bins
from mhou_hep.io import NotAPrediction, Reader, Record, head, parse_number, parse_table, read_text

from ._columns import Array, need_whole_last_row, totals

_TITLE = re.compile(r"----[ \t]([^\n]{1,60}?)[ \t]----([^\n]*)")
# Asymmetries, angular coefficients and the Collins-Soper angles are ratios.
_RATIO = re.compile(r"(?i)\bA_?(?:FB|\d)\b|\bCS\b|collins|theta|^phi\b")
#: The header's cuts on the variables of the standard histograms.
_CUTS = {
    "Z/W pT": "z pt",
    "Z/W rapidity": "z rapidity",
    "Q_ll Invaria": "lepton-pair invariant mass",
    "l-/lep. pT": "lepton pt",
    "l+/neu. pT": "anti-lepton pt",
}
#: Where x lies in its bin, as a fraction of the width.
_POSITIONS = {"lower": 0.0, "centre": 0.5, "center": 0.5, "upper": 1.0}
_ROUNDING = 0.00501  # x has two decimals
_CUMULATIVE = "The distribution is cumulative, so its bins must not be added."


@hookimpl
def mhou_readers() -> list[Reader]:
    """The reader "fewz"."""
    options = ("edges", "x_is", "electroweak")
    return [Reader("fewz", recognises, read, description="FEWZ results", options=options)]


def recognises(path: Path) -> bool:
    """Whether the file starts with FEWZ's header."""
    return head(path)[:300].lower().lstrip().startswith("cms collision energy")


def read(
    path: Path,
    *,
    edges: Mapping[str, ArrayLike] | None = None,
    x_is: str | None = None,
    electroweak: bool = False,
) -> Iterator[Record]:
    """The total, and each histogram that is a cross section.

    ``edges`` gives, by histogram, all edges or the first. ``x_is`` says that the first column is
    the "lower" edge, the "centre" or the "upper" edge. ``electroweak`` lets a result with
    electroweak corrections count as its QCD order in a series.
    """
    if part := re.search(r"\.(sect\d+|pdf)\.", path.name):
        what = "the PDF members" if part[1] == "pdf" else "one sector"
        raise NotAPrediction(f"{path}: it holds {what} of a FEWZ run. Open the combined result.")
    if x_is is not None and x_is not in _POSITIONS:
        raise MhouError(f'x_is={x_is!r} is not known. Use "lower", "centre" or "upper".')
    if not isinstance(edges, Mapping | None):
        raise MhouError('edges= must go by the name of the histogram, as in {"Z/W pT": 0}.')
    text = read_text(path)
    need_whole_last_row(text, path)
    file = _File(path, text, edges or {}, x_is)
    fields = file.fields(electroweak)
    ratios = [name for name in file.blocks if _RATIO.search(name)]
    left_out = (f"FEWZ's ratios and shapes are left out: {', '.join(ratios)}.",) if ratios else ()
    notes = fields.pop("notes")
    yield Record("total", file.total, notes=notes + left_out, **fields)
    for name in file.blocks:
        if name not in ratios:
            own = (_CUMULATIVE,) if "(cuml)" in name else ()
            yield Record(name, partial(file.bins, name), notes=notes + own, **fields)


@dataclass
class _File:
    path: Path
    text: str
    given_edges: Mapping[str, ArrayLike]
    x_is: str | None

    @cached_property
    def blocks(self) -> dict[str, tuple[int, int]]:
        """Where the rows of each histogram start and end."""
        titles, place = [], 0
        while (place := self.text.find("----", place)) >= 0:
            if title := _TITLE.match(self.text, place):
                titles.append(title)
            place = title.end() if title else place + 4
        found: dict[str, tuple[int, int]] = {}
        for title, after in zip(titles, [*titles[1:], None], strict=False):
            name = " ".join(f"{title[1]} {title[2]}".split())
            # Names are cut to 12 characters, which can make two of them equal.
            name = f"{name} ({len(found) + 1})" if name in found else name
            found[name] = title.end(), after.start() if after else len(self.text)
        return found

    @cached_property
    def header(self) -> dict[str, str]:
        """The ``label = value`` lines, with labels in lower case."""
        pairs = (line.partition("=") for line in head(self.path).split("\n"))
        return {" ".join(k.lower().split()): v.strip() for k, sign, v in pairs if sign or k.strip()}

    def number(self, label: str) -> float:
        """A value of the header."""
        if label.lower() not in self.header:
            raise MhouError(f'{self.path} has no line "{label}". Is it cut off, or still running?')
        return parse_number(self.header[label.lower()], f"{self.path} ({label})")

    def fields(self, electroweak: bool) -> dict[str, Any]:
        """What the header says of all histograms."""
        self.number("Integration Error (pb)")
        line = next((label.upper() for label in self.header if "cross-section" in label), "")
        qcd = re.search(r"\b(N*LO) (?:QCD|CROSS)", line)
        weak = re.search(r"\bN+LO (?:EW|QED)", line)
        if not (qcd or weak):
            raise MhouError(f'{self.path} has no line such as "NLO QCD Cross-Section". Mend it.')
        mu = self.number("Renormalization scale"), self.number("Factorization scale")
        if min(mu) <= 0:
            raise MhouError(f"{self.path}: its scales are {mu} GeV, and must be positive.")
        order = parse_order(qcd[1]) if qcd else "LO"
        energy = self.number("CMS collision Energy")
        return {
            "order": order,
            "unit": "pb",
            "mu": mu,
            "fixed_scale": True,
            "alpha_s": self.number("Strong coupling") if "strong coupling" in self.header else None,
            "pdf": self.header.get("pdf set"),
            "process": f"{self.header.get('collider type', '')} at {energy:g} GeV".strip(),
            "run": str(self.path),
            "digits": 6,
            "beyond_qcd": weak[0] if weak and not electroweak else None,
            "notes": (f"{order} includes {weak[0]} corrections.",) if weak else (),
        }

    def total(self) -> Bins:
        """The cross section within the cuts."""
        return totals([self.number("Sigma (pb)")], [self.number("Integration Error (pb)")])[0]

    def rows(self, name: str) -> Array:
        """The columns x, value and error."""
        start, end = self.blocks[name]
        return parse_table(self.text, self.path, start=start, end=end, columns=[3, 4, 5]).T[:3]

    def bins(self, name: str) -> Bins:
        """One histogram."""
        x, values, errors = self.rows(name)
        if np.any(x[1:] <= x[:-1]) and name not in self.given_edges:
            raise MhouError(f"its x values do not increase. {_way_out(name)}")
        return Bins.from_edges(self.edges(name, x), values, errors, labels=[name])

    @cached_property
    def position(self) -> float:
        """Where x lies in its bin. Centres, unless a spectrum would then start half a bin off 0."""
        if self.x_is is None and (name := next((n for n in self.blocks if "pT" in n), None)):
            start, end = self.blocks[name]
            end = self.text.find("\n", start + 1000, end) + 1 or end  # A few rows are enough.
            x = parse_table(self.text, self.path, start=start, end=end)[:, 0]
            if x[0] == 0 or (x.size > 3 and np.allclose(x[:4], x[0] * np.arange(1, 5))):
                side = "lower" if x[0] == 0 else "upper"
                raise MhouError(
                    f'the x values of "{name}" look like {side} edges, not centres. Pass '
                    f'x_is="{side}" (--option x_is={side}), or x_is="centre".'
                )
        return _POSITIONS[self.x_is or "centre"]

    def edges(self, name: str, x: Array) -> Array:
        """The edges, which FEWZ does not write."""
        if name in self.given_edges:
            return self._given(name, x)
        found = _even(x, self.position) if x.size > 3 else None
        if found is None and self.position == 0.5:
            found = _through_even_stretch(x)
            found = self._through_cuts(name, x) if found is None else found
        if found is None:
            raise MhouError(
                f"FEWZ writes no edges, and these bins are too few or uneven to tell them. "
                f"{_way_out(name)}"
            )
        return found

    def _given(self, name: str, x: Array) -> Array:
        try:
            given = np.array(self.given_edges[name], dtype=float, ndmin=1)
        except (TypeError, ValueError):
            given = np.empty(0)
        found = _through(x, 0, given[0]) if given.shape == (1,) and self.position == 0.5 else given
        if found is not None and found.shape == (x.size + 1,) and np.isfinite(found).all():
            places = [self.position] if self.x_is else _POSITIONS.values()
            if any(_fits(found, x, place) for place in places):
                return found
        raise MhouError(
            f"edges= does not fit its {x.size} rows, with x from {x[0]:g} to {x[-1]:g}. "
            f"Give all {x.size + 1} edges or, if x is the centre, the first."
        )

    def _through_cuts(self, name: str, x: Array) -> Array | None:
        """The edges, if both cuts on the variable then fall on one."""
        labels = [f"{_CUTS.get(name)} {end}" for end in ("minimum", "maximum")]
        if not all(label in self.header for label in labels):
            return None
        low, high = map(self.number, labels)
        found = _through(x, int(np.searchsorted(x, low)), low)
        return found if found is not None and np.abs(found - high).min() < _ROUNDING else None


def _way_out(name: str) -> str:
    return f'Pass all edges, or the first, as edges={{"{name}": [0, ...]}} (--option edges=...).'


def _fits(edges: Array, x: Array, position: float, slack: float = 1) -> bool:
    off = edges[:-1] + position * np.diff(edges) - x
    return bool(np.abs(off).max() <= slack * _ROUNDING)


def _even(x: Array, position: float) -> Array | None:
    """Equal bins, with the roundest ends that give the printed x."""
    width = (x[-1] - x[0]) / (x.size - 1)
    low, high = float(x[0] - position * width), float(x[-1] + (1 - position) * width)
    for decimals in (0, 1, 2, 3):
        edges = np.linspace(round(low, decimals), round(high, decimals), x.size + 1)
        if _fits(edges, x, position):
            return edges
    edges = np.linspace(low, high, x.size + 1)
    return edges if _fits(edges, x, position, slack=2) else None


def _through(centres: Array, index: int, edge: float) -> Array | None:
    """The edges that have these centres and ``edge`` at ``index``, if they increase."""
    signs = (-1.0) ** np.arange(centres.size + 1)
    sums = np.append(0, np.cumsum(-2 * signs[:-1] * centres))
    edges: Array = (signs * (sums - sums[index] + signs[index] * edge)).round(6) + 0.0
    return edges if np.all(np.diff(edges) > 0) else None


def _through_even_stretch(centres: Array) -> Array | None:
    """Four evenly spaced centres are bins of one width. Three also come from widths a, b, a."""
    even = np.abs(np.diff(centres, 2)) < 1e-6
    starts = np.flatnonzero(even[1:] & even[:-1])
    if not starts.size:
        return None
    return _through(centres, starts[0] + 1, centres[starts[0] : starts[0] + 2].mean())
