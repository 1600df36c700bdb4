"""From the weights as generators lay them out to `ScaleWeights`, counting their faults."""

from __future__ import annotations

import functools
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence, Set
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from mhou_hep.core.arrays import Array, Mask
from mhou_hep.core.errors import MhouError
from mhou_hep.core.labels import scale_label
from mhou_hep.core.options import switch
from mhou_hep.core.points import CENTRAL, Point, as_point
from mhou_hep.core.weight_labels import ScaleChoice, choose_scales
from mhou_hep.histograms import totals as kinds
from mhou_hep.histograms.totals import Tally, Totals

from .weights import ScaleWeights, as_floats

_NINE = [(mur, muf) for mur in (0.5, 1.0, 2.0) for muf in (0.5, 1.0, 2.0)]
#: The usual order of NanoAOD, by the length of a row.
_USUAL = {9: _NINE, 8: [point for point in _NINE if point != CENTRAL]}
_TITLE_ITEM = re.compile(r"\[(\d+)\] is ([^;]*)")
_KINDS: dict[str, tuple[Any, str]] = {
    "dynamic_scale": (Integral, "MadGraph's number for the central scale"),
    "family": (str, 'a text that the labels hold, such as "ME_ONLY"'),
    "missing": (str, '"drop" or "ones"'),
    "tree": (str, "the name of a tree"),
    "branch": (str, "the name of a branch"),
}


@functools.lru_cache(maxsize=16)
def _chosen(labels: tuple[str, ...], **options: Any) -> ScaleChoice:
    """Every chunk of a sample has the same labels."""
    return choose_scales(labels, **options)


@dataclass(frozen=True, kw_only=True)
class Options:
    """What the user has said about the weights. See `scale_weights`."""

    nominal: Any = None
    labels: Sequence[Any] | Mapping[str, Any] | str | None = None
    dynamic_scale: int | None = None
    family: str | None = None
    missing: Literal["drop", "ones"] | None = None
    offset: float | None = None
    relative: bool | None = None
    tree: str | None = None
    branch: str | None = None
    runs: bool = True

    def __post_init__(self) -> None:
        for name, (kind, wanted) in _KINDS.items():
            if not isinstance(value := getattr(self, name), kind | None):
                raise MhouError(f"{name} is {value!r}. Give {wanted}.")
        switch(self.runs, "runs")
        if self.relative is not None:
            switch(self.relative, "relative")
        if self.missing not in (None, "drop", "ones"):
            raise MhouError(f"missing is {self.missing!r}. Give {_KINDS['missing'][1]}.")
        if self.labels is not None and not (
            isinstance(self.labels, Collection) and np.iterable(self.labels)
        ):
            raise MhouError(f"labels is {self.labels!r}. Give a label for each weight of a row.")
        if isinstance(self.labels, Set):
            raise MhouError("labels is a set, which has no order. Give a list.")
        offset: Any = self.offset if isinstance(self.offset, Real) else 0
        if self.offset is not None and not 1e-6 < offset < 1e6:
            raise MhouError(f"offset is {self.offset!r}. Give a positive factor, such as 2.")

    def choose(self, labels: Sequence[Any]) -> ScaleChoice:
        """`choose_scales` on labels or pairs of factors, which must hold a variation."""
        texts = [x if isinstance(x, str) else scale_label(as_point(x)) for x in labels]
        choice = _chosen(tuple(texts), dynamic_scale=self.dynamic_scale, family=self.family)
        if not choice.positions:
            shown = ", ".join(repr(text.strip()) for text in texts[:4]) + ", ..." * (len(texts) > 4)
            found = (
                f"none of the labels ({shown}) names muR or muF" if texts else "none is declared"
            )
            raise MhouError(
                " ".join([f"There are no scale weights: {found}.", *choice.notes])
                + " Use a sample that has them, or name them with labels=."
            )
        return choice

    def layout(self, width: int, title: str = "") -> ScaleChoice:
        """What a row of ``width`` weights means: by labels, a title, or the usual order."""
        given = self.labels
        if isinstance(given, Mapping):
            raise MhouError("labels must be a list here, with one label for each weight of a row.")
        if given is not None and not isinstance(given, str):
            labels = list(given)
        else:
            items = {int(i): label for i, label in _TITLE_ITEM.findall(given or title)}
            labels = [items.get(i, "?") for i in range(len(items))]
            if given and not labels:
                raise MhouError("labels must be a list, or a NanoAOD title: '[0] is muR=0.5 ...'.")
        if labels:
            if width not in (0, len(labels)):
                raise MhouError(
                    f"The rows have {width} weights, but there are {len(labels)} labels. "
                    "Give one for each with labels=."
                )
            return self.choose(labels)
        if width not in (0, *_USUAL):
            raise MhouError(
                f"The rows have {width} weights and no labels. Only 8 or 9 have a usual order; "
                "others can interleave several dynamic scales. Name each with labels=."
            )
        choice = self.choose(_USUAL[width or 9])
        note = (
            f"The weights have no labels, so the usual NanoAOD order of {width} was assumed: "
            "muR = 0.5, 1, 2, and within each muF = 0.5, 1, 2"
        ) + (", without (1, 1), which is the nominal weight." if width == 8 else ".")
        return choice._replace(notes=(note,) if width else ())


