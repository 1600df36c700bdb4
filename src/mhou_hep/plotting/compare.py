"""The plot of a comparison of methods."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from mhou_hep.core.arrays import Array
from mhou_hep.core.band import LEVELS, Band, as_levels
from mhou_hep.core.comparison import Comparison
from mhou_hep.core.errors import MhouError
from mhou_hep.core.flags import Flag
from mhou_hep.core.series import Series
from mhou_hep.histograms.prediction import Prediction

from . import style

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure, SubFigure

_BAND, _NEXT = style.COLOURS[:2]


def plot_comparison(
    comparison: Comparison,
    *,
    levels: Sequence[float] = LEVELS,
    ax: Axes | Sequence[Axes] | None = None,
) -> Figure | SubFigure:
    """Draw the bands of `compare_methods`, with the next order where that is known.

    A single number gets one bar for each method, on one set of axes. Several bins get a panel
    for each method, as ratios to the central value: ``ax`` then holds one set of axes for each.
    Bins on more than one axis are laid out in a row.
    """
    single, count = math.prod(comparison.series.shape) == 1, len(comparison)
    given = [] if ax is None else style.panels(ax, np.size(np.array(ax, dtype=object)), "ax")
    if ax is not None and len(given) < (1 if single else count):
        raise MhouError(f"ax needs one set of axes for each of the {count} methods.")
    levels = sorted(as_levels(levels))
    with style.look():
        axes = given or ([_new_bars(count)] if single else _new_panels(count))
        if single:
            _draw_bars(comparison, levels, axes[0])
        else:
            _draw_panels(comparison, levels, axes[:count])
        figure: Figure | SubFigure = axes[0].figure
        found = (zip(*a.get_legend_handles_labels(), strict=True) for a in axes[:count])
        legend = {label: handle for pairs in found for handle, label in pairs}
        if given:
            axes[0].legend(legend.values(), legend)
        else:
            figure.legend(
                legend.values(), legend, loc="outside lower center", ncols=7 if count > 4 else 4
            )
            figure.suptitle(style.plain(comparison.title), fontsize="medium")
    return figure


def _new_bars(count: int) -> Axes:
    return style.new_figure(7.5, 1.5 + 0.3 * count).add_subplot()


def _new_panels(count: int) -> list[Axes]:
    columns = min(count, 2 if count == 4 else 3)
    rows = math.ceil(count / columns)
    figure = style.new_figure(max(3.2 * columns, 6), 1.1 + 1.7 * rows)
    axes = list(figure.subplots(rows, columns, sharex=True, sharey=True, squeeze=False).flat)
    for spare in axes[count:]:
        spare.remove()
    for ax in axes[max(count - columns, 0) : count]:
        ax.tick_params(labelbottom=True)
    return axes[:count]


def _shades(band: Band, levels: Sequence[float]) -> list[tuple[Array, Array, dict[str, Any]]]:
    """The flat limits at each level, and how to draw them."""
    shades = []
    for level, (low, high) in band.intervals(levels).items():
        look: dict[str, Any] = {"facecolor": "none", "edgecolor": _BAND, "linewidth": 0.8}
        look |= {"hatch": "////", "label": "no probability"}
        if level is not None:
            alpha = 0.45 if level == levels[0] else 0.2
            look = {"color": _BAND, "alpha": alpha, "linewidth": 0, "label": f"{100 * level:g}%"}
        shades.append((np.ravel(low), np.ravel(high), look))
    return shades


def _view(comparison: Comparison, levels: Sequence[float], unit: Array) -> tuple[float, float]:
    """A range, in ``unit``, for the usual bands: the widest and the noisiest run off it."""
    central = np.ravel(comparison.series.cumulative[-1])
    ends = [[central, np.ravel(comparison.following[1]) if comparison.following else central]]
    for band in comparison.values():
        low, high, _ = _shades(band, levels)[-1]
        usable = ~band.flagged(Flag.NO_ESTIMATE).ravel()
        ends.append([np.where(usable, end, np.nan) for end in (low, high)])
    shown = (row[np.isfinite(row)] for row in style.relative(np.array(ends), unit))
    ranges = [np.quantile(row, [0.1, 0.9], method="nearest") for row in shown if row.size]
    lows, highs = np.transpose(ranges or [np.array([0, 2])])
    bottom = min(np.quantile(lows, 0.15, method="lower"), lows[0])
    top = max(np.quantile(highs, 0.85, method="higher"), highs[0])
    margin = 0.1 * ((top - bottom) or abs(top) or 1)
    return float(bottom - margin), float(top + margin)


def _draw_bars(comparison: Comparison, levels: Sequence[float], ax: Axes) -> None:
    series, labels = comparison.series, []
    left, right = _view(comparison, levels, np.ones(1))
    for row, (label, band) in enumerate(comparison.items()):
        flags = Flag(band.flags.item())
        labels.append(style.plain(label))
        beside: Any = {"transform": ax.get_yaxis_transform(), "va": "center", "size": "small"}
        ax.text(1.02, row, flags.label, **beside)
        if flags & Flag.NO_ESTIMATE:
            continue
        for low, high, look in _shades(band, levels):
            ax.barh(row, high - low, 0.6, low, **look)
    ax.axvline(series.cumulative[-1].item(), color="black", lw=0.9, label=series.orders[-1])
    if comparison.following:
        ax.axvline(comparison.following[1].item(), color=_NEXT, label=comparison.following[0])
    ax.set_yticks(range(len(labels)), labels)
    ax.locator_params(axis="x", nbins=5)
    ax.tick_params(axis="y", which="both", left=False, right=False)
    named = isinstance(series, Prediction) and style.content_label(series, density=False)
    ax.set(xlim=(left, right), ylim=(len(labels) - 0.4, -0.6), xlabel=named or "value")


def _draw_panels(comparison: Comparison, levels: Sequence[float], axes: Sequence[Axes]) -> None:
    series = comparison.series
    central = series.cumulative[-1].ravel()
    edges, name = np.arange(central.size + 1) - 0.5, "bin"
    own = series.edges[0] if series.edges and len(series.edges) == 1 else None
    if own is not None and np.isfinite(own).all():
        edges, name = own, style.axis_label(series) if isinstance(series, Prediction) else "x"
    view = _view(comparison, levels, central)
    for ax, (label, band) in zip(axes, comparison.items(), strict=True):
        for low, high, look in _shades(band, levels):
            ends = style.relative(np.array([low, high]), central)
            ends[:, band.flagged(Flag.NO_ESTIMATE).ravel()] = np.nan
            style.draw_range(ax, edges, ends[0], ends[1], **look)
        ax.axhline(1, color="black", linewidth=0.9, label=series.orders[-1])
        if comparison.following:
            order, values = comparison.following
            ratio = style.relative(values.ravel(), central)
            ax.stairs(ratio, edges, baseline=None, color=_NEXT, linewidth=1.2, label=order)
        style.mark_flags(ax, edges, [_in_a_row(band)])
        ax.set(xlim=(edges[0], edges[-1]), ylim=view)
        ax.set_title(style.plain(label), fontsize="medium")
        if ax.get_xticklabels():
            ax.set_xlabel(name)
        if ax.get_yticklabels():
            ax.set_ylabel(f"ratio to {series.orders[-1]}")


def _in_a_row(band: Band) -> Band:
    """A band without limits that has the same flags, on one axis."""
    series = Series(np.zeros((1, band.flags.size)))
    return Band(series=series, estimator=band.estimator, find_flags=band.flags.ravel)
