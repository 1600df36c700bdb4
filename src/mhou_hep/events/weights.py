"""The weights of events at each scale point."""

from __future__ import annotations

import copy
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mhou_hep.core.arrays import Array, blocks, frozen
from mhou_hep.core.display import Displayed, Summary
from mhou_hep.core.errors import MhouError
from mhou_hep.core.points import CENTRAL, Point, as_point, format_points
from mhou_hep.histograms.totals import Tally, Totals

_LARGEST = 1e200  # sum of weights: no number of such sums adds up to infinity


def is_awkward(array: object) -> bool:
    """Whether this is an awkward array, told without importing awkward."""
    return hasattr(array, "layout") and hasattr(array, "fields")


def first_line(error: Exception) -> str:
    """What numpy or awkward have to say, without the pages that awkward adds."""
    return str(error).strip().partition("\n")[0]


def as_floats(values: Any, what: str) -> NDArray[Any]:
    """Finite floating-point numbers. Arrays that already are such are not copied."""
    try:
        array = values.to_numpy() if is_awkward(values) else np.asanyarray(values)
        if np.ma.is_masked(array):
            raise ValueError("some entries are missing")
        if array.dtype.kind not in "fiub":
            raise TypeError(f"they are of type {array.dtype}")
        array = np.asarray(array, None if array.dtype == np.float32 else np.float64)
    except (TypeError, ValueError) as error:
        raise MhouError(
            f"{what} must be numbers in rows of one length ({first_line(error)})."
        ) from None
    flat = array.ravel("K")
    with np.errstate(all="ignore"):  # One quick pass; only squares that overflow need a second.
        good = np.isfinite(flat @ flat) or np.isfinite(flat).all()
    if not good:
        place = np.argwhere(~np.isfinite(np.atleast_1d(array)))[0]
        raise MhouError(
            f"{what} is {np.atleast_1d(array)[tuple(place)]} in event {place[0]}. No band can be "
            "made from it: mend the input or leave that event out."
        )
    return array


