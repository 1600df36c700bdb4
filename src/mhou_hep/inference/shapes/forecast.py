"""Bayes factors on Asimov data against the sample size (arXiv:1702.05106, figures 3 to 5)."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Mapping
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from mhou_hep.core.arrays import Array, finite
from mhou_hep.core.display import Displayed, Summary
from mhou_hep.core.errors import MhouError

from ..checks import by_name
from ..evidence import blanks, jitter, views
from ..evidence.box import Box
from ..evidence.information import dropped, format_point
from ..evidence.jitter import MonteCarlo
from ..evidence.surface import Treatment, treated
from ..likelihood.questions import Likelihood
from .bayes import (
    JEFFREYS,
    Hypothesis,
    aligned,
    describe,
    jeffreys,
    log_ratio,
    paired_replicas,
    replica_count,
)

_STRONG = JEFFREYS["strong"]
#: Evidence that needs more than this multiple of the sample counts as out of reach.
_MOST = 1e4


class Forecast(Displayed):
    """How well each projection of a histogram would tell two hypotheses apart, if the first holds.

    The data are the expectation of the first at ``truth``, without fluctuations; those that the
    likelihoods hold are not used. Methods take the name of a projection, one of `views`, and by
    default use the full histogram. All projections share its joint model of the nuisances.

    Parameters
    ----------
    truth
        The true value of each parameter that has a flat prior in ``first``.
    size, unit
        The size of the sample that the likelihoods describe, such as 3000 and "/fb". All sizes are
        given in that unit; by default they are multiples of that sample.
    nuisances, replicas
        As for `BayesFactor`.

    Examples
    --------
    >>> from mhou_hep import Poisson
    >>> flat, peaked = (Hypothesis(Poisson([1, 1], background=b)) for b in ([5, 5], [8, 2]))
    >>> print(f"{Forecast(peaked, flat, size=10, unit='events').sample_size():.1f}")
    25.9
    """

    def __init__(
        self,
        first: Hypothesis,
        second: Hypothesis,
        *,
        truth: Mapping[str, float] | None = None,
        size: float = 1.0,
        unit: str = "",
        nuisances: Treatment = "marginalise",
        replicas: int | None = None,
    ) -> None:
        likes = aligned(first, second)
        self._fitted = any(treated(like, nuisances)[1] != "fixed" for like in likes)
        self._averages = self._fitted and any(map(blanks.needed, likes))
        self.truth = {**first.held, **by_name(truth, "truth", '{"c": 0.1}')}
        if missing := [name for name in first.ranges if name not in self.truth]:
            raise MhouError(f'The data need a true value: truth={{"{missing[0]}": ...}}.')
        self.first, self.second, self.nuisances = first, second, nuisances
        self.size, self.unit = float(_positive(size, "size", ())), str(unit)
        self._count = replica_count(replicas, likes, nuisances)
        self._projections = views.projections(likes[0])
        #: The names of the projections.
        self.views = tuple(self._projections)
        self._guesses: Mapping[tuple[str, float], float] = {}
        self._adopt(likes)

    def _adopt(self, likes: tuple[Likelihood, ...], data: Array | None = None) -> None:
        data = likes[0].asimov(**self.truth).problem.observed if data is None else data
        self._likes = tuple(views.changed(like, observed=data) for like in likes)
        self._logs: dict[tuple[str, float], float] = {}
        self._sizes: dict[tuple[str, float], float] = {}
        self._blanks: dict[str, Forecast] = {}

    def _log(self, view: str, factor: float) -> float:
        if (view, factor) not in self._logs:
            likes = (views.projected(like, self._projections[view]) for like in self._likes)
            boxes = (
                Box(views.scaled(like, factor), hypothesis.priors, self.nuisances)
                for like, hypothesis in zip(likes, (self.first, self.second), strict=True)
            )
            self._logs[view, factor] = float(log_ratio(*boxes))
        return self._logs[view, factor]

    def log_bayes(self, view: str | None = None, size: ArrayLike | None = None) -> Array:
        """ln B of the first hypothesis over the second, at one or several sample sizes."""
        view = views.chosen(self.views, view)
        factors = _positive(self.size if size is None else size, "size") / self.size
        logs = [self._log(view, factor) for factor in np.ravel(factors).tolist()]
        return np.reshape(logs, np.shape(factors))[()]

    def sample_size(self, view: str | None = None, log_bayes: float = _STRONG) -> float:
        """The size at which ln B reaches a value; infinite if 10000 times the sample is too few."""
        key = views.chosen(self.views, view), float(_positive(log_bayes, "log_bayes", ()))
        if key not in self._sizes:
            self._sizes[key] = self._crossing(*key)
        return self._sizes[key] * self.size

    def _crossing(self, view: str, target: float) -> float:
        from scipy.optimize import brentq

        def excess(factor: float) -> float:
            return min(self._log(view, factor), 1e100) - target

        guess = self._guesses.get((view, target), math.inf)
        near, stride = (guess, 1.3) if guess < math.inf else (1.0, 4.0)
        rising = excess(near) < 0
        while (excess(far := min(near * stride if rising else near / stride, _MOST)) < 0) == rising:
            if not 1e-12 < far < _MOST:
                return math.inf if rising else 0.0
            near, stride = far, min(stride**2, 10)
        return float(brentq(excess, near, far, rtol=1e-3 if self._fitted else 1e-6, xtol=1e-20))

    def _blank(self, view: str) -> Forecast:
        """The same forecast, with blank variables along the axes that a projection sums over."""
        if view not in self._blanks:
            data = self._likes[0].problem.observed
            blank, other = blanks.Blank(self._projections[view], data[0]), copy.copy(self)
            # The Gaussian reading starts from the bands, so it must come first.
            other._adopt(tuple(blank.of(treated(x, self.nuisances)[0]) for x in self._likes), data)
            other.nuisances = "profile" if self.nuisances == "gaussian" else self.nuisances
            other._guesses, self._blanks[view] = self._sizes, other
        return self._blanks[view]

    def gain(self, log_bayes: float = _STRONG) -> float:
        """The 1D/2D gain: the size that the best axis needs over the full histogram's, less one.

        It is infinite if no single axis gets there, and zero if the histogram does not either.
        Under "smooth", "none" and the like, an axis keeps the bins of the others, filled with a
        blank variable, as in `Information.gain`.
        """
        single = [view for view, p in self._projections.items() if len(p.keep) == 1]
        if len(single) < 2:
            raise MhouError("A gain compares a histogram of several axes with each of them.")
        full = self.sample_size(None, log_bayes)
        if self._averages:
            sizes = [self._blank(view).sample_size(None, log_bayes) for view in single]
            best = max(blanks.nearest(sizes, full), full)
        else:
            best = min(self.sample_size(view, log_bayes) for view in single)
        return 0.0 if best == full else best / full - 1 if full else math.inf

    @cached_property
    def _replicas(self) -> list[Forecast]:
        found = []
        for likes in paired_replicas(self._likes, self._count):
            found.append(replica := copy.copy(self))
            replica._guesses = self._sizes
            replica._adopt(likes)
        return found

    def noise(self, result: Callable[[Forecast], ArrayLike] = log_bayes) -> MonteCarlo | None:
        """The Monte Carlo error and bias of a result, such as ``Forecast.gain``; by default ln B.

        The samples are drawn again within their errors, and the data follow them (appendix C).
        That adds the noise a second time, so the mean shift estimates what it added the first
        time. It is None without replicas, or if the samples have no errors.
        """
        if not callable(result):
            raise MhouError(f"result is {result!r}. Give a function, such as Forecast.gain.")
        values = [float(np.asarray(result(forecast))) for forecast in (self, *self._replicas)]
        return MonteCarlo.of(values[0], values[1:]) if self._replicas else None

    def summary(self) -> Summary:
        """For each projection, ln B with its Monte Carlo noise, and the size that it needs."""
        rows, remarks = [], []
        for view in self.views:
            log, needed = float(self.log_bayes(view)), self.sample_size(view)
            noise = self.noise(lambda forecast: forecast.log_bayes(view))  # noqa: B023
            size = f"{needed:.5g}" if needed < math.inf else "out of reach"
            verdict = jeffreys(log) + ", against" * (log <= -JEFFREYS["weak"])
            rows.append([view, f"{log:.2f}", verdict, size, _rounded(noise, ".2f")])
        if len(self.views) > 2:
            gain, noise = self.gain(), self.noise(Forecast.gain)
            value = f"{gain:z.1%}{blanks.REMARK * self._averages}"
            remarks.append(f"1D/2D gain in sample size: {value} {_rounded(noise, '.1%')}")
        if not self._count and any(True for like in self._likes for _ in jitter.sources(like)):
            remarks.append("Pass replicas= to estimate the Monte Carlo noise.")
        facts = describe(self.first, self.second, self.nuisances)
        return Summary(
            f"Bayes factors on Asimov data for a sample of {self.size:g} {self.unit}".strip(),
            facts + [f"truth: {format_point(self.truth)}"] * bool(self.truth),
            ["", "ln B", "evidence", f"{self.unit or 'size'} for ln B = 5", "Monte Carlo"],
            rows,
            remarks + dropped(self._likes[0]),
        )


def _rounded(noise: MonteCarlo | None, style: str) -> str:
    if noise is None or noise.error == math.inf:
        return "" if noise is None else "(unstable under Monte Carlo noise)"
    return f"+- {noise.error:{style}}, bias {noise.bias:+z{style}}"


def _positive(given: ArrayLike, what: str, shape: tuple[int, ...] | None = None) -> Array:
    values = finite(given, what, shape)
    if np.any(values <= 0):
        raise MhouError(f"{what} is {values}, and must be positive.")
    return values
