"""Plots. They need the extra ``plot``, and each draws on the user's own axes if given any."""

from .bands import plot, plot_bands, plot_map, plot_orders
from .compare import plot_comparison
from .coverage import plot_best_lam, plot_coverage, plot_scale_confidence
from .fits import plot_correlation, plot_fit, plot_pulls, plot_scan
from .intervals import plot_intervals, plot_posterior
from .report import write_report
from .scores import plot_scoreboard
from .shapes import plot_forecast, plot_rates, plot_regions

__all__ = [
    "plot",
    "plot_bands",
    "plot_best_lam",
    "plot_comparison",
    "plot_correlation",
    "plot_coverage",
    "plot_fit",
    "plot_forecast",
    "plot_intervals",
    "plot_map",
    "plot_orders",
    "plot_posterior",
    "plot_pulls",
    "plot_rates",
    "plot_regions",
    "plot_scale_confidence",
    "plot_scan",
    "plot_scoreboard",
    "write_report",
]
