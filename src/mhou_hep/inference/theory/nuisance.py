"""A band as unit Gaussian nuisance parameters that leave each bin its own distribution."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mhou_hep.core.arrays import Array, blocks, divide, finite, frozen
from mhou_hep.core.band import Band, generator, sample_shape
from mhou_hep.core.display import Displayed, Summary
from mhou_hep.core.errors import MhouError
from mhou_hep.core.options import switch
from mhou_hep.core.summing import summed
from mhou_hep.histograms import PredictionBand

from . import mixing
from .response import ONE_SIGMA, Response

CORRELATIONS = ("full", "none", "smooth", "migration", "modes")
_CHOICES = '"full", "smooth", "migration", "none" or a correlation matrix'


class Total(NamedTuple):
    """The sum over the bins with its 68.27% interval."""

    central: float
    low: float
    high: float

    @property
    def relative(self) -> float:
        """Half the interval, over the central value."""
        return float(divide((self.high - self.low) / 2, abs(self.central), math.inf))

    def __str__(self) -> str:
        up, down = self.high - self.central, self.low - self.central
        return f"{self.central:.6g} {up:+.3g} {down:+.3g} ({self.relative:.1%})"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Nuisances(Displayed):
    """The joint distribution of a band's bins. Made by `nuisances`.

    Bin ``i`` is shifted by ``ppf_i(Phi(z_i))``, with ``z = A theta`` and independent unit Gaussians
    ``theta``. Arguments ``theta`` are shaped (..., nuisances), in the order of `names`. Matrices
    count through the bins with the last axis fastest.
    """

    band: Band
    #: "full", "none", "smooth", "migration", "modes" or "matrix".
    correlation: str
    #: The user's name, under which a likelihood shares the nuisances; None if they are private.
    name: str | None
    shape_only: bool
    positive: bool
    #: ``A`` as an array, or None for the identity.
    columns: Array | None
    #: What follows the name, for each nuisance.
    suffixes: tuple[str, ...]
    response: Response
    #: The correlation length of "smooth" along each axis.
    lengths: Array | None = None

    @property
    def central(self) -> Array:
        """The band's central values."""
        return self.band.central

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The names of the parameters. Without a `name` they start with "mhou"."""
        return tuple(f"{self.name or 'mhou'}{suffix}" for suffix in self.suffixes)

    def renamed(self, name: str) -> Nuisances:
        """The same nuisances under another name."""
        return replace(self, name=_checked_name(name))

    def has_modes_of(self, other: Nuisances) -> bool:
        """Whether the parameters of both have the same names and meaning, and so can be shared."""
        if not isinstance(other, Nuisances):
            raise MhouError(f"A {type(other).__name__} has no modes. Give other nuisances.")
        if (self.correlation, self.names) != (other.correlation, other.names):
            return False
        if self.correlation not in ("smooth", "matrix"):
            return True
        mine, theirs = self.dense(), other.dense()
        return mine.shape == theirs.shape and np.allclose(mine, theirs, atol=1e-6)

    @property
    def mixing(self) -> Any:
        """``A``, shaped (bins, nuisances), with rows of unit length. It is sparse for "none"."""
        if self.columns is not None:
            return self.columns
        from scipy.sparse import eye_array

        return eye_array(self.central.size, format="csr")

    @property
    def heavy(self) -> bool:
        """Whether the tails may outgrow a Gaussian's, which can give a fit a second minimum."""
        return self.response.heavy

    @cached_property
    def edges(self) -> Array:
        """The shifts to the ends of each 68.27% interval, shaped (down and up, flat bins)."""
        return frozen(self.response.shift(np.array([[-1.0], [1.0]])))

    @cached_property
    def sigma(self) -> Array:
        """Half the 68.27% interval of each bin, before any renormalisation."""
        return self._shaped((self.edges[1] - self.edges[0]) / 2)

    def latent(self, theta: Array) -> Array:
        """``z`` on flat bins: shaped (..., bins), or (..., 1) if all bins have the same."""
        if self.columns is None or self.correlation == "full":
            return theta
        return theta @ self.columns.T

    def shifts(self, theta: ArrayLike) -> Array:
        """The shifts from the central values, shaped (..., bins...), as the band gives them.

        They are neither kept positive nor renormalised: `yields` does both.
        """
        return self._shaped(self.response.shift(self.latent(self._checked(theta))))

    def yields(self, theta: ArrayLike) -> Array:
        """The contents, shaped (..., bins...)."""
        return self._shaped(self.at_latent(self.latent(self._checked(theta))))

    def at_latent(self, z: Array) -> Array:
        """`yields` on flat bins, from the result of `latent`."""
        central = self.central.ravel()
        found = self.response.yields(central, z, self.positive)
        if self.shape_only:
            found *= divide(central.sum(), found.sum(axis=-1, keepdims=True))
        return found

    def linearised(self, theta: Array) -> tuple[Array, Array, Array]:
        """Flat yields with two derivatives in each bin's own ``z``, at a fixed renormalisation."""
        central = self.central.ravel()
        value, slope, bend = self.response.yield_jet(central, self.latent(theta), self.positive)
        if not self.shape_only:
            return value, slope, bend
        scale = divide(central.sum(), value.sum(axis=-1, keepdims=True))
        return value * scale, slope * scale, bend * scale

    def jacobian(self, theta: ArrayLike) -> Any:
        """The derivatives of `yields`, shaped (..., bins, nuisances).

        For "none" it takes one point at a time and is sparse, unless it is `shape_only`.
        """
        point = self._checked(theta)
        value, slope, _ = self.linearised(point)
        slope = np.broadcast_to(slope, value.shape)
        if self.columns is None and not self.shape_only:
            from scipy.sparse import diags_array

            if point.ndim > 1:
                raise MhouError('The Jacobian of "none" is sparse, and takes one point at a time.')
            return diags_array(slope, format="csr")
        return self._renormalised(slope[..., None] * self.dense(), value)

    def dense(self) -> Array:
        """`mixing` as an array, also for "none"."""
        if self.columns is not None:
            return self.columns
        mixing.check_dense(self.central.size, self.central.size, 'This use of correlation="none"')
        return np.eye(self.central.size)

    def _renormalised(self, columns: Array, value: Array) -> Array:
        if not self.shape_only:
            return columns
        share = value / value.sum(axis=-1, keepdims=True)
        return columns - share[..., None] * columns.sum(axis=-2, keepdims=True)  # type: ignore[no-any-return]

    def rvs(
        self, size: int | tuple[int, ...] = (), rng: int | np.random.Generator | None = None
    ) -> Array:
        """Correlated draws of `yields`, shaped (size..., bins...)."""
        shape = (*sample_shape(size), len(self.suffixes))
        return self.yields(generator(rng).standard_normal(shape))

    def templates(self) -> Array:
        """The Gaussian reading: shifts for one standard deviation, shaped (bins, nuisances)."""
        return self._renormalised(self.sigma.reshape(-1, 1) * self.dense(), self.central.ravel())

    def covariance(self) -> Array:
        """The covariance of the Gaussian with the same 68.27% intervals, shaped (bins, bins).

        The true variance can be infinite.
        """
        mixing.check_dense(self.central.size, self.central.size, "The covariance")
        templates = self.templates()
        return templates @ templates.T

    def correlation_matrix(self) -> Array:
        """The correlations of `covariance`. A bin of zero width is correlated with no other."""
        return correlation_of(self.covariance())

    @cached_property
    def implied_total(self) -> Total:
        """The sum of the bins under this joint model.

        It is exact for "full" and `shape_only`. Otherwise it comes from a fixed set of draws,
        and its width is good to about 1% (3% beyond 2000 bins).
        """
        central = float(self.central.sum())
        if self.shape_only:
            return Total(central, central, central)
        if self.correlation == "full":
            low, high = self.yields([[-1.0], [1.0]]).reshape(2, -1).sum(axis=1)
        else:
            rng, size = np.random.default_rng(0), self.central.size
            sums = np.empty(int(np.clip(2e6 // size, 1000, 20000)))
            for some in blocks(sums.size, 1 + 65536 // size):
                sums[some] = self.rvs(sums[some].size, rng).reshape(-1, size).sum(axis=1)
            low, high = np.quantile(sums, [0.5 - ONE_SIGMA / 2, 0.5 + ONE_SIGMA / 2])
        return Total(central, float(low), float(high))

    @cached_property
    def direct_total(self) -> Total | None:
        """The band that the method gives for the summed series, or None if it gives none."""
        return _direct_total(self.band)

    def moved_probability(self, below: float = 0.5) -> Array:
        """The probability in each bin of a content under ``below`` times the central one.

        Keeping yields positive moves all that lies under one half. ``below=0`` gives the
        probability that would have been negative.
        """
        from scipy.special import ndtr

        central, share = self.central.ravel(), finite(below, "below", ())
        z, step = np.zeros(central.size), 8.0
        for _ in range(32):
            step /= 2
            z += np.where(self.response.shift(z) > (share - 1) * central, -step, step)
        return self._shaped(np.where((central > 0) & (z > -7.99), ndtr(z), 0))

    @property
    def notes(self) -> tuple[str, ...]:
        """What the joint model assumes or changes."""
        notes = []
        if not self.band.probabilistic:
            notes.append(
                f"A {self.band.label} band has no probability. Its edges are read as one "
                "standard deviation of a Gaussian, and extended linearly."
            )
        if self.shape_only:
            notes.append("Shape only: the total is fixed, so bins lose their exact distributions.")
        if self.positive and (moved := self.moved_probability().max()) > 1e-3:
            notes.append(
                f"Keeping yields positive moves up to {moved:.1%} of a bin's probability; "
                f"up to {self.moved_probability(0).max():.1%} lay below zero."
            )
        return tuple(notes)

    def describe(self) -> str:
        """The band and the correlation model, in a few words."""
        model = self.correlation
        if self.lengths is not None and self.lengths.size:
            model += f" (length {', '.join(f'{length:.4g}' for length in self.lengths)})"
        return f"{self.band.label} at {self.band.order}, correlation {model}"

    def summary(self) -> Summary:
        """The parameters, and the implied total beside the direct one."""
        names = self.names if len(self.names) < 7 else (*self.names[:3], "...", self.names[-1])
        facts = [
            f"{len(self.names)} parameter{'s' * (len(self.names) > 1)}: {', '.join(names)}",
            f"implied total (68.27%): {self.implied_total}",
            f"direct total (68.27%): {self.direct_total or 'the method gives none'}",
        ]
        remarks = [f"Note: {note}" for note in self.notes]
        return Summary(f"Nuisances of {self.describe()}", facts, remarks=remarks)

    def _checked(self, theta: ArrayLike) -> Array:
        point = np.atleast_1d(finite(theta, "theta"))
        if point.shape[-1] != len(self.suffixes):
            raise MhouError(
                f"theta has shape {point.shape}, but its last axis must run over the "
                f"{len(self.suffixes)} nuisances."
            )
        return point

    def _shaped(self, array: Array) -> Array:
        return array.reshape(array.shape[:-1] + self.central.shape)


def nuisances(
    band: Band,
    *,
    correlation: str | ArrayLike | None = None,
    name: str | None = None,
    shape_only: bool = False,
    length: ArrayLike | None = None,
    positive: bool = True,
) -> Nuisances:
    """Turn a band into nuisance parameters.

    Parameters
    ----------
    band
        Of any method. The edges of a band without probabilities are read as one standard deviation.
    correlation
        "full" moves all bins together and "none" each by itself. "smooth" is a Gaussian kernel
        along the axes. "migration" has a mode for the rate, and modes that follow the known
        corrections and keep the total. "modes" takes the method's own, and is the default where
        it has some. Or a correlation matrix. With several bins there is no other default.
    name
        Nuisances of the same name are the same parameters in a likelihood.
    shape_only
        Whether to renormalise to the central total.
    length
        The correlation length of "smooth" in the unit of the axis, or one for each axis.
        By default a quarter of the axis, on which an end bin then counts as at most as wide as all
        bins between the two ends. An infinite bin always counts so.
    positive
        Whether a content ``c > 0`` shifted by ``s < -c/2`` becomes ``(c/2) exp(1 + 2s/c)``.
        Switch it off for what may change sign, such as an interference term.

    Examples
    --------
    >>> from mhou_hep import Series
    >>> band = Series([[50, 20], [80, 35], [90, 38]], alpha_s=0.118, born_power=1).band("chbar")
    >>> theory = nuisances(band, correlation="full", name="qcd")
    >>> theory.names, theory.yields([1.0]).round(1)
    (('qcd',), array([96.3, 41.2]))
    """
    if not isinstance(band, Band):
        raise MhouError(
            f"Nuisances come from a Band, not from a {type(band).__name__}. "
            'Make one with .band("chbar").'
        )
    shape_only, positive = switch(shape_only, "shape_only"), switch(positive, "positive")
    if not band.central.size:
        raise MhouError("The band has no bins, and so no nuisances.")
    response, size = Response.of(band), band.central.size
    with np.errstate(invalid="ignore"):
        down, up = response.shift(np.array([[-1.0], [1.0]]))
    if (endless := ~np.isfinite(down) | ~np.isfinite(up)).any():
        first = tuple(map(int, np.unravel_index(np.argmax(endless), band.central.shape)))
        raise MhouError(
            f"{band.label} gives no estimate in {endless.sum()} of the bins, first "
            f"{band.series.bin_label(first)}. Leave those out, or add an order."
        )
    if shape_only and not band.central.sum() > 0:
        raise MhouError("shape_only needs a positive total to renormalise to.")
    kind = _kind(band, correlation)
    if length is not None and kind != "smooth":
        raise MhouError(f'length= belongs to correlation="smooth", and this is "{kind}".')
    columns: Array | None
    lengths, labels = None, None
    if kind == "modes":
        if band.modes is None or not len(band.modes):
            raise MhouError(f"A {band.label} band has no modes of its own. Use {_CHOICES}.")
        columns = mixing.unit_rows(band.modes.reshape(len(band.modes), size).T)
        labels = band.used.get("nuisances")
    elif kind == "matrix":
        columns = mixing.factorised(correlation, size)
    elif kind == "full":
        columns = np.ones((size, 1))
    elif kind == "none":
        columns = None
    elif kind == "smooth":
        columns, lengths = mixing.smooth(band.series, length)
    else:
        if (total := _direct_total(band)) is None:
            raise MhouError(f'"migration" needs the band of the total, and {band.label} has none.')
        columns = mixing.migration(band.series, (up - down) / 2, (total.high - total.low) / 2)
        labels = ["rate", *band.series.orders[:0:-1]]
    labels = labels or range(size if columns is None else columns.shape[1])
    return Nuisances(
        band=band,
        correlation=kind,
        name=None if name is None else _checked_name(name),
        shape_only=shape_only,
        positive=positive,
        columns=None if columns is None else frozen(columns),
        suffixes=("",) if kind == "full" else tuple(f"_{label}" for label in labels),
        response=response,
        lengths=lengths,
    )


def correlation_of(covariance: Array) -> Array:
    """The correlation matrix of a covariance, with ones on the whole diagonal."""
    sigma = np.sqrt(covariance.diagonal())
    matrix = divide(covariance, np.outer(sigma, sigma))
    np.fill_diagonal(matrix, 1)
    return matrix


def _kind(band: Band, correlation: Any) -> str:
    if correlation is None:
        if band.modes is not None and len(band.modes):
            return "modes"
        if band.central.size == 1:
            return "full"
        raise MhouError(
            f"{band.label} does not say how its {band.central.size} bins are correlated, and the "
            f"choice changes results. Pass correlation= (--correlation): {_CHOICES}."
        )
    if not isinstance(correlation, str):
        return "matrix"
    if correlation not in CORRELATIONS:
        raise MhouError(f'correlation is "{correlation}". Use {_CHOICES}.')
    return correlation


def _checked_name(name: Any) -> str:
    if not isinstance(name, str) or not name:
        raise MhouError(f"The name of a nuisance must be a text, not {name!r}.")
    return name


def _direct_total(band: Band) -> Total | None:
    bins = tuple(range(-band.central.ndim, 0))
    try:
        if not bins:
            total = band
        elif isinstance(band, PredictionBand):
            total = band.prediction.sum().band(band.estimator)
        else:
            series = summed(band.series, lambda array: array.sum(axis=bins))
            total = band.estimator(series.evolve(edges=None))
        low, high = total.interval(ONE_SIGMA if total.probabilistic else None)
    except MhouError:
        return None
    found = Total(float(total.central), float(low), float(high))
    return found if math.isfinite(found.high - found.low) else None
