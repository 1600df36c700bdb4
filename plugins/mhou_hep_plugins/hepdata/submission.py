"""Bands as a HEPData submission (schema 1.1.1): one YAML file, or an archive of several."""

from __future__ import annotations

import io
import re
import tarfile
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mhou_hep import MhouError, Writer, __version__, hookimpl
from mhou_hep.core import warn
from mhou_hep.histograms import PredictionBand, edges_of, safe_names

from .._export import (
    Interval,
    bands_of,
    by_observable,
    encodable,
    intervals,
    method_text,
    name_and_unit,
    one_line,
    rows,
)

#: A correlation table has the square of this many rows; HEPData takes files of up to 10 MB.
MOST_CORRELATED = 300
_NUMBER = "%.9g"
# To YAML 1.1, 1e-05 is a string and 1.0e-05 a number.
_BARE_MANTISSA = re.compile(r"(: -?\d)e")


class _Table(NamedTuple):
    name: str
    description: str
    #: The YAML text of the variables.
    data: str


@hookimpl
def mhou_writers() -> list[Writer]:
    """The writer "hepdata"."""
    return [
        Writer(
            "hepdata",
            (".yaml", ".yml", ".zip", ".tar.gz", ".tgz"),
            write,
            description="a HEPData submission, as one file or as an archive",
            options=("correlation", "density", "comment", "keywords"),
        )
    ]


def write(
    bands: Sequence[PredictionBand],
    path: Path,
    levels: Sequence[float],
    *,
    correlation: Any = None,
    density: bool = False,
    comment: str = "",
    keywords: dict[str, Any] | None = None,
) -> None:
    """A table for each observable and, given a ``correlation``, a matrix for each of its bands.

    Each band and level is its own column, as HEPData adds the errors of a value in quadrature.
    """
    listed = _keywords(keywords or {})
    groups, tables = by_observable(bands), []
    for own, name in zip(groups, safe_names(own[0].name[-40:] for own in groups), strict=True):
        tables.append(_values(name, intervals(own, levels, density=density)))
        if correlation is not False and own[0].central.size > 1:
            tables += _correlations(name, own, correlation, alone=len(groups) == 1)
    credit = f"Uncertainties from missing higher orders, estimated with mhou-hep {__version__}."
    documents = [_yaml({"comment": encodable(f"{comment} {credit}").strip()})]
    archive, files = path.name.lower().endswith((".zip", ".tar.gz", ".tgz")), {}
    for table, name in zip(tables, safe_names(table.name[:60] for table in tables), strict=True):
        about = {"name": name, "description": _plain(table.description), "keywords": listed}
        if archive:
            file = f"table_{name}.yaml"
            files[file] = table.data
            documents.append(_yaml(about | {"data_file": file}))
        else:
            documents.append(_yaml(about) + table.data)
    submission = "".join(f"---\n{document}" for document in documents)
    if archive:
        _archive(path, {"submission.yaml": submission} | files)
    else:
        path.write_text(submission, encoding="utf-8")


def _keywords(keywords: Any) -> list[dict[str, Any]]:
    known = ("cmenergies", "observables", "phrases", "reactions")
    given = {"phrases": "Theory"} | keywords if isinstance(keywords, dict) else {}
    lists = {k: list(v) if isinstance(v, list | tuple) else [v] for k, v in given.items()}
    plain = all(type(item) in (str, int, float) for items in lists.values() for item in items)
    if not (lists and plain and lists.keys() <= set(known)):
        raise MhouError(
            f"keywords is {keywords!r}. Give texts or numbers under {', '.join(known)}, as in "
            '{"cmenergies": 13000, "reactions": "P P --> H X"}.'
        )
    return [{"name": name, "values": values} for name, values in lists.items()]


def _yaml(data: Any, *, inline: bool = False) -> str:
    import yaml

    dumper = getattr(yaml, "CSafeDumper", yaml.SafeDumper)
    text = yaml.dump(data, Dumper=dumper, sort_keys=False, default_flow_style=inline, width=1 << 30)
    return text.rstrip() if inline else text


def _plain(text: str) -> str:
    """HEPData typesets what stands between dollar signs."""
    return encodable(text).replace("$", r"\$")


def _numbers(template: str, columns: Sequence[Any]) -> str:
    """Items of a list of values. PyYAML would take a hundred times as long over them."""
    text = rows(f"  - {template}\n", columns)
    return _BARE_MANTISSA.sub(r"\1.0e", text) if "e-" in text or "e+" in text else text


def _variable(values: str, name: str, unit: str = "", **qualifiers: str) -> str:
    header = {"name": _plain(name)} | ({"units": unit} if unit else {})
    listed = [{"name": key, "value": _plain(value)} for key, value in qualifiers.items()]
    about = f"  qualifiers: {_yaml(listed, inline=True)}\n" if listed else ""
    return f"- header: {_yaml(header, inline=True)}\n{about}  values:\n{values}"


def _variables(independent: list[str], dependent: list[str]) -> str:
    first = "\n" + "".join(independent) if independent else " []\n"
    return f"independent_variables:{first}dependent_variables:\n{''.join(dependent)}"


