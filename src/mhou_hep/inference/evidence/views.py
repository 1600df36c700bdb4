"""One Poisson likelihood seen otherwise: in a projection, or with more or fewer events.

All views keep the joint model of the nuisances, so that they can be compared with each other.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from mhou_hep.core.arrays import Array, Mask, divide
from mhou_hep.core.errors import MhouError

from ..checks import one_of
from ..likelihood.questions import Likelihood
from ..model.noise import Counts, Noise
from ..model.yields import Group, Term
from ..theory.following import Straight
from ..theory.mixing import check_dense

RATE = "rate"


def changed(like: Likelihood, **fields: Any) -> Likelihood:
    """The likelihood with other fields of its problem, which may include the model."""
    other = like.with_problem(**fields)
    other.model = other.problem.model
    return other


def need_counts(like: Any) -> None:
    """Refuse anything but a Poisson likelihood."""
    if not isinstance(like, Likelihood) or like.problem.noise.signed:
        raise MhouError(f"This needs a Poisson likelihood, not a {type(like).__name__}.")


def scaled(like: Likelihood, factor: float) -> Likelihood:
    """With all yields and the data times ``factor``. Relative uncertainties stay as they are."""
    terms = [replace(term, scale=term.scale * factor) for term in like.model.terms]
    model = replace(like.model, terms=terms)
    return changed(like, model=model, observed=like.problem.observed * factor)


def restricted(like: Likelihood, kept: Mask) -> Likelihood:
    """With only these flat bins."""
    if np.array_equal(kept, like.model.kept):
        return like
    return changed(like, model=replace(like.model, kept=kept), noise=Counts(kept))


def gaussian(like: Likelihood) -> Likelihood:
    """With each theory band read as the Gaussian that has the same 68.27% interval."""

    def straight(term: Term) -> Term:
        if term.theory is None:
            return term
        response = Straight(term.theory.band, term.theory.sigma.ravel())
        return replace(term, theory=replace(term.theory, response=response))

    model = like.model
    blocks = [block._replace(heavy=False) for block in model.blocks]
    terms = list(map(straight, model.terms))
    return changed(like, model=replace(model, terms=terms, blocks=blocks, groups=[]))


class Projection:
    """The sums of the kept bins over all axes but those in ``keep``."""

    def __init__(self, shape: tuple[int, ...], keep: Sequence[int], kept: Mask) -> None:
        self.source, self.keep, self.kept = shape, tuple(keep), kept
        self.shape = tuple(shape[i] for i in keep)
        self._gone = tuple(i - len(shape) for i in range(len(shape)) if i not in keep)

    @cached_property
    def counts(self) -> Array:
        """The number of kept bins in each sum."""
        return self.merge(np.ones(self.kept.size))

    @property
    def whole(self) -> bool:
        """Whether no bins are added up."""
        return math.prod(self.shape) == self.kept.size

    def merge(self, array: Array) -> Array:
        """From flat bins on the last axis to flat sums."""
        kept = array if self.kept.all() else np.where(self.kept, array, 0)
        shaped = kept.reshape(array.shape[:-1] + self.source)
        sums: Array = shaped.sum(axis=self._gone) if self._gone else shaped
        return sums.reshape(*array.shape[:-1], math.prod(self.shape))

    def spread(self, sums: Array) -> Array:
        """The value of its sum in each kept bin."""
        lead = sums.shape[:-1]
        shaped = np.expand_dims(sums.reshape(lead + self.shape), self._gone)
        return np.broadcast_to(shaped, lead + self.source).reshape(*lead, -1) * self.kept


def projections(like: Likelihood) -> dict[str, Projection]:
    """The rate, each axis, each pair of axes and the full histogram, which comes last."""
    kept, (first, *others) = like.model.kept, like.channels.values()
    shape = (kept.size,) if others else first.data.values.shape
    names = [f"axis {i}" for i in range(len(shape))]
    if others or not first.data.axes:
        names = ["all bins"] if len(shape) == 1 else names
    else:
        own = [axis.name or usual for axis, usual in zip(first.data.axes, names, strict=True)]
        names = own if len({RATE, *own}) > len(own) else names
    sizes = sorted({min(size, len(shape)) for size in (0, 1, 2, len(shape))})
    return {
        ", ".join(names[i] for i in keep) or RATE: Projection(shape, keep, kept)
        for size in sizes
        for keep in itertools.combinations(range(len(shape)), size)
    }


def chosen(views: Sequence[str], view: str | None) -> str:
    """The name of a projection; by default that of the full histogram."""
    return views[-1] if view is None else one_of(view, views, "projection")


class Merged(Noise):
    """Poisson counts in sums of bins."""

    independent = signed = False

    def __init__(self, projection: Projection, counts: Noise | None = None) -> None:
        self.projection, self.counts = projection, counts or Counts(projection.counts > 0)

    def softer(self) -> list[Noise]:
        return [Merged(self.projection, counts) for counts in self.counts.softer()]

    def for_sampling(self) -> Noise:
        return Merged(self.projection, self.counts.for_sampling())

    def margins(self, expected: Array, observed: Array) -> Array | None:
        return self.counts.margins(*map(self.projection.merge, (expected, observed)))

    def costs(self, expected: Array, observed: Array) -> Array:
        return self.counts.costs(*map(self.projection.merge, (expected, observed)))

    def slopes(self, expected: Array, observed: Array) -> tuple[Array, Array]:
        first, second = self.counts.slopes(*map(self.projection.merge, (expected, observed)))
        return self.projection.spread(first), self.projection.spread(second)

    def information(self, jacobian: Array, weights: Array) -> Array:
        merge = self.projection.merge
        return super().information(merge(jacobian), divide(merge(weights), self.projection.counts))

    def reach(self, expected: Array, change: Array, observed: Array) -> Array | float:
        return self.counts.reach(*map(self.projection.merge, (expected, change, observed)))

    def draw(self, expected: Array, rng: np.random.Generator) -> Array:
        return self.counts.draw(expected, rng)

    def perfect(self, observed: Array) -> float:
        return self.counts.perfect(self.projection.merge(observed))


def projected(like: Likelihood, projection: Projection) -> Likelihood:
    """The likelihood of the sums. Nuisances that moved one bin each now meet in them."""
    if projection.whole:
        return like
    model = like.model
    check_dense(model.size, len(model.names), "A projection")

    def dense(term: Term) -> Term:
        if term.theory is not None and isinstance(term.theory_rows, int):
            term = replace(term, theory_rows=term.theory.dense())
        return term if term.stat is None else replace(term, stat=(None, *term.stat[1:]))

    groups = [Group(b.at, b.bins, np.eye(b.at.stop - b.at.start)) for b in model.blocks if b.heavy]
    terms, groups = list(map(dense, model.terms)), model.groups + groups
    model = replace(model, terms=terms, dense=len(model.names), blocks=[], groups=groups)
    return changed(like, model=model, noise=Merged(projection))
