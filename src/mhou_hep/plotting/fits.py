"""Plots of likelihoods: data against the bands, scans, pulls and correlations."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from mhou_hep.core.arrays import Array, finite
from mhou_hep.core.band import as_levels
from mhou_hep.core.errors import MhouError
from mhou_hep.core.options import switch
from mhou_hep.histograms import axes as binning
from mhou_hep.histograms import is_cross_section
from mhou_hep.inference import Fit, Gaussian, Impacts, Likelihood, Nuisances
from mhou_hep.inference.checks import as_count
from mhou_hep.inference.model.building import Channel
from mhou_hep.inference.model.samples import Contents
from mhou_hep.inference.theory.response import ONE_SIGMA

from . import style

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_DRAWS = 4000


def plot_fit(
    likes: Likelihood | Mapping[str, Likelihood],
    *,
    channel: str | None = None,
    fitted: bool = True,
    levels: Sequence[float] = (ONE_SIGMA, 0.95),
    xlabel: str | None = None,
    axes: tuple[Axes, Axes] | None = None,
) -> Figure:
    """The data against the nominal prediction with its theory bands, over a ratio panel.

    Parameters
    ----------
    likes
        A likelihood, or several of the same data by their labels. The ratio is to the last one.
    channel
        Which one to show, if there are several. Bins of several axes are laid out in a row.
    fitted
        Whether to add the best fit as a dashed line.
    levels
        The degrees of belief of the bands, which combine the theory nuisances of all samples.
        Several likelihoods get the first only.
    axes
        Your own main and ratio axes.
    """
    named = _labelled(likes, "prediction")
    fitted, levels = switch(fitted, "fitted"), as_levels(levels)
    last = list(named.values())[-1]
    shown = _channel(last, channel)
    theories = (t.theory for t in last.model.terms if t.theory and t.bins == shown.bins)
    edges, own_label = _edges(shown, theories)
    widths = np.diff(edges)
    density = not np.allclose(widths, widths[0]) or is_cross_section(shown.data.unit)
    widths = widths if density else np.ones(widths.size)
    reference = last.model.expected(last.vector()[None])[0, shown.bins]
    if axes is None:
        with style.look():
            grid = style.new_figure(6, 5.5).subplots(2, sharex=True, height_ratios=(2.2, 1))
        axes = grid[0], grid[1]
    main, ratio = style.panels(axes, 2, "axes (the main one, and the ratio's)")
    panels = (main, widths), (ratio, reference)
    spans = []
    for i, (label, like) in enumerate(named.items()):
        bins, label = _channel(like, channel).bins, style.plain(label)
        if not np.array_equal(like.problem.observed[0, bins], last.problem.observed[0, shown.bins]):
            raise MhouError("Likelihoods that are drawn together must have the same data.")
        colour = style.COLOURS[(len(named) - 1 - i) % len(style.COLOURS)]
        central = like.model.expected(like.vector()[None])[0, bins]
        bands = _bands(like, bins, levels if len(named) == 1 else levels[:1])
        best = like.model.expected(like.lowest().x)[0, bins] if fitted and like.names else None
        spans += [central, *(end for ends in bands.values() for end in ends)]
        for ax, scale in panels:
            style.draw_line(ax, edges, style.relative(central, scale), color=colour, label=label)
            for rank, (level, ends) in enumerate(bands.items()):
                low, high = style.relative(ends, scale)
                text = f"{label}, theory {level:.0%}"
                style.draw_range(
                    ax, edges, low, high, color=colour, alpha=0.3 / (1 + rank), label=text
                )
            if best is not None:
                line: Any = {"color": colour, "linestyle": "--", "label": f"{label}, best fit"}
                style.draw_line(ax, edges, style.relative(best, scale), **line)
    observed, errors = _data(last, shown)
    for ax, scale in panels:
        ax.errorbar(
            (edges[1:] + edges[:-1]) / 2,
            style.relative(observed, scale),
            np.abs(style.relative(errors, scale)),
            fmt="o",
            color="black",
            markersize=3,
            linewidth=1,
            label="data",
        )
    heights = np.concatenate([observed / widths, reference / widths])
    if heights.min() >= 0 and heights.max() > 50 * heights[heights > 0].min(initial=np.inf):
        main.set_yscale("log")
        main.set_ylim(heights[heights > 0].min() / 3, heights.max() * 3)
    else:
        low, high = main.get_ylim()
        main.set_ylim(low, high + 0.13 * (high - low) * len(named))
    relative = style.relative(
        np.array([*spans, observed - errors[0], observed + errors[1]]), reference
    )
    reach = np.clip(1.15 * np.nanmax(np.abs(relative - 1), initial=0), 1e-3, 1)
    unit = shown.data.unit
    what = "content" if isinstance(last, Gaussian) else "events"
    what = rf"$\sigma$ [{unit}]" if is_cross_section(unit) else what
    main.set(ylabel=what + " / bin width" * density, xlim=(edges[0], edges[-1]))
    main.legend(frameon=False, fontsize=8.5, ncols=2 if fitted and len(named) > 1 else 1)
    ratio.set(ylabel=f"ratio to {style.plain(list(named)[-1])}", ylim=(1 - reach, 1 + reach))
    names = (getattr(theory.band, "name", "") for theory in last.theory.values())
    own_label = own_label or style.plain(next(names, ""))
    ratio.set_xlabel(own_label if xlabel is None else xlabel)
    return main.figure  # type: ignore[return-value]


def _labelled(likes: Any, label: str) -> dict[str, Likelihood]:
    named = (
        {str(k): like for k, like in likes.items()}
        if isinstance(likes, Mapping)
        else {label: likes}
    )
    if not named or not all(isinstance(like, Likelihood) for like in named.values()):
        raise MhouError('Give a Poisson or Gaussian likelihood, or several: {"NLO": like, ...}.')
    return named


def _channel(like: Likelihood, name: str | None) -> Channel:
    if name is None and len(like.channels) == 1:
        return next(iter(like.channels.values()))
    if not isinstance(name, str) or name not in like.channels:
        raise MhouError(f"Choose one of the channels with channel=: {', '.join(like.channels)}.")
    return like.channels[name]


def _edges(channel: Channel, theories: Iterable[Nuisances]) -> tuple[Array, str]:
    # Data in a bare array have the bins of the samples.
    bands = (Contents.of(theory, "").axes for theory in theories)
    axes = channel.data.axes or next(filter(None, bands), ())
    edges = binning.edges_of(axes[0]) if len(axes) == 1 else None
    if edges is None or not np.isfinite(edges).all():
        return np.arange(-0.5, channel.data.values.size, dtype=float), "bin"
    return edges, style.plain(binning.label_of(axes[0]))


def _bands(like: Likelihood, bins: slice, levels: Sequence[float]) -> dict[float, Array]:
    """The intervals of the total over the theory nuisances, from stratified draws."""
    from scipy.special import ndtri

    theory = np.flatnonzero(np.array(like.model.kinds, dtype=str) == "theory")
    if not theory.size:
        return {}
    draws = int(np.clip(1e7 // (len(like.names) + like.model.size), 200, _DRAWS))
    x, rng = np.tile(like.vector(), (draws, 1)), np.random.default_rng(0)
    steps = ndtri((np.arange(draws) + 0.5) / draws)
    x[:, theory] = rng.permuted(np.tile(steps, (theory.size, 1)), axis=1).T
    totals = like.model.expected(x)[:, bins]
    return {
        level: np.quantile(totals, [(1 - level) / 2, (1 + level) / 2], axis=0) for level in levels
    }


def _data(like: Likelihood, channel: Channel) -> tuple[Array, Array]:
    """The data with their distances down and up: Garwood's interval for counts."""
    from scipy.special import gammaincinv

    observed = like.problem.observed[0, channel.bins]
    if isinstance(like, Gaussian):
        variances = like.covariance.diagonal() if like.covariance.ndim == 2 else like.covariance
        variances = variances + sum(
            np.abs(pair).mean(axis=0) ** 2 for pair in channel.sources.values()
        )
        return observed, np.tile(np.sqrt(variances), (2, 1))
    tail = (1 - ONE_SIGMA) / 2
    low, high = np.nan_to_num(gammaincinv(observed, tail)), gammaincinv(observed + 1, 1 - tail)
    return observed, np.array([observed - low, high - observed])


