"""The statistical questions that every likelihood answers."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from mhou_hep.core.arrays import Array, Mask, finite
from mhou_hep.core.display import Displayed, Summary
from mhou_hep.core.errors import MhouError, warn
from mhou_hep.core.options import check_choice, switch

from ..checks import as_count, as_level, as_names, as_range, by_name
from ..model.samples import Scaled
from ..solver.search import minimise
from ..theory.nuisance import Nuisances
from ..theory.response import ONE_SIGMA
from . import limits
from .fitting import Fitting, settled
from .results import Breakdown, Estimate, GoodnessOfFit, Impact, Impacts, Limit, MarginalScan
from .toys import Toys, predictive_tail, share

Seed = int | np.random.Generator | None


class Likelihood(Fitting, Displayed):
    """What `Poisson` and `Gaussian` have in common.

    Methods that take a ``name`` use "mu", or the only free parameter, if it is left out. The
    object is also a cost function for iminuit: ``Minuit(like, **like.nominal)``.
    """

    #: What the likelihood assumes of its input.
    remarks: tuple[str, ...] = ()

    @property
    def theory(self) -> dict[str, Nuisances]:
        """The theory nuisances of each sample that has some, under their names in the fit."""
        found: dict[str, Nuisances] = {}
        for term in self.model.terms:
            if term.theory is not None:
                found.setdefault(term.label, term.theory)
        return found

    def scan(self, name: str, grid: ArrayLike) -> Array:
        """-2 delta ln L of the profile at each value of ``grid``, from the global minimum.

        It is infinite outside the parameter's bounds.
        """
        at = self.position(name)
        return np.where(self._outside(at, grid), np.inf, self._rise(at, grid))[()]

    def _rise(self, at: int, grid: ArrayLike) -> Array:
        self._need_minimum()
        return np.maximum(self.profile(**{self.names[at]: grid}) - 2 * self.lowest().cost[0], 0)  # type: ignore[no-any-return]

    def _outside(self, at: int, grid: ArrayLike) -> Mask:
        values = finite(grid, f"The grid of {self.names[at]}")
        return np.asarray(values != np.clip(values, *limits.own_range(self, at)))

    def _need_minimum(self) -> None:
        if settled(self.lowest()).cost[0] == np.inf:
            raise MhouError("No point gives a positive yield wherever events are observed.")

    def marginal_scan(self, name: str, grid: ArrayLike, *, samples: int = 1024) -> MarginalScan:
        """`scan` with the other parameters integrated out, and its numerical error.

        It is zero at the maximum of the marginal likelihood, which need not lie on the grid. See
        `marginal` for the priors and for ``samples``.
        """
        name = self.names[at := self.position(name)]
        self._need_minimum()
        values, deviations = self.marginal({name: grid}, samples=samples)
        values = np.where(self._outside(at, grid), np.inf, values)
        best = np.unravel_index(np.argmin(values), values.shape)
        if values[best] == np.inf:
            raise MhouError(f"The data are impossible at every value of {name}. Move the grid.")
        floor, its_deviations = min(
            (values[best], deviations[best]),
            limits.marginal_minimum(self, at, samples),
            key=lambda pair: pair[0],
        )
        values, errors = values - floor, np.linalg.norm(deviations - its_deviations, axis=-1)
        if (worst := np.max(errors, where=values < 25, initial=0)) > 0.3:
            warn(
                f"The marginalised scan has a numerical error of up to {worst:.1g}. Raise "
                "samples=, or use the profile if that does not help."
            )
        return MarginalScan(name, np.asarray(grid, dtype=float), values, errors)

    def interval(
        self,
        name: str | None = None,
        level: float = ONE_SIGMA,
        *,
        marginalise: bool = False,
        prior: tuple[float | None, float | None] = (None, None),
    ) -> tuple[float, float]:
        """The ends of the profile-likelihood interval; infinite if the profile never gets there.

        With ``marginalise``, the equal-tailed credible interval for a prior that is flat in the
        range ``prior``. Its ends are then `Estimate` objects, which have a numerical error.
        """
        at, level, prior = self.position(name), as_level(level), as_range(prior, "prior")
        self._need_minimum()
        if not switch(marginalise, "marginalise"):
            return limits.profile_interval(self, at, level)
        low, high = limits.posterior_quantiles(
            self, at, np.array([1 - level, 1 + level]) / 2, prior
        )
        return low, high

    def significance(
        self,
        name: str | None = None,
        *,
        marginalise: bool = False,
        toys: int = 20000,
        rng: Seed = 0,
    ) -> float:
        """The significance against ``name = 0``, in standard deviations.

        It is the root of `scan` at zero (arXiv:1007.1727, eq. 52), and zero for a normalisation
        that is fitted below zero. With ``marginalise`` it is an `Estimate` from the probability of
        such an excess when the nuisances are drawn from their priors. That takes ``toys``, except
        for counts in one bin.
        """
        from scipy.special import ndtri

        name = self.names[at := self.position(name)]
        limits.check_null(self, at)
        statistic = float(self._rise(at, 0.0))
        factors = [rate.names[0] for rate, _ in self.model.rates if isinstance(rate, Scaled)]
        if name in factors and self.lowest().x[0, at] < 0:
            statistic = 0.0
        if not switch(marginalise, "marginalise"):
            return math.sqrt(statistic)
        if name not in factors:
            raise MhouError(
                f'A marginalised significance tests a normalisation, and "{name}" is none.'
            )
        tail = predictive_tail(self, at, statistic, as_count(toys, "toys"), rng)
        z = max(-float(ndtri(float(tail))), 0.0)
        return Estimate(z, tail.error * math.sqrt(2 * math.pi) * math.exp(min(z * z / 2, 700)))

    def cls(self, value: ArrayLike, name: str | None = None) -> Array:
        """The asymptotic CLs of a signal strength, or of several, with the statistic q-tilde."""
        values = finite(value, "The signal strength")
        if np.any(values < 0) or not values.size:
            raise MhouError(f"CLs tests strengths of zero or more, not {value!r}.")
        logs = limits.CLs(self, self.position(name)).logs(values.ravel())[0]
        return np.exp(logs).reshape(values.shape)[()]  # type: ignore[no-any-return]

    def upper_limit(
        self,
        name: str | None = None,
        level: float = 0.95,
        *,
        method: Literal["cls", "bayes"] = "cls",
        prior: tuple[float | None, float | None] = (0, None),
    ) -> Limit:
        """The upper limit from the asymptotic `cls`, with the expected ones.

        "bayes" marginalises instead, with a prior that is flat in the range ``prior``.
        """
        at, level, prior = self.position(name), as_level(level), as_range(prior, "prior")
        check_choice("method", method, ("cls", "bayes"))
        self._need_minimum()
        if method == "bayes":
            (limit,) = limits.posterior_quantiles(self, at, np.array([level]), prior)
            return Limit(self.names[at], level, "Bayesian, flat prior", limit)
        observed, *expected = limits.CLs(self, at).limits(level).tolist()
        return Limit(self.names[at], level, "asymptotic CLs", observed, tuple(expected))

    def goodness_of_fit(self, *, toys: int | None = None, rng: Seed = 0) -> GoodnessOfFit:
        """The best fit against a perfect one, with the constraints counted.

        The p-value is that of a chi-squared, or comes from ``toys`` drawn about the best fit,
        which is safer with few events.
        """
        from scipy.special import chdtrc

        self._need_minimum()
        chi2, ndf = max(2 * float(self.lowest().cost[0]), 0), self.ndata - len(self.names)
        if ndf < 1:
            raise MhouError("There are no more bins than free parameters, so any data fit.")
        if toys is None:
            return GoodnessOfFit(chi2, ndf, float(chdtrc(ndf, chi2)))
        drawn = Toys.draw(self, as_count(toys, "toys"), self.lowest().x[0], rng, prior=False)
        return GoodnessOfFit(chi2, ndf, share(int(np.sum(drawn.chi2 >= chi2)), len(drawn)))

    def impacts(self, name: str | None = None, *, of: Iterable[str] | None = None) -> Impacts:
        """How far ``name`` moves when each nuisance is held off its best value, by refitting.

        ``of`` chooses the nuisances; by default all.
        """
        at, pulls = self.position(name), {pull.name: pull for pull in self.fit().pulls}
        chosen = list(pulls) if of is None else as_names(of, "of")
        which = np.repeat([self.position(key) for key in chosen], 4).astype(int)
        if np.any(which < self.model.free):
            raise MhouError("Only nuisances have impacts, and of= names a free parameter.")
        if not chosen:
            return Impacts(self.names[at], ())
        if which.size * len(self.names) > 4e6:
            raise MhouError(f"{len(chosen)} nuisances are too many to refit. Choose some with of=.")
        best, rows = self.lowest().x, np.arange(which.size)
        start, moving = best.repeat(rows.size, axis=0), self.moving().repeat(rows.size, axis=0)
        errors = np.minimum([pulls[key].error for key in chosen], 10)
        start[rows, which] += np.outer(np.column_stack([errors, errors**0]), [-1, 1]).ravel()
        moving[rows, which] = False
        shifts = (settled(minimise(self.problem, start, moving)).x - best)[:, at].reshape(-1, 4)
        ranking = [
            Impact(pulls[key], (a, b), (c, d))
            for key, (a, b, c, d) in zip(chosen, shifts.tolist(), strict=True)
        ]
        ranking.sort(key=lambda impact: -max(map(abs, impact.after)))
        return Impacts(self.names[at], tuple(ranking))

    def breakdown(self, name: str | None = None, level: float = ONE_SIGMA) -> Breakdown:
        """The `interval` of a free parameter, split into theory and experiment."""
        at, kinds = self.position(name), np.array(self.model.kinds)
        if at >= self.model.free:
            raise MhouError(f'"{name}" is a nuisance. Name a free parameter.')
        ends = [self.interval(name, level)]
        for frozen in (kinds == "theory", kinds != "free"):
            ends.append(limits.profile_interval(self, at, level, np.flatnonzero(frozen).tolist()))
        best = float(self.lowest().x[0, at])
        total, experiment, data = ((best - low, high - best) for low, high in ends)
        down, up = (
            math.sqrt(max(whole**2 - part**2, 0)) if part < math.inf else 0.0
            for whole, part in zip(total, experiment, strict=True)
        )
        return Breakdown(
            name=self.names[at],
            value=best,
            level=level,
            total=total,
            theory=(down, up),
            experiment=experiment,
            data=data,
        )

    def asimov(self, /, **point: float) -> Self:
        """The likelihood of data that equal the expectation at ``point``, its best fit."""
        x = self._possible(point)[None]
        centres = x * (np.arange(x.size) >= self.model.free)
        return self.with_problem(observed=self.model.expected(x), centres=centres)

    def toys(
        self,
        size: int,
        at: Mapping[str, float] | None = None,
        *,
        prior: bool = False,
        rng: Seed = None,
    ) -> Toys[Self]:
        """Pseudo-experiments at the point ``at``.

        By default the nuisances keep their values, and the measurements that constrain them
        scatter. With ``prior``, each toy has its own true nuisances, drawn from their priors.
        """
        truth = self._possible(by_name(at, "at", '{"mu": 1}'))
        return Toys.draw(self, as_count(size, "size"), truth, rng, prior=switch(prior, "prior"))

    def _possible(self, point: Mapping[str, float]) -> Array:
        x = self.vector(**point)
        with np.errstate(all="ignore"):
            expected = finite(self.model.expected(x[None])[0], "The expected content")
        if not self.problem.noise.signed and (expected[self.model.kept] < 0).any():
            raise MhouError(
                f"A yield is negative at {dict(point)}, so no data can come from there."
            )
        return x

    def summary(self) -> Summary:
        """The samples, the parameters, and what the theory nuisances imply."""
        model, kinds = self.model, Counter(self.model.kinds)
        totals: dict[str, float] = {}
        for term, part in zip(model.terms, model.parts(self.vector()[None]), strict=True):
            totals[term.label] = totals.get(term.label, 0) + float(part.sum())
        totals.pop("", None)
        rows = [["data", f"{self.problem.observed.sum():.6g}", "", "", ""]]
        for label, total in totals.items():
            rows.append([label, f"{total:.6g}", "", "", ""])
            if theory := self.theory.get(label):
                pair = theory.implied_total, theory.direct_total
                rows[-1][2:] = *(f"{t.relative:.1%}" if t else "-" for t in pair), theory.describe()
        notes = [f"{label}: {note}" for label, own in self.theory.items() for note in own.notes]
        bins = int(model.kept.sum())
        return Summary(
            f"{type(self).__name__} likelihood of {bins} bin{'s' * (bins != 1)}",
            [
                f"free: {', '.join(self.free) or 'none'}; nuisances: {kinds['theory']} of theory, "
                f"{kinds['experiment']} of experiment"
            ],
            ["sample", "total", "implied", "direct", "theory"],
            rows,
            [f"Note: {note}" for note in (*self.remarks, *notes)],
        )
