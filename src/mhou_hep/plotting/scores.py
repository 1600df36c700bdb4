"""The scoreboard as a plot."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from mhou_hep.core import require
from mhou_hep.survey import Scoreboard

from .style import COLOURS, look, new_figure, panels, plain

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def plot_scoreboard(
    board: Scoreboard, level: float | None = None, *, axes: Sequence[Axes] | None = None
) -> Figure:
    """Coverage, width and interval score of each method, with the best score at the top.

    Grey dots are single families, and bars come from resampling the families. ``level`` is by
    default the board's first. ``axes`` are three axes side by side.
    """
    ticker = require("matplotlib.ticker", extra="plot")
    level = board.levels[0] if level is None else level
    scores = {method: board.score(method, level) for method in board.methods}
    ranked = sorted(scores, key=lambda method: scores[method].interval_score.value)
    if axes is None:
        with look():
            axes = list(new_figure(9.0, 1.2 + 0.28 * len(ranked)).subplots(1, 3))
    axes = panels(axes, 3, "axes")
    for row, method in enumerate(ranked):
        score = scores[method]
        held = list(score.by_family.values())
        axes[0].plot(held, [row] * len(held), ".", color="0.7", markersize=4)
        figures = score.coverage, score.width, score.interval_score
        colour = COLOURS[method == board.reference]
        for ax, (value, error) in zip(axes, figures, strict=True):
            ax.errorbar(value, row, xerr=error, fmt="o", color=colour, markersize=4, linewidth=1.2)
    unit = plain(board.reference)
    labels = f"coverage at {100 * level:g}%", f"width / {unit}", f"interval score / {unit}"
    for ax, label, mark in zip(axes, labels, (level, 1, 1), strict=True):
        ax.axvline(mark, color="0.4", linewidth=0.8, linestyle="--", zorder=0)
        ax.set_yticks(range(len(ranked)), [plain(name) * (ax is axes[0]) for name in ranked])
        ax.tick_params(axis="y", which="both", left=False, right=False)
        ax.grid(axis="y", color="0.93")
        ax.set(ylim=(len(ranked) - 0.5, -0.5), xlabel=label, axisbelow=True)
    axes[0].set_xlim(-0.03, 1.03)
    for ax in axes[1:]:
        ax.set_xscale("log")
        ax.set_xlim(min(ax.get_xlim()[0], 0.45), max(ax.get_xlim()[1], 2.2))
        ax.xaxis.set_major_locator(ticker.LogLocator(base=2, numticks=7))
        ax.xaxis.set_major_formatter("{x:g}")
        ax.xaxis.set_minor_formatter(ticker.NullFormatter())
    return axes[0].figure  # type: ignore[return-value]
