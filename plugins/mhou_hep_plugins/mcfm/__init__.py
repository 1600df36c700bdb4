"""MCFM: the text files of versions 9 and 10, and the five formats of versions 6 to 8."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from mhou_hep import Reader, Record, hookimpl

from . import classic, modern


@hookimpl
def mhou_readers() -> list[Reader]:
    """The reader "mcfm"."""
    description = "MCFM 9 and 10 (.txt), and 6 to 8 (.dat, .top, .gnu, .C, .root, .gdat)"
    return [Reader("mcfm", recognises, read, description=description)]


def recognises(path: Path) -> bool:
    """Whether any version of MCFM wrote the file."""
    return modern.recognises(path) or classic.recognises(path)


def read(path: Path) -> Iterable[Record]:
    """The histograms of the file."""
    return modern.read(path) if modern.recognises(path) else classic.read(path)
