"""Plots. They need the extra ``plot``, and each draws on the user's own axes if given any."""

from .bands import plot, plot_bands, plot_map, plot_orders
from .compare import plot_comparison

__all__ = ["plot", "plot_bands", "plot_comparison", "plot_map", "plot_orders"]
