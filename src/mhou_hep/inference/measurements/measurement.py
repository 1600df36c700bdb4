"""A published measurement: unfolded values, and their errors by source."""

from __future__ import annotations

import fnmatch
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from mhou_hep import registry
from mhou_hep.core.arrays import Array, finite
from mhou_hep.core.display import SHOWN_ROWS, Displayed, Summary
from mhou_hep.core.errors import MhouError
from mhou_hep.core.options import check_choice, switch
from mhou_hep.histograms import axes as ax
from mhou_hep.histograms.units import as_unit

from ..checks import as_names, by_name, one_of
from ..model.samples import Contents
from ..theory.mixing import check_dense
from ..theory.nuisance import correlation_of
from .labels import stated_correlation, total_of, words

Labels = str | Iterable[str]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Measurement(Displayed):
    """Values and errors as they were published, on flat bins. `read_measurement` makes one.

    ``measurement[2:10]`` keeps some bins of one axis.
    """

    name: str
    values: Array
    #: For each source, the signed shifts of the values at -1 and 1 sigma, shaped (2, bins).
    errors: Mapping[str, Array]
    #: "none", "full" or a correlation matrix, for each source whose correlation is known.
    correlations: Mapping[str, Any] = field(default_factory=dict)
    #: The hist axes, if the bins form a grid. The last one runs fastest.
    axes: tuple[ax.Axis, ...] | None = None
    #: The width or area of each bin, if known.
    widths: Array | None = None
    #: Whether the values are divided by `widths`; None if that is not known.
    density: bool | None = None
    #: That of the content of a bin: "fb" for values in fb/GeV.
    unit: str | None = None
    notes: tuple[str, ...] = ()
    sources: tuple[Path, ...] = ()
    #: The row of the file that each bin came from.
    rows: tuple[int, ...] = ()

    def __post_init__(self) -> None:
        values = finite(self.values, f'A value of "{self.name}"')
        if values.ndim != 1:
            raise MhouError(f'The values of "{self.name}" must be flat, with one for each bin.')
        errors = {
            label: finite(shifts, f'The error "{label}"', (2, values.size))
            for label, shifts in by_name(self.errors, "errors", '{"stat": (down, up)}').items()
        }
        correlations = by_name(self.correlations, "correlations", '{"stat": "none"}')
        vars(self).update(values=values, errors=errors, correlations=correlations)

    def __getitem__(self, bins: slice) -> Measurement:
        kept = range(self.values.size)[bins] if isinstance(bins, slice) else range(0)
        if not kept or kept.step != 1 or len(self.axes or ()) > 1:
            raise MhouError(
                "Choose neighbouring bins of a measurement with one axis, as in [2:10]."
            )
        axes = None
        if self.axes:
            edges = self.axes[0].edges[kept.start : kept.stop + 1]
            axes = (ax.axis_from_edges(edges, label=self.axes[0].label),)
        return replace(
            self,
            values=self.values[bins],
            errors={label: shifts[:, bins] for label, shifts in self.errors.items()},
            correlations={
                label: given if isinstance(given, str) else given[bins, bins]
                for label, given in self.correlations.items()
            },
            axes=axes,
            rows=self.rows[bins],
            widths=None if self.widths is None else self.widths[bins],
        )

    def matching(self, patterns: Labels) -> list[str]:
        """The sources with these labels, in any case; ``*`` stands for any text."""
        found: dict[str, None] = {}
        for pattern in as_names(patterns, "The label of an error"):
            glob = pattern.lower().replace("[", "[[]")
            own = [label for label in self.errors if fnmatch.fnmatchcase(label.lower(), glob)]
            if not own:
                raise MhouError(
                    f'No error is labelled "{pattern}". There are: {_some(self.errors)}.'
                )
            found |= dict.fromkeys(own)
        return list(found)

    def sigma(self, label: str) -> Array:
        """The mean size of a source's two shifts, with the sign of ``up - down``."""
        down, up = self.errors[one_of(label, self.errors, "error")]
        size: Array = (np.abs(up) + np.abs(down)) / 2
        return np.asarray(np.copysign(size, np.where(up == down, up, up - down)))

    def covariance(self, sources: Labels | None = None) -> Array:
        """The covariance of the published values from some sources, or all, each made symmetric."""
        size = self.values.size
        labels = list(self.errors) if sources is None else self.matching(sources)
        if size > 1 and (unknown := [label for label in labels if label not in self.correlations]):
            raise MhouError(
                f"Nothing says how these errors are correlated between bins: {_some(unknown)}. "
                "Name them with correlated= or uncorrelated= (--correlated, --uncorrelated), where "
                '"*" stands for all the rest, or give their matrix with matrices= (--matrix).'
            )
        check_dense(size, size, "The covariance")
        total, common = np.zeros((size, size)), [np.zeros(size)]
        for label in labels:
            sigma, given = self.sigma(label), self.correlations.get(label, "none")
            if not isinstance(given, str):
                total += given * np.abs(np.outer(sigma, sigma))
            elif given == "none":
                total[np.diag_indices(size)] += sigma**2
            else:
                common.append(sigma)
        return total + np.transpose(common) @ common

    def to_content(self) -> Array:
        """The factor that turns each published value into the content of its bin."""
        if self.density and self.widths is not None:
            return finite(self.widths, f'A bin width of "{self.name}"', self.values.shape)
        if self.density is None and self.widths is not None and not np.allclose(self.widths, 1):
            raise MhouError(
                f'The header "{self.name}" does not say whether the values are divided by the bin '
                "width. State it with density=True or False (--data-density, --data-per-bin)."
            )
        if self.density:
            raise MhouError(f'"{self.name}" is a density, and has no bin edges to multiply by.')
        return np.ones(self.values.size)

    def contents(self) -> Contents:
        """The content of each bin, in the shape of the axes."""
        shape = [axis.size for axis in self.axes] if self.axes else [-1]
        return Contents(
            (self.values * self.to_content()).reshape(shape), None, self.axes, self.unit
        )

    def with_matrix(self, sources: Labels, matrix: Any, kind: str | None = None) -> Measurement:
        """With a "correlation" or "covariance" matrix for some sources, which become one.

        Without ``kind``, a matrix with ones on its diagonal is a correlation. A covariance is in
        the published unit, and must agree with the errors that it replaces.
        """
        if kind is not None:
            check_choice("kind", kind, ("correlation", "covariance"))
        labels, size = self.matching(sources), self.values.size
        name = " + ".join(labels)
        matrix = finite(matrix, f"The matrix of {name}", (size, size))
        sigma, diagonal = np.linalg.norm([self.sigma(x) for x in labels], axis=0), matrix.diagonal()
        unit = next((one for one in (1, 100) if np.allclose(diagonal, one, rtol=1e-3)), None)
        if kind == "covariance" or (kind is None and unit != 1):
            given = np.sqrt(np.abs(diagonal))
            ratio = (given[sigma > 0] / sigma[sigma > 0]) if sigma.any() else np.ones(1)
            if (
                np.any(diagonal < 0)
                or abs(np.median(ratio) - 1) > 0.1
                or np.any(abs(ratio - 1) > 0.55)
            ):
                raise MhouError(
                    f"The covariance does not belong to {name}: its errors are {ratio.min():.3g} "
                    f"to {ratio.max():.3g} times theirs. Name all the sources that it holds, out "
                    f"of {_some(self.errors)}."
                )
            sigma = given
        elif unit is None:
            raise MhouError(f"The correlation matrix of {name} must have 1 or 100 on its diagonal.")
        matrix = correlation_of(matrix)
        if not np.allclose(matrix, matrix.T, atol=2e-3) or np.abs(matrix).max() > 1.01:
            raise MhouError(
                f"The matrix of {name} is not symmetric, or has a correlation above one."
            )
        rest = self.without(labels)
        return replace(
            rest,
            errors={**rest.errors, name: np.array([-sigma, sigma])},
            correlations={**rest.correlations, name: (matrix + matrix.T) / 2},
        )

    def without(self, labels: Sequence[str]) -> Measurement:
        """Without the sources that have exactly these labels."""
        gone = set(as_names(labels, "labels"))
        return replace(
            self,
            errors={key: value for key, value in self.errors.items() if key not in gone},
            correlations={k: value for k, value in self.correlations.items() if k not in gone},
        )

    def summary(self) -> Summary:
        """The values with their total errors, and how the sources are correlated."""
        kinds: dict[str, list[str]] = {}
        for label in self.errors:
            given = self.correlations.get(label, "correlation not stated")
            told = {"none": "uncorrelated", "full": "fully correlated"}
            kind = told.get(given, given) if isinstance(given, str) else "with a matrix"
            kinds.setdefault(kind, []).append(label)
        total = np.sqrt(sum((self.sigma(label) ** 2 for label in self.errors), 0 * self.values))
        bins = replace(self, density=False).contents()
        rows = [
            [bins.bin_label(i), f"{self.values[i]:.6g}", f"{total[i]:.3g}"]
            for i in range(min(total.size, SHOWN_ROWS))
        ]
        per = {True: "per bin width", False: "per bin", None: "per bin or bin width"}[self.density]
        return Summary(
            f"Measurement {self.name}: {self.unit or 'numbers'} {per}",
            [f"{kind}: {_some(labels)}" for kind, labels in kinds.items()],
            ["bin", "value", "total error"],
            rows,
            [f"... and {total.size - len(rows)} more bins"] * (total.size > len(rows))
            + [f"Note: {note}" for note in self.notes],
        )


