"""Writing an export without touching what its bands were read from."""

from __future__ import annotations

import json
from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Any

from mhou_hep import MhouError
from mhou_hep.histograms import PredictionBand, atomic
from mhou_hep.inference import Nuisances


def sources(theories: Iterable[Nuisances | None]) -> list[Path]:
    """The files behind some nuisances."""
    bands = [theory.band for theory in theories if theory is not None]
    return [
        p for band in bands if isinstance(band, PredictionBand) for p in band.prediction.sources
    ]


def as_path(path: Any) -> Path:
    """The name of the file to write."""
    if not isinstance(path, str | PathLike):
        raise MhouError(f"Give the path of the file to write, not {path!r}.")
    return Path(path)


def write_json(document: Any, path: str | PathLike[str], inputs: Iterable[Path]) -> None:
    """Write atomically, and over none of the ``inputs``."""
    with atomic(as_path(path), inputs) as scratch:
        scratch.write_text(json.dumps(document, indent=1, allow_nan=False) + "\n", encoding="utf-8")