class ScaleWeights(Displayed):
    """The weight of each event at each pair of scale factors: ``nominal * ratios[:, i]``.

    ``weights[mask]`` selects events and ``weights * factor`` applies a correction, one number or
    one per event. Both keep the `totals` from before. `scale_weights` makes these from files and
    labelled arrays, and checks for the known faults of generators; this class takes the numbers
    as they are.

    Parameters
    ----------
    nominal
        The event weights, shaped (n,).
    ratios
        The varied weights divided by the nominal one, shaped (n, len(points)).
    points
        The factors (muR, muF) of each column. Without (1, 1), the centre is ``nominal``.

    Examples
    --------
    >>> weights = ScaleWeights([2, -1], [[1.25, 0.75], [1.5, 0.5]], points=[(0.5, 0.5), (2, 2)])
    >>> weights.sums()
    {(0.5, 0.5): 1.0, (1.0, 1.0): 1.0, (2.0, 2.0): 1.0}
    """

    nominal: Array
    ratios: NDArray[Any]
    points: tuple[Point, ...]
    #: What was assumed or left out in reading. Predictions and their bands repeat it.
    notes: tuple[str, ...] = ()
    #: The files that were read.
    sources: tuple[Any, ...] = ()
    #: The column of (1, 1), unless there is none or it is known to hold only ones.
    #:
    #: :meta private:
    centre_column: int | None = None
    _totals: Totals | None = None
    __array_ufunc__ = None  # so that numpy and awkward leave ``array * weights`` to us

    def __init__(self, nominal: ArrayLike, ratios: ArrayLike, points: Iterable[Any]) -> None:
        self.points = tuple(map(as_point, points if np.iterable(points) else [points]))
        if len(set(self.points)) < len(self.points) or not self.points:
            raise MhouError(f"points is {format_points(self.points)}. Name each column once.")
        self.nominal = frozen(
            as_floats(nominal, "The nominal weight").astype(float, copy=False)[...]
        )
        table = as_floats(ratios, "The scale weight")
        shape = (self.nominal.size, len(self.points))
        self.ratios = frozen(table[...] if table.size or shape[0] else table.reshape(shape))
        if self.nominal.ndim != 1 or self.ratios.shape != shape:
            raise MhouError(
                f"nominal has shape {self.nominal.shape} and ratios {self.ratios.shape}. They need "
                f"(n,) and (n, {shape[1]}): a row for each event and a column for each point."
            )
        if CENTRAL in self.points:
            column = self.points.index(CENTRAL)
            self.centre_column = column if (self.ratios[:, column] != 1).any() else None

    def __len__(self) -> int:
        return len(self.nominal)

    def sums(self) -> dict[Point, float]:
        """The sum of weights at each (muR, muF), accumulated in float64."""
        sums = np.zeros(len(self.points))
        with np.errstate(all="ignore"):
            for block in blocks(len(self), 4096):
                sums += self.nominal[block] @ self.ratios[block].astype(float, copy=False)
            centre = {CENTRAL: float(self.nominal.sum())}
        found = centre | dict(zip(self.points, sums.tolist(), strict=True))
        if not all(abs(total) < _LARGEST for total in found.values()):
            raise MhouError("The sums of weights are not finite, or absurd. Mend or rescale them.")
        return dict(sorted(found.items()))

    def at(self, point: Point = CENTRAL) -> Array:
        """The weight of each event at one (muR, muF)."""
        if (point := as_point(point)) in self.points:
            return np.asarray(self.nominal * self.ratios[:, self.points.index(point)])
        if point != CENTRAL:
            raise MhouError(
                f"There are no weights at {format_points([point])}. "
                f"The points are {format_points(self.points)}."
            )
        return self.nominal

    @property
    def totals(self) -> Totals:
        """The sums of weights from before any selection or correction."""
        return self.totals_from(None)

    def totals_from(self, sums: dict[Point, float] | None) -> Totals:
        """`totals`, without a further pass over the events if the caller has their `sums`.

        :meta private:
        """
        if self._totals is None:
            self._totals = Totals.of(Tally(len(self), sums or self.sums(), self.nominal.sum()))
        return self._totals

    def evolve(self, **fields: Any) -> ScaleWeights:
        """A copy with some attributes replaced, unchecked.

        :meta private:
        """
        made = copy.copy(self)
        vars(made).update(fields)
        return made

    def __getitem__(self, selection: Any) -> ScaleWeights:
        """The events that a mask, a slice or an array of positions selects."""
        try:
            if not isinstance(selection, slice):
                array = selection.to_numpy() if is_awkward(selection) else selection
                selection = np.ma.asanyarray(array)
                if np.ma.is_masked(selection) and selection.dtype != bool:
                    raise ValueError("some positions are missing")
                selection = selection.filled(False) if selection.size else np.empty(0, int)
            nominal = self.nominal[selection]
            if nominal.ndim != 1:
                raise ValueError("it is not one-dimensional")
        except (IndexError, TypeError, ValueError) as error:
            raise MhouError(
                f"The selection does not fit {len(self)} events ({first_line(error)}). "
                "Give one truth value per event; a mask on objects goes to fill(..., mask=)."
            ) from None
        return self.evolve(nominal=nominal, ratios=self.ratios[selection], _totals=self.totals)

    def __mul__(self, factor: ArrayLike) -> ScaleWeights:
        array = as_floats(factor, "The factor")
        if array.shape not in ((), self.nominal.shape):
            raise MhouError(
                f"The factor has shape {array.shape}. Give a number, or one for each of "
                f"{len(self)} events."
            )
        with np.errstate(over="ignore"):
            nominal = as_floats(self.nominal * array, "The weight times its factor")
        return self.evolve(nominal=frozen(nominal), _totals=self.totals)

    __rmul__ = __mul__

    def __truediv__(self, divisor: ArrayLike) -> ScaleWeights:
        array = as_floats(divisor, "The divisor")
        if not array.all():
            raise MhouError("Cannot divide weights by zero.")
        with np.errstate(over="ignore"):
            return self.__mul__(1 / array.astype(float))

    def summary(self) -> Summary:
        """The sums of weights, what was found and what was assumed."""
        sums = self.sums()
        centre = sums[CENTRAL]
        rows = [
            [
                format_points([at]),
                f"{total:.8g}",
                f"{total / centre - 1:+.2%}" if centre else "",
                "",
            ]
            for at, total in sums.items()
        ]
        return Summary(
            f"Scale weights of {len(self)} events",
            self.totals.describe(),
            ["(muR, muF)", "sum", "shift", ""],
            rows,
            [f"Note: {note}" for note in self.notes],
        )
