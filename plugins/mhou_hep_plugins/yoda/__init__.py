"""YODA 1 and 2 as Rivet writes them, the flat format of its plotting tools, and bands as YODA."""

from __future__ import annotations

from mhou_hep import Reader, Writer, hookimpl

from .blocks import recognises
from .reader import read
from .writer import write


@hookimpl
def mhou_readers() -> list[Reader]:
    """The reader "yoda"."""
    options = ("dynamic_scale", "family", "nominal", "graph_errors", "per_bin")
    description = "YODA 1 and 2 with Rivet's weights, and the flat format"
    return [Reader("yoda", recognises, read, description=description, options=options)]


@hookimpl
def mhou_writers() -> list[Writer]:
    """The writer "yoda"."""
    description = "an estimate (YODA 2) or a scatter (YODA 1) for each band and level"
    suffixes, options = (".yoda", ".yoda.gz"), ("yoda_version", "density")
    return [Writer("yoda", suffixes, write, description=description, options=options)]
