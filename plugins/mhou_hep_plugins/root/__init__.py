"""ROOT files with one object for each order and variation, and bands as ROOT histograms."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from mhou_hep import Bins, MhouError, Reader, Record, Writer, hookimpl
from mhou_hep.core import Flag
from mhou_hep.histograms import (
    PredictionBand,
    file_header,
    open_root,
    root_errors,
    safe_names,
    write_root,
)
from mhou_hep.io import NotAPrediction, describe_band, head, join_edges

from .naming import interpret

_HISTOGRAM = re.compile(r"TH[123][CSILFD]")
_GRAPHS = ("TGraph", "TGraphErrors", "TGraphAsymmErrors")


@hookimpl
def mhou_readers() -> list[Reader]:
    """The reader "root"."""
    return [
        Reader(
            "root",
            is_root,
            read,
            description="TH1, TH2, TH3 and graphs, named by order and scale",
            options=("graph_edges", "graph_errors"),
            fallback=True,
        )
    ]


@hookimpl
def mhou_writers() -> list[Writer]:
    """The writer "root"."""
    return [Writer("root", (".root",), write, description="central, low and high histograms")]


def is_root(path: Path) -> bool:
    """Whether the file starts as ROOT's do."""
    return head(path).startswith("root\0")


def read(path: Path, *, graph_edges: str = "errors", graph_errors: str = "mc") -> Iterator[Record]:
    """One record for each histogram or graph."""
    if graph_edges not in ("errors", "midpoints") or graph_errors not in ("mc", "envelope"):
        raise MhouError(
            'graph_edges is "errors" or "midpoints"; graph_errors is "mc" or "envelope".'
        )
    file = open_root(path)
    with root_errors(path):
        classes = file.classnames(cycle=False)
        graphs = {k: _graph(file[k], graph_edges) for k, c in classes.items() if c in _GRAPHS}
    keys = [k for k, c in classes.items() if _HISTOGRAM.fullmatch(c) or graphs.get(k)]
    if "Events" in classes or not keys:
        raise NotAPrediction(f"{path}: {_why_not(classes, bool(graphs))}")
    for key, fields in interpret(keys, path.stem):
        record = Record(
            contents=partial(_histogram, file, path, key), maybe_density=True, key=key, **fields
        )
        graph = graphs.get(key)
        yield from _graph_records(record, graph, graph_errors) if graph else [record]


def _why_not(classes: dict[str, str], has_graphs: bool) -> str:
    if any("TTree" in name or "RNTuple" in name for name in classes.values()):
        return "it holds events, not predictions. Use scale_weights and fill (mhou fill)."
    if has_graphs:
        return (
            "its graphs are points without bin edges, as they have no x errors. To put edges "
            'halfway between the points, pass graph_edges="midpoints".'
        )
    return "it has no histograms."


def _histogram(file: Any, path: Path, key: str) -> Bins:
    with root_errors(f'{path} ("{key}")'):
        return Bins.of(file[key])


def _graph(graph: Any, edges: str) -> tuple[Any, ...] | None:
    """The lower and upper edges, values, and errors down and up; None if it has no edges."""

    def member(*names: str) -> Any:
        found = (graph.member(name) for name in names if graph.has_member(name))
        return np.asarray(next(found, np.zeros(graph.member("fNpoints"))), dtype=float)

    x, left, right = member("fX"), member("fEXlow", "fEX"), member("fEXhigh", "fEX")
    if edges == "midpoints" and len(x) > 1:
        half = np.diff(x) / 2
        left, right = np.append(half[0], half), np.append(half, half[-1])
    if not len(x) or not np.all(left + right):
        return None
    return x - left, x + right, member("fY"), member("fEYlow", "fEY"), member("fEYhigh", "fEY")


def _graph_records(record: Record, graph: tuple[Any, ...], errors: str) -> Iterator[Record]:
    low, high, y, down, up = graph

    def bins(values: Any, known: Any = None) -> Bins:
        return Bins.from_edges(join_edges(low, high), values, known)

    if errors == "envelope":
        yield replace(record, contents=partial(bins, y))
        yield replace(record, contents=partial(bins, y - down), scale="min")
        yield replace(record, contents=partial(bins, y + up), scale="max")
    elif np.allclose(down, up, atol=0):
        yield replace(record, contents=partial(bins, y, up if up.any() else None))
    else:
        note = 'Asymmetric errors are left out. For a scale band, pass graph_errors="envelope".'
        yield replace(record, contents=partial(bins, y), notes=(*record.notes, note))


def write(bands: Sequence[PredictionBand], path: Path, levels: Sequence[float]) -> None:
    """Write ``<observable>/<method>_<order>/{central, low68, high68, ..., flags}``."""
    observables: dict[str, list[PredictionBand]] = {}
    for band in bands:
        observables.setdefault(band.name, []).append(band)
    folders = safe_names(["mhou_hep", *observables])[1:]
    objects: dict[str, Bins] = {}
    descriptions = []
    for own, folder in zip(observables.values(), folders, strict=True):
        for band, name in zip(own, safe_names(f"{b.method}_{b.order}" for b in own), strict=True):
            place = f"{folder}/{name}"
            for level in levels if band.probabilistic else [None]:
                tag = "" if level is None else f"{100 * level:g}".replace(".", "p")
                sides = ("central", f"low{tag}", f"high{tag}")
                objects |= {
                    f"{place}/{s}": b for s, b in zip(sides, band.to_bins(level), strict=True)
                }
            axes = tuple(band.prediction.without_flow().axes)
            objects[f"{place}/flags"] = Bins(axes, band.flags.astype(float))
            descriptions.append({"folder": place, **describe_band(band)})
    bits = {flag.label: int(flag) for flag in Flag}
    write_root(path, objects, file_header("bands") | {"flag_bits": bits, "bands": descriptions})
