"""Pseudo-experiments, which are fitted all at once; and the tail probabilities that need them."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Generic, TypeVar

import numpy as np

from mhou_hep.core.arrays import Array, blocks, finite
from mhou_hep.core.band import generator
from mhou_hep.core.errors import MhouError
from mhou_hep.histograms.regroup import OutOfRange

from ..model.noise import Counts
from ..solver.newton import Problem, Solution, take
from ..solver.search import minimise
from ..solver.valleys import lowest
from ..theory.mixing import check_dense
from .fitting import Fitting, settled
from .results import Estimate

L = TypeVar("L", bound=Fitting)


@dataclass(frozen=True, eq=False, repr=False)
class Toys(Generic[L]):
    """Data sets drawn from a likelihood's model. ``toys[i]`` is the likelihood of one of them."""

    like: L
    problem: Problem
    #: The point about which they were drawn.
    truth: Array

    @classmethod
    def draw(cls, like: L, size: int, truth: Array, rng: Any, *, prior: bool) -> Toys[L]:
        """Vary the true nuisances if ``prior``, and else their auxiliary measurements."""
        model, rng = like.model, generator(rng)
        check_dense(size, model.size + truth.size, f"A set of {size} toys")
        scatter = np.zeros((size, truth.size))
        scatter[:, model.free :] = rng.standard_normal((size, truth.size - model.free))
        if prior:
            scatter[:, model.free :] += like.problem.centres[:, model.free :]
            scatter[:, : model.free] = truth[: model.free]
            expected, centres = model.expected(scatter), like.problem.centres
        else:
            expected = np.repeat(model.expected(truth[None]), size, axis=0)
            centres = (truth + scatter) * (np.arange(truth.size) >= model.free)
        observed = like.problem.noise.draw(expected, rng)
        return cls(like, replace(like.problem, observed=observed, centres=centres), truth)

    def __len__(self) -> int:
        return len(self.problem.observed)

    def __repr__(self) -> str:
        return f"{len(self)} toys of {self.like.model.size} bins"

    def __getitem__(self, index: int) -> L:
        if not isinstance(index, int | np.integer):
            raise MhouError(f"Choose one toy by its number, not by {index!r}.")
        if not -len(self) <= index < len(self):
            raise OutOfRange(f"There is no toy {index}, only {len(self)} that count from 0.")
        own, row = self.problem, [index]
        return self.like.with_problem(observed=own.observed[row], centres=take(own.centres, row))

    @property
    def observed(self) -> Any:
        """The data, shaped (toys, bins...); with channels, a mapping of them."""
        return self.like.by_channel(self.problem.observed)

    def _minima(self, fixed: dict[int, float]) -> Solution:
        start = np.tile(self.truth, (len(self), 1))
        start[:, list(fixed)] = list(fixed.values())
        return settled(lowest(self.problem, start, self.like.moving(fixed)))

    @cached_property
    def _best(self) -> Solution:
        return self._minima({})

    @property
    def values(self) -> dict[str, Array]:
        """The best values of each parameter."""
        return dict(zip(self.like.names, self._best.x.T, strict=True))

    @property
    def chi2(self) -> Array:
        """-2 ln L of each best fit, less that of a perfect one."""
        return 2 * self._best.cost

    def scan(self, name: str, value: float) -> Array:
        """-2 delta ln L of each toy's profile at one value."""
        held = self._minima({self.like.position(name): float(finite(value, name, ()))})
        if (rows := np.flatnonzero(held.cost < self._best.cost - 1e-5)).size:
            own = self.problem.rows(rows)
            self._best.adopt(rows, minimise(own, own.clipped(held.x[rows]), self.like.moving()))
        return np.maximum(2 * held.cost - self.chi2, 0)


def share(hits: int, size: int) -> Estimate:
    """A probability from counting toys, with its binomial error."""
    return Estimate(hits / size, math.sqrt(max(hits, 1) * max(size - hits, 1) / size**3))


def predictive_tail(like: Fitting, at: int, observed: float, size: int, rng: Any) -> Estimate:
    """The probability of the discovery statistic ``observed`` or more, over the nuisances' priors.

    Other free parameters keep their best values without the signal.
    """
    model, rng = like.model, generator(rng)
    null = like.held([at], np.zeros((1, 1))).x[0]
    if model.size == model.free == 1 and isinstance(like.problem.noise, Counts):
        return _counting_tail(like, null, rng)
    hits = 0
    for some in blocks(size, 1 + 2**22 // (model.size + null.size)):
        start = null * (np.arange(null.size) < model.free)
        toys = Toys.draw(like, len(range(size)[some]), start, rng, prior=True)
        statistic = toys.scan(like.names[at], 0) * (toys.values[like.names[at]] > 0)
        hits += int(np.sum(statistic >= observed - 1e-5))
    if hits < 5:
        raise MhouError(
            f"Only {hits} of {size} toys reach the observed excess, which is too few to give a "
            "significance. Raise toys=, or use the profile."
        )
    return share(hits, size)


def _counting_tail(like: Fitting, null: Array, rng: np.random.Generator) -> Estimate:
    """In one bin the statistic grows with the count, and the count's tail has a closed form.

    The nuisance that is pulled most is integrated on a grid, and any others by sampling.
    """
    from scipy.special import gammainc

    count, centres = like.problem.observed[0, 0], like.problem.centres[0]
    if null.size == 1 or count == 0:
        return Estimate(gammainc(count, like.model.expected(null[None])[0, 0]) if count else 1)
    first = 1 + int(np.argmax(np.abs(null - centres)[1:]))
    # Samples are drawn about the best fit without signal, which is where the tail comes from.
    nodes, draws = (2**16, 1) if null.size == 2 else (2**8, 2**11)
    others = np.arange(null.size) > 0
    others[first] = False
    x = np.repeat(null + others * rng.standard_normal((draws, 1, null.size)), nodes, axis=1)
    step = 2 * (7 + abs(null[first])) / nodes
    x[:, :, first] = centres[first] + step * (np.arange(nodes) - nodes / 2 + rng.random((draws, 1)))
    logs = np.sum(((x - null) * others) ** 2, axis=2)
    logs = (logs - np.sum((x - centres)[:, :, 1:] ** 2, axis=2)) / 2
    with np.errstate(all="ignore"):
        mean = np.nan_to_num(like.model.expected(x.reshape(-1, null.size))).reshape(draws, nodes)
    terms = gammainc(count, mean.clip(0)) * np.exp(logs) * step / math.sqrt(2 * math.pi)
    sums = terms.sum(axis=1)
    error = sums.std() / math.sqrt(draws) if draws > 1 else abs(2 * terms[:, ::2].sum() - sums[0])
    return Estimate(min(sums.mean(), 1), error)
