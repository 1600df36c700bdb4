"""The known terms of a series, made safe for models that learn from their sizes."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from mhou_hep.core.arrays import Array, Mask
from mhou_hep.core.errors import MhouError
from mhou_hep.core.flags import Flag, Flags
from mhou_hep.core.terms import flat, need_power_series, series_flags, split_terms, term_errors

if TYPE_CHECKING:
    from mhou_hep.core.distribution.posterior import Index
    from mhou_hep.core.series import Series

#: The number of colours. Times alpha_s, it is the natural ratio of successive terms in QCD.
COLOURS = 3
#: A last term below this fraction of the one before it is taken as an accidental zero.
VANISHING = 1e-4
#: Below this fraction it is used, but may have made the band too narrow.
SMALL = 1e-2
#: Corrections to a ratio that are below this fraction of it are rounding.
_ROUNDING = 1e-13


@dataclass(frozen=True, eq=False)
class KnownTerms:
    """Terms shaped (orders, bins), none of them smaller than its Monte Carlo error.

    A ratio that no correction changes, such as a prediction over itself, is exact. It has no
    terms, and so gets no width.
    """

    series: Series
    terms: Array
    #: The terms before they were raised to their errors.
    stated: Array
    #: The order at which each bin starts.
    start: NDArray[np.int8]

    @classmethod
    def of(cls, series: Series, method: str) -> KnownTerms:
        """Check that ``series`` is a power series, and split it."""
        need_power_series(series, method)
        stated, start = split_terms(flat(series.cumulative))
        terms = stated
        if series.errors is not None:
            terms = np.maximum(np.abs(stated), term_errors(series, start))
            np.copysign(terms, stated, out=terms)
            terms *= stated.any(axis=0)
        if series.derived:
            sizes = np.abs(terms)
            alone = (sizes > _ROUNDING * sizes.max(axis=0)).sum(axis=0) == 1
            terms = terms * ~(alone & (start < len(terms) - 1))
        return cls(series, terms, stated, start)

    @cached_property
    def first(self) -> Array:
        """The first term of each bin; zero in an empty one."""
        if not self.start.any():
            return self.terms[0]  # type: ignore[no-any-return]
        return self.terms[self.start, np.arange(self.start.size)]

    @cached_property
    def filled(self) -> Mask:
        """The bins that are not empty."""
        return np.asarray(self.first != 0)

    @cached_property
    def _ending(self) -> tuple[NDArray[np.int8], Mask]:
        sizes = np.abs(self.terms)
        last, before = np.zeros_like(self.start), sizes[0]
        small = np.zeros(self.start.size, dtype=bool)
        for order, size in enumerate(sizes[1:], 1):
            counts, small = size > VANISHING * before, size < SMALL * before
            last[counts], before = order, np.where(counts, size, before)
        return last, small & self.filled

    @cached_property
    def count(self) -> NDArray[np.int8]:
        """The number of terms from a bin's first to its last that does not vanish."""
        return np.where(self.filled, self._ending[0] - self.start + 1, 0).astype(np.int8)

    @property
    def small(self) -> Mask:
        """The bins whose last term is suspiciously small, or vanishes."""
        return self._ending[1]

    def groups(self) -> Iterator[tuple[Index, Array, Array]]:
        """For each length of series: its bins, their first terms, and all terms over the first."""
        for count in np.flatnonzero(np.bincount(self.count)[1:]) + 1:
            bins = np.flatnonzero(self.count == count)
            terms = self.terms[self.start[bins] + np.arange(count)[:, None], bins]
            yield bins, terms[0], terms / terms[0]

    def per_bin(self, compute: Callable[[Array, Array], Array]) -> Array:
        """``compute`` of each of the `groups`, in the shape of the bins; zero in empty ones."""
        found = np.zeros(self.start.size)
        for bins, first, ratios in self.groups():
            found[bins] = compute(first, ratios)
        return found.reshape(self.series.shape)

    def flags(self, *, unknown: Any = False, small: Any = False) -> Flags:
        """The flags of a band, given the flat masks of bins without an estimate or at risk."""
        flags = series_flags(self.series, self.stated, self.start)
        flags |= Flag.MC_NOISE.where((self.terms != self.stated).any(axis=0) & self.filled)
        flags |= Flag.ZERO_WIDTH.where(self.stated.any(axis=0) & ~self.filled)
        flags |= Flag.NO_ESTIMATE.where(unknown) | Flag.SMALL_TERM.where(small)
        return flags.reshape(self.series.shape)

    def small_term_remarks(self) -> list[str]:
        """What became of small last terms in a model that learns a rate from them."""
        return remark(
            self.small,
            f"the last term is below {SMALL:.0%} of the one before, so the band may be too narrow. "
            f"Below {VANISHING:.2%} the term is left out, and the band is that of the order before",
        )


def remark(bins: Mask, text: str) -> list[str]:
    """A sentence on the bins where something holds, if there are any."""
    count = int(np.count_nonzero(bins))
    if bins.size == 1:
        return [f"{text[0].upper()}{text[1:]}."] * count
    return [f"In {count} of {bins.size} bins {text}."] if count else []


def born_powers(series: Series, method: str) -> Any:
    """The power of the coupling at LO: one number, or one for each flat bin of a ratio."""
    power = series.coupling.need_born_power(method)
    return power if series.power_shift is None else power + series.power_shift.ravel().astype(int)


def counts_zeroth(series: Series) -> bool:
    """Whether a term without any power of the coupling tells the size of the later ones."""
    return series.hadronic and not series.derived


def width_flags(series: Series, width: Array, terms: Array, start: NDArray[np.int8]) -> Flags:
    """`series_flags`, and those of a flat ``width`` that is infinite or zero."""
    flags = series_flags(series, terms, start) | Flag.NO_ESTIMATE.where(np.isinf(width))
    return flags | Flag.ZERO_WIDTH.where((width == 0) & terms.any(axis=0))


def bin_edges(series: Series, method: str) -> tuple[Array | None, ...]:
    """The edges along each axis, or an error that says how to supply them."""
    if series.edges is None and series.shape:
        raise MhouError(
            f"{method} looks across bins and needs their edges. Pass edges=[...] to Series."
        )
    if any(e is not None and not np.isfinite(e[[0, -1]]).all() for e in series.edges or ()):
        raise MhouError(
            f"{method} needs the place of each bin, and one reaches to infinity. "
            "Give that bin a finite edge, or slice it off."
        )
    return series.edges or ()
