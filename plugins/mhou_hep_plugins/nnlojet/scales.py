"""The scale factors of NNLOJET's columns, which its files do not state."""

from __future__ import annotations

import functools
import itertools
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from mhou_hep.core import Array, MhouError, Point
from mhou_hep.io import head, line_number, parse_factor, read_text

from .._cards import files_in, per_file, stamp
from .._columns import NO_NUMBER
from .._names import ORDER
from .layout import Layout

_BLOCK = re.compile(r"(?msi)\A.*?^[ \t]*SCALES[ \t]*$(.*?)^[ \t]*END_SCALES")
_END_OF_PROCESS = re.compile(r"(?m)^[ \t]*END_PROCESS\b")


class Card(NamedTuple):
    """A run card's factors (None for another choice of scale), and its scales if they are fixed."""

    points: tuple[Point | None, ...]
    mu: Point | None
    hadronic: bool


def is_card(path: Path) -> bool:
    """Whether the file is a run card."""
    start = head(path).upper()
    return "END_PROCESS" in start and bool(_END_OF_PROCESS.search(start))


@per_file
def cards_in(folder: Path) -> list[Path]:
    """The run cards of a folder."""
    return [file for file in files_in(folder, ".run") if "PROCESS" in head(file).upper()]


@per_file
def read_card(path: Path) -> Card:
    """The ``SCALES`` block. Factors are relative to its first line."""
    if not path.is_file():
        raise MhouError(f"There is no run card {path}")
    text = re.sub(r"!.*", "", read_text(path)).lower()
    if not (block := _BLOCK.match(text)) or not block[1].strip():
        raise MhouError(f"{path.name} has no SCALES block with mur and muf in each line")
    scales = []
    for number, line in enumerate(block[1].split("\n"), line_number(text, block.start(1))):
        if found := _scales(line):
            scales.append(found)
        elif line.strip():
            raise MhouError(f"{path.name}, line {number} needs mur and muf with finite factors")
    (mur, muf), forms = scales[0]
    points = [
        (round(r / mur, 9), round(f / muf, 9)) if own == forms else None for (r, f), own in scales
    ]
    leptons = re.search(r"collider\s*=\s*(?:epem|e\+e-|ee)\b", text)
    return Card(tuple(points), None if any(forms) else (mur, muf), not leptons)


def _scales(line: str) -> tuple[Point, list[list[str]]] | None:
    """For muR and muF, the product of the numbers and the names that multiply it."""
    _, *parts = re.split(r"\b(mu[rf])\s*=", line)
    given = dict(zip(parts[::2], parts[1::2], strict=True))
    if len(given) != 2 or re.search(NO_NUMBER, line):
        return None
    numbers = [1.0, 1.0]
    names: list[list[str]] = [[], []]
    for i, key in enumerate(("mur", "muf")):
        for operator, word in re.findall(r"([*/]?) ?([^ */]+)", " ".join(given[key].split())):
            if word[0] in ".0123456789" and (factor := parse_factor(word)):
                numbers[i] *= 1 / factor if operator == "/" else factor
            else:
                names[i].append(operator.strip("*") + word)
    return (numbers[0], numbers[1]), names


def contradiction(points: Sequence[Point | None], path: Path, count: int) -> str | None:
    """How the factors disagree with a file of ``count`` scales, or the LO and NLO beside it."""
    if len(points) != count:
        return f"{len(points)} scales are listed, but {path.name} has {count}"
    files = _lowest_orders(path.parent)
    return _contradiction(tuple(points), files, tuple(map(stamp, files)))


def can_check(path: Path) -> bool:
    """Whether the folder of a file has an LO result, against which factors are checked."""
    return bool(_lowest_orders(path.parent))


@per_file
def _lowest_orders(folder: Path) -> tuple[Path, ...]:
    """An LO file, with its NLO file if there is one. The total is best, as it is never empty."""
    orders: dict[tuple[str, str], dict[str, Path]] = {}
    for file in files_in(folder, ".dat"):
        name = file.name.lower().removesuffix(".gz")
        if order := ORDER.search(name):
            rest = name[order.end() :].removeprefix("_only")
            kind = name[order.start() : len(name) - len(rest)]
            orders.setdefault((name[: order.start()], rest), {})[kind] = file
    choices = [
        tuple(files[kind] for kind in ("lo", "nlo", "nlo_only") if kind in files)[:2]
        for _, files in sorted(orders.items(), key=lambda item: item[0][1] != ".cross.dat")
        if "lo" in files
    ]
    return max(choices, key=len, default=())


@functools.lru_cache(maxsize=64)
def _contradiction(
    points: tuple[Point | None, ...], files: tuple[Path, ...], _state: object
) -> str | None:
    """Test two facts: which scales LO can depend on, and that the coupling falls with muR."""
    try:
        orders = [Layout.of(file).first_values() for file in files]
    except MhouError:  # reported when those files are read
        return None
    if not orders or len(orders[0]) != len(points) or not orders[0].any():
        return None
    known = {i: point for i, point in enumerate(points) if point}
    pairs = list(itertools.combinations(known, 2))
    leading, file = orders[0], files[0].name
    equal = [(i, j) for i, j in pairs if np.allclose(leading[i], leading[j], rtol=1e-9, atol=0)]
    same_mur, same_muf = ([(i, j) for i, j in pairs if known[i][k] == known[j][k]] for k in (0, 1))
    if equal not in ([], same_mur, same_muf, pairs):
        shown = ", ".join(f"{i + 1:02} = {j + 1:02}" for i, j in equal[:6])
        return (
            f"in {file} the scales {shown} have equal numbers, and these are not the ones that "
            "share a muF or a muR"
        )
    term = leading
    if equal in (same_muf, pairs):  # LO has no coupling, so the NLO term is the first to show it.
        if len(orders) < 2 or len(orders[1]) != len(leading):
            return None
        rows, file = min(order.shape[1] for order in orders), files[1].name
        term = orders[1][:, :rows] - (0 if "_only" in file.lower() else leading[:, :rows])
    for pair in same_muf:
        low, high = sorted(pair, key=known.__getitem__)
        if _grows(term[low], term[high]):
            return (
                f"in {file} the first term with a coupling grows from scale {low + 1:02} to "
                f"{high + 1:02}, but would have to fall with muR"
            )
    return None


def _grows(before: Array, after: Array) -> bool:
    change = np.abs(after) - np.abs(before)
    return bool(np.sum(change > 0) > np.sum(change < 0))
