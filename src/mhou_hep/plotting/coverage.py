"""Plots of a survey: success rates against the level and against r, and the best lam."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from mhou_hep.core import MhouError
from mhou_hep.survey import LamScan, ScaleScan, Survey
from mhou_hep.survey.coverage import SCANNED_LEVELS, credible_rate

from .style import COLOURS, ORDER_COLOURS, axes_or_new, plain

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_RATE = "success rate"


def plot_coverage(
    surveys: Survey | Sequence[Survey] | LamScan,
    *,
    lams: Sequence[float] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """The success rate against the degree of belief (figures 3.3 and 3.4 of the paper, right).

    It draws one curve for each survey or, of a scan, for each of ``lams``: by default the best
    and two others. A scale band is a horizontal line. The grey band is the 68.3% credible range
    about the ideal curve, for the smallest number of trials.
    """
    levels = SCANNED_LEVELS
    if isinstance(surveys, LamScan):
        shown = np.round(surveys.best * np.array([0.7, 1, 1.4]), 2) if lams is None else lams
        curves = [(rf"$\lambda$ = {lam:g}", surveys.rate(lam, levels)) for lam in shown]
        trials = surveys.survey.trials
    else:
        listed = [surveys] if isinstance(surveys, Survey) else surveys
        if not listed or lams is not None:
            raise MhouError("plot_coverage takes surveys, or the result of scan_lam with lams=.")
        curves = [
            (plain(s.label), s.rate(levels) if s.probabilistic else np.full(levels.size, s.rate()))
            for s in listed
        ]
        trials = min(survey.trials for survey in listed)
    ax = axes_or_new(ax)
    low, high = credible_rate(levels * trials, trials)
    ax.fill_between(levels, low, high, color="0.85", lw=0, label=f"ideal, {trials} trials")
    ax.plot([0, 1], [0, 1], color="0.5", linewidth=0.8)
    for (label, rates), colour in zip(curves, itertools.cycle(COLOURS)):
        ax.plot(levels, rates, color=colour, linewidth=1.3, label=label)
    ax.set(xlim=(0, 1), ylim=(0, 1.02), xlabel="degree of belief", ylabel=_RATE)
    ax.legend(frameon=False, fontsize="small")
    return ax


def plot_best_lam(scan: LamScan, *, ax: Axes | None = None) -> Axes:
    """The best lam of each level, as a histogram by order (figures 3.3 and 3.4, left)."""
    ax, overall = axes_or_new(ax), scan.best_by_level
    found = {order: scan.at(order).best_by_level for order in scan.survey.orders}
    highest = max(overall.max(), *(best.max() for best in found.values()))
    edges = np.arange(0.05, highest + 0.2, 0.1).tolist()
    ax.hist(overall, edges, color="0.85", label=f"all ({scan.survey.trials} trials)")
    for (order, best), colour in zip(found.items(), itertools.cycle(ORDER_COLOURS)):
        label = f"{order} ({scan.at(order).survey.trials})"
        ax.hist(best, edges, histtype="step", color=colour, linewidth=1.5, label=label)
    ax.set(xlim=(0, edges[-1]), xlabel=r"best $\lambda$", ylabel="number of levels")
    ax.legend(frameon=False, fontsize="small")
    return ax


def plot_scale_confidence(scan: ScaleScan, *, ax: Axes | None = None) -> Axes:
    """The heuristic confidence level of a scale band against r, by order (figure 3.1)."""
    ax = axes_or_new(ax)
    ax.axhline(0.68, color="0.5", linewidth=0.8, linestyle="--", label="68%")
    for order, colour in zip(scan.orders, itertools.cycle(ORDER_COLOURS)):
        factors, rates = scan.curve(order)
        trials = scan.surveys[factors[0]].at(order).trials
        ax.plot(
            factors, rates, "o-", color=colour, markersize=3, label=f"{order} ({trials} trials)"
        )
    ax.set(ylim=(0, 1.05), xlabel="scale factor $r$", ylabel=_RATE)
    ax.legend(frameon=False, fontsize="small", loc="lower right", title=plain(scan.label))
    return ax
