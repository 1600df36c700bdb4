"""Bands in pyhf workspaces: exactly, through a custom modifier, or as portable ``histosys``."""

from .._bridge.portable import TailLoss
from ._search import global_optimizer
from ._workspace import BandWorkspace, Portable, add_band

__all__ = ["BandWorkspace", "Portable", "TailLoss", "add_band", "global_optimizer"]
