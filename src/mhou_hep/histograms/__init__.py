"""Predictions on hist axes, their bands, and their saved format."""

from .attached import AttachedHist, attach
from .axes import check_size, edges_of, split_label, volumes
from .band import PredictionBand
from .bins import Bins
from .files import atomic, safe_names
from .prediction import Prediction
from .rootfile import open_root, root_errors, write_root
from .saved import file_header, save
from .units import UNKNOWN_UNIT, conversion, is_cross_section

__all__ = [
    "UNKNOWN_UNIT",
    "AttachedHist",
    "Bins",
    "Prediction",
    "PredictionBand",
    "atomic",
    "attach",
    "check_size",
    "conversion",
    "edges_of",
    "file_header",
    "is_cross_section",
    "open_root",
    "root_errors",
    "safe_names",
    "save",
    "split_label",
    "volumes",
    "write_root",
]