class MeasurementReader(Protocol):
    """A format of measurements. A plugin returns these from ``mhou_measurement_readers``."""

    name: str
    description: str

    def recognises(self, path: Path) -> bool:
        """Whether a file has this format."""

    def read(self, path: Path, column: Any, table: Any) -> Measurement:
        """The measurement, without correlations."""

    def read_matrix(
        self, path: Path, column: Any, table: Any, of: Measurement
    ) -> tuple[Array, str | None]:
        """A matrix on the bins ``of`` a measurement, and its kind if the file states it."""


def read_measurement(
    path: str | PathLike[str],
    *,
    column: int | str | None = None,
    table: int | str | None = None,
    correlated: Labels = (),
    uncorrelated: Labels = (),
    matrices: Mapping[Any, Any] | None = None,
    ignore: Labels = (),
    density: bool | None = None,
    unit: str | None = None,
) -> Measurement:
    """Read a measurement, such as a HEPData table in YAML.

    Errors labelled just statistical, or uncorrelated, are independent between bins, and those
    labelled just luminosity or correlated are common to all. The correlation of any other must be
    stated. A total that only repeats the other errors is left out.

    Parameters
    ----------
    column, table
        Which one to read where there are several: by position from 0, or by part of the name.
    correlated, uncorrelated
        Labels of errors. ``*`` stands for any text, and by itself for all that are not yet decided.
    matrices
        For a label, or a tuple of them, their correlation or covariance: an array, a path, or
        ``(path, column)``. With ``table``, the name of another table of the same submission.
    ignore
        Labels of errors to leave out.
    density, unit
        Whether the values are divided by the bin width, and the unit of a bin's content, where
        the header does not tell.
    """
    if not isinstance(path, str | PathLike):
        raise MhouError(f"A measurement is read from a file. Give its path, not {path!r}.")
    if not all(isinstance(choice, Integral | str | None) for choice in (column, table)):
        raise MhouError("Choose a column or a table by its position from 0, or by its name.")
    if not isinstance(matrices, Mapping | None):
        raise MhouError('matrices must map labels to matrices, such as {"stat": "table.yaml"}.')
    path = Path(path)
    reader = _reader(path)
    found = reader.read(path, column, table)
    try:
        found = _without_total(found.without(found.matching(ignore)))
        found = replace(found, correlations=_stated(found, correlated, uncorrelated))
        for sources, given in (matrices or {}).items():
            name, part = given if isinstance(given, tuple) and len(given) == 2 else (given, None)
            if not isinstance(name, str | PathLike):
                found = found.with_matrix(sources, given)
                continue
            file, inner = (
                (Path(name), None) if table is None or Path(name).is_file() else (path, name)
            )
            found = found.with_matrix(sources, *_reader(file).read_matrix(file, part, inner, found))
            found = replace(found, sources=(*found.sources, file))
    except MhouError as error:
        raise MhouError(str(error) if str(path) in str(error) else f"{path}: {error}") from None
    return replace(
        found,
        density=found.density if density is None else switch(density, "density"),
        unit=found.unit if unit is None else as_unit(unit),
    )


