"""Which objects of a YODA file are predictions."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator
from pathlib import Path

from mhou_hep import MhouError, Record
from mhou_hep.core import CENTRAL, ORDER_PATTERN, warn
from mhou_hep.histograms import UNKNOWN_UNIT
from mhou_hep.io import NotAPrediction, read_text

from .blocks import Block, blocks
from .contents import OTHER_ERRORS, Contents, layout
from .weights import Weighting
from .writer import SIGNATURE

Objects = dict[str, dict[str, Block]]  # by path, and then by the name of the weight

_TOTAL = "/_XSEC"
_BOOKKEEPING = ("/RAW/", "/TMP/", "/_EVTCOUNT")
_NO_OBJECTS = ("DATA", "PLOT", "SPECIAL", "FUNCTION")
_UNIT = re.compile(r"(?mi)^Unit[ \t]*=[ \t]*([afpnum]b)\b")
_ORDER = re.compile(rf"(?i)(.+)_({ORDER_PATTERN})")
# K-factors and their uncertainties, as arXiv:1705.04664 names them.
_FACTOR = re.compile(r"(.+?)_(?:d\d*)?(?:K|kappa)(?:_.*)?")
_NOT_A_HISTOGRAM = (
    "The analysis computed this object, so it can be a ratio. It is read as it stands; pass "
    "density=True if it is divided by the bin width."
)


def read(
    path: Path,
    *,
    dynamic_scale: int | None = None,
    family: str | None = None,
    nominal: str | None = None,
    graph_errors: str = "mc",
    per_bin: bool = False,
) -> Iterator[Record]:
    """One record for each object and scale point. Its numbers are read when they are needed."""
    if graph_errors not in ("mc", "envelope"):
        raise MhouError(f'graph_errors is {graph_errors!r}. Use "mc" or "envelope".')
    text = read_text(path)
    if SIGNATURE in text[:200]:
        raise NotAPrediction(f"{path}: it holds bands that mhou-hep wrote, not their orders.")
    objects, units = _objects(text, path)
    contents = Contents(text, path, envelope=graph_errors == "envelope")
    totals = Contents(text, path)  # The error of a total is always that of the Monte Carlo.
    weighting = Weighting(dynamic_scale, family, nominal, objects.get(_TOTAL, {}), totals)
    choose = functools.cache(weighting.choose)
    names, factors = _predictions(objects, path)
    for name in names:
        first = next(iter(objects[name].values()))
        form = layout(first.kind).form  # type: ignore[union-attr]
        try:
            weights, notes = choose(tuple(objects[name]))
        except MhouError as error:
            raise MhouError(f'{path} ("{name}"): {error}') from None
        # Rivet keeps each object as the analysis booked it under /RAW.
        booked = next(iter(objects.get(f"/RAW{name}", {}).values()), None)
        computed = (
            form != "HISTO" and name != _TOTAL and bool(booked and "HISTO" not in booked.kind)
        )
        sides = ("min", "max") if contents.envelope and form != "HISTO" and name != _TOTAL else ()
        notes += (_NOT_A_HISTOGRAM,) * computed
        if form == "SCATTER" and len(weights) == 1 and not sides and name != _TOTAL:
            notes += (OTHER_ERRORS,)
        ordered = _ORDER.fullmatch(name) if form == "FLAT" else None
        observable, order = ordered.groups() if ordered else (name, None)
        if count := factors.get(observable):
            notes += (f"Left out {count} K-factors and uncertainties of them, which are ratios.",)
        record = Record(
            observable,
            None,
            order=order,
            unit="pb" if name == _TOTAL else None if computed else units[name],
            maybe_density=computed,
            run=str(path),
            digits=7,
            source=path,
            notes=notes,
        )
        source = totals if name == _TOTAL else contents
        density = not (per_bin or computed)
        for point, weight in weights.items():
            block = objects[name][weight]
            key = block.path.lstrip("/")
            for side in (None, *sides) if point == CENTRAL else (None,):
                bins = functools.partial(source.bins, block, density, side)
                yield record.evolve(contents=bins, scale=side or point, key=key)


def _objects(text: str, path: Path) -> tuple[Objects, dict[str, str]]:
    """The blocks by path and weight, and the unit that a flat file states above each path."""
    objects: Objects = {}
    units: dict[str, str] = {}
    unit, weight = UNKNOWN_UNIT, ""
    for block in blocks(text, path):
        if block.kind in _NO_OBJECTS:
            stated = _UNIT.search(text, block.start, block.end)
            unit = stated[1] if stated else unit
            continue
        name, bracket, weight = block.path.partition("[")
        name, weight = (name, weight[:-1]) if bracket and weight[-1:] == "]" else (block.path, "")
        weights = objects.setdefault(name or "/", {})
        if weight in weights:
            raise MhouError(f'{path} has "{block.path}" twice. Merge runs with rivet-merge.')
        weights[weight], units[name or "/"] = block, unit
    # Rivet writes one weight after the other, each ending with this object.
    if (closing := objects.get(f"/RAW{_TOTAL}")) and weight not in closing:
        raise MhouError(
            f'{path} is cut off: it ends within the objects of the weight "{weight}". '
            "Copy it again."
        )
    return objects, units


def _predictions(objects: Objects, path: Path) -> tuple[list[str], dict[str, int]]:
    """The paths to read, and how many K-factors each observable has. Warns of the others."""
    names: list[str] = []
    factors: dict[str, int] = {}
    left_out: dict[str, list[str]] = {}
    spectra = {match[1] for name in objects if (match := _ORDER.fullmatch(name))}
    for name, weights in objects.items():
        if name.startswith(_BOOKKEEPING):
            continue
        kinds = {block.kind for block in weights.values()}
        booked = {block.kind for block in objects.get(f"/RAW{name}", {}).values()}
        factor = _FACTOR.fullmatch(name) if spectra else None
        if factor and factor[1] in spectra:
            factors[factor[1]] = factors.get(factor[1], 0) + 1
        elif name.startswith("/REF/"):
            left_out.setdefault("measured data", []).append(name)
        elif any("PROFILE" in kind for kind in kinds | booked):
            left_out.setdefault("profiles, whose means cannot be added", []).append(name)
        elif len(kinds) > 1 or not layout(min(kinds)):
            left_out.setdefault(f"of the type {' and '.join(sorted(kinds))}", []).append(name)
        else:
            names.append(name)
    listed = "; ".join(
        f"{', '.join(paths[:3])}{f' and {len(paths) - 3} more' * (len(paths) > 3)} ({reason})"
        for reason, paths in left_out.items()
    )
    if not names:
        what = listed or ("Rivet's bookkeeping" if objects else "settings for plots")
        raise NotAPrediction(f"{path}: it has no predictions, only {what}.")
    if listed:
        warn(f"{path}: left out {listed}.")
    return names, factors
