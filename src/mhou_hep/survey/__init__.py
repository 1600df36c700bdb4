"""Tests of bands against the orders that came next, calibration, and the paper's observables."""

from .board import Score, Scoreboard
from .comparisons import Comparison
from .coverage import Survey, compare
from .families import Measured
from .observables import (
    Observable,
    Published,
    paper_families,
    paper_observables,
    paper_series,
    paper_set,
)
from .refit import fit_calibrated
from .scans import LamScan, ScaleScan, scan_lam, scan_r
from .scores import Fitted, scoreboard
from .shapes import CorrelationScores, score_correlations

__all__ = [
    "Comparison",
    "CorrelationScores",
    "Fitted",
    "LamScan",
    "Measured",
    "Observable",
    "Published",
    "ScaleScan",
    "Score",
    "Scoreboard",
    "Survey",
    "compare",
    "fit_calibrated",
    "paper_families",
    "paper_observables",
    "paper_series",
    "paper_set",
    "scan_lam",
    "scan_r",
    "score_correlations",
    "scoreboard",
]