def _bins(band: PredictionBand, index: Any, suffix: str = "") -> Iterator[str]:
    """One variable for each axis, with a row for each flat ``index`` of a bin."""
    if not band.axes:
        return
    for i, place in enumerate(np.unravel_index(index, band.central.shape)):
        axis, edges = band.axes[i], edges_of(band.axes[i])
        if edges is None:
            items = "".join(
                f"  - {_yaml({'value': _plain(one_line(str(c)))}, inline=True)}\n" for c in axis
            )
        else:
            items = _numbers(f"{{low: {_NUMBER}, high: {_NUMBER}}}", [edges[:-1], edges[1:]])
            items = items.replace("inf", ".inf")
        lines = np.array(items.splitlines(keepends=True), dtype=object)
        name, unit = name_and_unit(band, i)
        yield _variable("".join(lines[place]), name + suffix, _plain(unit))


def _column(interval: Interval) -> str:
    band, columns = interval.band, [interval.central, interval.up, interval.down]
    label = _yaml({"label": _plain(f"mhou,{interval.label}")}, inline=True)[1:-1].replace("%", "%%")
    errors = [f"{{asymerror: {{plus: {_NUMBER}, minus: {_NUMBER}}}, {label}}}"]
    if interval.errors is not None:
        errors.append(f"{{symerror: {_NUMBER}, label: stat}}")
        columns.append(interval.errors)
    values = _numbers(f"{{value: {_NUMBER}, errors: [{', '.join(errors)}]}}", columns)
    # HEPData has no infinite errors, and refuses a value whose errors are all zero.
    unknown = ~np.isfinite(interval.up - interval.down).ravel()
    exact = ~np.any(columns[1:], axis=0).ravel()
    if unknown.any() or exact.any():
        lines = np.array(values.splitlines(keepends=True), dtype=object)
        lines[exact] = [f"{line.partition(',')[0]}}}\n" for line in lines[exact]]
        lines[unknown] = "  - {value: '-'}\n"
        values = "".join(lines)
    name = band.prediction.derived or ("SIG" if band.unit not in (None, "events") else "N")
    return _variable(
        values, name, _plain(interval.unit), order=band.order, uncertainty=interval.label
    )


def _values(name: str, found: list[Interval]) -> _Table:
    first, bands = found[0].band, bands_of(found)
    text = [f"Prediction for {first.name or 'the observable'}, in {found[0].unit}."]
    text.append("Each column has one estimate of the missing higher orders (mhou).")
    if found[0].errors is not None:
        text.append("The error of the Monte Carlo integration is labelled stat.")
    text += [f"{method_text(band)} Flags: {band.flag_summary()}." for band in bands]
    if not all(np.isfinite(i.up - i.down).all() for i in found):
        text.append("A dash stands where a method has no estimate.")
    text += dict.fromkeys(note for band in bands for note in band.notes)
    independent = list(_bins(first, np.arange(first.central.size)))
    return _Table(name, " ".join(text), _variables(independent, list(map(_column, found))))


def _correlations(
    name: str, bands: list[PredictionBand], correlation: Any, *, alone: bool
) -> Iterator[_Table]:
    from mhou_hep.inference import nuisances

    for band in bands:
        size = band.central.size
        if correlation is None and band.modes is None:
            warn(
                "The HEPData submission has no correlation table, as the bins' correlations are a "
                'choice. Pass correlation="full", "smooth", "migration" or "none" (--write-option '
                "correlation=smooth), or correlation=False to do without."
            )
            continue
        if size > (most := MOST_CORRELATED):
            limit = f'"{band.name}" has {size} bins, and a correlation table is limited to {most}.'
            if alone:
                raise MhouError(f"{limit} Rebin it, or pass correlation=False.")
            warn(f"{limit} It gets none, unless you rebin it.")
            return
        try:
            joint = nuisances(band, correlation=correlation, positive=False)
            matrix = joint.correlation_matrix()
        except MhouError as error:
            raise MhouError(f'The correlations of "{band.name}": {error}') from None
        model = f'the model "{joint.correlation}"' if isinstance(correlation, str | None) else ""
        description = (
            f"Correlations between the bins of the table {name}, for the missing higher orders "
            f"alone ({band.label} at {band.order}). They are not measured, but follow from "
            f"{model or 'a matrix that the authors chose'}."
        )
        if joint.direct_total:
            description += (
                f" The sum of the bins is then {joint.implied_total} at 68.27%, where the method "
                f"gives {joint.direct_total} for that sum itself."
            )
        first, second = np.divmod(np.arange(size**2), size)
        independent = [*_bins(band, first, " (i)"), *_bins(band, second, " (j)")]
        values = _numbers("{value: %.6g}", [np.round(matrix, 9) + 0.0])
        column = _variable(values, "Correlation", order=band.order, uncertainty=band.label)
        title = f"{name}_correlation_{band.method}_{band.order}"
        yield _Table(title, description, _variables(independent, [column]))


def _archive(path: Path, files: dict[str, str]) -> None:
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as zipped:
            for name, text in files.items():
                zipped.writestr(name, text)
        return
    with tarfile.open(path, "w:gz", compresslevel=6) as tarred:
        for name, text in files.items():
            member, data = tarfile.TarInfo(name), text.encode()
            member.size = len(data)
            tarred.addfile(member, io.BytesIO(data))
