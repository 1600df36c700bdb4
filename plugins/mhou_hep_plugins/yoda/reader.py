"""Which objects of a YODA file are predictions."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterator
from pathlib import Path

from mhou_hep import MhouError, Record
from mhou_hep.core import CENTRAL, ORDER_PATTERN, warn
from mhou_hep.histograms import UNKNOWN_UNIT
from mhou_hep.io import NotAPrediction

from .._spans import Span
from .blocks import Block, blocks
from .contents import OTHER_ERRORS, Contents, layout
from .weights import Weighting
from .writer import SIGNATURE

Objects = dict[str, dict[str, Block]]  # by path, and then by the name of the weight

_TOTAL = "/_XSEC"
_BOOKKEEPING = ("/RAW/", "/TMP/", "/_EVTCOUNT")
_OWN_PATH = re.compile(r"(?i)(?:/RAW)?/(?:_XSEC|_EVTCOUNT)$|/(?:RAW|REF|TMP)/(?:_BEAMPZ$)?")
_NO_OBJECTS = ("DATA", "PLOT", "SPECIAL", "FUNCTION")
_UNIT = re.compile(r"(?mi)^Unit[ \t]*=[ \t]*([afpnum]b)\b")
_ORDER = re.compile(rf"(?i)(.+)_({ORDER_PATTERN})")
# K-factors and their uncertainties, as arXiv:1705.04664 names them.
_FACTOR = re.compile(r"(.+?)_(?:[dD]\d*)?(?:K|kappa|KAPPA|k(?=_n*lo|_pdf))(?:_.*)?")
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
    file = Span.of(path)
    if SIGNATURE in file.text[:200]:
        raise NotAPrediction(f"{path}: it holds bands that mhou-hep wrote, not their orders.")
    objects, units = _objects(file)
    contents = Contents(file, envelope=graph_errors == "envelope")
    totals = Contents(file)  # The error of a total is always that of the Monte Carlo.
    weighting = Weighting(dynamic_scale, family, nominal, objects.get(_TOTAL, {}), totals)
    choose = functools.cache(weighting.choose)
    names, factors = _predictions(objects, path)
    template = Record("", None, run=str(path), digits=7, source=path)
    for name in names:
        first = next(iter(objects[name].values()))
        form = layout(first.kind).form  # type: ignore[union-attr]
        try:
            weights, notes = choose(tuple(objects[name]))
        except MhouError as error:
            raise file.error(f'"{name}": {error}', first.start) from None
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
        record = template.evolve(
            name=observable,
            order=order,
            unit="pb" if name == _TOTAL else None if computed else units[name],
            maybe_density=computed,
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


def _objects(file: Span) -> tuple[Objects, dict[str, str]]:
    """The blocks by path and weight, and the unit that a flat file states above each path."""
    objects: Objects = {}
    units: dict[str, str] = {}
    unit, weight = UNKNOWN_UNIT, ""
    for block in blocks(file):
        if block.kind in _NO_OBJECTS:
            stated = _UNIT.search(file.text, block.start, block.end)
            unit = stated[1] if stated else unit
            continue
        name, bracket, weight = block.path.partition("[")
        name, weight = (name, weight[:-1]) if bracket and weight[-1:] == "]" else (block.path, "")
        if own := _OWN_PATH.match(name):
            name = own[0].upper() + name[own.end() :]
        weights = objects.setdefault(name or "/", {})
        if weight in weights:
            problem = f'the file has "{block.path}" twice. Merge runs with rivet-merge'
            raise file.error(problem, block.start)
        weights[weight], units[name or "/"] = block, unit
    if _ends_within(weight, objects):
        raise file.cut_off(f'it ends within the objects of the weight "{weight}"')
    return objects, units


def _ends_within(weight: str, objects: Objects) -> bool:
    """Rivet writes the results of a weight, then its total, and at some point their /RAW copies."""
    total, raw_total = (objects.get(name, {}).keys() for name in (_TOTAL, f"/RAW{_TOTAL}"))
    # A cut takes the total of the last weight alone. A filter can take those of others too.
    weights = {label for by_weight in objects.values() for label in by_weight}
    if any(totals and weights - totals == {weight} for totals in (total, raw_total)):
        return True
    if any(name.startswith("/RAW/") for name in objects):
        return not total <= raw_total
    return "/TMP/_BEAMPZ" in objects and not total  # the first object of Rivet 4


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
