"""Tests of bands against the orders that came next, calibration, and the paper's observables."""

from .comparisons import Comparison
from .coverage import Survey, compare, credible_rate
from .observables import Observable, Published, paper_observables, paper_series, paper_set
from .scans import LamScan, ScaleScan, scan_lam, scan_r

__all__ = [
    "Comparison",
    "LamScan",
    "Observable",
    "Published",
    "ScaleScan",
    "Survey",
    "compare",
    "credible_rate",
    "paper_observables",
    "paper_series",
    "paper_set",
    "scan_lam",
    "scan_r",
]
