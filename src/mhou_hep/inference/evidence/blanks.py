"""Blank variables: the bins of a histogram, with nothing to learn along some of its axes.

A correlation model that decorrelates bins by their position averages the theory uncertainty down
along any axis, even one of random numbers. A variable is worth what it adds over such an axis.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from mhou_hep.core.arrays import Array, divide

from ..likelihood.questions import Likelihood
from ..model.yields import Term
from ..theory.response import Jet, Response
from .views import Projection, changed

#: What summaries put after a gain that is measured in this way.
REMARK = " over a blank variable in the same bins"


def needed(like: Likelihood) -> bool:
    """Whether some theory correlations follow the positions of the bins, and not their contents.

    If none do, a blank variable adds nothing to a projection.
    """
    return any(
        term.theory.correlation not in ("full", "migration")
        for term in like.model.terms
        if term.theory is not None
    )


class Blank:
    """Deals the sums of a projection out again, by each bin's share of ``yields`` in its sum."""

    def __init__(self, projection: Projection, yields: Array) -> None:
        self.projection = projection
        sums = projection.spread(projection.merge(yields))
        even = divide(1, projection.spread(projection.counts))
        self.shares = np.where(sums > 0, divide(yields, sums), even)

    def dealt(self, array: Array) -> Array:
        """For flat bins on the last axis. Those that do not count stay as they are."""
        sums = self.projection.spread(self.projection.merge(array))
        return np.where(self.projection.kept, self.shares * sums, array)

    def of(self, like: Likelihood) -> Likelihood:
        """The likelihood with every sample and the data dealt out, and the same correlations."""

        def blank(term: Term) -> Term:
            theory = term.theory
            if theory is not None:
                theory = replace(theory, response=_Dealt(theory.response, self))
            shapes = None if term.shapes is None else self.dealt(term.shapes)
            return replace(term, central=self.dealt(term.central), theory=theory, shapes=shapes)

        model = replace(like.model, terms=list(map(blank, like.model.terms)))
        return changed(like, model=model, observed=self.dealt(like.problem.observed))


class _Dealt(Response):
    """Each bin has its share of what its whole sum would be at the bin's own ``z``."""

    def __init__(self, own: Response, blank: Blank) -> None:
        self.own, self.blank = own, blank
        super().__init__(
            band=own.band,
            shift=lambda z: self._each(lambda at: [own.shift(at)], z)[0],
            jet=lambda z: tuple(self._each(own.jet, z)),
            heavy=own.heavy,
        )

    def _each(self, respond: Callable[[Array], Sequence[Array]], z: Array) -> Array:
        projection, size = self.blank.projection, self.blank.shares.size

        def at(z: Array) -> Array:
            return np.array([np.broadcast_to(part, (*z.shape[:-1], size)) for part in respond(z)])

        found = at(z)
        if np.all(z == z[..., :1]):
            return self.blank.dealt(found)
        # Each row has one bin of every sum.
        places = np.arange(size).reshape(projection.source)
        rows = np.moveaxis(places, projection.keep, range(-len(projection.keep), 0))
        for row in rows.reshape(-1, math.prod(projection.shape)):
            dealt = projection.merge(at(projection.spread(z[..., row]))) * self.blank.shares[row]
            found[..., row] = np.where(projection.kept[row], dealt, found[..., row])
        return found

    def yields(self, central: Array, z: Array, positive: bool) -> Array:
        return self._each(lambda at: [self.own.yields(central, at, positive)], z)[0]  # type: ignore[no-any-return]

    def yield_jet(self, central: Array, z: Array, positive: bool) -> Jet:
        value, slope, bend = self._each(lambda at: self.own.yield_jet(central, at, positive), z)
        return value, slope, bend

    def __reduce__(self) -> tuple[Any, ...]:
        return _Dealt, (self.own, self.blank)


def nearest(blanks: Sequence[float], full: float) -> float:
    """Of the results for each axis with the others blank, the nearest to the histogram's own.

    The best would not do: dealing a signal out to sparse bins can flatter an axis beyond the whole.
    """

    def agreement(blank: float) -> float:
        low, high = sorted((blank, full))
        return 1.0 if low == high else low / high if high > 0 else high / low

    return max(blanks, key=agreement)