def plot_scan(
    likes: Likelihood | Mapping[str, Likelihood],
    name: str,
    grid: ArrayLike,
    *,
    marginalise: bool = False,
    ax: Axes | None = None,
) -> Axes:
    """The profile of one likelihood, or of several by their labels.

    With ``marginalise``, each also gets its marginalised scan, dashed, with the numerical error.
    """
    named = _labelled(likes, "profiled")
    if np.unique(values := finite(grid, "The grid").ravel()).size < 2:
        raise MhouError("A scan is drawn on a grid of two or more values.")
    ax, top = style.axes_or_new(ax), 0.0
    for i, (label, like) in enumerate(named.items()):
        colour, scan = style.COLOURS[i % len(style.COLOURS)], like.scan(name, values)
        name = like.names[like.position(name)]
        top = max(top, np.max(scan, where=scan < np.inf, initial=0))
        ax.plot(values, scan, color=colour, label=style.plain(label))
        if switch(marginalise, "marginalise"):
            found = like.marginal_scan(name, values)
            text = style.plain(f"{label}, " * isinstance(likes, Mapping) + "marginalised")
            ax.plot(values, found.values, color=colour, linestyle="--", label=text)
            low, high = found.values - found.errors, found.values + found.errors
            ax.fill_between(values, low, high, color=colour, alpha=0.2, linewidth=0)
    top = float(np.clip(1.05 * top, 1.2, 27))
    for sigmas in range(1, int(np.sqrt(top)) + 1):
        ax.axhline(sigmas**2, color="0.7", linewidth=0.6, zorder=0)
        where = ax.get_yaxis_transform()
        ax.text(1.01, sigmas**2, rf"{sigmas}$\sigma$", transform=where, va="center", color="0.4")
    ax.set(xlabel=r"$\mu$" if name == "mu" else style.plain(name), ylabel=r"$-2\,\Delta\ln L$")
    ax.set(xlim=(values.min(), values.max()), ylim=(0, top))
    ax.legend(frameon=False, fontsize=8.5)
    return ax


