"""What a likelihood is built from: samples, and the contents that they hold."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, Protocol, TypeGuard

import numpy as np

from mhou_hep.core.arrays import Array, finite
from mhou_hep.core.band import Band
from mhou_hep.core.errors import MhouError
from mhou_hep.core.series import Series
from mhou_hep.histograms import Bins, Prediction, PredictionBand
from mhou_hep.histograms import axes as ax

from ..theory.nuisance import Nuisances


class Rate(Protocol):
    """Yields that depend on free parameters: the sum of ``weights(values) * components``.

    It may also have ``starts``, shaped (points, parameters): values from which to search for the
    best fit, of which the first is the nominal point (by default zero). And ``kept``, a mask of
    the bins that the likelihood may use.
    """

    @property
    def names(self) -> tuple[str, ...]:
        """The free parameters."""

    @property
    def components(self) -> Iterable[Any]:
        """Histograms, arrays, or bands and `Nuisances`, which bring their nuisances along."""

    def weights(self, values: Array) -> tuple[Array, Array]:
        """The weights at ``values``, which are shaped (points, parameters), and their Jacobian.

        They are shaped (points, components) and (points, components, parameters).
        """


def is_rate(given: Any) -> TypeGuard[Rate]:
    """Whether an object follows `Rate`. Asking the protocol itself is a hundred times slower."""
    return all(hasattr(given, member) for member in ("weights", "names", "components"))


@dataclass(frozen=True)
class Scaled:
    """The simplest `Rate`: one component times one parameter."""

    names: tuple[str]
    components: tuple[Any]
    starts = ((1.0,),)

    def weights(self, values: Array) -> tuple[Array, Array]:
        return values, np.ones((len(values), 1, 1))


@dataclass(frozen=True, eq=False)
class Sample:
    """One process, with its experimental uncertainties. They follow HistFactory and pyhf.

    Nuisances and factors of the same name are one parameter, in all samples and channels.

    Parameters
    ----------
    contents
        A histogram, an array, a `Band`, `Nuisances` or a `Rate`.
    name
        What tables, and nuisances without a name of their own, call it.
    correlation
        For a band, in place of the likelihood's. See `nuisances`.
    factor
        The name of a free normalisation. That of a signal is "mu" by default.
    norm
        Normalisation uncertainties by name: the factors ``(down, up)`` at one standard deviation,
        or a relative error ``x`` for ``(1 / (1 + x), 1 + x)``.
    shapes
        Templates by name: the whole contents ``(down, up)`` at one standard deviation.
    mc_errors
        Whether the Monte Carlo errors of the contents count, or those errors themselves. The
        samples of a channel share one Gaussian factor per bin.
    """

    contents: Any
    _: KW_ONLY
    name: str | None = None
    correlation: Any = None
    factor: str | None = None
    norm: Mapping[str, Any] = field(default_factory=dict)
    shapes: Mapping[str, Any] = field(default_factory=dict)
    mc_errors: Any = False

    def __post_init__(self) -> None:
        for option in ("norm", "shapes"):
            given = getattr(self, option)
            if not isinstance(given, Mapping) or not all(isinstance(key, str) for key in given):
                raise MhouError(f'{option} must map names to variations: {{"name": (down, up)}}.')
        if not isinstance(self.name, str | None):
            raise MhouError(f"The name of a sample must be a text, not {self.name!r}.")
        if not isinstance(self.factor, str | None):
            raise MhouError(f"factor is the name of a free parameter, not {self.factor!r}.")
        if is_rate(self.contents) and (self.factor or self.shapes or self.mc_errors is not False):
            raise MhouError(
                f"A {type(self.contents).__name__} has its own parameters and several components, "
                "so it takes norm=, but no factor=, shapes= or mc_errors=."
            )

    def norm_factors(self) -> Array:
        """The factors down and up, shaped (2, nuisances)."""
        pairs = np.empty((2, len(self.norm)))
        for i, (name, given) in enumerate(self.norm.items()):
            pair = finite(given, f'norm "{name}"')
            if pair.shape == () and abs(pair) < 1:
                pair = np.array([1 / (1 + pair), 1 + pair])
            if pair.shape != (2,) or np.any(pair < 0.05) or np.any(pair > 20):
                raise MhouError(
                    f'norm "{name}" is {given}. Give a relative error below 1, such as 0.02, or '
                    "the factors (down, up) between 0.05 and 20, such as (0.98, 1.02)."
                )
            pairs[:, i] = pair
        return pairs


@dataclass(frozen=True, eq=False)
class Contents:
    """The visible bins of anything that can stand for a sample or for data."""

    values: Array
    errors: Array | None = None
    axes: tuple[ax.Axis, ...] | None = None
    unit: str | None = None
    derived: str | None = None

    @classmethod
    def of(cls, given: Any, what: str) -> Contents:
        """From a histogram, an array, a series, a band or its nuisances."""
        source = given.band if isinstance(given, Nuisances) else given
        if isinstance(source, Band):
            source = source.prediction if isinstance(source, PredictionBand) else source.series
        if isinstance(source, Series):
            errors = None if source.errors is None else source.errors[-1]
            if isinstance(source, Prediction):
                axes = ax.without_flow(source.axes)
                return cls(source.values(), errors, axes, source.unit, source.derived)
            return cls(source.values(), errors, derived=source.derived)
        if not hasattr(source, "axes"):
            return cls(finite(source, what))
        try:
            bins = Bins.of(source).visible()
        except MhouError as error:
            raise MhouError(f"{what}: {error}") from None
        return cls(bins.values, bins.errors, bins.axes)

    def check_bins(self, data: Contents, what: str) -> None:
        """Refuse other bins than those of ``data``."""
        mine, theirs = self.values.shape, data.values.shape
        difference = ax.mismatch(self.axes, data.axes) if self.axes and data.axes else None
        if not difference and mine != theirs and not self.values.size == data.values.size == 1:
            difference = f"the shape {mine} against {theirs}"
        if difference:
            raise MhouError(
                f"{what} has other bins than the data: {difference}. Rebin to common edges."
            )

    def bin_label(self, position: int) -> str:
        """The name of a bin that is given by its flat position."""
        index = tuple(map(int, np.unravel_index(position, self.values.shape)))
        if self.axes:
            return ax.format_bin(self.axes, index)
        return ", ".join(map(str, index)) or "0"


def listed(given: Any, role: str) -> list[tuple[str, Sample]]:
    """The labelled samples in one sample, a list of samples, or a mapping from names to them."""
    if given is None:
        return []
    if isinstance(given, Mapping):
        pairs = [(str(name), item) for name, item in given.items()]
    elif isinstance(given, list | tuple) and any(map(_is_sample, given)):
        pairs = [(f"{role}{i}", item) for i, item in enumerate(given, 1)]
    else:
        pairs = [] if isinstance(given, list | tuple) and not given else [(role, given)]
    samples = [item if isinstance(item, Sample) else Sample(item) for _, item in pairs]
    return [(s.name or label, s) for (label, _), s in zip(pairs, samples, strict=True)]


def _is_sample(item: Any) -> bool:
    """Whether an entry of a list is a sample, and not a number or a row of a nested list."""
    if isinstance(item, np.ndarray):
        return item.ndim > 0
    return not isinstance(item, list | tuple | int | float | np.number)


def with_strength(signals: list[tuple[str, Sample]]) -> list[tuple[str, Sample]]:
    """Signals times "mu", unless they have parameters of their own."""
    return [
        (label, s if s.factor or is_rate(s.contents) else replace(s, factor="mu"))
        for label, s in signals
    ]
