"""Plots of one number: its intervals order by order, and its posterior."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from mhou_hep.core import Band, Estimator, Flag, MhouError, Series, as_estimator
from mhou_hep.core.band import LEVELS, as_levels
from mhou_hep.core.options import as_list
from mhou_hep.survey.comparisons import bands_by_order

from .style import COLOURS, axes_or_new, plain

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def _need_one_number(series: Series) -> None:
    if math.prod(series.shape) != 1:
        raise MhouError(
            f"This plot shows one number, and the input has bins of shape {series.shape}. "
            "Pick one, as in prediction[3], or take prediction.sum()."
        )


def _limits(band: Band, level: float | None) -> list[float]:
    return [side.item() for side in band.interval(level)]


def _bars(
    found: Sequence[dict[str, Band]], orders: list[str], levels: Sequence[float]
) -> dict[tuple[int, int, str], list[list[float]]]:
    """Rows of (x, low, high) for each method, rank of the level, and label."""
    bars: dict[tuple[int, int, str], list[list[float]]] = {}
    for i, bands in enumerate(found):
        offset = min(0.16, 0.6 / len(found)) * (i - (len(found) - 1) / 2)
        for band in (band for order, band in bands.items() if order in orders):
            for rank, level in enumerate(band.intervals(levels)):
                label = band.label if level is None else f"{band.label} {100 * level:g}%"
                row = [orders.index(band.order) + offset, *_limits(band, level)]
                bars.setdefault((i, rank, label), []).append(row)
    return bars


def plot_intervals(
    series: Series,
    methods: str | Estimator | Sequence[str | Estimator] | None = None,
    *,
    levels: Sequence[float] = LEVELS,
    ax: Axes | None = None,
) -> Axes:
    """The intervals of several methods side by side, at each order (figure 4.1 of the paper).

    A dotted line carries each order back to the intervals that were to hold it. An interval that
    is cut short ends in an arrow. By default the methods are CH-bar and, if the series has
    variations, "scale".
    """
    _need_one_number(series)
    if methods is None:
        methods = ["chbar", "scale"] if series.variations else ["chbar"]
    listed, levels = as_list(methods), sorted(as_levels(levels))
    found = [bands_by_order(series, as_estimator(method))[0] for method in listed]
    wide = {o for bands in found for o, band in bands.items() if not band.flagged(Flag.ZERO_WIDTH)}
    orders = [order for order in series.orders if order in wide or not wide]
    bars = _bars(found, orders, levels)
    # With one known term, the outer intervals are so wide that they would dwarf all others.
    framed = [
        _limits(band, level)
        for bands in found
        for order, band in bands.items()
        if order in orders and not band.flagged(Flag.NO_ESTIMATE)
        for rank, level in enumerate(band.intervals(levels))
        if rank == 0 or order != orders[0] or len(orders) == 1
    ]
    seen = np.append(framed, [series.values(order) for order in orders])
    margin = 0.2 * (np.ptp(seen) or abs(seen[0]))
    frame = seen.min() - margin, seen.max() + margin
    ax = axes_or_new(ax)
    for (i, rank, label), rows in bars.items():
        x, *sides = np.transpose(rows)
        colour, cut = COLOURS[i % len(COLOURS)], np.clip(sides, *frame)
        ax.vlines(x, *cut, color=colour, linewidth=6 / (1 + 3 * rank), label=plain(label))
        for side, end, arrow in zip(sides, cut, "v^", strict=True):
            ax.plot(x[side != end], end[side != end], arrow, color=colour, markersize=5)
    place, central = np.arange(len(orders)), [series.values(order).item() for order in orders]
    ax.hlines(central, place - 0.35, place + 0.35, color="k", linewidth=1, label="central value")
    if len(orders) > 1:
        reach = place[:-1] - 0.35, place[1:] - 0.35
        ax.hlines(central[1:], *reach, color="0.4", linestyle=":", linewidth=1, label="next order")
    ax.set_xticks(place, orders)
    ax.set_xticks([], minor=True)
    ax.set(xlim=(-0.5, len(orders) - 0.5), ylabel=plain(getattr(series, "title", "") or "value"))

    legend = ax.legend(frameon=False, fontsize="small", loc="upper center", ncols=2)
    if ax.get_yscale() == "linear":  # Make room for the legend.
        low, high = ax.get_ylim()
        ax.set_ylim(low, high + (high - low) * 0.085 * math.ceil(len(legend.get_texts()) / 2))
    return ax


def plot_posterior(
    band: Band,
    *,
    scale: Band | None = None,
    levels: Sequence[float] = LEVELS,
    ax: Axes | None = None,
) -> Axes:
    """The density of the missing orders, with its credible regions (figure 4.2 of the paper).

    The limits of a ``scale`` band are drawn as vertical lines.
    """
    _need_one_number(band.series)
    central = band.central.item()
    regions = {level: _limits(band, level) for level in sorted(as_levels(levels), reverse=True)}
    ends = [*regions.values(), _limits(band, 0.9)]
    if not 0 < np.ptp(ends) < math.inf:
        raise MhouError(f"The band has no density to draw. Its flags: {band.flag_summary()}.")
    if scale is not None:
        _need_one_number(scale.series)
        ends.append(_limits(scale, None))
    ax, margin = axes_or_new(ax), 0.2 * np.ptp(ends)

    def curve(low: float, high: float) -> tuple[np.ndarray, np.ndarray]:
        x = np.linspace(low, high, 801)
        return x - central, band.pdf(x.reshape(-1, *band.series.shape)).ravel()

    shift, density = curve(np.min(ends) - margin, np.max(ends) + margin)
    ax.plot(shift, density, color=COLOURS[0], label=plain(band.label))
    for rank, (level, limits) in enumerate(regions.items(), 1):
        shade = 0.55 * (rank / len(regions)) ** 1.5
        ax.fill_between(
            *curve(*limits), color=COLOURS[0], alpha=shade, lw=0, label=f"{100 * level:g}%"
        )
    top = density[np.isfinite(density)].max()
    if scale is not None:
        sides = np.subtract(ends[-1], central)
        ax.vlines(sides, 0, 1.05 * top, color=COLOURS[1], label=plain(scale.label))
    ax.set(xlim=(shift[0], shift[-1]), ylim=(0, 1.4 * top), ylabel="probability density")
    ax.set_xlabel(f"shift from {band.order}")
    ax.locator_params(axis="x", nbins=5)
    ax.legend(frameon=False, fontsize="small", loc="upper center", ncols=2)
    return ax
