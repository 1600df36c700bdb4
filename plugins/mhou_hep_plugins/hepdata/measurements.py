"""Measurements from HEPData's YAML tables (schema 1.1.1), with their errors and matrices."""

from __future__ import annotations

import contextlib
import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from mhou_hep import MhouError, Reader, Record, hookimpl
from mhou_hep.histograms import Bins
from mhou_hep.io import NotAPrediction, head

from .._columns import grid
from .documents import LINE, read_documents
from .headers import Header, meaning

if TYPE_CHECKING:
    from mhou_hep.inference import Measurement

#: The most errors (rows times labels) of one column, and the most independent variables.
MOST_ERRORS, MOST_AXES = 5_000_000, 16
_TABLE = re.compile(r"(?mi)(?:^|[\s{,\"'])(?:in)?dependent_variables[\"']?\s*:|^ *+data_file\s*:")
_MISSING = ("", "-", "~", "null", "Null", "NULL")


@hookimpl
def mhou_measurement_readers() -> list[Any]:
    """The reader "hepdata"."""
    return [_Tables()]


@hookimpl
def mhou_readers() -> list[Reader]:
    """A reader that says why such a file is no prediction."""
    return [
        Reader("hepdata", recognises, _refuse, description="HEPData tables, for mhou fit --data")
    ]


def recognises(path: Path) -> bool:
    """Whether the file is a table or a submission."""
    name = path.name.lower().removesuffix(".gz")
    is_yaml = name.endswith((".yaml", ".yml"))
    return is_yaml and (name.startswith("submission.") or bool(_TABLE.search(head(path))))


def _refuse(path: Path) -> Iterable[Record]:
    raise NotAPrediction(
        f"{path} is HEPData YAML, which has no perturbative orders to estimate a band from. To "
        "compare a prediction with it, use mhou fit --data, or mhou_hep.inference.read_measurement."
    )


class _Tables:
    """A `MeasurementReader`, which does not import the likelihoods until it reads."""

    name, description = "hepdata", "HEPData tables in YAML, with their matrices"
    recognises = staticmethod(recognises)

    def read(self, path: Path, column: Any, table: Any) -> Measurement:
        return _Table.open(path, column, table).measurement()

    def read_matrix(self, path: Path, column: Any, table: Any, of: Measurement) -> Any:
        return _Table.open(path, column, table).matrix(of)


def _choose(names: Sequence[str], wanted: Any, what: str, path: Path) -> int:
    """The position of a column or table that is given by position, name, or part of the name."""
    found = list(range(len(names)))
    if isinstance(wanted, str):
        found = [i for i in found if names[i] == wanted] or [
            i for i in found if wanted.lower() in names[i].lower()
        ]
    elif wanted is not None:
        found = [i for i in found if i == wanted]
    if len(found) == 1:
        return found[0]
    listed = "; ".join(f"{i}: {name[:70]}" for i, name in enumerate(names[:20]))
    problem = f"has {len(found) or 'no'} {what}s" + f" that match {wanted!r}" * (wanted is not None)
    raise MhouError(f"{path} {problem}. Choose one with {what}= (--{what}): {listed or 'none'}.")


