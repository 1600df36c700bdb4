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
from mhou_hep.core import Array, MhouError, parse_order
from mhou_hep.histograms import Bins
from mhou_hep.io import NotAPrediction, Reader, Record, head

from ._cards import Settings
from ._columns import totals
from ._names import Distinct
from ._spans import RowError, Span

_SETTING = re.compile(r"(?m)^(?P<key>[^=\n]+)=?(?P<value>.*)")
_TITLE = re.compile(r"----[ \t]([^\n]{1,60}?)[ \t]----([^\n]*)")
# Asymmetries, angular coefficients and the Collins-Soper angles are ratios.
_RATIO = re.compile(r"(?i)\bA_?(?:FB|\d)\b|\bCS\b|collins|theta|^phi\b")
#: The header's cuts on the variables of the standard histograms.
_CUTS = {
    "z/w pt": "z pt",
    "z/w rapidity": "z rapidity",
    "q_ll invaria": "lepton-pair invariant mass",
    "l-/lep. pt": "lepton pt",
    "l+/neu. pt": "anti-lepton pt",
}
#: Where x lies in its bin, as a fraction of the width.
_POSITIONS = {"lower": 0.0, "centre": 0.5, "center": 0.5, "upper": 1.0}
_ROUNDING = 0.00501  # x has two decimals
_TOTAL, _ERROR, _COUPLING = "sigma (pb)", "integration error (pb)", "strong coupling"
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
    file = _File(Span.of(path), edges or {}, x_is)
    file.need_rows_at_end()
    fields = file.fields(electroweak)
    ratios = [name for name in file.blocks if _RATIO.search(name)]
    left_out = (f"FEWZ's ratios and shapes are left out: {', '.join(ratios)}.",) if ratios else ()
    notes = fields.pop("notes")
    yield Record("total", file.total, notes=notes + left_out, **fields)
    for name, span in file.blocks.items():
        if name not in ratios:
            own = (_CUMULATIVE,) * ("(cuml)" in name.lower())
            yield Record(name, partial(span.parsed, file.bins, name), notes=notes + own, **fields)


@dataclass
class _File:
    span: Span
    given_edges: Mapping[str, ArrayLike]
    x_is: str | None

    @cached_property
    def blocks(self) -> dict[str, Span]:
        """The rows of each histogram."""
        text, titles, place = self.span.text, [], 0
        while (place := text.find("----", place)) >= 0:
            if title := _TITLE.match(text, place):
                titles.append(title)
            place = title.end() if title else place + 4
        # Names are cut to 12 characters, which can make two of them equal.
        names = map(Distinct(), (" ".join(f"{title[1]} {title[2]}".split()) for title in titles))
        ends = [*(title.start() for title in titles[1:]), len(text)]
        return {
            name: self.span.part(title.end(), end)
            for name, title, end in zip(names, titles, ends, strict=False)
        }

    @cached_property
    def header(self) -> Settings:
        """The ``label = value`` lines."""
        end = min([span.start for span in self.blocks.values()], default=self.span.end)
        return Settings(self.span.part(0, end), _SETTING)

    def need_rows_at_end(self) -> None:
        """Refuse a file that ends within a line of numbers, or before the rows of a histogram."""
        self.span.need_whole_last_row()
        last = next(reversed(self.blocks.values()), None)
        if not (last.last_line() > last.start if last else self.span.text.endswith("\n")):
            raise self.span.cut_off("it ends before the rows of its histograms")

    def _need_total(self, span: Span, values: Array, errors: Array) -> None:
        """Most files end in a blank line, and many histograms miss a part of the total.

        Only a last histogram that fails on both counts is taken as cut off.
        """
        if span.end == self.span.end and not span.ends_in_blank_line():
            total, found = self.header.number(_TOTAL), values.sum()
            if total - found > 0.01 * abs(total) + 3 * np.linalg.norm(errors):
                raise span.cut_off(
                    f"its last histogram holds {found:.6g} of {total:.6g} pb, and no blank line "
                    "follows it",
                    "Copy it again or, if it is whole, add a blank line at its end",
                )

    def fields(self, electroweak: bool) -> dict[str, Any]:
        """What the header says of all histograms."""
        header = self.header
        header.required(_ERROR)
        line = next((label.upper() for label in header if "cross-section" in label), "")
        qcd = re.search(r"\b(N*LO) (?:QCD|CROSS)", line)
        weak = re.search(r"\bN+LO (?:EW|QED)", line)
        if not (qcd or weak):
            raise MhouError('it has no line such as "NLO QCD Cross-Section". Mend it.')
        scales = ("renormalization scale", "factorization scale")
        alpha_s = header.number(_COUPLING) if _COUPLING in header else None
        if alpha_s is not None and not 0 < alpha_s < 1:
            raise header.error(_COUPLING, f"alpha_s is {alpha_s:g}, not between 0 and 1. Mend it.")
        order = parse_order(qcd[1]) if qcd else "LO"
        energy = header.number("cms collision energy")
        return {
            "order": order,
            "unit": "pb",
            "mu": tuple(header.number(scale, positive=True) for scale in scales),
            "fixed_scale": True,
            "alpha_s": alpha_s,
            "pdf": header.get("pdf set"),
            "process": f"{header.get('collider type', '').lower()} at {energy:g} GeV".strip(),
            "run": str(self.span.path),
            "digits": 6,
            "beyond_qcd": weak[0] if weak and not electroweak else None,
            "notes": (f"{order} includes {weak[0]} corrections.",) if weak else (),
        }

    def total(self) -> Bins:
        """The cross section within the cuts."""
        return totals([self.header.number(_TOTAL)], [self.header.number(_ERROR)])[0]

    def bins(self, span: Span, name: str) -> Bins:
        """One histogram."""
        x, values, errors = _columns(span)
        self._need_total(span, values, errors)
        if (backward := x[1:] <= x[:-1]).any() and name not in self.given_edges:
            raise RowError(f"its x values do not increase. {_way_out(name)}", backward.argmax() + 1)
        return Bins.from_edges(self.edges(name, x), values, errors, labels=[name])

    @cached_property
    def position(self) -> float:
        """Where x lies in its bin. Centres, unless a spectrum would then start half a bin off 0."""
        name = next((name for name in self.blocks if "pt" in name.lower().split()), None)
        if self.x_is is None and name:
            span = self.blocks[name]
            end = span.text.find("\n", span.start + 1000, span.end) + 1 or span.end
            x = span.part(span.start, end).table(None)[:, 0]  # A few rows are enough.
            if x[0] == 0 or (x.size > 3 and np.allclose(x[:4], x[0] * np.arange(1, 5))):
                side = "lower" if x[0] == 0 else "upper"
                raise span.error(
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
            raise RowError(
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
        raise RowError(
            f"edges= does not fit its {x.size} rows, with x from {x[0]:g} to {x[-1]:g}. "
            f"Give all {x.size + 1} edges or, if x is the centre, the first."
        )

    def _through_cuts(self, name: str, x: Array) -> Array | None:
        """The edges, if both cuts on the variable then fall on one."""
        labels = [f"{_CUTS.get(name.lower())} {end}" for end in ("minimum", "maximum")]
        if not all(label in self.header for label in labels):
            return None
        low, high = map(self.header.number, labels)
        found = _through(x, int(np.searchsorted(x, low)), low)
        return found if found is not None and np.abs(found - high).min() < _ROUNDING else None


def _columns(span: Span) -> Array:
    """The columns x, value and error. PDF errors can follow them."""
    return span.table([3, 4, 5]).T[:3]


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
