"""Trials grouped by family: their weights, and uncertainties from resampling the families."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from mhou_hep.core import Estimator, MhouError
from mhou_hep.core.arrays import Array, Mask, divide
from mhou_hep.core.options import as_list
from mhou_hep.core.orders import as_order

from .comparisons import Collection, Comparison, by_name, comparisons

#: Collections by the name of their process.
Families: TypeAlias = Mapping[str, Collection]
#: The largest relative Monte Carlo error of a trial, by default.
MAX_ERROR = 0.02
_RESAMPLES = 2000


class Measured(NamedTuple):
    """A figure, with its standard deviation when families are resampled; None for one family."""

    value: float
    error: float | None

    def __str__(self) -> str:
        return f"{self.value:.2f}" + ("" if self.error is None else f" +-{self.error:.2f}")


def resampled(figure: Callable[..., Any], *means: Array) -> Measured:
    """``figure`` of the means over families, each of which has one entry per family."""
    count = len(means[0])
    value = float(figure(*(mean.mean() for mean in means)))
    if count < 2 or not np.isfinite(value):
        return Measured(value, None)
    drawn = np.random.default_rng(0).integers(count, size=(_RESAMPLES, count))
    return Measured(value, float(np.std(figure(*(mean[drawn].mean(axis=1) for mean in means)))))


def checked(families: Families) -> dict[str, Mapping[str, Any]]:
    """The families in a form that can be read many times."""
    if not isinstance(families, Mapping) or not families:
        raise MhouError(
            'Give the processes by name, each with its series or run: {"Higgs": run, "top": [...]}.'
        )
    return {str(name): by_name(collection) for name, collection in families.items()}


@dataclass(frozen=True, eq=False)
class Trials:
    """The tested bins of several families, in one flat row."""

    #: The family of each comparison.
    owners: Sequence[str]
    comparisons: Sequence[Comparison]
    #: What could not be compared, and why.
    refused: Sequence[tuple[str, str]]

    @classmethod
    def of(
        cls,
        families: Families,
        estimator: Estimator,
        *,
        orders: Sequence[str] | None,
        max_error: float | None,
    ) -> Trials:
        """The trials of the bands at ``orders``, or by default of those from NLO on."""
        listed = None if orders is None else set(map(as_order, as_list(orders)))

        def wanted(order: str) -> bool:
            return order != "LO" if listed is None else order in listed

        owners, kept, refused = [], [], []
        for family, collection in families.items():
            made, reasons = comparisons(collection, estimator, max_error=max_error, wanted=wanted)
            refused += [(f"{family}: {what}", why) for what, why in reasons]
            tested = [c for c in made if c.tested.any()]
            owners += [family] * len(tested)
            kept += tested
        return cls(owners, kept, refused)

    def require(self, way_out: str = "") -> Trials:
        """These trials, or an error if there are none."""
        if self.comparisons:
            return self
        why = "{}. {}".format(*self.refused[0]) + way_out if self.refused else ""
        raise MhouError(
            "No bin can be scored. A trial needs a band and the order after it, both with a small "
            f"Monte Carlo error: see orders= (--order) and max_error= (--max-error). {why}".strip()
        )

    @cached_property
    def families(self) -> list[str]:
        """The families that have trials."""
        return list(dict.fromkeys(self.owners))

    @cached_property
    def keys(self) -> list[tuple[str, str, str]]:
        """The family, histogram and order of each comparison."""
        return [
            (f, c.name, c.band.order) for f, c in zip(self.owners, self.comparisons, strict=True)
        ]

    @cached_property
    def sizes(self) -> NDArray[np.intp]:
        """The number of trials of each comparison."""
        return np.array([np.count_nonzero(c.tested) for c in self.comparisons])

    @cached_property
    def numbers(self) -> NDArray[np.intp]:
        """The numbers of the family and the histogram of each comparison, as two rows."""
        seen: list[dict[object, int]] = [{}, {}]
        return np.array(
            [
                [known.setdefault(key[:depth], len(known)) for key in self.keys]
                for depth, known in enumerate(seen, 1)
            ]
        )

    @cached_property
    def family(self) -> NDArray[np.intp]:
        """The number of the family of each trial. It never falls."""
        return np.repeat(self.numbers[0], self.sizes)

    def gather(self, quantity: Callable[[Comparison], Array]) -> Array:
        """``quantity``, shaped (..., flat bins) for each comparison, at the tested bins."""
        return np.hstack([quantity(c).compress(c.tested.ravel(), -1) for c in self.comparisons])

    def weights(self, used: Mask | None = None) -> Array:
        """Weights that add up to one in each family: equal by histogram, then order, then bin."""
        sizes = self.sizes
        counts = sizes if used is None else np.add.reduceat(used, sizes.cumsum() - sizes, dtype=int)
        weights = (counts > 0).astype(float)
        for group in self.numbers[::-1]:
            weights = divide(weights, np.bincount(group, weights)[group])
        return np.repeat(divide(weights, counts), sizes) * (1 if used is None else used)

    def averager(self, used: Mask) -> tuple[list[str], Callable[[Array], Array]]:
        """The families with ``used`` trials, and a function for the weighted mean in each."""
        chosen = slice(None) if used.all() else np.flatnonzero(used)
        family, weights = self.family[chosen], self.weights(used)[chosen]
        starts = np.flatnonzero(np.diff(family, prepend=-1))
        names = [self.families[number] for number in family[starts]]
        return names, lambda values: np.add.reduceat(weights * values[chosen], starts)
