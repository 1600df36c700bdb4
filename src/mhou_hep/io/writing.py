"""Writing bands, in the formats that plugins provide."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import KW_ONLY, dataclass, fields, is_dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from mhou_hep import registry
from mhou_hep.core.band import LEVELS, Levels, as_levels
from mhou_hep.core.errors import MhouError
from mhou_hep.histograms.band import PredictionBand, as_bands
from mhou_hep.histograms.files import atomic


@dataclass(frozen=True)
class Writer:
    """A format for bands. A plugin returns these from the hook ``mhou_writers``."""

    name: str
    #: The endings of the file names that select it, such as ".csv".
    suffixes: tuple[str, ...]
    #: Called as ``write(bands, path, levels, **options)``. The library makes the write atomic.
    write: Callable[..., None]
    _: KW_ONLY
    description: str = ""
    #: The names of the keyword arguments of `mhou_hep.write` that it takes.
    options: tuple[str, ...] = ()


def find_writer(path: str | PathLike[str], format: str | None = None) -> Writer:
    """The writer of this name or, by default, for this file's ending."""
    writers: dict[str, Writer] = registry.provided("mhou_writers")
    for name, writer in writers.items():
        if format == name or (not format and str(path).lower().endswith(writer.suffixes)):
            return writer
    known = ", ".join(f"{name} ({', '.join(w.suffixes)})" for name, w in writers.items())
    raise MhouError(
        f"{path}: no writer has {'that name' if format else 'this ending'}. Use {known}."
    )


def write(
    bands: PredictionBand | Iterable[PredictionBand],
    path: str | PathLike[str],
    *,
    levels: Levels = LEVELS,
    format: str | None = None,
    **options: Any,
) -> None:
    """Write bands of any observables and methods to one file, with their settings.

    ``levels`` are the degrees of belief for the bands that have them. The file's ending
    chooses the ``format``.
    """
    bands, writer = as_bands(bands, "write()"), find_writer(path, format)
    if unknown := options.keys() - writer.options:
        raise MhouError(f'The writer "{writer.name}" has no option {", ".join(sorted(unknown))}.')
    sources: list[Path] = [source for band in bands for source in band.prediction.sources]
    with atomic(path, sources) as scratch:
        writer.write(bands, scratch, as_levels(levels), **options)


def describe_band(band: PredictionBand) -> dict[str, Any]:
    """How a band was made, as JSON data that a writer should record."""
    coupling = band.series.coupling
    return {
        "observable": band.name,
        "unit": band.unit,
        "order": band.order,
        "method": band.method,
        "label": band.label,
        "settings": _plain(band.settings),
        "origins": {"alpha_s": coupling.alpha_s_origin, "born_power": coupling.born_power_origin},
        "references": list(band.estimator.references),
        "flags": band.flag_summary(),
        "notes": list(band.notes),
    }


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if is_dataclass(value):
        options = {field.name: getattr(value, field.name) for field in fields(value)}
        value = {"name": getattr(value, "name", type(value).__name__), **options}
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return value if isinstance(value, str | int | float | None) else repr(value)
