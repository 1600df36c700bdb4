"""Fisher information in the rate, the projections and the full shape (arXiv:1702.05106, II)."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple

import hist
import numpy as np

from mhou_hep.core.arrays import Array, divide, finite, frozen
from mhou_hep.core.display import Displayed, Summary
from mhou_hep.core.errors import MhouError
from mhou_hep.core.options import switch
from mhou_hep.histograms import Bins
from mhou_hep.histograms import axes as ax

from ..likelihood.questions import Likelihood
from . import blanks, jitter, views
from .jitter import MonteCarlo
from .surface import Surface, Treatment, treated

HOW = {
    "marginalise": "marginalised",
    "profile": "profiled",
    "gaussian": "profiled, with Gaussian theory bands",
    "fixed": "fixed",
}


class _Solved(NamedTuple):
    """With ``C`` the covariance of the counts, nuisances included: ``J``, ``J / C``, ``1 / C``."""

    slopes: Array
    weighted: Array
    precision: Array


class Information(Displayed):
    """The Fisher information of a Poisson likelihood at one point, in each of its projections.

    Its methods take the name of a projection, one of `views`, and by default use the full
    histogram. Projections add up the visible bins that count, under one joint model of the
    nuisances. Matrices are in the order of the likelihood's free parameters.

    Parameters
    ----------
    point
        Values of the parameters. Those left out have their nominal ones.
    observed
        Whether to give ``-d^2 ln L`` on the likelihood's data, and not its expectation.
    nuisances
        "profile" them, hold them "fixed", or "marginalise" them, which takes the curvature of the
        marginal likelihood; for the expected information, on Asimov data. "gaussian" profiles them
        with each theory band read as the Gaussian of the same 68.27% interval.

    Examples
    --------
    Neither projection of a checkerboard knows anything, against eq. 2 of the paper:

    >>> from mhou_hep import Morphing, Poisson
    >>> board = np.array([[10, -10], [-10, 10]])
    >>> rate = Morphing({c: 100 + c * board for c in (-1, 0, 1)}, names="c")
    >>> found = Information(Poisson(rate.at(), signal=rate), c=0)
    >>> {view: round(float(found.matrix(view)[0, 0]), 9) for view in found.views}
    {'rate': 0.0, 'axis 0': 0.0, 'axis 1': 0.0, 'axis 0, axis 1': 4.0}
    """

    def __init__(
        self,
        like: Likelihood,
        /,
        *,
        observed: bool = False,
        nuisances: Treatment = "profile",
        **point: float,
    ) -> None:
        self._like, self._treatment = treated(like, nuisances)
        if not like.free:
            raise MhouError("The likelihood has no free parameter to inform on. Add a signal=.")
        self._x, self._projections = like.vector(**point), views.projections(like)
        self.point, self.observed, self.nuisances = point, switch(observed, "observed"), nuisances
        #: The free parameters, and the names of the projections.
        self.names, self.views = like.free, tuple(self._projections)
        self._matrices: dict[str, Array] = {}
        self._blanks: dict[str, Information] = {}
        with np.errstate(all="ignore"):
            self._linear = self._like.model.linear(self._x[None])
        expected = finite(self._linear.expected[0], f"The yield at {point}")
        moves = self._linear.jacobian[0, : len(self.names)].any(axis=0)
        if np.any(like.model.kept & ((expected < 0) | (expected == 0) & moves)):
            raise MhouError(
                f"At {point or 'the nominal point'} a yield is negative or passes through zero, "
                "where the information is infinite. Add the background, or move the point."
            )

    def _solved(self, view: str) -> _Solved:
        merge, linear, free = self._projections[view].merge, self._linear, len(self.names)
        variance, modes = linear.expected[0].copy(), merge(linear.jacobian[0])
        slopes, modes = modes[:free], modes[free:]
        if self._treatment == "fixed":
            modes = modes[:0]
        else:
            for block, slope in zip(self._like.model.blocks, linear.local, strict=True):
                variance[block.bins] += slope[0] ** 2
        weights = divide(1, merge(variance))
        # Woodbury's identity, for the nuisances that move many bins.
        root = np.linalg.cholesky(np.eye(len(modes)) + (modes * weights) @ modes.T)
        absorbed = np.linalg.solve(root, modes * weights)
        weighted = slopes * weights - (slopes @ absorbed.T) @ absorbed
        return _Solved(slopes, weighted, weights - (absorbed**2).sum(axis=0))

    def matrix(self, view: str | None = None) -> Array:
        """The information, which includes that of the rate."""
        view = views.chosen(self.views, view)
        if view not in self._matrices:
            if self.observed or self._treatment == "marginalise":
                like = self._like if self.observed else self._like.asimov(**self.point)
                like = views.projected(like, self._projections[view])
                held = self.point if self._treatment == "fixed" else {}
                surface = Surface(like, self.names, held, self._treatment)
                matrix = surface.curvature(self._x[: len(self.names)])
            else:
                slopes, weighted, _ = self._solved(view)
                matrix = slopes @ weighted.T
            self._matrices[view] = frozen((matrix + matrix.T) / 2)
        return self._matrices[view]

    def shape(self, view: str | None = None) -> Array:
        """What the shape adds to the rate (eq. 1)."""
        return self.matrix(view) - self.matrix(views.RATE)

    def _at(self, name: str | None) -> int:
        if (at := self._like.position(name)) >= len(self.names):
            raise MhouError(f'"{name}" is a nuisance. Name one of {", ".join(self.names)}.')
        return at

    @cached_property
    def _fixed(self) -> Information:
        return Information(self._like, observed=self.observed, nuisances="fixed", **self.point)

    def kept(self, name: str | None = None, view: str | None = None) -> float:
        """The share of the information on one parameter that the nuisances leave."""
        at = self._at(name)
        return float(divide(self.matrix(view)[at, at], self._fixed.matrix(view)[at, at], 1.0))

    def _blank(self, view: str) -> Information:
        """The same histogram, with blank variables along the axes that a projection sums over."""
        if view not in self._blanks:
            like = blanks.Blank(self._projections[view], self._linear.expected[0]).of(self._like)
            self._blanks[view] = Information(
                like, observed=self.observed, nuisances=self._treatment, **self.point
            )
        return self._blanks[view]

    def gain(self, name: str | None = None, *, shape: bool = False) -> float:
        """The 1D/2D gain: the full histogram's information over the best axis's, less one.

        In the Gaussian limit that is the gain in sample size. With ``shape`` the rate is left out
        of both. It can exceed one, and is infinite if no single axis knows anything.

        "smooth", "none" and the like average the theory uncertainty down along any added axis.
        Under them an axis keeps the bins of the others, filled with a blank variable, so that one
        which is independent of everything gains nothing. Nor does one that is worse than a blank.
        """
        at, of = self._at(name), Information.shape if switch(shape, "shape") else Information.matrix
        single = [view for view, p in self._projections.items() if len(p.keep) == 1]
        if len(single) < 2:
            raise MhouError("A gain compares a histogram of several axes with each of them.")
        full, rounding = of(self)[at, at], 1e-12 * abs(self.matrix()[at, at])
        if self._treatment != "fixed" and blanks.needed(self._like):
            single_axes = [of(self._blank(view))[at, at] for view in single]
            best = min(blanks.nearest(single_axes, full), full)
        else:
            best = max(of(self, view)[at, at] for view in single)
        if best <= rounding:
            return np.inf if full > rounding else 0.0
        return float(full / best - 1)

    def per_bin(self, name: str | None = None, view: str | None = None) -> hist.Hist[Any]:
        """Each bin's part of the expected information on one parameter.

        With nuisances profiled the parts still add up to the whole, but one can be negative.
        """
        if self.observed or self._treatment == "marginalise":
            raise MhouError("Only the expected information, not marginalised, is a sum over bins.")
        at, projection = self._at(name), self._projections[view := views.chosen(self.views, view)]
        slopes, weighted, _ = self._solved(view)
        first, *others = self._like.channels.values()
        axes = [ax.axis_from_edges(range(size + 1)) for size in projection.shape]
        if first.data.axes and not others:
            axes = [first.data.axes[i] for i in projection.keep]
        return Bins(tuple(axes), (slopes[at] * weighted[at]).reshape(projection.shape)).to_hist()

    @cached_property
    def _covariances(self) -> Array | None:
        """That of each bin's yield and slope, shaped (parameters, 2, 2, bins)."""
        model, found = self._like.model, None
        for terms, roots, _ in jitter.sources(self._like):
            weights = np.zeros((1 + len(self._x), len(terms)))
            for k, term in enumerate(terms):
                weights[0, k] = 1
                if term.weight is not None:
                    (rate, at), i = model.rates[term.weight[0]], term.weight[1]
                    values, slopes = rate.weights(self._x[None, at])
                    weights[0, k], weights[1:][at, k] = values[0, i], slopes[0, i]
            rows = weights[: 1 + len(self.names)] * terms[0].scale @ roots
            both = np.stack(np.broadcast_arrays(rows[:, :1], rows[:, 1:]), axis=2)
            found = np.zeros((len(self.names), 2, 2, model.size)) if found is None else found
            found[..., terms[0].bins] += np.moveaxis(both @ both.mT, 0, -1)
        return found

    def noise(self, name: str | None = None, view: str | None = None) -> MonteCarlo | None:
        """The Monte Carlo error and bias of the information; None if the samples have no errors.

        Noise in the slopes is counted as information, once for each bin. Both figures come from
        an expansion, to second order in the noise, of the expected and profiled information.
        """
        at, view = self._at(name), views.chosen(self.views, view)
        if self._covariances is None:
            return None
        (yields, both), (_, slopes) = self._projections[view].merge(self._covariances[at])
        means, weighted, precision = self._solved(view)
        u = weighted[at]
        # A bin's uncertainties follow the noise of its yield, which partly cancels it.
        score = divide(means[at], self._projections[view].merge(self._linear.expected[0]))
        bias = precision * (slopes - 2 * score * both + score**2 * yields)
        pull = 2 * score - u
        variance = u**2 * (4 * slopes - 4 * pull * both + pull**2 * yields)
        return MonteCarlo(float(np.sqrt(max(variance.sum(), 0))), float(bias.sum()))

    def summary(self) -> Summary:
        """For each parameter and projection, the information with its Monte Carlo noise."""
        loose, rows = self._treatment != "fixed", []
        known = [name for at, name in enumerate(self.names) if self._fixed.matrix()[at, at]]
        for at, name in zip(map(self._at, known), known, strict=True):
            for view in self.views:
                values = [f"{of(view)[at, at]:.4g}" for of in (self.matrix, self.shape)]
                kept = [f"{self.kept(name, view):.1%}"] if loose else []
                rows.append([f"{name}: {view}", *values, *kept, str(self.noise(name, view) or "")])
        gains = len(self.views) > 2
        over = blanks.REMARK * (loose and blanks.needed(self._like))
        return Summary(
            f"{'Observed' if self.observed else 'Expected'} Fisher information at "
            + format_point(dict(zip(self.names, self._x, strict=False))),
            [f"nuisances {HOW[self.nuisances]}"] * (len(self._x) > len(self.names)),
            ["", "information", "of the shape", *["kept"] * loose, "Monte Carlo"],
            rows,
            [f"1D/2D gain for {name}: {self.gain(name):z.1%}{over}" for name in known if gains]
            + [
                f"There is none on {name} at this point."
                for name in self.names
                if name not in known
            ]
            + dropped(self._like),
        )


