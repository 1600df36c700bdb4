"""From what the user names (files, globs, folders) to a list of files."""

from __future__ import annotations

import glob
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple, TypeAlias

from mhou_hep.core.errors import MhouError
from mhou_hep.core.options import as_list

Paths: TypeAlias = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]
#: The most files that one call looks at.
MOST_FILES = 1_000_000


class File(NamedTuple):
    """A file to read; whether the user named it singly; and the part of it that is wanted."""

    path: Path
    named: bool
    within: str = ""


def find_files(paths: Paths) -> list[File]:
    """Expand folders, globs and ``file.root:folder``."""
    found: dict[tuple[str, str], File] = {}
    for given in as_list(paths):
        if not isinstance(given, str | os.PathLike):
            raise MhouError(
                f"A {type(given).__name__} is not a path. Give files, globs or folders; "
                "for hists, use Prediction."
            )
        for file in _expand(Path(given).expanduser()):
            found.setdefault((os.path.abspath(file.path), file.within), file)  # noqa: PTH100
            if len(found) > MOST_FILES:
                raise MhouError(f"{given} holds over {MOST_FILES:g} files. Name the run's folder.")
    return list(found.values())


def _expand(path: Path) -> Iterator[File]:
    name, colon, within = str(path).rpartition(":")
    if os.path.isfile(path):  # noqa: PTH113 (a name that is too long must not raise)
        yield File(path, named=True)
    elif os.path.isdir(path):  # noqa: PTH112
        yield from _walk(path)
    elif colon and os.path.isfile(name):  # noqa: PTH113
        yield File(Path(name), named=True, within=within.strip("/"))
    elif matches := sorted(glob.glob(str(path), recursive=True)):  # noqa: PTH207
        for match in filter(os.path.exists, matches):
            yield from (file._replace(named=False) for file in _expand(Path(match)))
    else:
        raise MhouError(f"{path}: there is no such file or folder.")


def _walk(top: Path) -> Iterator[File]:
    """The files below a folder. Hidden ones, and links back to a folder above, are left out."""
    folders, seen = [top], set(top.resolve().parents)
    while folders:
        folder = folders.pop()
        if (real := folder.resolve()) in seen:
            continue
        seen.add(real)
        try:
            entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
        except OSError as error:
            raise MhouError(f"{folder} cannot be listed ({error.strerror}).") from None
        entries = [entry for entry in entries if not entry.name.startswith(".")]
        yield from (File(folder / e.name, named=False) for e in entries if e.is_file())
        folders += [folder / e.name for e in reversed(entries) if e.is_dir()]
