"""Series, bands and estimators on plain arrays. An estimator plugin builds on these names."""

from .arrays import Array
from .band import Band
from .display import Displayed, Summary
from .distribution import Distribution, Plateau, Symmetric
from .errors import MhouError, MhouWarning, require, warn
from .estimators import Estimator, as_estimator, estimator_names
from .flags import Flag, flag_labels
from .options import switch
from .orders import ORDER_PATTERN, order_index, order_name, parse_order
from .points import CENTRAL, Point, point_set
from .running import running_coupling
from .series import Series
from .terms import need_power_series, series_flags, split_terms

__all__ = [
    "CENTRAL",
    "ORDER_PATTERN",
    "Array",
    "Band",
    "Displayed",
    "Distribution",
    "Estimator",
    "Flag",
    "MhouError",
    "MhouWarning",
    "Plateau",
    "Point",
    "Series",
    "Summary",
    "Symmetric",
    "as_estimator",
    "estimator_names",
    "flag_labels",
    "need_power_series",
    "order_index",
    "order_name",
    "parse_order",
    "point_set",
    "require",
    "running_coupling",
    "series_flags",
    "split_terms",
    "switch",
    "warn",
]
