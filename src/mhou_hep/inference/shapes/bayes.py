"""Bayes factors on given data, and Jeffreys' scale (arXiv:1702.05106, appendix A.2)."""

from __future__ import annotations

import math
from collections.abc import Mapping
from functools import cached_property
from types import MappingProxyType
from typing import Any

import numpy as np

from mhou_hep.core.display import Displayed, Summary
from mhou_hep.core.errors import MhouError

from ..checks import by_name
from ..evidence import jitter, views
from ..evidence.box import Box, split_priors
from ..evidence.information import HOW, dropped, format_point
from ..evidence.jitter import MonteCarlo
from ..evidence.surface import Treatment, treated
from ..likelihood.questions import Likelihood
from ..likelihood.results import Estimate

#: The values of ``|ln B|`` from which evidence has each name.
JEFFREYS = MappingProxyType({"weak": 1.0, "moderate": 2.5, "strong": 5.0})
_REPLICAS = 32


def jeffreys(log: float) -> str:
    """The strength of the evidence in a log Bayes factor of either sign.

    >>> jeffreys(0.5), jeffreys(-3), jeffreys(5)
    ('inconclusive', 'moderate', 'strong')
    """
    if not isinstance(log, int | float | np.number) or math.isnan(log):
        raise MhouError(f"A log Bayes factor is a number, not {log!r}.")
    return ["inconclusive", *JEFFREYS][sum(abs(log) >= step for step in JEFFREYS.values())]


class Hypothesis:
    """A Poisson likelihood with, for each free parameter, a flat prior (low, high) or a value."""

    def __init__(self, like: Likelihood, /, **priors: Any) -> None:
        #: The flat priors, and the fixed values.
        self.ranges, self.held = split_priors(like, priors)
        self.like, self.priors = like, priors

    def __repr__(self) -> str:
        labels = dict.fromkeys(term.label for term in self.like.model.terms)
        return format_point(self.priors) or " + ".join(labels)


def aligned(first: Hypothesis, second: Hypothesis) -> tuple[Likelihood, Likelihood]:
    """The two likelihoods, on the bins that count in both."""
    if not isinstance(first, Hypothesis) or not isinstance(second, Hypothesis):
        raise MhouError("Give two hypotheses, such as Hypothesis(like, c=(-1, 1)).")
    mine, theirs = first.like.channels, second.like.channels
    if list(mine) != list(theirs):
        raise MhouError("The hypotheses have different channels. Give both the same data.")
    for name, channel in theirs.items():
        channel.data.check_bins(mine[name].data, "The second hypothesis")
    kept = first.like.model.kept & second.like.model.kept
    return views.restricted(first.like, kept), views.restricted(second.like, kept)


def log_ratio(first: Box, second: Box) -> Estimate:
    """The difference of two log evidences."""
    a, b = first.log_evidence(), second.log_evidence()
    if a == b == -math.inf:
        raise MhouError("The data are impossible under both hypotheses. Widen the priors.")
    return Estimate(a - b, math.hypot(a.error, b.error))


def replica_count(replicas: Any, likes: tuple[Likelihood, ...], nuisances: Treatment) -> int:
    """How many replicas to draw: by default none if each needs fits of nuisances."""
    if replicas is None:
        return _REPLICAS * all(treated(like, nuisances)[1] == "fixed" for like in likes)
    if not isinstance(replicas, int | np.integer) or not (replicas == 0 or 4 <= replicas <= 10000):
        raise MhouError(f"replicas is {replicas!r}. Give 0, or a whole number from 4 to 10000.")
    return int(replicas)


def paired_replicas(likes: tuple[Likelihood, ...], count: int) -> list[tuple[Likelihood, ...]]:
    """Replicas of both likelihoods; none if no sample has Monte Carlo errors."""
    own = [list(jitter.replicas(like, count)) for like in likes]
    return [
        tuple(drawn[i] if drawn else like for drawn, like in zip(own, likes, strict=True))
        for i in range(max(map(len, own)))
    ]


def describe(first: Hypothesis, second: Hypothesis, nuisances: Treatment) -> list[str]:
    """The hypotheses, and what is done with their nuisances."""
    some = any(len(h.like.names) > len(h.like.free) for h in (first, second))
    return [f"first: {first}", f"second: {second}", *[f"nuisances {HOW[nuisances]}"] * some]