def _reader(path: Path) -> MeasurementReader:
    if not path.is_file():
        raise MhouError(
            f"{path} is not a file. Give one table, or the submission.yaml of a folder."
        )
    readers: dict[str, MeasurementReader] = registry.provided("mhou_measurement_readers")
    for reader in readers.values():
        if reader.recognises(path):
            return reader
    known = " ".join([f"The formats are: {', '.join(readers) or 'none'}.", *registry.failures()])
    raise MhouError(f"{path} is in no known format of measurements. {known}")


def _stated(found: Measurement, correlated: Labels, uncorrelated: Labels) -> dict[str, Any]:
    by_label = {label: kind for label in found.errors if (kind := stated_correlation(label))}
    named: dict[str, str] = {}
    for kind, given in (("full", correlated), ("none", uncorrelated)):
        for pattern in as_names(given, "The label of an error"):
            for label in [pattern] if pattern == "*" else found.matching(pattern):
                if named.setdefault(label, kind) != kind:
                    raise MhouError(f'"{label}" is named as correlated and as uncorrelated.')
    rest = dict.fromkeys(found.errors, named.pop("*")) if "*" in named else {}
    return rest | by_label | named


def _without_total(found: Measurement) -> Measurement:
    """Without any total that is the sum of the other errors, with or without the luminosity."""
    scopes = {label: total_of(label) for label in found.errors}
    for label in sorted(filter(scopes.get, scopes), key=lambda label: scopes[label] == "all"):
        scope = scopes[label]
        others = [
            other
            for other in found.errors
            if scopes[other] is None or (scope == "all" and scopes[other] != "all")
        ]
        proper = [other for other in others if "lumi" not in words(other)]
        statistical = [other for other in proper if "stat" in words(other)]
        systematic = [other for other in proper if words(other) - {"data"} != {"stat"}]
        if not {"all": proper, "sys": systematic, "stat": statistical}[str(scope)]:
            continue
        total, lumi = np.abs(found.sigma(label)), [other for other in others if other not in proper]
        choices = [statistical] if scope == "stat" else [proper, systematic]
        sums = [
            np.sqrt(sum(found.sigma(part) ** 2 for part in parts + extra))
            for parts in choices
            for extra in ([], lumi)
        ]
        if not any(np.median(np.abs(total - own) - 0.1 * total) <= 0 for own in sums):
            raise MhouError(
                f'"{label}" is not the sum of the other errors, and may overlap with them. '
                "Leave it or them out with ignore= (--ignore)."
            )
        note = f'"{label}" is the sum of other errors, and is left out.'
        found = replace(found.without([label]), notes=(*found.notes, note))
    return found


def _some(labels: Iterable[str]) -> str:
    own = list(labels)
    return "; ".join(own[:6]) + f" and {len(own) - 6} more" * (len(own) > 6) or "none"