def format_point(point: Mapping[str, Any]) -> str:
    """Values and flat priors in words."""
    return ", ".join(
        f"{name} in [{value[0]:g}, {value[-1]:g}]" if np.ndim(value) else f"{name} = {value:g}"
        for name, value in point.items()
    )


def dropped(like: Likelihood) -> list[str]:
    """A remark on the bins that do not count, if there are any."""
    kept, yields = like.model.kept, np.abs(like.model.expected(like.vector()[None])[0])
    share = float(divide(yields[~kept].sum(), yields.sum()))
    remark = f"{np.sum(~kept)} of {kept.size} bins, with {share:.2%} of the rate, are dropped."
    return [] if kept.all() else [remark]


class RateAndShape(NamedTuple):
    """The two parts of ln L."""

    rate: float
    shape: float


def rate_and_shape(like: Likelihood, /, **point: float) -> RateAndShape:
    """ln L at a point, as the Poisson term of the total and the multinomial term of the shape.

    These are eqs. 14 and 15, with their normalisations and with each bin's own count as its
    exponent. The constraints of the nuisances are part of neither.
    """
    views.need_counts(like)
    problem, total = like.problem, views.Merged(views.projections(like)[views.RATE])
    with np.errstate(all="ignore"):
        expected = like.model.expected(like.vector(**point)[None])
        rate, full = (
            noise.perfect(problem.observed[0]) - noise.costs(expected, problem.observed).sum()
            for noise in (total, problem.noise)
        )
    if not np.isfinite(full):
        raise MhouError(f"The data are impossible at {point}: a filled bin has no positive yield.")
    return RateAndShape(float(rate), float(full - rate))
