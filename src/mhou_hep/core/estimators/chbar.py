"""The Cacciari-Houdeau model and its modification CH-bar (arXiv:1409.5036, section 2)."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import partial
from numbers import Real
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np

from mhou_hep.core.arrays import Array, blocks, finite
from mhou_hep.core.band import Band
from mhou_hep.core.distribution import Plateau
from mhou_hep.core.errors import MhouError
from mhou_hep.core.flags import Flag, Flags
from mhou_hep.core.options import check_choice, switch
from mhou_hep.core.terms import flat, need_power_series, split_terms, term_errors

from .base import REMAINDERS, Estimator, Remainder
from .known import born_powers, counts_zeroth, width_flags

if TYPE_CHECKING:
    from mhou_hep.core.series import Series

LAM_RANGE = (0.01, 100)


@dataclass(frozen=True, kw_only=True)
class CHBar(Estimator):
    """CH-bar: the next term is bounded like the known ones, up to a factorial growth.

    With terms ``t_n`` known up to the power ``k`` of the coupling, the plateau of the posterior
    has the half-width ``max_n |t_n| (alpha_s / lam)^(k+1-n) k! / (n-1)!`` (eq. 2.15). A term with
    ``n = 0`` counts only in a hadronic series that is no ratio, with ``(n-1)!`` taken as 1.

    Parameters
    ----------
    lam
        The expansion parameter is ``alpha_s / lam``. By default 0.6 for a hadronic series and
        1 otherwise, as the paper's survey found. A pair (low, high) is a prior, flat in
        ``ln lam``, which each bin updates with its known terms, as far as they stand out from
        their Monte Carlo errors. "learn" is the prior from half to twice the default.
        All values must lie between 0.01 and 100.
    remainder
        "first" takes the first missing term for the whole remainder, as the paper does. "sum"
        adds the later ones, up to the smallest term of the asymptotic series or six in all.
    mc_errors
        Whether to average the posterior over the Monte Carlo errors of the known terms. The
        band remains that of the missing orders: the error of the central value is not added.

    Examples
    --------
    >>> from mhou_hep import Series
    >>> higgs = Series([5.6, 13.3, 18.37], alpha_s=0.115, born_power=2)
    >>> for method in CHBar(), CHBar(lam="learn"), CHBar(remainder="sum"):
    ...     print(f"{higgs.band(method).interval(0.68)[1] - 18.37:.1f}")
    3.5
    5.4
    4.5
    """

    name: ClassVar[str] = "chbar"
    title: ClassVar[str] = "CH-bar"
    references: ClassVar[tuple[str, ...]] = ("arXiv:1409.5036", "arXiv:1105.5152")

    lam: float | tuple[float, float] | Literal["learn"] | None = None
    remainder: Remainder = "first"
    mc_errors: bool = False

    def __post_init__(self) -> None:
        if self.lam is not None:
            object.__setattr__(self, "lam", _checked_lam(self.lam))
        check_choice("remainder", self.remainder, REMAINDERS)
        switch(self.mc_errors, "mc_errors")

    def __call__(self, series: Series) -> Band:
        lam, prior = self._lam_and_prior(series)
        expansion = Expansion.of(series, self.title, lam=lam, factorial=True)
        if prior is None and self.remainder == "first" and not self.mc_errors:
            return expansion.band(self, f"{self.title} (lam = {lam:g})" if self.lam else "")
        return self._with_options(expansion, prior)

    def learnt_lam(self, series: Series) -> Array:
        """What each bin makes of ``lam``: the geometric mean of its posterior."""
        from .chbar_options import learnt_lam

        lam, prior = self._lam_and_prior(series)
        if prior is None:
            raise MhouError(f'lam is fixed at {lam:g}. Give a prior: lam="learn" or (low, high).')
        return learnt_lam(Expansion.of(series, self.title, lam=lam, factorial=True), prior)

    def _lam_and_prior(self, series: Series) -> tuple[float, tuple[float, float] | None]:
        usual = 0.6 if series.hadronic else 1.0
        if isinstance(self.lam, tuple):
            return math.sqrt(math.prod(self.lam)), self.lam
        if isinstance(self.lam, str):
            return usual, (usual / 2, usual * 2)
        return self.lam or usual, None

    def _with_options(self, expansion: Expansion, prior: tuple[float, float] | None) -> Band:
        from .chbar_options import widened

        if self.mc_errors and expansion.series.errors is None:
            raise MhouError(
                "mc_errors needs Monte Carlo errors, and the input has none. "
                "Pass errors= (--errors), or leave the option out."
            )
        band, summed = expansion.band(self), self.remainder == "sum"
        assert isinstance(band.distribution, Plateau)
        mixture = widened(
            expansion, band.distribution, prior=prior, summed=summed, noisy=self.mc_errors
        )
        lam = "lam learnt" if prior else f"lam = {expansion.lam:g}"
        options = {lam: self.lam, "summed": summed, "MC errors": self.mc_errors}
        return replace(
            band,
            distribution=mixture,
            find_flags=partial(_flags_at, expansion, (expansion.lam, *(prior or ()))),
            used={**band.used, "lam": prior or expansion.lam},
            caption=f"{self.title} ({', '.join(name for name, on in options.items() if on)})",
        )


def _flags_at(expansion: Expansion, lams: tuple[float, ...]) -> Flags:
    """The flags at any of these values: which term sets the width depends on lam."""
    each = [replace(expansion, lam=lam) for lam in lams]
    return np.asarray(np.bitwise_or.reduce([one.flags(one.plateau().width) for one in each]))


def _checked_lam(lam: Any) -> Any:
    if isinstance(lam, str) and lam == "learn":
        return lam
    if not isinstance(lam, str | bool):
        values = finite(lam, "lam")
        if np.all((values >= LAM_RANGE[0]) & (values <= LAM_RANGE[1])):
            if values.shape == ():
                return lam if isinstance(lam, Real) else float(values)
            if values.shape == (2,) and values[0] < values[1]:
                return tuple(values.tolist())
    raise MhouError(
        f'lam is {lam!r}. Give a number such as 0.6, "learn", or the range (low, high) of a '
        f"prior. The numbers must lie between {LAM_RANGE[0]:g} and {LAM_RANGE[1]:g}."
    )


@dataclass(frozen=True)
class CH(Estimator):
    """The original model (eq. 2.8): `CHBar` without the factorials and with ``lam = 1``."""

    name: ClassVar[str] = "ch"
    title: ClassVar[str] = "CH"
    references: ClassVar[tuple[str, ...]] = ("arXiv:1105.5152",)

    def __call__(self, series: Series) -> Band:
        return Expansion.of(series, self.title, lam=1.0, factorial=False).band(self)


@dataclass(frozen=True)
class Expansion:
    """A series as the model reads it. ``alpha_s`` and ``power`` are numbers or flat arrays."""

    series: Series
    alpha_s: Any
    power: Any
    lam: float
    factorial: bool

    @classmethod
    def of(cls, series: Series, method: str, *, lam: float, factorial: bool) -> Expansion:
        """Check that the model applies to ``series``."""
        need_power_series(series, method)
        alpha_s = series.coupling.need_alpha_s(method)
        if (power := series.coupling.need_born_power(method)) < 0:
            raise MhouError(
                f"{method} has no meaning for a ratio that starts at alpha_s^{power}. "
                "Divide the other way round."
            )
        per_bin = np.ravel(alpha_s) if isinstance(alpha_s, np.ndarray) else alpha_s
        return cls(series, per_bin, born_powers(series, method), lam, factorial)

    def bound(self, terms: Array, bins: slice = slice(None)) -> Array:
        """The largest counted term, each grown to the first missing order. Overwrites ``terms``."""
        alpha_s, power = (x[bins] if np.ndim(x) else x for x in (self.alpha_s, self.power))
        sizes = np.abs(terms, out=terms)
        width: Array = sizes[0]
        for order, size in enumerate(sizes):
            n = power + order
            if not counts_zeroth(self.series):
                size *= n > 0
            if order:
                np.maximum(width, size, out=width)
            width *= alpha_s / self.lam * (np.maximum(n, 1) if self.factorial else 1)
        return width

    def growth(self) -> Array:
        """The factor by which `bound` grows each order, shaped (orders, bins or 1); 0 if unused."""
        bins = np.broadcast(self.alpha_s, self.power).size
        return self.bound(np.eye(len(self.series.orders))[:, :, None] * np.ones(bins))

    def grown(self) -> Array:
        """The sizes of the terms, each grown to the first missing order; shaped (orders, bins)."""
        return np.abs(split_terms(flat(self.series.cumulative))[0]) * self.growth()

    def plateau(self) -> Plateau:
        """The posterior of the first missing term."""
        series, cumulative = self.series, flat(self.series.cumulative)
        orders, size = cumulative.shape
        width, start = np.empty(size), np.empty(size, dtype=np.int8)
        for bins in blocks(size):
            terms, start[bins] = split_terms(cumulative[:, bins])
            width[bins] = self.bound(terms, bins)
        first: Any = start if start.any() else 0
        count = orders - first
        if not counts_zeroth(self.series):
            leading = self.power + first
            count = np.where(leading < 0, 0, count - (leading == 0))
            unknown = (count == 0) & cumulative.any(axis=0)
            if size and unknown.all():
                raise MhouError(
                    "No estimate exists: the only term has no power of alpha_s, and such a term "
                    "counts only in a hadronic cross section. Add the next order."
                )
            width[unknown] = np.inf
            count = np.maximum(count, 1)
        count = count.reshape(series.shape) if np.ndim(count) else int(count)
        return Plateau(width.reshape(series.shape), count)

    def flags(self, width: Array) -> Flags:
        """The flags of each bin, given the half-width of its plateau."""
        series, width = self.series, width.ravel()
        terms, start = split_terms(flat(series.cumulative))
        flags = width_flags(series, width, terms, start)
        if series.errors is not None:
            flags |= Flag.MC_NOISE.where(self.bound(term_errors(series, start)) > width)
        return flags.reshape(series.shape)

    def band(self, estimator: Estimator, caption: str = "") -> Band:
        """The band of the paper."""
        series, plateau = self.series, self.plateau()
        return Band(
            series=series,
            estimator=estimator,
            distribution=plateau,
            used={
                "lam": self.lam,
                "alpha_s": series.alpha_s,
                "born_power": series.born_power,
                "hadronic": series.hadronic,
            },
            caption=caption,
            find_flags=partial(self.flags, plateau.width),
        )
