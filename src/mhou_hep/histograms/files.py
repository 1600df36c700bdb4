"""Writing files without ever losing one."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from mhou_hep.core.errors import MhouError


def check_output(path: str | os.PathLike[str], inputs: Iterable[Path] = ()) -> Path:
    """The real path of an output, which must lie in a folder and be none of the ``inputs``."""
    target = Path(path).expanduser().resolve()
    if target.exists() and not target.is_file():
        what = "a folder" if target.is_dir() else "a pipe or a device"
        raise MhouError(f"{path} is {what}. Give the name of a file.")
    if not target.parent.is_dir():
        raise MhouError(f"Cannot write {path}: the folder {target.parent} does not exist.")
    if target.exists() and any(p.exists() and target.samefile(p) for p in inputs):
        raise MhouError(f"{path} is an input, and is never overwritten. Choose another name.")
    return target


@contextlib.contextmanager
def atomic(path: str | os.PathLike[str], inputs: Iterable[Path] = ()) -> Iterator[Path]:
    """Give a scratch path that replaces ``path`` once the block has ended without an error."""
    target = check_output(path, inputs)
    try:
        with tempfile.TemporaryDirectory(prefix=".mhou-", dir=target.parent) as folder:
            scratch = Path(folder) / target.name
            yield scratch
            with scratch.open("rb+") as written:
                os.fsync(written.fileno())
            if target.exists():
                shutil.copymode(target, scratch)
            scratch.replace(target)
    except OSError as error:
        raise MhouError(f"Cannot write {path}: {error.strerror or error}.") from error


def safe_names(texts: Iterable[str]) -> list[str]:
    """Distinct names that are harmless as files and as ROOT objects, one for each text.

    >>> safe_names(["y(34)", "|y(34)|", "../x"])
    ['y_34', 'y_34_2', 'x']
    """
    names: list[str] = []
    taken: dict[str, int] = {}
    for text in texts:
        name = base = re.sub(r"[^A-Za-z0-9_+-]+", "_", text).strip("_-")[:100] or "unnamed"
        while name.lower() in taken:
            taken[base.lower()] += 1
            name = f"{base}_{taken[base.lower()]}"
        taken[name.lower()] = 1
        names.append(name)
    return names