def weights_from_rows(
    rows: Any, nominal: Any, options: Options, *, title: str = ""
) -> tuple[ScaleWeights, ScaleChoice]:
    """From one list of weights per event, as in NanoAOD. Also returns the layout it took."""
    table, empty = _table(rows)
    nominal = as_floats(nominal, "The nominal weight")
    nominal = nominal if nominal.ndim else np.full(len(table), nominal)
    choice = options.layout(table.shape[1], title)
    positions = dict(sorted(choice.positions.items(), key=lambda item: item[1]))
    if not table.shape[1]:
        table = np.ones((len(table), len(positions)))
    elif len(positions) < table.shape[1]:
        table = table[:, list(positions.values())]
    relative = options.relative is None or bool(options.relative)
    made = weights_from_table(
        table, list(positions), nominal, options, relative=relative, empty=empty, notes=choice.notes
    )
    return made, choice


def _table(rows: Any) -> tuple[NDArray[Any], Mask]:
    """The rows side by side, with ones in those that are empty; and which those are."""
    if isinstance(rows, np.ndarray) and rows.ndim == 2:
        return rows, np.full(len(rows), not rows.shape[1])
    import awkward as ak

    try:
        rows = ak.Array(list(rows) if isinstance(rows, np.ndarray) else rows)
        if not len(rows):
            return np.empty((0, 0)), np.empty(0, bool)
        if rows.ndim != 2 or rows.fields:
            raise TypeError
        counts = np.ma.filled(ak.to_numpy(ak.num(rows, axis=1)), 0)
        flat = ak.to_numpy(ak.flatten(rows))
    except (TypeError, ValueError, IndexError):
        raise MhouError(
            "The scale weights must be one list of numbers for each event. Give such rows, records "
            "of branches, or the paths of files."
        ) from None
    width, empty = int(counts.max()), counts == 0
    if (odd := ~empty & (counts != width)).any():
        raise MhouError(
            f"Event {odd.argmax()} has {counts[odd.argmax()]} scale weights and event "
            f"{counts.argmax()} has {width}. Read samples of different layouts separately."
        )
    table = flat.reshape(len(rows) - empty.sum(), width)
    if empty.any():
        filled, table = table, np.ones_like(table, shape=(len(rows), width))
        table[~empty] = filled
    return table, empty


