"""Plain tables: edges, and one column for each order and scale. CSV, TSV or blank-separated."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mhou_hep import hookimpl
from mhou_hep.core import CENTRAL, Array, MhouError
from mhou_hep.histograms import Bins
from mhou_hep.io import NotAPrediction, Reader, Record, head

from .._columns import NUMBER, Shared, grid
from .._names import stem
from .._spans import RowError
from .header import Header, Meaning
from .rows import line_of_row, read_rows
from .units import Unit

_ONLY_NUMBERS = re.compile(rf"\s*(?:(?:{NUMBER}[ \t,;]+){{2,}}+{NUMBER}[ \t,;]*\n){{2}}")
_ENOUGH_ROWS = 1000  # to tell values from shifts
_LARGEST_FACTOR = 20  # beyond which a number after muR is a scale in GeV
_SIDES = {"min": "max", "scale_down": "scale_up", "scale_dn": "scale_up"}
_NAME_COLUMNS = "Give each column a name of its own, in a header of one line (line {})."
_EXAMPLE = '"low, high, LO, NLO, NLO_muR2_muF1"'


class _Result(NamedTuple):
    values: Array
    errors: Array | None
    unit: Unit


@hookimpl
def mhou_readers() -> list[Reader]:
    """The reader "table"."""
    description = "CSV, TSV or blank-separated columns of edges, orders and scales"
    return [Reader("table", recognises, read, description=description, fallback=True)]


def _header(path: Path) -> Header | None:
    try:
        return None if "\0" in head(path) else Header.find(head(path))
    except csv.Error:
        return None


def recognises(path: Path) -> bool:
    """Whether rows of numbers start the file, or follow a header that names edges or orders."""
    return bool(_ONLY_NUMBERS.match(head(path)) or _header(path))


def read(path: Path) -> Iterator[Record]:
    """One record for each column of results."""
    header = _header(path)
    if header is None:
        raise NotAPrediction(f"{path}: it is a table without a header. Add one, as in {_EXAMPLE}.")
    if not header.bounds:
        raise NotAPrediction(
            f"{path}: line {header.line + 1} names orders, but no bin edges. "
            f"Name them as in {_EXAMPLE}."
        )
    place = f"{path}, line {header.line + 1}"
    values, errors, unused = _pair_up(header, place)
    if not values:
        raise NotAPrediction(f"{path}: line {header.line + 1} names errors, but no values.")
    notes: tuple[str, ...] = (
        (f"These columns are left out: {', '.join(unused)}.",) if unused else ()
    )
    # Files of one order each share an observable, so their names cannot be its name.
    orders = {header.results[i].order for i in values}
    name = stem(path) if orders != {None} else "_".join(filter(None, header.axes)) or "table"
    twice = len(set(map(_slot, values.values()))) < len(values)
    if header.titled.density and not any(meaning.unit.per for meaning in header.results.values()):
        notes += ("The numbers are taken as divided by the bin width, as the title says.",)
    for i, meaning in values.items():
        if isinstance(meaning.scale, tuple) and max(meaning.scale) > _LARGEST_FACTOR:
            raise MhouError(
                f'{place}: "{header.names[i]}" seems to give scales in GeV. Name the factors on '
                f"the central scales, as in {_EXAMPLE}."
            )
    contents = Shared(_parse, path, header, values, errors)
    for number, (i, meaning) in enumerate(values.items()):
        yield Record(
            name,
            contents[number],
            order=meaning.order,
            scale=meaning.scale,
            correction=meaning.correction,
            unit=meaning.unit.amount,
            maybe_density=meaning.unit.per is None,
            advice=_NAME_COLUMNS.format(header.line + 1) if twice else "",
            run=str(path),
            notes=notes,
            key=header.names[i],
        )


def _slot(meaning: Meaning) -> tuple[object, ...]:
    scale = meaning.scale
    name = scale.lower().replace(" ", "_") if isinstance(scale, str) else scale
    return meaning.order, name, meaning.correction


def _pair_up(header: Header, place: str) -> tuple[dict[int, Meaning], dict[int, int], list[str]]:
    """The columns of values, the column of errors for each, and the names of all others."""
    values = {i: meaning for i, meaning in header.results.items() if not meaning.error}
    stated = {meaning.unit for meaning in header.results.values()} - {Unit()}
    if len(stated) < 2:  # People write the unit over the first column only, or in the title.
        unit, title = next(iter(stated), Unit()), header.titled
        if title.names_width and unit.amount and not unit.per:
            raise MhouError(
                f"{place}: its title and its header differ on whether the numbers are divided by "
                f'the width. Write "[{unit.amount}/bin]" or "[{unit.amount}/GeV]" in the header.'
            )
        unit = Unit(unit.amount or title.amount, unit.per or title.per)
        values = {i: meaning._replace(unit=unit) for i, meaning in values.items()}
    elif any(meaning.unit == Unit() for meaning in values.values()):
        raise MhouError(f"{place}: its columns differ in unit, and some state none. State each.")
    places = {_slot(meaning): i for i, meaning in values.items()}
    errors: dict[int, int] = {}
    unused = header.unknown
    for i, meaning in header.results.items():
        owner = places.get(_slot(meaning)) if meaning.error else None
        if owner is not None and owner not in errors and meaning.unit.fits(values[owner].unit):
            errors[owner] = i
        elif meaning.error:
            unused.append(header.names[i])
    return values, errors, unused


def _parse(
    path: Path, header: Header, values: dict[int, Meaning], errors: dict[int, int]
) -> list[Bins]:
    bounds, columns = read_rows(path, header)
    results = [
        _Result(columns[i], columns[errors[i]] if i in errors else None, meaning.unit)
        for i, meaning in values.items()
    ]
    try:
        _need_absolute_values(columns, values, header)
        return (_bins if np.isfinite(bounds).all() else _with_flow)(bounds, results, header)
    except MhouError as error:
        row = error.row if isinstance(error, RowError) else None
        line = header.line + 1 if row is None else line_of_row(path, header, row)
        raise MhouError(f"{path}, line {line}: {error}") from None


def _bins(bounds: Array, results: list[_Result], header: Header) -> list[Bins]:
    edges, rows = grid(bounds)
    values = [result.values[rows] for result in results]
    errors = [None if result.errors is None else result.errors[rows] for result in results]
    found = Bins.from_columns(edges, values, errors, labels=header.axes)
    return [
        bins.from_density().times(1 / unit.width(header.axis_units)) if unit.density else bins
        for bins, (_, _, unit) in zip(found, results, strict=True)
    ]


def _with_flow(bounds: Array, results: list[_Result], header: Header) -> list[Bins]:
    """A first row from -inf and a last row to inf are the underflow and the overflow."""
    under, over = bool(bounds[0, 0] == -np.inf), bool(bounds[-1, 1] == np.inf)
    inside = slice(int(under), len(bounds) - over)
    finite = bounds[inside]
    densities = any(result.unit.density for result in results)
    if bounds.shape[1] > 2 or densities or not (finite.size and np.isfinite(finite).all()):
        raise RowError(
            "only the first and last row of contents per bin on one axis can be endless. "
            "Give those bins finite edges.",
            np.isinf(finite).any(axis=1).argmax() + under if np.isinf(finite).any() else -over,
        )
    try:
        (edges,), rows = grid(finite)
    except RowError as error:
        raise RowError(str(error), error.row + under) from None
    for endless, row, edge in [(under, 0, bounds[0, 1]), (over, -1, bounds[-1, 0])]:
        if endless and not np.isclose(edge, edges[row], rtol=1e-5, atol=1e-4 * np.diff(edges)[row]):
            raise RowError("the endless bin does not touch the next. Is a row missing?", row)
    return [
        Bins.from_edges(
            edges,
            values[inside][rows],
            None if errors is None else errors[inside][rows],
            underflow=(values[0], 0 if errors is None else errors[0]) if under else None,
            overflow=(values[-1], 0 if errors is None else errors[-1]) if over else None,
            labels=header.axes,
        )
        for values, errors, _ in results
    ]


def _need_absolute_values(
    columns: dict[int, Array], values: dict[int, Meaning], header: Header
) -> None:
    """Refuse shifts, ratios and percentages where the values at other scales should stand."""
    places = {_slot(meaning): i for i, meaning in values.items()}
    for (order, scale, correction), i in places.items():
        opposite = _SIDES.get(scale) if isinstance(scale, str) else None
        centre, other = (places.get((order, side, correction)) for side in (CENTRAL, opposite))
        if scale == CENTRAL or correction or centre is None:
            continue
        rows = slice(None, None, 1 + columns[i].size // _ENOUGH_ROWS)
        central, varied = columns[centre][rows], columns[i][rows]
        size = np.abs(central)
        # No change of scale turns most bins into a fifth of themselves, or five times.
        far = (varied * np.sign(central) < size / 5) | (np.abs(varied) / 5 > size)
        if other is not None:
            sides = np.sort([varied, columns[other][rows]], axis=0)
            far |= np.maximum(sides[0] / 2 - central / 2, central / 2 - sides[1] / 2) > size / 10
        if np.count_nonzero(far & (size > 0)) > np.count_nonzero(size) / 2:
            raise MhouError(
                f'"{header.names[i]}" is too far from "{header.names[centre]}" to be its '
                "value at another scale. Give values, not shifts, ratios or percentages."
            )
