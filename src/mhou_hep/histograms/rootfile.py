"""ROOT files through uproot: opening them safely, and those that the library writes."""

from __future__ import annotations

import contextlib
import functools
import json
import os
from collections import UserDict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from mhou_hep.core.errors import MhouError

from .bins import Bins

#: The string object that marks a file as ours and describes it, in JSON.
METADATA = "mhou_hep"
#: The most bytes of one object, after decompression. ROOT itself can write little more.
MOST_BYTES = 1_000_000_000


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
            return file.read(min(size, os.fstat(file.fileno()).st_size))


def _check_size(path: Path, key: Any) -> None:
    """A key states the size of its object before anything is inflated."""
    if (size := key.data_uncompressed_bytes) > MOST_BYTES:
        raise MhouError(
            f"{path}: an object claims {size:g} bytes, and the limit is {MOST_BYTES:g}. "
            "Write the file again, with fewer bins in one histogram."
        )


def _check_streamers(path: Path, streamer_key: Any, **_: Any) -> None:
    _check_size(path, streamer_key)


class _Folders(UserDict[str, Any]):
    """uproot's cache of objects. It checks and keeps the folders, and drops all else.

    Without a cache, uproot parses all keys of a folder again for each object in it.
    """

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.path = path

    def __setitem__(self, name: str, found: Any) -> None:
        if hasattr(found, "iterclassnames"):
            for key in found.iterkeys(recursive=False):
                if "/" not in key:  # No path leads to such an object.
                    _check_size(self.path, found.key(key))
            super().__setitem__(name, found)


def open_root(path: Path) -> Any:
    """The top directory of a local ROOT file. It needs no closing.

    A folder is refused when it is entered, if one of its objects is larger than 1e9 bytes.
    """
    import uproot

    folders = _Folders(path)
    with root_errors(path):
        top = uproot.open(
            _OnDemand(path), object_cache=folders, array_cache=None, use_threads=False
        )
        top.file.hook_before_read_decompress_streamers = functools.partial(_check_streamers, path)
        folders[""] = top
    return top


def write_root(path: Path, objects: Mapping[str, Bins], metadata: dict[str, Any]) -> None:
    """Write histograms, and the description that marks the file as ours."""
    import uproot

    with uproot.recreate(path.open("w+b")) as file:
        hists = {name: bins.for_root().to_hist() for name, bins in objects.items()}
        file.update({METADATA: json.dumps(metadata), **hists})