@np.errstate(over="ignore", invalid="ignore")  # What is not finite is refused by ScaleWeights.
def weights_from_table(
    table: Any,
    points: Sequence[Point],
    nominal: Any,
    options: Options,
    *,
    relative: bool,
    empty: Mask | None = None,
    notes: Sequence[str] = (),
) -> ScaleWeights:
    """From a column of weights for each point, which are ``relative`` to the nominal or absolute.

    Events that are ``empty`` have no scale weights. Faults are counted in the result's totals
    and are not yet refused, so that the verdict on a file does not depend on how it was chunked.
    """
    given = ScaleWeights(nominal, table, points)
    weights, table, points = given.nominal, given.ratios, list(given.points)
    empty = np.zeros(len(weights), bool) if empty is None else empty
    notes = list(notes)
    if options.offset not in (None, 1):
        table = table.astype(float) / (options.offset or 1)
        notes.append(f"The scale weights were divided by {options.offset:g}.")
    centre = points.index(CENTRAL) if CENTRAL in points else None
    if relative:
        nominal, ratios = weights, table
        stated = ratios[:, centre] if centre is not None else None
    else:
        if centre is None:
            table, points = np.column_stack([table, weights]), [*points, CENTRAL]
        nominal = np.where(empty, weights, table[:, points.index(CENTRAL)])
        stated = None if centre is None else nominal / np.where(weights, weights, np.nan)
        # Where the centre alone is zero there is no ratio, and the row holds the weights as such.
        zero = (nominal == 0) & ~empty
        nominal[zero] = table[zero].any(axis=1)
        ratios = table / np.where(nominal, nominal, 1)[:, None]
    live = ~empty & (weights != 0)
    ones = _all_ones(given.ratios, live) if relative and _varies_muf(points) else empty & live
    counts = _count(ratios[:, : len(given.points)], stated, live & ~ones)
    counts.update({kinds.EMPTY: empty.sum(), kinds.ONES: ones.sum()})
    counts[kinds.NEGATIVE] = (weights < 0).sum()
    dropped = 0.0
    if (lacking := empty | ones).any():
        ratios = np.where(lacking[:, None], 1, ratios)
        if options.missing == "drop":
            dropped, nominal = weights[lacking].sum(), np.where(lacking, 0, nominal)
            notes.append("Events without scale weights were dropped.")
        else:
            notes.append("Events without scale weights are not varied, so the band is too narrow.")
    made = ScaleWeights(nominal, ratios, points)
    counts = Counter({kind: int(count) for kind, count in counts.items() if count})
    tally = Tally(len(made), made.sums(), float(weights.sum() - dropped), float(dropped), counts)
    return made.evolve(notes=tuple(notes), _totals=Totals.of(tally))


def _varies_muf(points: Sequence[Point]) -> bool:
    """Without that, a row of ones is what an event with no power of the coupling should have."""
    return any(muf != 1 for _, muf in points)


def _all_ones(ratios: NDArray[Any], among: Mask) -> Mask:
    found: Mask = among & (ratios[:, 0] == 1)
    found[found] = (ratios[found] == 1).all(axis=1)
    return found


def _count(ratios: NDArray[Any], centre: Array | None, live: Mask) -> Counter[Any]:
    """The events whose ratios look wrong. ``centre`` is the ratio at (1, 1), if there is one."""
    counts: dict[str, Any] = {}
    if centre is not None:
        counts[kinds.OFF_CENTRE] = (live & (np.abs(centre - 1) > 0.01)).sum()
        counts[kinds.DOUBLED] = (live & (np.abs(centre - 2) < 0.04)).sum()
        counts[kinds.HALVED] = (live & (np.abs(centre - 0.5) < 0.01)).sum()
    elif ratios.shape[1] > 3:  # The only sign is that all variations lie on one side.
        mean = ratios @ np.full(ratios.shape[1], 1 / ratios.shape[1], ratios.dtype)
        counts[kinds.DOUBLED] = (ratios[live & (mean > 1.6)] > 1).all(axis=1).sum()
        counts[kinds.HALVED] = (ratios[live & (mean < 0.65)] < 1).all(axis=1).sum()
    wild = np.flatnonzero((ratios < 0) | (ratios > 10)) // ratios.shape[1]
    counts[kinds.WILD] = live[np.unique(wild)].sum()
    return Counter(counts)
