"""ROOT files through uproot: opening them safely, and those that the library writes."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from mhou_hep.core.errors import MhouError

from .bins import Bins

#: The string object that marks a file as ours and describes it, in JSON.
METADATA = "mhou_hep"


@contextlib.contextmanager
def root_errors(place: object) -> Iterator[None]:
    """Report whatever uproot raises on a damaged file as an error that names ``place``."""
    try:
        yield
    except MhouError:
        raise
    except Exception as error:  # uproot passes on errors of numpy, zlib and struct
        reason = str(error).strip().partition("\n")[0] or type(error).__name__
        cause = "the ROOT file is cut off or damaged"
        if reason.startswith("unknown class"):
            cause = "uproot cannot read something that is attached to the object, such as a fit"
        raise MhouError(f"{place}: {cause} ({reason}). Write or copy it again.") from error


class _OnDemand:
    """A file that is open only during a read, so that lazy runs hold no descriptors."""

    def __init__(self, path: Path) -> None:
        self.path, self.position = path.resolve(), 0

    def seek(self, position: int) -> None:
        self.position = position

    def read(self, size: int) -> bytes:
        with self.path.open("rb") as file:
            file.seek(self.position)
            return file.read(min(size, self.path.stat().st_size))


def open_root(path: Path) -> Any:
    """The top directory of a local ROOT file. It needs no closing."""
    import uproot

    with root_errors(path):
        return uproot.open(_OnDemand(path), object_cache=None, array_cache=None, use_threads=False)


def write_root(path: Path, objects: Mapping[str, Bins], metadata: dict[str, Any]) -> None:
    """Write histograms, and the description that marks the file as ours."""
    import uproot

    with uproot.recreate(path.open("w+b")) as file:
        hists = {name: bins.for_root().to_hist() for name, bins in objects.items()}
        file.update({METADATA: json.dumps(metadata), **hists})