@dataclass(frozen=True)
class _Table:
    """One dependent variable with the independent ones."""

    path: Path
    column: dict[str, Any]
    variables: list[dict[str, Any]]

    @classmethod
    def open(cls, path: Path, column: Any, table: Any) -> _Table:
        keys = {"dependent_variables", "data_file"}
        documents = [d for d in read_documents(path) if isinstance(d, dict) and keys & d.keys()]
        names = [_text(document.get("name")) for document in documents]
        document = documents[_choose(names, table, "table", path)]
        if "dependent_variables" not in document:
            file = path.parent / Path(_text(document["data_file"])).name
            if not file.is_file():
                raise MhouError(f"{path} names the table {file.name}, which is not beside it.")
            path, document = file, next(iter(read_documents(file)), {})
        columns, variables = (
            _variables(document, f"{kind}dependent_variables", path) for kind in ("", "in")
        )
        chosen = columns[_choose([_header(own) for own in columns], column, "column", path)]
        rows = [len(own["values"]) for own in (chosen, *variables)]
        if len(set(rows)) > 1 or not rows[0]:
            line = min((chosen, *variables), key=lambda own: len(own["values"]))[LINE]
            raise MhouError(f"{path}, line {line}: the variables have {rows} rows. Is it cut off?")
        return cls(path, chosen, variables)

    def fail(self, entry: dict[str, Any], problem: str) -> NoReturn:
        raise MhouError(f"{self.path}, line {entry[LINE]}: {problem}.")

    def number(
        self, entry: dict[str, Any], key: str = "value", whole: float | None = None
    ) -> float:
        """A finite number, which can be a percentage if there is a ``whole``."""
        text = _text(entry.get(key)).replace("\N{MINUS SIGN}", "-")
        factor = whole / 100 if whole is not None and text.endswith("%") else None
        try:
            number = float(text) if factor is None else float(text[:-1]) * factor
        except ValueError:
            number = math.nan
        if not abs(number) < 1e100 or "_" in text:
            self.fail(entry, f'{key} "{text[:40]}" is not a finite number. Mend that entry')
        return number

    def ranges(self, variable: dict[str, Any]) -> Any:
        """The low and high edges of each row, shaped (rows, 2), or None if there are none."""
        rows = variable["values"]
        if not any("low" in row or "high" in row for row in rows):
            return None
        ranges = np.array([[self.number(row, "low"), self.number(row, "high")] for row in rows])
        if (backward := ranges[:, 1] <= ranges[:, 0]).any():
            self.fail(rows[backward.argmax()], "the high edge is not above the low one")
        return ranges

    def errors(self, rows: Sequence[dict[str, Any]], values: Any) -> dict[str, Any]:
        """The shifts (down, up) of each source. One that a row does not list is zero there."""
        found: dict[str, Any] = {}
        for i, row in enumerate(rows):
            listed, seen = row.get("errors") or [], dict[str, int]()
            if not isinstance(listed, list) or not all(isinstance(item, dict) for item in listed):
                self.fail(row, "errors must be a list of symerror or asymerror entries")
            for error in listed:
                label = _text(error.get("label")) or "error"
                seen[label] = seen.get(label, 0) + 1
                label += f" ({seen[label]})" * (seen[label] > 1)
                if label not in found:
                    if (len(found) + 1) * len(rows) > MOST_ERRORS:
                        self.fail(row, f"there are more than {MOST_ERRORS:g} errors, the limit")
                    found[label] = np.zeros((2, len(rows)))
                found[label][:, i] = self.shifts(error, values[i])
        return found

    def shifts(self, error: dict[str, Any], value: float) -> tuple[float, float]:
        sides = error.get("asymerror")
        if ("symerror" in error) == (sides is not None):
            self.fail(error, "an error needs either symerror or asymerror")
        if sides is None:
            size = self.number(error, "symerror", value)
            return -size, size
        if not isinstance(sides, dict) or not {"minus", "plus"} <= sides.keys():
            self.fail(error, "asymerror needs plus and minus")
        down, up = (
            0.0 if sides[side] == "" else self.number(sides, side, value)
            for side in ("minus", "plus")
        )
        return down, up

    def measurement(self) -> Measurement:
        from mhou_hep.inference import Measurement

        entries, ranges = self.column["values"], [self.ranges(own) for own in self.variables]
        rows = [i for i, row in enumerate(entries) if _text(row.get("value", "?")) not in _MISSING]
        if not rows:
            self.fail(self.column, f'"{_header(self.column)}" has no values')
        notes = [f"{len(entries) - len(rows)} rows without a value are left out."] * (
            len(rows) < len(entries)
        )
        binned = [
            (own, edges)
            for own, edges in zip(self.variables, ranges, strict=True)
            if edges is not None
        ]
        axes = widths = None
        if binned:
            boxes = np.stack([edges for _, edges in binned], axis=1)
            with contextlib.suppress(MhouError):  # Rows with gaps stay a list, without axes.
                edges, order = grid(boxes[rows].reshape(len(rows), -1))
                zeros, labels = np.zeros(len(rows)), [_label(own) for own, _ in binned]
                axes = Bins.from_columns(edges, [zeros], [None], labels=labels)[0].axes
                rows = np.array(rows)[order].tolist()
            widths = np.diff(boxes[rows]).prod(axis=(1, 2))
        values = np.array([self.number(entries[row]) for row in rows])
        unit, density, stretch = meaning(
            _described(self.column), [_described(own) for own, _ in binned], bool(self.variables)
        )
        return Measurement(
            name=_header(self.column),
            values=values,
            errors=self.errors([entries[row] for row in rows], values),
            axes=axes,
            widths=None if widths is None else widths * stretch,
            density=density,
            unit=unit,
            notes=tuple(notes),
            sources=(self.path,),
            rows=tuple(rows),
        )

    def matrix(self, of: Measurement) -> tuple[Any, str | None]:
        """The table as a matrix on the bins of a measurement. Half of it is enough."""
        if len(self.variables) != 2:
            raise MhouError(
                f"{self.path} has {len(self.variables)} independent variables; a matrix has two."
            )
        first, second = (self.places(variable, of) for variable in self.variables)
        entries, size = self.column["values"], of.values.size
        if size * size > 2 * len(entries):
            raise MhouError(f"{self.path} has {len(entries)} rows, too few for {size} bins.")
        rows = np.flatnonzero((first >= 0) & (second >= 0)).tolist()
        matrix = np.full((size, size), np.nan)
        matrix[first[rows], second[rows]] = [self.number(entries[i]) for i in rows]
        repeated = np.isfinite(matrix).sum() < len(rows)
        matrix = np.where(np.isnan(matrix), matrix.T, matrix)
        if repeated or np.isnan(matrix).any():
            raise MhouError(
                f"{self.path} does not hold each pair of the measurement's {size} bins once. "
                "Is it the matrix of another table?"
            )
        name = _described(self.column).name
        if "cov" in name:
            return matrix, "covariance"
        return matrix, "correlation" if re.search("cor|rho", name) else None

    def places(self, variable: dict[str, Any], of: Measurement) -> Any:
        """The measurement's bin for each row of a matrix, or -1."""
        ranges = self.ranges(variable)
        edges = of.axes[0].edges if of.axes and len(of.axes) == 1 else None
        if ranges is not None and edges is not None:
            at = np.searchsorted(edges, ranges.mean(axis=1)).clip(1, edges.size - 1) - 1
            miss = np.abs(ranges - np.column_stack([edges[at], edges[at + 1]])).max(axis=1)
            same = miss < 1e-3 * np.diff(edges)[at]
            if same.any() or np.any(np.diff(ranges) != 1):
                return np.where(same, at, -1)
        # Bin numbers count the rows of the measurement's table, from 0 or from 1.
        numbers = (
            np.floor(ranges.mean(axis=1))
            if ranges is not None
            else np.array([self.number(row) for row in variable["values"]])
        )
        distinct = np.unique(numbers)
        if distinct[0] not in (0, 1) or np.any(np.diff(distinct) != 1):
            raise MhouError(
                f"{self.path}: a matrix needs the measurement's bin edges, or bin numbers."
            )
        if distinct.size > max(of.rows) + 1 and not of.notes:
            raise MhouError(
                f"{self.path} has {distinct.size} bins, and the measurement {len(of.rows)}."
            )
        position = {row: i for i, row in enumerate(of.rows)}
        return np.array([position.get(int(number - distinct[0]), -1) for number in numbers])


def _text(given: Any) -> str:
    return given.strip() if isinstance(given, str) else ""


def _variables(document: Any, key: str, path: Path) -> list[dict[str, Any]]:
    found = document.get(key) if isinstance(document, dict) else None
    most = MOST_AXES if key.startswith("in") else 1000
    if not isinstance(found, list) or len(found) > most:
        raise MhouError(f"{path} has no list of up to {most} {key}. Is the file cut off?")
    for own in found:
        rows = own.get("values") if isinstance(own, dict) else None
        if not (
            isinstance(rows, list)
            and isinstance(own.get("header"), dict)
            and all(isinstance(row, dict) for row in rows)
        ):
            line = (own if isinstance(own, dict) else document)[LINE]
            raise MhouError(
                f"{path}, line {line}: each of the {key} needs a header and a list of values."
            )
    return found


def _header(variable: dict[str, Any]) -> str:
    return _text(variable["header"].get("name"))


def _label(variable: dict[str, Any]) -> str:
    unit = _text(variable["header"].get("units"))
    return _header(variable) + f" [{unit}]" * bool(unit)


def _described(variable: dict[str, Any]) -> Header:
    return Header.of(_header(variable), _text(variable["header"].get("units")))