class BayesFactor(Displayed):
    """The evidence of ``first`` over that of ``second``, on the data that both hold (eq. 17).

    Parameters
    ----------
    nuisances
        As for `Poisson.log_evidence`.
    replicas
        How often to draw the simulated samples again for `noise`. By default 32, or none if there
        are nuisances to fit.
    """

    #: ln B, with its numerical error. It is positive if the data favour ``first``.
    log: Estimate

    def __init__(
        self,
        first: Hypothesis,
        second: Hypothesis,
        *,
        nuisances: Treatment = "marginalise",
        replicas: int | None = None,
    ) -> None:
        self.first, self.second, self.nuisances = first, second, nuisances
        self._likes = aligned(first, second)
        self._replicas = replica_count(replicas, self._likes, nuisances)
        data = [like.problem.observed[0, like.model.kept] for like in self._likes]
        if not np.allclose(data[0], data[1], rtol=1e-12, atol=0):
            raise MhouError("The two likelihoods hold different data. Give both the same.")
        self._counted = not np.any(data[0] % 1)
        self._own = self._boxes(self._likes)
        self.log = log_ratio(*self._own)

    def _boxes(self, likes: tuple[Likelihood, ...]) -> list[Box]:
        pairs = zip(likes, (self.first, self.second), strict=True)
        return [Box(like, hypothesis.priors, self.nuisances) for like, hypothesis in pairs]

    @property
    def strength(self) -> str:
        """The place of `log` on Jeffreys' scale."""
        return jeffreys(self.log)

    @cached_property
    def gaussian(self) -> float | None:
        """ln B in the Gaussian limit (eqs. 4 and 6), from the highest peak of each likelihood.

        It is None if a peak lies outside its prior, or has no curvature in some direction.
        """
        first, second = (box.gaussian_limit() for box in self._own)
        return None if first is None or second is None else first - second

    @cached_property
    def noise(self) -> MonteCarlo | None:
        """The Monte Carlo error and bias of `log`, if the samples have errors.

        It is None for data that are not whole numbers: projected data share the noise of the
        samples, which `Forecast` takes into account.
        """
        drawn = paired_replicas(self._likes, self._replicas * self._counted)
        logs = [log_ratio(*self._boxes(likes)) for likes in drawn]
        return MonteCarlo.of(self.log, logs) if logs else None

    def summary(self) -> Summary:
        """The hypotheses, the factor, and what it means."""
        side = "" if abs(self.log) < 1 else f" for the {'first' if self.log > 0 else 'second'}"
        facts = describe(self.first, self.second, self.nuisances)
        if self.gaussian is not None:
            facts.append(f"Gaussian limit: {self.gaussian:.2f}")
        if self.noise:
            facts.append(f"Monte Carlo: {self.noise}")
        elif any(any(True for _ in jitter.sources(like)) for like in self._likes):
            way = "pass replicas=" if self._counted else "for projected data, use Forecast"
            facts.append(f"Monte Carlo: not estimated; {way}")
        title = f"ln B = {self.log:.2f}: {self.strength} evidence{side}"
        return Summary(title, facts, remarks=dropped(self._likes[0]))


def discovery(
    like: Likelihood,
    /,
    *,
    null: Mapping[str, float] | None = None,
    nuisances: Treatment = "marginalise",
    replicas: int | None = None,
    **priors: Any,
) -> BayesFactor:
    """The Bayes factor of flat priors against the point ``null``, by default zero (eq. 18).

    Examples
    --------
    >>> from mhou_hep import Poisson
    >>> found = discovery(Poisson(140, background=100, signal=40), mu=(0, 3))
    >>> print(f"{found.log:.2f}, {found.strength}")
    5.71, strong
    """
    null = by_name(null, "null", '{"mu": 1}')
    first = Hypothesis(like, **priors)
    second = Hypothesis(like, **{**priors, **dict.fromkeys(first.ranges, 0), **null})
    if not first.ranges:
        raise MhouError("A discovery needs a parameter with a prior, such as mu=(0, 5).")
    return BayesFactor(first, second, nuisances=nuisances, replicas=replicas)
