"""Which branches of a tree, or fields of a record array, hold the weights."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np

from mhou_hep.core.arrays import divide
from mhou_hep.core.errors import MhouError
from mhou_hep.core.labels import find_scale
from mhou_hep.core.points import CENTRAL
from mhou_hep.core.weight_labels import ScaleChoice
from mhou_hep.histograms.totals import EMPTY

from .expressions import Expression, need_branches
from .layouts import Options, weights_from_rows, weights_from_table
from .weights import ScaleWeights, as_floats, is_awkward

ROWS = "LHEScaleWeight"
_NOMINAL = ("genweight", "weight", "eventweight", "event_weight")


def title_of(rows: Any) -> str:
    """The branch title that coffea keeps with an array, until arithmetic loses it."""
    layout: Any = rows.layout if is_awkward(rows) else None
    while hasattr(layout, "is_list"):
        if "] is " in (title := str(layout.parameters.get("__doc__", ""))):
            return title
        layout = getattr(layout, "content", None)
    return ""


class Branches:
    """The weights among named branches: one branch of rows, or one for each variation.

    Parameters
    ----------
    names
        All branches.
    options
        What the user has said.
    title
        Gives the title of a branch, which can hold the labels of its rows.
    """

    #: The layout of the weights, once it is known.
    choice: ScaleChoice | None = None

    def __init__(
        self, names: Collection[str], options: Options, title: Callable[[str], str] | None = None
    ) -> None:
        self.options, self.relative = options, options.relative
        self.rows = options.branch or (ROWS if ROWS in names else None)
        self.singles: list[str] = []
        if self.rows and not isinstance(options.labels, Mapping):
            need_branches([self.rows], names)
            self.title = title(self.rows) if title else ""
        else:
            self.rows = None
            self._choose_singles(names)
        usual = [name for name in names if name.lower() in _NOMINAL]
        usual = ["genWeight"] if "genWeight" in usual else usual
        self.nominal = options.nominal
        self.notes: tuple[str, ...] = ()
        if self.nominal is None and len(usual) == 1:
            self.nominal = usual[0]
            self.notes = (f'The nominal weight is "{usual[0]}".',) * (usual != ["genWeight"])
        if isinstance(self.nominal, str):
            self.nominal = Expression(self.nominal)
            need_branches(self.nominal.branches, names)
        #: The branches that `weights` needs.
        self.needed = {*self.singles, *filter(None, [self.rows])}
        self.needed.update(getattr(self.nominal, "branches", ()))

    def _choose_singles(self, names: Collection[str]) -> None:
        labels = self.options.labels
        if labels is not None and not isinstance(labels, Mapping):
            raise MhouError(
                f"labels is a list, for a branch of rows, but no branch is called {ROWS}. Name it "
                "with branch= (--branch), or pass labels={branch: (muR, muF)}."
            )
        if labels is None:
            labels = {name: name for name in names if find_scale(name)}
        if not labels:
            raise MhouError(
                f"There are no scale weights: no branch is called {ROWS}, or names muR or muF. "
                "Collision data and some simulation have none. For other names, pass branch= or "
                "labels={branch: (muR, muF)}."
            )
        need_branches(labels, names)
        self.choice = self.options.choose(list(labels.values()))
        self.singles = [list(labels)[i] for i in self.choice.positions.values()]

    def weights(self, arrays: Any) -> ScaleWeights:
        """The weights of some events, from their branches."""
        nominal = self.nominal
        if isinstance(nominal, Expression):
            nominal = nominal(arrays)
        if not self.rows:
            made = self._from_singles(arrays, nominal)
        elif nominal is None:
            raise self._no_nominal()
        else:
            rows = arrays[self.rows]
            made, choice = weights_from_rows(rows, nominal, self.options, title=self.title)
            if len(made) and made.totals.tally.counts[EMPTY] < len(made):
                self.choice = choice
        return made.evolve(notes=self.notes + made.notes)

    @staticmethod
    def _no_nominal() -> MhouError:
        return MhouError(
            "The scale weights need the nominal event weight, and no single branch is clearly "
            'that. Name it with nominal= (--nominal), or pass nominal="1" for unweighted events.'
        )

    def _from_singles(self, arrays: Any, nominal: Any) -> ScaleWeights:
        assert self.choice is not None
        points, notes = list(self.choice.positions), list(self.choice.notes)
        columns = [as_floats(arrays[name], f'The branch "{name}"') for name in self.singles]
        if nominal is not None:
            nominal = as_floats(nominal, "The nominal weight")
            nominal = nominal if nominal.ndim else np.full(columns[0].shape, nominal)
        shapes = {array.shape for array in (*columns, nominal) if array is not None}
        if len(shapes) > 1 or columns[0].ndim != 1:
            raise MhouError(f"{', '.join(self.singles)} must each have one number per event.")
        table = np.column_stack(columns)
        centre = columns[points.index(CENTRAL)] if CENTRAL in points else None
        relative = self.options.relative
        if nominal is None:
            if centre is None or relative or (relative is None and _is_one(centre)):
                raise self._no_nominal()
            nominal, relative = centre, False
        elif relative is None and centre is not None:
            # Ratios to their own centre are right whichever way the branches are meant.
            if np.any((centre == 0) & (nominal != 0)):
                raise MhouError(
                    f'"{self.singles[0]}" is zero where the nominal weight is not. Pass '
                    "relative=True or relative=False (--relative, --absolute)."
                )
            with np.errstate(all="ignore"):  # What is not finite is refused below.
                table = table * divide(nominal, centre, 1.0)[:, None] * (self.options.offset or 1)
            relative = False
            notes.append(f'The variations are taken relative to "{self.singles[0]}".')
        elif relative is None:
            if self.relative is None and (used := nominal != 0).any():
                self.relative = _are_ratios(table[used], nominal[used])
            if (relative := self.relative) is not None:
                meant = "ratios to the nominal weight" if relative else "absolute weights"
                notes.append(f"By their size, the branches were taken as {meant}.")
        relative = relative is None or relative
        return weights_from_table(
            table, points, nominal, self.options, relative=relative, notes=notes
        )


def _is_one(values: Any) -> bool:
    return bool(len(values) and np.all(np.abs(values - 1) < 1e-2))


def _are_ratios(table: Any, nominal: Any) -> bool:
    """Whether the variations lie around one, and not around the nominal weight."""
    middle = np.median(table, axis=1)
    as_ratio, as_weight = (np.mean(np.abs(m - 1) < 0.4) for m in (middle, middle / nominal))
    if np.all(nominal == 1) or (max(as_ratio, as_weight) > 0.5 and abs(as_ratio - as_weight) > 0.1):
        return bool(as_ratio >= as_weight)
    raise MhouError(
        "It is not clear whether the branches of the variations are ratios to the nominal weight "
        "or absolute weights. Pass relative=True or relative=False (--relative, --absolute)."
    )
