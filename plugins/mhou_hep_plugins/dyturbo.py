"""DYTurbo's text table and ROOT file."""

from __future__ import annotations

import functools
import itertools
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from mhou_hep import hookimpl
from mhou_hep.core import Array, MhouError, order_index, order_name, parse_order
from mhou_hep.histograms import Bins, open_root, root_errors
from mhou_hep.io import Reader, Record, head

from ._cards import files_in, per_file, settings
from ._columns import grid, totals
from ._names import ORDER, named_factors, run_factors, stem
from ._spans import RowError, Span
from .root import is_root

_HEADER = re.compile(
    r"(?i)\s*#[ \t]*((?:\w+lo[ \t]+\w+hi[ \t]+){0,3})PDF0((?:[ \t]+PDF\d+)*)[ \t]+uncertainty"
)
_DEFAULT_OBJECTS = {"s_qt", "s_y", "s_m"}
_TOLERANCE = 1e-4  # on the sum of the bins against the total


@hookimpl
def mhou_readers() -> list[Reader]:
    """The reader "dyturbo"."""
    return [Reader("dyturbo", recognises, read, description="DYTurbo text tables and ROOT files")]


def recognises(path: Path) -> bool:
    """By the line that names the columns, or by the default histograms of a ROOT file."""
    if not is_root(path):
        return _HEADER.match(head(path)) is not None
    try:
        with root_errors(path):
            file = open_root(path)
            found = _DEFAULT_OBJECTS.intersection(file.keys(recursive=False, cycle=False))
            return found == _DEFAULT_OBJECTS or any(
                file[name].member("fYaxis").member("fTitle") == "#sigma[fb]" for name in found
            )
    except MhouError:  # The general ROOT reader says what is wrong.
        return False


def read(path: Path) -> Iterator[Record]:
    """The table, or each cross section of a ROOT file, for the central PDF member."""
    fields = _from_name(stem(path)) | _from_card(path)
    fields.update(unit="fb", run=str(path))
    if not is_root(path):
        header = _HEADER.match(head(path))
        if header is None:
            raise MhouError(f'{path}, line 1: it must name the columns, up to "uncertainty".')
        axes = [word[:-2] for word in header[1].split()[::2]]
        contents = partial(_load, path, axes, 1 + len(header[2].split()))
        yield Record("_".join(axes) or "total", contents, **fields)
        return
    with root_errors(path):
        file = open_root(path)
        classes = file.classnames(recursive=False, cycle=False)
    for name, kind in classes.items():
        if re.fullmatch("TH[123][DF]", kind) and re.fullmatch(r"s_(?!.*_pdf\d+$).+", name):
            digits = 15 if kind.endswith("D") else 7
            yield Record(name, partial(_object, file, name, path), digits=digits, **fields)


def _object(file: Any, name: str, path: Path) -> Bins:
    with root_errors(path):
        return Bins.of(file[name]).visible()  # DYTurbo integrates nothing outside the range.


def _from_name(name: str) -> dict[str, Any]:
    """Scale factors and a resummed order. "nnlo" in a name can mean a matched run or a piece."""
    orders = {parse_order(word) for word in ORDER.findall(name)}
    order = orders.pop() if len(orders) == 1 else None
    return named_factors(name) | ({"order": order} if order and order_index(order) is None else {})


@per_file
def _cards_by_output(folder: Path) -> dict[str | None, list[Path]]:
    cards: dict[str | None, list[Path]] = {}
    for card in files_in(folder, ".in"):
        cards.setdefault(settings(card).get("output_filename"), []).append(card)
    return cards


def _from_card(path: Path) -> dict[str, Any]:
    """The settings of the one input card in the folder whose ``output_filename`` is this file."""
    cards = _cards_by_output(path.parent).get(stem(path), [])
    if len(cards) != 1:
        return {}
    card = settings(cards[0])
    given = {key: value.lower() for key, value in card.items()}
    fields: dict[str, Any] = {}
    if "kmuren" in given and "kmufac" in given:
        mur, muf = card.number("kmuren"), card.number("kmufac")
        fields |= run_factors((mur, muf)) if min(mur, muf) > 0 else {}
    if given.get("order") in ("0", "1", "2", "3") and "fixedorder_only" in given:
        order = order_name(int(given["order"]))
        fields["order"] = order if given["fixedorder_only"] == "true" else f"{order[:-1]}L"
    terms = ["BORN"] if given.get("order") == "0" else ["BORN", "CT", "VJ"]
    if off := [f"do{term}" for term in terms if given.get(f"do{term.lower()}") == "false"]:
        fields["piece"] = f"without {' and '.join(off)}"
    return fields


def _load(path: Path, axes: list[str], members: int) -> Bins:
    return Span.of(path).parsed(_table, axes, members)


def _table(file: Span, axes: list[str], members: int) -> Bins:
    bounds, last = 2 * len(axes), file.last_line()
    total = file.part(last, file.end).table([bounds + 2, bounds + members + 1])[0]
    if not axes:
        return totals(total[:1], total[-1:])[0]
    table = file.part(0, last).table(bounds + members + 1)
    ends = np.ravel([(table[:, i].min(), table[:, i + 1].max()) for i in range(0, bounds, 2)])
    if not np.allclose(total[:bounds], ends, rtol=1e-9, atol=0):
        raise file.cut_off("its last row must be the total, with the full range as its edges")
    edges, rows = grid(table[:, :bounds])
    (bins,) = Bins.from_columns(edges, [table[rows, bounds]], [table[rows, -1]], labels=axes)
    return bins.times(_widths(edges, bins.values, total[bounds]))


def _widths(edges: list[Array], values: Array, total: float) -> Array:
    """What the bins were divided by. Each axis has its own switch, and only the total tells."""
    choices = [(np.ones(len(e) - 1), np.diff(e)) for e in edges]
    sizes = (functools.reduce(np.multiply.outer, w) for w in itertools.product(*choices))
    size: Array = min(sizes, key=lambda size: abs(np.vdot(values, size) - total))
    if not abs(np.vdot(values, size) - total) <= _TOLERANCE * np.vdot(np.abs(values), size):
        raise RowError(
            f"the bins add up to {values.sum():.6g} and not to the total of {total:.6g}, "
            "with or without their widths. If they are divided by the width of an axis that has "
            "one bin, open the run's ROOT file; otherwise the file is damaged.",
            values.size,
        )
    return size
