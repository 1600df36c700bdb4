"""Events in ROOT files: CMS NanoAOD, and flat trees with one branch for each variation."""

from __future__ import annotations

import bisect
import itertools
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from mhou_hep import MhouError, hookimpl
from mhou_hep.core import CENTRAL
from mhou_hep.events import Branches, Chunk, EventSource, Header, Options, need_branches
from mhou_hep.histograms import open_root, root_errors

#: The most bytes in a basket, after decompression. ROOT itself can write little more.
LARGEST_BASKET = 1_000_000_000
_TREES = ("TTree", "TNtuple", "TNtupleD", "ROOT::RNTuple")
_OWN_EVENTS = (
    "The totals are those of the events in the files, and do not hold if these were skimmed."
)


@hookimpl
def mhou_event_sources() -> list[EventSource]:
    """NanoAOD and flat trees."""
    description = "NanoAOD and flat ROOT trees (TTree or RNTuple)"
    return [EventSource("ntuples", _recognises, read, description=description)]


def _recognises(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(5) == b"root\0"


def read(path: Path, options: Options, branches: Collection[str], size: int) -> Iterator[Chunk]:
    """The events of one tree, about ``size`` at a time."""
    if not isinstance(options.nominal, str | None):
        raise MhouError('For files, nominal= is an expression of branches, such as "genWeight".')
    file = open_root(path)
    with root_errors(path):
        tree = _tree(file, options.tree)
        names = _names(tree, options, branches)
        weights = Branches(names, options, lambda name: _title(tree[name]))
        need_branches(branches, names)
        entries = int(tree.num_entries)
        if entries < 0:
            raise ValueError(f"it states {entries} entries")
        # By branch, because uproot evaluates the names that are given to a tree.
        needed = {name: _slices(tree, name, entries, size) for name in {*branches, *weights.needed}}
    for start in range(0, entries or 1, size):
        with root_errors(path):
            arrays = {name: next(slices) for name, slices in needed.items()}
        try:
            made = weights.weights(arrays)
        except MhouError as error:
            if not start:
                raise
            raise MhouError(f"Counting from entry {start}: {error}") from None
        with root_errors(path):
            header = _header(path, file, weights, entries) if start + size >= entries else Header()
        yield Chunk(made, {name: arrays[name] for name in branches}, header)


def _names(tree: Any, options: Options, wanted: Collection[str]) -> set[str]:
    """The branches. Listing the inner fields of an RNTuple takes seconds, and is rarely needed."""
    if hasattr(tree, "common_entry_offsets"):
        return set(tree.keys(full_paths=False))
    outer = set(tree.keys(recursive=False))
    plain = not isinstance(options.labels, Mapping) and "." not in (options.nominal or "")
    if plain and outer >= {options.branch or "LHEScaleWeight", *wanted}:
        return outer
    return set(tree.keys())


def _slices(tree: Any, name: str, entries: int, size: int) -> Iterator[Any]:
    """One branch, ``size`` entries at a time. A basket of many chunks is not unpacked for each."""
    branch = tree[name]
    if hasattr(branch, "entry_offsets"):
        ends = branch.entry_offsets
        for i in range(branch.num_baskets - len(branch.embedded_baskets)):
            if not 0 <= (stated := branch.basket_key(i).fObjlen) <= LARGEST_BASKET:
                raise ValueError(
                    f'a basket of "{name}" states {stated} bytes; the limit is {LARGEST_BASKET}'
                )
    else:
        ends = list(itertools.accumulate(part.num_entries for part in tree.cluster_summaries))
    held, first, last = None, 0, 0
    for start in range(0, entries or 1, size):
        stop = min(start + size, entries)
        if held is None or stop > last:
            place = bisect.bisect_left(ends, stop)
            first, last = start, min(ends[place], entries) if place < len(ends) else stop
            held = None  # so that it is freed first
            held = branch.array(entry_start=first, entry_stop=last)
            if len(held) != last - first:
                raise ValueError(f'"{name}" has fewer than the {entries} entries that are stated')
        yield held[start - first : stop - first]


def _title(branch: Any) -> str:
    return str(getattr(branch, "title", None) or getattr(branch, "description", None) or "")


def _tree(file: Any, name: str | None) -> Any:
    trees = [key for key, kind in file.classnames(cycle=False).items() if kind in _TREES]
    name = name or ("Events" if "Events" in trees else trees[0] if len(trees) == 1 else None)
    if not trees:
        raise MhouError("It holds no tree of events. Histograms are read by mhou_hep.open.")
    if name not in trees:
        raise MhouError(f"Choose one of its trees with tree= (--tree): {', '.join(trees)}.")
    return file[name]


def _header(path: Path, file: Any, weights: Branches, entries: int) -> Header:
    """The totals from before any skim, from the Runs tree."""
    if not (weights.options.runs and weights.rows == "LHEScaleWeight" and "Runs" in file):
        return Header(notes=(_OWN_EVENTS,))
    runs = file["Runs"]
    names = {name.rstrip("_"): name for name in runs.keys()}  # noqa: SIM118 (a tree is no dict)
    if "genEventSumw" not in names:
        return Header(notes=(_OWN_EVENTS,))

    def column(name: str) -> list[Any]:
        return list(runs[names[name]].array().tolist()) if name in names else []

    totals, count = np.array(column("genEventSumw"), float), sum(column("genEventCount"))
    if not totals.any() and not entries:
        return Header()
    try:
        sums = _sums(totals, column("LHEScaleSumw"), weights)
    except MhouError as error:
        if count == entries:
            return Header()
        return Header(
            problem=f"The Runs tree of {path} gives no totals from before the skim: "
            f"{error}. Pass runs=False (--no-runs) if no events were cut away, or give the totals "
            "to with_totals()."
        )
    skimmed = (
        "The totals are from the Runs tree, which counts other events than the files hold. That is "
        "right for a skim; for files that were merely cut short, pass runs=False."
    )
    return Header(sums=sums, notes=(skimmed,) if count != entries else ())


def _sums(totals: Any, rows: list[list[float]], weights: Branches) -> dict[Any, float]:
    if getattr(weights.nominal, "text", None) != "genWeight":
        raise MhouError("they are sums of genWeight, which is not the nominal weight here")
    rows = [row for row, total in zip(rows, totals, strict=False) if total]
    widths, totals = set(map(len, rows)), totals[totals != 0]
    if len(widths) != 1 or 0 in widths or len(rows) != len(totals):
        raise MhouError("LHEScaleSumw is missing, empty or of several lengths")
    choice = weights.options.layout(widths.pop(), weights.title)
    if weights.choice and weights.choice.positions != choice.positions:
        raise MhouError("LHEScaleSumw has another length than LHEScaleWeight")
    ratios = np.array(rows)[:, list(choice.positions.values())]
    points = list(choice.positions)
    if CENTRAL in points:  # Merging files can add up the rows, which are meant to be averages.
        centre = ratios[:, [points.index(CENTRAL)]]
        ratios = ratios / np.where(centre > 0, centre, np.nan)
    else:
        ratios = ratios / (weights.options.offset or 1)
        if np.any((ratios.min(axis=1) > 1.1) | (ratios.max(axis=1) < 0.9)):
            raise MhouError("LHEScaleSumw lies all on one side of 1, and has no central entry")
    if not np.isfinite(sums := totals @ ratios).all():
        raise MhouError("its sums are zero or not finite")
    return {CENTRAL: float(totals.sum())} | dict(zip(points, sums.tolist(), strict=True))
