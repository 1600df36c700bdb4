"""Rates in a plane, credible regions and Bayes factors, after arXiv:1702.05106, figures 1 to 5."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from mhou_hep.core.arrays import finite
from mhou_hep.core.band import as_levels
from mhou_hep.core.errors import MhouError, require
from mhou_hep.core.options import switch
from mhou_hep.histograms import Bins
from mhou_hep.histograms import axes as binning
from mhou_hep.inference.checks import as_names
from mhou_hep.inference.shapes import Forecast, Posterior
from mhou_hep.inference.shapes.bayes import JEFFREYS
from mhou_hep.inference.shapes.posterior import LEVELS

from . import style

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_GREY = "#7F7F7F"


def _colours(count: int) -> list[str]:
    """Grey for the first of several and red for the last, as for the rate and the full shape."""
    blue, red, green, purple, *rest = style.COLOURS
    between = [blue, purple, green, *rest] * count
    return [_GREY, *between[: count - 2], red] if count > 2 else [blue, red][:count]


def plot_rates(
    hists: Mapping[str, Any],
    *,
    label: str = "events",
    density: bool = True,
    axes: Sequence[Axes] | None = None,
) -> list[Axes]:
    """Draw histograms of two axes side by side, on one scale of colours (figure 1).

    Parameters
    ----------
    hists
        By title: histograms or predictions, such as a rate at several points.
    label
        What the contents are.
    density
        Whether to divide them by the area of the bin.
    axes
        One matplotlib axes for each.
    """
    if not isinstance(hists, Mapping) or not hists:
        raise MhouError('Give histograms by title: {"SM": h, ...}.')
    density = switch(density, "density")
    found = [
        Bins.of(h.without_flow() if hasattr(h, "full") else h).visible() for h in hists.values()
    ]
    for title, bins in zip(hists, found, strict=True):
        edges = [binning.edges_of(axis) for axis in bins.axes]
        if len(edges) != 2 or any(e is None or not np.isfinite(e).all() for e in edges):
            raise MhouError(f'"{title}" needs two axes with finite edges. Project or slice it.')
    maps = [bins.values / (binning.volumes(bins.axes) if density else 1) for bins in found]
    low, high = min(m.min() for m in maps), max(m.max() for m in maps)
    colours = require("matplotlib.colors", extra="plot")
    steep = low >= 0 and high > 30 * np.quantile(np.concatenate(maps, axis=None), 0.25) > 0
    norm = colours.LogNorm(max(low, 1e-4 * high), high) if steep else colours.Normalize(low, high)
    with style.look():
        if axes is None:
            figure = style.new_figure(1.3 + 3 * len(hists), 3.4)
            axes = list(figure.subplots(1, len(hists), squeeze=False)[0])
        axes = style.panels(axes, len(hists), "axes (one for each histogram)")
        for ax, title, bins, values in zip(axes, hists, found, maps, strict=True):
            mesh = ax.pcolormesh(*(a.edges for a in bins.axes), values.T, norm=norm, cmap="YlGnBu")
            x, y = (style.plain(binning.label_of(axis)) for axis in bins.axes)
            ax.set(title=style.plain(str(title)), xlabel=x, ylabel=y)
        ax.figure.colorbar(mesh, ax=axes, label=style.plain(str(label)) + " / bin area" * density)
    return axes


def plot_regions(
    posteriors: Posterior | Mapping[str, Posterior],
    *,
    levels: Sequence[float] = LEVELS[1:],
    ax: Axes | None = None,
) -> Axes:
    """Draw the regions of highest density of one posterior, or of several by label (figure 2).

    With two parameters the regions fill the plane; with one, the area under the density.
    """
    given = dict(posteriors) if isinstance(posteriors, Mapping) else {"": posteriors}
    names = {p.names if isinstance(p, Posterior) else None for p in given.values()}
    if len(names) != 1 or None in names:
        raise MhouError("Give posteriors of the same parameters.")
    ax, patch = style.axes_or_new(ax), require("matplotlib.patches", extra="plot").Patch
    handles, levels = [], sorted(as_levels(levels), reverse=True)
    for (label, found), colour in zip(given.items(), _colours(len(given)), strict=True):
        for level in levels:
            threshold = found.region(level).threshold
            look: Any = {"alpha": 0.25, "linewidth": 0}
            if len(found.names) == 1:
                inside = found.density >= threshold
                ax.fill_between(found.grids[0], found.density, where=inside, color=colour, **look)
                continue
            above = np.log(np.maximum(found.density.T / threshold, 1e-30))
            ax.contourf(*found.grids, above, [0, 1e3], colors=[colour], alpha=look["alpha"])
            ax.contour(*found.grids, above, [0], colors=[colour], linewidths=0.7)
        if len(found.names) == 1:
            ax.plot(*found.grids, found.density, color=colour, linewidth=1.2)
            ax.update_datalim([(found.grids[0][0], 0)])
        handles += [patch(color=colour, alpha=0.5, label=style.plain(str(label)))] * bool(label)
    ax.use_sticky_edges = False
    ax.locator_params(nbins=6)
    if len(found.names) == 1:
        ax.set_ylim(0, 1.3 * max(p.density.max() for p in given.values()))
    x, y = (*map(style.plain, found.names), "posterior density")[:2]
    ax.set(xlabel=x, ylabel=y)
    with style.look():
        title = ", ".join(f"{100 * level:.4g}%" for level in levels[::-1])
        ax.legend(handles=handles, title=f"{title} credible", title_fontsize="small")
    return ax


def plot_forecast(
    forecast: Forecast,
    sizes: ArrayLike | None = None,
    *,
    views: Sequence[str] | None = None,
    ax: Axes | None = None,
    **line: Any,
) -> Axes:
    """Draw ln B against the sample size for each projection, on Jeffreys' scale (figures 3 to 5).

    Parameters
    ----------
    sizes
        By default, up to twice the size at which the full histogram gives strong evidence.
    views
        The projections to draw; by default all.
    line
        Passed to ``ax.plot``. To add a second forecast: ``linestyle="--", label=None``.
    """
    if not isinstance(forecast, Forecast):
        raise MhouError(f"Give a shapes.Forecast to draw, not a {type(forecast).__name__}.")
    views = forecast.views if views is None else as_names(views, "views")
    if sizes is None:
        needed = forecast.sample_size()
        sizes = np.linspace(0.04, 1, 40) ** 2 * (
            2 * needed if 0 < needed < np.inf else forecast.size
        )
    if not (x := finite(sizes, "sizes").ravel()).size or not views:
        raise MhouError("There is nothing to draw. Give at least one size and one view.")
    ax = style.axes_or_new(ax)
    fresh = not any(drawn.get_gid() == "jeffreys" for drawn in ax.lines)
    colours = dict(zip(forecast.views, _colours(len(forecast.views)), strict=True))
    for view in views:
        logs = forecast.log_bayes(view, x)
        ax.plot(x, logs, **{"color": colours[view], "label": style.plain(view), **line})
    for name, step in JEFFREYS.items() if fresh else ():
        ax.axhline(step, color="0.6", linewidth=0.6, linestyle=":", zorder=0, gid="jeffreys")
        place: Any = {"transform": ax.get_yaxis_transform(), "va": "bottom", "ha": "right"}
        ax.text(0.98, step, name, color="0.4", fontsize="small", **place)
    unit = f" [{style.plain(forecast.unit)}]" if forecast.unit else ""
    ax.set(xlabel=f"sample size{unit}", ylabel=r"$\ln B$")
    ax.set_xlim(0, max(x.max(), 0 if fresh else ax.get_xlim()[1]))
    lowest = min(np.min(drawn.get_ydata()) for drawn in ax.lines)
    ax.set_ylim(max(min(lowest, 0), -10) - 0.5, 2 * JEFFREYS["strong"])
    with style.look():
        ax.legend()
    return ax
