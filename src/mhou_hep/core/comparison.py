"""Many methods on one series, side by side."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from .arrays import Array, Mask
from .band import LEVELS, Band, as_levels, tabulate
from .display import SHOWN_ROWS, Displayed, Summary
from .errors import MhouError, UnknownName
from .estimators import Estimator, as_estimator, general_methods
from .flags import Flag
from .options import as_list
from .orders import order_index
from .series import Series


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Comparison(Displayed, Mapping[str, Band]):
    """The bands of several methods by their labels. Made by `compare_methods`."""

    #: The series or prediction, up to the order of the bands.
    series: Series
    bands: Mapping[str, Band]
    #: The methods that do not apply, each with the reason.
    skipped: Mapping[str, str]
    #: The name and the values of the next order, if it is known.
    following: tuple[str, Array] | None = None

    def __getitem__(self, key: str) -> Band:
        """A band by its label, or by the name of its method if that was used once."""
        by_name = [band for band in self.bands.values() if band.method == key]
        if key not in self.bands and len(by_name) != 1:
            raise UnknownName(f'There is no single band "{key}". There are: {", ".join(self)}.')
        return self.bands[key] if key in self.bands else by_name[0]

    def __iter__(self) -> Iterator[str]:
        return iter(self.bands)

    def __len__(self) -> int:
        return len(self.bands)

    def summary(self, levels: Sequence[float] = LEVELS) -> Summary:
        """One row for each method: the median relative interval, and how often it held."""
        central, levels = self.series.cumulative[-1], as_levels(levels)
        filled = central != 0
        rows = []
        for label, band in self.bands.items():
            usable = filled & ~band.flagged(Flag.NO_ESTIMATE)
            intervals = list(band.intervals(levels).values())
            cells = [_relative(central, *ends, usable) for ends in intervals]
            cells += [""] * (len(levels) - len(cells))
            if self.following:
                truth = self.following[1]
                held = [np.sum(usable & (lo <= truth) & (truth <= hi)) for lo, hi in intervals]
                words = (str(n) if filled.size > 1 else "yes" if n else "no" for n in held)
                total = f" of {usable.sum()}" if filled.size > 1 else ""
                cells.append(", ".join(words) + total if usable.any() else "")
            flags = band.flag_summary().removesuffix(f" of {filled.size} bins")
            flags = flags.replace(" in 1", "") if filled.size == 1 else flags
            rows.append([label, *cells, flags])
        header = ["method", *(f"{100 * level:g}%" for level in levels)]
        header += [f"holds {self.following[0]}"] if self.following else []
        facts = list(self.series.coupling.describe())
        facts.append(
            f"Ends of each band in percent: the median over the {filled.sum()} filled bins."
            if filled.size > 1
            else f"Ends of each band in percent of {central.item():.6g}."
        )
        remarks = [
            f"{label}: no probability, so the band stands in the first column."
            for label, band in self.bands.items()
            if not band.probabilistic
        ]
        notes = (note for band in self.bands.values() for note in band.notes)
        remarks += [f"Note: {note}" for note in dict.fromkeys(notes)]
        remarks += [f"Left out {name}: {why}" for name, why in self.skipped.items()]
        return Summary(self.title, facts, [*header, "flags"], rows, remarks)

    def by_bin(
        self, levels: Sequence[float] = LEVELS[:1], *, most: int | None = SHOWN_ROWS
    ) -> Summary:
        """One row for each of the first ``most`` bins, with a column for each method and level."""
        bands, levels = list(self.values()), as_levels(levels)
        return tabulate(bands, self.title, self.series, levels=levels, most=most)

    @property
    def title(self) -> str:
        """What was compared."""
        name = getattr(self.series, "title", "")
        return f"{name}{': methods' if name else 'Methods'} compared at {self.series.orders[-1]}"


def compare_methods(
    series: Series,
    methods: Sequence[str | Estimator] | None = None,
    *,
    order: str | None = None,
) -> Comparison:
    """Apply several methods to one series or prediction.

    Parameters
    ----------
    methods
        Names or estimators. By default all that need no further input, those of plugins too;
        the ones that do not apply to this series are then left out, with their reasons.
    order
        The order of the bands; by default the highest. With a lower one, the table and the plot
        also show whether the next order falls within each band.

    Examples
    --------
    >>> found = compare_methods(Series([5.6, 13.3, 18.37], alpha_s=0.115, born_power=2))
    >>> print(f"{found['geometric'].interval()[1]:.1f}", "scale" in found.skipped)
    21.0 True
    """
    if not isinstance(series, Series):
        raise MhouError('compare_methods takes one series or prediction, such as run["y34"].')
    used = series.up_to(order)
    bands: dict[str, Band] = {}
    skipped: dict[str, str] = {}
    for estimator in general_methods() if methods is None else map(as_estimator, as_list(methods)):
        try:
            band = used.band(estimator)
        except MhouError as error:
            if methods is not None:
                raise
            skipped[estimator.name] = reason(error, series)
            continue
        repeats = sum(other.label == band.label for other in bands.values())
        bands[f"{band.label} ({repeats + 1})" if repeats else band.label] = band
    if not bands:
        why = next(iter(skipped.values()), "the list of methods is empty.")
        raise MhouError(f"No method applies: {why}")
    following, count = None, len(used.orders)
    if count < len(series.orders) and order_index(series.orders[count]) is not None:
        following = series.orders[count], series.cumulative[count]
    return Comparison(series=used, bands=bands, skipped=skipped, following=following)


def reason(error: MhouError, series: Series) -> str:
    """Why a method refused ``series``, without the name that a prediction puts in front."""
    return str(error).removeprefix(f'"{getattr(series, "name", "")}": ')


def _relative(central: Array, low: Array, high: Array, usable: Mask) -> str:
    if not usable.any():
        return "no estimate"
    size = np.abs(central[usable])
    down, up = (100 * np.median((end - central)[usable] / size) for end in (low, high))
    return f"{down:+.3g} {up:+.3g}"
