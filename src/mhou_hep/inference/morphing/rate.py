"""Rates that are quadratic in operator coefficients (arXiv:1702.05106, section III.2)."""

from __future__ import annotations

import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mhou_hep.core.arrays import Array, Mask, divide, finite, frozen
from mhou_hep.core.display import Displayed, Summary
from mhou_hep.core.errors import MhouError, warn
from mhou_hep.core.estimators import Estimator
from mhou_hep.core.options import switch
from mhou_hep.core.orders import UNSTATED
from mhou_hep.core.points import CENTRAL
from mhou_hep.histograms import Bins, Prediction, conversion
from mhou_hep.histograms import axes as ax

from ..checks import one_of
from ..theory.following import following
from ..theory.nuisance import nuisances
from . import quadratic
from .reweighted import Events, Samples


class Morphing(Displayed):
    """A rate in each bin that is quadratic in any number of coefficients. It cannot be changed.

    In a likelihood it is a sample whose free parameters are the coefficients. Bins in which it can
    turn negative break the Cauchy-Schwarz bound: they draw a warning, and likelihoods leave them
    out. A coefficient whose square is absent from all bins is taken as linear on purpose.

    Parameters
    ----------
    samples
        For each point, a histogram, an array or a `Prediction`. With ``n`` coefficients it takes
        ``(n + 1)(n + 2) / 2`` points; more are fitted by unweighted least squares.
    names
        Those of the coefficients, in the order in which the points give them.
    covariance
        The Monte Carlo covariance of samples that are reweighted from the same events: the sum of
        ``w_p w_q`` in each bin, shaped (points, points, bins...). By default the samples are
        independent. `from_events` works it out.
    drop
        Whether likelihoods leave out the bins that break the bound.

    Examples
    --------
    >>> rate = Morphing({0: [100, 20], 1: [130, 45], -1: [90, 5]}, names="c")
    >>> rate.at(c=2).values()
    array([180.,  80.])
    """

    names: tuple[str, ...]
    #: The sampled points, shaped (points, coefficients), the nearest to zero first.
    points: Array
    __array_ufunc__ = None  # so that numpy leaves ``number * rate`` to us

    def __init__(
        self,
        samples: Mapping[Any, Any],
        *,
        names: str | Sequence[str],
        covariance: ArrayLike | None = None,
        drop: bool = True,
    ) -> None:
        self.names, points = _checked(samples, names)
        reach = np.abs(points).max(axis=0)
        order = np.argsort(np.linalg.norm(divide(points, reach), axis=1), kind="stable")
        keys = [list(samples)[i] for i in order]
        self.points = frozen(points[order])
        self._solve = quadratic.solver(self.points, self.names)
        self._samples = Samples.of([samples[key] for key in keys], [str(key) for key in keys])
        if covariance is not None:
            matrix, first = finite(covariance, "covariance"), self._samples.each[0]
            shapes = [(len(keys), len(keys), *bins) for bins in (first.shape, first.full.shape)]
            if matrix.shape not in shapes:
                raise MhouError(
                    f"covariance has shape {matrix.shape}, where {shapes[0]} is needed."
                )
            self._samples = self._samples.correlated(matrix[np.ix_(order, order)])
        self._plain, self._drop = not isinstance(samples[keys[0]], Prediction), switch(drop, "drop")
        self._theory: dict[str, Any] | None = None
        self._check_fit()
        self._report()

    @classmethod
    def from_events(
        cls,
        axes: Any,
        *values: ArrayLike,
        weights: Mapping[Any, Any],
        names: str | Sequence[str],
        order: str | None = None,
        drop: bool = True,
        **options: Any,
    ) -> Morphing:
        """From one set of events with a weight for each point.

        Parameters
        ----------
        axes, values
            A hist axis or a list of them, and for each an array with one value per event.
        weights
            For each point, an array of weights, or `ScaleWeights` to keep the scale variations.
        order, options
            The order of the sample, and ``unit``, ``alpha_s``, ... as for `Prediction`.
        """
        _checked(weights, names)
        if not isinstance(order, str | None):
            raise MhouError(f'order is {order!r}. Give the name of one, such as "LO".')
        events, samples = Events(axes, values), dict[Any, Any]()
        central = [events.central(given, str(key)) for key, given in weights.items()]
        sums, covariance = events.moments(central)
        for (key, given), own in zip(weights.items(), sums, strict=True):
            samples[key] = Bins(events.axes, own)
            points = [point for point in getattr(given, "points", ()) if point != CENTRAL]
            if points or order or options:
                varied = {at: Bins(events.axes, events.sum(given.at(at))) for at in points}
                slots = {CENTRAL: samples[key], **varied}
                samples[key] = Prediction(
                    {(order or UNSTATED, *at): bins for at, bins in slots.items()}, **options
                )
        return cls(samples, names=names, covariance=covariance, drop=drop)

    def _with(self, **fields: Any) -> Morphing:
        made = object.__new__(Morphing)
        state = ("names", "points", "_solve", "_samples", "_plain", "_drop", "_theory")
        vars(made).update({key: vars(self)[key] for key in state}, **fields)
        return made

    # The rate and its terms.

    @property
    def axes(self) -> Any:
        """The hist axes."""
        return self._samples.each[0].axes

    @property
    def unit(self) -> str | None:
        """The unit of the contents."""
        return self._samples.each[0].unit

    def _shown(self, made: Prediction) -> Any:
        errors = None if made.full.errors is None else made.full.errors[-1]
        return Bins(made.axes, made.full.values(), errors).to_hist() if self._plain else made

    def at(self, /, **point: float) -> Any:
        """The rate at a point, with its Monte Carlo errors. Coefficients left out are zero.

        It is a `Prediction` if the samples are, and otherwise a `hist.Hist`. These are also the
        Asimov data of that point. A dropped bin that is negative there is given as empty.
        """
        values = np.zeros((1, len(self.names)))
        for name, value in point.items():
            values[0, self._position(name)] = finite(value, name, ())
        with np.errstate(all="ignore"):
            weights = finite(self.weights(values)[0][0] @ self._solve, f"The rate at {point}")
        made = self._samples.combined(weights)
        # Within the bound a rate is negative by rounding at most.
        empty = (made.values() < 0) & (~self.kept | ~self.broken & self._bounded.all())
        if empty.any():
            factor = np.ones(made.full.shape)
            factor[ax.cells(self.axes)] = ~empty
            made = made * factor
        return self._shown(made)

    def _position(self, name: str) -> int:
        return self.names.index(one_of(name, self.names, "coefficient"))

    @cached_property
    def _parts(self) -> tuple[Prediction, ...]:
        return tuple(map(self._samples.combined, self._solve))

    @property
    def terms(self) -> dict[str, Any]:
        """What multiplies "1", "a", "a^2", "a*b", ..., in the form in which `at` gives the rate."""
        names = quadratic.term_names(self.names)
        return dict(zip(names, map(self._shown, self._parts), strict=True))

    @cached_property
    def table(self) -> Array:
        """The `terms` on the visible bins, shaped (terms, flat bins)."""
        return frozen([part.values().ravel() for part in self._parts])

    def noise(self, weights: Array | None = None) -> Array | None:
        """``R``, with ``R R^T`` the Monte Carlo covariance of the terms in each flat visible bin.

        It is shaped (bins, terms, points), or None if the samples have no errors. ``weights``,
        shaped (sums, terms), asks for that of weighted sums of the terms instead.
        """
        roots = self._samples.roots
        solve = self._solve if weights is None else weights @ self._solve
        if roots is None:
            return None
        return solve * roots[:, None] if roots.ndim == 2 else solve @ roots

    def _check_fit(self) -> None:
        count = len(self.points)
        if count == len(self._solve) or (roots := self._samples.roots) is None:
            return
        misfit = np.eye(count) - self.weights(self.points)[0] @ self._solve
        values = np.array([sample.values().ravel() for sample in self._samples.each]).T
        spread = misfit * roots[:, None] if roots.ndim == 2 else misfit @ roots
        allowed = 6 * np.linalg.norm(spread, axis=2) + 1e-3 * np.abs(values).max(axis=1)[:, None]
        if (bad := (np.abs(values @ misfit.T) > allowed).any(axis=1)).any():
            warn(
                f"In {bad.sum()} of {bad.size} bins the samples are far from any quadratic. Check "
                "their points, and that no width or second vertex depends on the coefficients."
            )

    # The Cauchy-Schwarz bound.

    @cached_property
    def _reach(self) -> Array:
        return np.abs(self.points).max(axis=0)  # type: ignore[no-any-return]

    @cached_property
    def _bounded(self) -> Mask:
        i, j = quadratic.pairs(len(self.names))
        sizes = np.abs(self.table) * self.weights(self._reach[None])[0].T
        return (sizes[(i == j) & (i > 0)] > quadratic.ROUNDING * sizes.max(axis=0)).any(axis=1)  # type: ignore[no-any-return]

    def breaks_bound(self, table: Array) -> Mask:
        """The flat bins in which terms like those of `table` can give a negative rate."""
        return quadratic.breaks_bound(table, self._reach, self._bounded)

    @cached_property
    def broken(self) -> Mask:
        """The visible bins that break the Cauchy-Schwarz bound."""
        return self.breaks_bound(self.table).reshape(self._parts[0].shape)

    @property
    def broken_share(self) -> float:
        """The share of the rate at zero coefficients that lies in `broken` bins."""
        rate = np.abs(self.table[0])
        return float(divide(rate[self.broken.ravel()].sum(), rate.sum()))

    @property
    def kept(self) -> Mask:
        """The visible bins that a likelihood uses."""
        return ~(self.broken & self._drop)

    def _breach(self) -> str:
        first = tuple(map(int, np.argwhere(self.broken)[0])) if self.broken.ndim else ()
        return (
            f"{self.broken.sum()} of {self.broken.size} bins, with {self.broken_share:.2%} of the "
            f"rate, break the Cauchy-Schwarz bound (first {self._parts[0].bin_label(first)})"
        )

    def _report(self) -> None:
        if not self.kept.all():
            warn(f"{self._breach()}. Likelihoods drop them. Merge bins, or simulate more events.")

    # The protocol `Rate`.

    @property
    def components(self) -> Iterator[Any]:
        """The terms as a likelihood takes them, with the nuisances of `band` if it was called."""
        yield from self._nuisances if self._theory else self._parts

    def weights(self, values: Array) -> tuple[Array, Array]:
        """What multiplies each term at the points ``values``, and its derivatives."""
        return quadratic.monomials(values)

    @property
    def starts(self) -> Array:
        """Points from which fits search, since a quadratic rate has several minima."""
        return quadratic.starts(self.table[:, self.kept.ravel()], self._reach)

    # Other morphings.

    def _need_no_band(self) -> None:
        if self._theory:
            raise MhouError("This Morphing has a band. Change the one without, then call .band().")

    def _rebinned(self, change: Callable[[Prediction], Prediction]) -> Morphing:
        self._need_no_band()
        made = self._with(_samples=self._samples.changed(change))
        made._report()
        return made

    def __getitem__(self, index: Any) -> Morphing:
        """Slice, rebin, sum or pick, as `hist.Hist` does."""
        return self._rebinned(lambda sample: sample[index])

    def project(self, *axes: int | str) -> Morphing:
        """Keep these axes, and sum over the others with their flow bins, as `hist.Hist` does."""
        return self._rebinned(lambda sample: sample.project(*axes))

    def _scaled(self, change: Callable[[Prediction], Prediction], factor: float) -> Morphing:
        self._need_no_band()
        each, covariance = self._samples.each, self._samples.covariance
        if covariance is not None:
            with np.errstate(all="ignore"):
                covariance = finite(covariance * factor * factor, "The scaled covariance")
        return self._with(_samples=Samples(tuple(map(change, each)), covariance))

    def __mul__(self, factor: float) -> Morphing:
        """Scale by a positive number."""
        if not finite(factor, "The factor", ()) > 0:
            raise MhouError(f"The factor is {factor}. A rate is scaled by a positive number.")
        return self._scaled(lambda sample: sample * factor, factor)

    __rmul__ = __mul__

    def to_events(self, luminosity: float) -> Morphing:
        """The yield for an integrated ``luminosity`` in 1/fb."""
        self._samples.each[0].to_events(luminosity)
        factor = conversion(self.unit, "fb") * luminosity
        return self._scaled(lambda sample: sample.to_events(luminosity), factor)

    def even_in(self, *names: str) -> Morphing:
        """Without the terms that are odd in these coefficients together.

        Where a symmetry forbids them, as for a CP-odd operator in a CP-even observable, they hold
        nothing but Monte Carlo noise, which mimics discriminating power.
        """
        self._need_no_band()
        signs = np.ones((1, len(self.names)))
        signs[0, [self._position(name) for name in names]] = -1
        made = self._with(_solve=self._solve * (self.weights(signs)[0].T > 0))
        made._report()
        return made

    def band(
        self,
        method: str | Estimator = "chbar",
        *,
        correlation: str | ArrayLike | None = None,
        length: ArrayLike | None = None,
        name: str | None = None,
        **options: Any,
    ) -> Morphing:
        """The same rate with missing higher orders, as nuisances for a likelihood.

        Each term gets the band of its own orders and scales. All terms of a bin share its
        nuisance, and grow in size together, whatever their signs. ``correlation``, ``length`` and
        ``name`` are those of `nuisances`, and ``options`` those of the method. `Poisson` can give
        the correlation too.
        """
        if self._plain:
            raise MhouError(
                "A Morphing of plain histograms has no orders or scales. Make it from "
                "predictions, or from events with order= or ScaleWeights."
            )
        if "order" in options:
            raise MhouError("A Morphing has the highest order. Cut its samples with .up_to(order).")
        if not self.table[0].any():
            raise MhouError("The rate vanishes at zero coefficients, so it has no band to share.")
        band = self._parts[0].band(method, **options)
        made = self._with(_theory={"band": band, "length": length, "name": name})
        return made if correlation is None else made.settled(correlation)

    def settled(self, correlation: Any, name: str | None = None) -> Morphing:
        """With a likelihood's correlation and name for the nuisances, where `band` gave none."""
        if not self._theory:
            return self
        given = {key: value for key, value in self._theory.items() if value is not None}
        made = self._with(_theory={"correlation": correlation, "name": name, **given})
        next(made.components)  # Bad options are refused where they are given.
        return made

    @cached_property
    def _nuisances(self) -> tuple[Any, ...]:
        options = dict(self._theory or {})
        # Different processes must not share a nuisance just because neither has named it.
        if options["name"] is None:
            options["name"] = f"mhou_{zlib.crc32(self.table.tobytes()):08x}"
        first, (i, j) = nuisances(**options), quadratic.pairs(len(self.names))
        return first, *(
            following(first, part, square=square) if part.cumulative.any() else part
            for part, square in zip(self._parts[1:], (i == j)[1:], strict=True)
        )

    def summary(self) -> Summary:
        """The total of each term with its Monte Carlo error, and the bins that break the bound."""
        noise = self.noise()
        errors = None if noise is None else np.sqrt((noise**2).sum(axis=(0, 2)))
        rows = [
            [name, f"{self.table[k].sum():.6g}", "" if errors is None else f"+- {errors[k]:.2g}"]
            for k, name in enumerate(quadratic.term_names(self.names))
        ]
        kind = "independent" if self._samples.covariance is None else "reweighted"
        facts = [f"{len(self.points)} {kind} samples", *map(ax.format_axis, self.axes)]
        facts += [f"with a {self._theory['band'].label} band"] if self._theory else []
        remark = "No bin breaks the Cauchy-Schwarz bound."
        if self.broken.any():
            remark = f"{self._breach()}, and are {'dropped' if self._drop else 'kept'}."
        title = f"Morphing in {', '.join(self.names)}{f' [{self.unit}]' if self.unit else ''}"
        return Summary(title, facts, ["term", "total", "Monte Carlo"], rows, [remark])


def _checked(samples: Any, names: Any) -> tuple[tuple[str, ...], Array]:
    own = tuple(names) if isinstance(names, list | tuple) else (names,)
    if not own or not all(isinstance(n, str) and n for n in own) or len(set(own)) < len(own):
        raise MhouError(f'names is {names!r}. Name each coefficient once: ("cHW", "tcHW").')
    if len(own) > 40:
        raise MhouError(f"{len(own)} coefficients are beyond the limit of 40.")
    if not isinstance(samples, Mapping) or not samples:
        raise MhouError("Give the samples by their points: {(0, 0): h0, (0.05, 0): h1, ...}.")
    rows = [key if isinstance(key, tuple) else (key,) for key in samples]
    return own, np.array([finite(row, f"The point {row}", (len(own),)) for row in rows])