def plot_pulls(result: Fit | Impacts, *, most: int = 25, ax: Axes | None = None) -> Axes:
    """The ``most`` pulled nuisances of a fit; or those with the largest impacts, drawn as bars."""
    if not isinstance(result, Fit | Impacts):
        raise MhouError(f"A {type(result).__name__} has no pulls. Give .fit() or .impacts().")
    most = as_count(most, "most")
    if isinstance(result, Impacts):
        pulls = [impact.pull for impact in result.ranking[:most]]
    else:
        pulls = sorted(result.pulls, key=lambda pull: -abs(pull.value))[:most]
    if not pulls:
        raise MhouError("There are no nuisances to draw.")
    if ax is None:
        with style.look():
            ax = style.new_figure(6, 1.7 + 0.24 * len(pulls)).add_subplot()
    ax = style.axes_or_new(ax)
    rows, (values, errors) = np.arange(len(pulls)), np.array([pull[2:] for pull in pulls]).T
    reach = max(2.3, 0.3 + np.max(np.abs(values) + np.minimum(errors, 2)))
    handles: list[Any] = []
    for kind, colour in (("theory", style.COLOURS[1]), ("experiment", "black")):
        if (own := np.array([pull.kind == kind for pull in pulls])).any():
            look = {"fmt": "o", "markersize": 4, "color": colour, "label": kind}
            handles.append(ax.errorbar(values[own], rows[own], xerr=errors[own], **look))  # type: ignore[arg-type]
    for sigmas in (-1, 0, 1):
        ax.axvline(sigmas, color="0.6", linewidth=0.6, linestyle=":" if sigmas else "-", zorder=0)
    if isinstance(result, Impacts):
        shifts = np.array([impact.after for impact in result.ranking[:most]]).T
        scale = 0.9 * reach / (np.abs(shifts).max() or 1)
        for side, sign, colour in zip(shifts, "-+", style.COLOURS[4:6], strict=True):
            label = rf"impact of ${sign}1\sigma$"
            handles.append(ax.barh(rows, side * scale, color=colour, alpha=0.5, label=label))
        top = ax.secondary_xaxis("top", functions=(lambda x: x / scale, lambda x: x * scale))  # type: ignore[operator]
        top.set_xlabel(f"shift of {style.plain(result.name)}")
        ax.tick_params(axis="x", which="both", top=False)
    ax.set_yticks(rows, [style.plain(pull.name) for pull in pulls], fontsize=8.5)
    ax.tick_params(axis="y", which="both", length=0)
    ax.set(xlabel="pull", xlim=(-reach, reach), ylim=(len(pulls) + 0.8, -0.7))
    ax.legend(
        handles=handles,
        ncols=4,
        loc="lower center",
        fontsize=8,
        columnspacing=1,
        handletextpad=0.4,
        frameon=False,
    )
    return ax


def plot_correlation(source: Fit | Nuisances, *, ax: Axes | None = None) -> Axes:
    """The correlations between the parameters of a fit, or between the bins of a band."""
    if not isinstance(source, Fit | Nuisances):
        raise MhouError(f"Give a fit or the nuisances of a band, not a {type(source).__name__}.")
    matrix = source.correlation_matrix()
    if not matrix.size:
        raise MhouError("The fit has no parameters to correlate.")
    ax = style.axes_or_new(ax)
    image = ax.imshow(matrix, cmap="RdBu_r", vmin=-1, vmax=1, interpolation="nearest")
    ax.figure.colorbar(image, ax=ax, label="correlation")
    ax.tick_params(which="both", length=0)
    if isinstance(source, Fit) and len(matrix) <= 40:
        labels = [style.plain(name) for name in source.correlated]
        ax.set_xticks(
            range(len(matrix)), labels, rotation=45, ha="right", rotation_mode="anchor", fontsize=8
        )
        ax.set_yticks(range(len(matrix)), labels, fontsize=8)
    else:
        what = "parameter" if isinstance(source, Fit) else "bin"
        ax.set(xlabel=what, ylabel=what)
        ax.locator_params(integer=True)
    if len(matrix) <= 12:
        for (i, j), value in np.ndenumerate(matrix):
            colour = "white" if abs(value) > 0.6 else "black"
            ax.text(j, i, f"{value:z.2f}", ha="center", va="center", color=colour, fontsize=7)
    return ax
