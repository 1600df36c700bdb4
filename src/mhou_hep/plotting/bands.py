"""Plots of the orders of a prediction and of their bands."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from mhou_hep.core.arrays import Array
from mhou_hep.core.band import DEFAULT_LEVEL, LEVELS, Levels, as_levels
from mhou_hep.core.errors import MhouError, require
from mhou_hep.core.estimators import Estimator
from mhou_hep.core.flags import Flag
from mhou_hep.core.options import several
from mhou_hep.histograms import axes as binning
from mhou_hep.histograms.band import PredictionBand, as_bands, usual_bands
from mhou_hep.histograms.prediction import Prediction

from . import style

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure, SubFigure

#: The width and height of one `plot`, in inches.
SIZE = (6.0, 6.6)


class _Panel:
    """One set of axes that shows contents, densities or ratios of a one-dimensional prediction."""

    def __init__(self, prediction: Prediction, ax: Axes | None, ratio: bool, density: bool) -> None:
        if len(prediction.axes) > 1:
            raise MhouError(
                f'"{prediction.name}" has {len(prediction.axes)} axes. Use .project() to get one, '
                "or plot_map for two."
            )
        self.prediction, self.ax, self.ratio = prediction, style.axes_or_new(ax), ratio
        self.edges: Array = prediction.axes[0].edges if prediction.axes else np.array([0.0, 1.0])
        if not np.isfinite(self.edges).all():
            raise MhouError(
                f'"{prediction.name}" has an infinite edge. Slice that bin away or, to draw its '
                "content in the last bin, call .fold() after slicing."
            )
        self.numeric = bool(prediction.axes) and binning.edges_of(prediction.axes[0]) is not None
        self.density = density and self.numeric and prediction.derived != "ratio"
        self._divisor = np.diff(self.edges) if self.density else np.ones(len(self.edges) - 1)
        if ratio:
            self._divisor = np.atleast_1d(prediction.values())
        self._lines: list[Array] = []
        self._ranges: list[Array] = []

    def _shown(self, values: Array) -> Array:
        return style.relative(np.atleast_1d(values), self._divisor)

    def line(self, order: str, *, errors: bool, **look: Any) -> None:
        values, variances = self.prediction.values(order), self.prediction.variances(order)
        bars = np.abs(self._shown(np.sqrt(variances))) if errors and variances is not None else None
        self._lines.append(self._shown(values))
        style.draw_line(self.ax, self.edges, self._lines[-1], bars, **look)

    def band(self, limits: tuple[Array, Array], **look: Any) -> Any:
        low, high = map(self._shown, limits)
        self._ranges += [low, high]
        return style.draw_range(self.ax, self.edges, low, high, **look)

    def finish(self, *, headroom: float, footroom: float = 0.05) -> None:
        ax, prediction = self.ax, self.prediction
        lines = np.concatenate(self._lines)
        shown = np.concatenate([lines, *self._ranges])
        lines, shown = lines[np.isfinite(lines) & (lines != 0)], shown[np.isfinite(shown)]
        steep = _is_steep(self._lines[-1], np.diff(self.edges))
        # Noise can make a far tail negative. Such bins are flagged, and need not stay in view.
        if not self.ratio and steep and lines.min() > -1e-3 * lines.max():
            ax.set_yscale("log")
            low, high = max(lines[lines > 0].min() / 2, 1e-7 * lines.max()), shown.max()
            ax.set_ylim(low / (high / low) ** footroom, high * (high / low) ** headroom)
        elif shown.size and np.ptp(shown) > 0:
            # A few noisy bins must not squeeze all the others.
            cut = 0.02 if self.ratio and len(self.edges) > 20 else 0
            low, high = np.quantile(shown, [cut, 1 - cut])
            low, high = (max(low, -0.5), min(high, 3)) if self.ratio else (min(low, 0), high)
            span = (high - low) or 1
            ax.set_ylim(low - footroom * span * (self.ratio or low < 0), high + headroom * span)
        ax.set_xlim(self.edges[0], self.edges[-1])
        if prediction.axes:
            _name_categories(ax.xaxis, prediction.axes[0])
        else:
            ax.set_xticks([0.5], [""])
        ax.set_xlabel(style.axis_label(prediction))
        contents = style.content_label(prediction, density=self.density)
        ax.set_ylabel(f"ratio to {prediction.orders[-1]}" if self.ratio else contents)


def _name_categories(side: Any, axis: binning.Axis) -> None:
    if binning.edges_of(axis) is None:
        side.set_ticks(axis.centers, [style.plain(str(label)) for label in axis])
        side.set_ticks([], minor=True)


def _is_steep(values: Array, widths: Array) -> bool:
    """Whether a third of the filled range would vanish on a linear scale."""
    filled = values > 0
    low = filled & (values < 0.04 * values.max())
    return bool(widths[low].sum() > widths[filled].sum() / 3)


def plot_orders(
    prediction: Prediction,
    method: str | Estimator = "chbar",
    *,
    level: float = DEFAULT_LEVEL,
    ratio: bool = False,
    density: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """Draw every order with its band by one method, or their ``ratio`` to the highest order.

    A lower order for which the method has no band gets its line alone. With ``density``, contents
    are divided by the bin width.
    """
    several([prediction], Prediction, "plot_orders", "A band has its own as band.prediction.")
    bands = {prediction.orders[-1]: prediction.band(method)}
    for order in prediction.orders[:-1]:
        with contextlib.suppress(MhouError):
            lower = prediction.band(method, order=order)
            if not lower.flagged(Flag.NO_ESTIMATE | Flag.EMPTY).all():
                bands[order] = lower
    panel, handles = _Panel(prediction, ax, ratio, density), []
    for i, order in enumerate(prediction.orders):
        colour = style.ORDER_COLOURS[i % len(style.ORDER_COLOURS)]
        handle: Any = style.pyplot().Line2D([], [], color=colour, linewidth=1.2)
        if band := bands.get(order):
            (limits,) = band.intervals([level]).values()
            handle = panel.band(limits, color=colour, alpha=0.25), handle
        panel.line(order, errors=not ratio, color=colour)
        handles.append(handle)
    panel.finish(headroom=0.05 if ratio else 0.25)
    if not ratio:
        names = [_name(bands[o], level) if o in bands else "no band" for o in prediction.orders]
        labels = list(prediction.orders)
        if len(set(names)) > 1:
            labels = [f"{order} ({name})" for order, name in zip(labels, names, strict=True)]
        title = f"bands: {names[0]}" if len(set(names)) == 1 else None
        columns = len(labels) if title else 1
        panel.ax.legend(handles, labels, title=title, loc="upper right", ncols=columns)
    return panel.ax


def _name(band: PredictionBand, level: float | None) -> str:
    return style.plain(
        f"{band.label} {100 * level:g}%" if band.probabilistic and level else band.label
    )


def plot_bands(
    bands: PredictionBand | Sequence[PredictionBand],
    *,
    levels: Levels = LEVELS,
    ratio: bool = False,
    density: bool = True,
    ax: Axes | None = None,
) -> Axes:
    """Draw bands about one central value over each other, and mark the flagged bins.

    Bands with a probability are shaded at each of the ``levels``, and scale bands are hatched.
    """
    bands, levels = as_bands(bands, "plot_bands"), sorted(as_levels(levels))
    if not all(np.array_equal(band.central, bands[0].central) for band in bands):
        raise MhouError(
            "plot_bands needs bands about one central value. For orders, use plot_orders."
        )
    panel, handles = _Panel(bands[0].prediction, ax, ratio, density), []
    for i, band in enumerate(bands):
        colour = style.COLOURS[(i if band.probabilistic else max(i, 1)) % len(style.COLOURS)]
        for level, limits in band.intervals(levels).items():
            look: dict[str, Any] = {"facecolor": "none", "edgecolor": colour, "hatch": "////"}
            if level is not None:
                look = {"color": colour, "alpha": 0.35 if level == min(levels) else 0.15}
            look["linewidth"] = 0.8 * (level is None)
            handles.append(panel.band(limits, label=_name(band, level), **look))
    panel.line(
        bands[0].order, errors=True, color="black", linewidth=min(0.9, 60 / len(panel.edges))
    )
    marks = style.mark_flags(panel.ax, panel.edges, bands)
    if np.any(panel.prediction.variances(bands[0].order)):
        bar: Any = {"linestyle": "none", "marker": "|", "color": "black", "label": "MC error"}
        handles.append(style.pyplot().Line2D([], [], **bar))
    ordered = [*handles, *marks]
    rows = -(-len(ordered) // 3)
    panel.finish(headroom=0.08 + 0.2 * rows, footroom=0.08 + 0.14 * len(marks))
    ordered = [handle for column in range(3) for handle in ordered[column::3]]
    panel.ax.legend(
        frameon=True,
        edgecolor="none",
        framealpha=0.85,
        handles=ordered,
        loc="upper center",
        ncols=3,
        columnspacing=1.2,
        labelspacing=0.2,
    )
    return panel.ax


def plot_map(band: PredictionBand, *, level: float | None = None, ax: Axes | None = None) -> Axes:
    """Draw the relative half-width of a band on two axes as colours, and mark flagged bins."""
    as_bands([band], "plot_map")
    if len(band.axes) != 2:
        raise MhouError(
            f'A map needs two axes, and "{band.name}" has {len(band.axes)}. Use .project().'
        )
    ax, (low, high) = style.axes_or_new(ax), band.interval(level)
    width = np.ma.masked_invalid(style.relative(50 * (high - low), np.abs(band.central)))
    top = np.quantile(width.compressed(), 0.98) if width.count() else 1
    mesh = ax.pcolormesh(
        *(a.edges for a in band.axes), width.T, vmin=0, vmax=top or 1, cmap="YlGnBu"
    )
    label = f"half-width of {_name(band, level or DEFAULT_LEVEL)} [%]"
    ax.figure.colorbar(mesh, ax=ax, label=label, extend="max")
    centres, size = np.broadcast_arrays(*band.axes.centers), min(3.5, 100 / max(width.shape))
    # Dark marks would vanish on the darkest cells.
    effects = require("matplotlib.patheffects", extra="plot")
    halo = effects.withStroke(linewidth=1 + 0.6 * size, foreground="white")
    marks = [
        ax.plot(
            *(c[where] for c in centres),
            label=f.label,
            **style.flag_style(f, size),
            path_effects=[halo],
        )[0]
        for f in Flag
        if f != Flag.EMPTY and (where := band.flagged(f)).any()
    ]
    if marks:
        ax.legend(handles=marks, loc="lower left", bbox_to_anchor=(0, 1), ncols=4, borderaxespad=0)
    for side, axis in zip((ax.xaxis, ax.yaxis), band.axes, strict=True):
        _name_categories(side, axis)
    ax.set(xlabel=style.axis_label(band.prediction, 0), ylabel=style.axis_label(band.prediction, 1))
    return ax


def plot(
    prediction: Prediction | PredictionBand | Sequence[PredictionBand],
    *,
    levels: Levels = LEVELS,
    density: bool = True,
    figure: Figure | SubFigure | None = None,
) -> Figure | SubFigure:
    """The standard figure of a prediction, with its CH-bar and scale bands, or of given bands.

    On one axis it has three panels: the orders with their bands, their ratio to the highest
    order, and that order's bands side by side. On two axes it has a map for each band.
    """
    given = usual_bands(prediction) if isinstance(prediction, Prediction) else prediction
    bands, levels = as_bands(given, "Unless it gets a Prediction, plot"), as_levels(levels)
    first = bands[0].prediction
    if len(first.axes) > 2:
        raise MhouError(
            f'"{first.name}" has {len(first.axes)} axes. Use .project() before plotting.'
        )
    with style.look():
        figure = figure or style.new_figure(*SIZE)
        if len(first.axes) == 2:
            figure.suptitle(style.plain(f"{first.name} at {bands[0].order}"))
            for band, ax in zip(
                bands, figure.subplots(len(bands), squeeze=False).flat, strict=True
            ):
                plot_map(band, level=min(levels) if band.probabilistic else None, ax=ax)
            return figure
        main, orders, methods = figure.subplots(3, sharex=True, height_ratios=(2.4, 1, 1.5))
        for ax in (main, orders):
            options = {"level": min(levels), "ratio": ax is orders, "density": density, "ax": ax}
            plot_orders(first, bands[0].estimator, **options).label_outer()
        plot_bands(bands, levels=levels, ratio=True, ax=methods)
    return figure
