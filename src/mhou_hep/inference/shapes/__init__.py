"""What multidimensional shapes can tell, with missing higher orders (arXiv:1702.05106)."""

from ..evidence.box import gaussian_evidence
from ..evidence.information import Information, rate_and_shape
from ..evidence.jitter import MonteCarlo
from .bayes import BayesFactor, Hypothesis, discovery, jeffreys
from .forecast import Forecast
from .posterior import Posterior, Region, posterior
from .ranking import Ranked, rank_variables

__all__ = [
    "BayesFactor",
    "Forecast",
    "Hypothesis",
    "Information",
    "MonteCarlo",
    "Posterior",
    "Ranked",
    "Region",
    "discovery",
    "gaussian_evidence",
    "jeffreys",
    "posterior",
    "rank_variables",
    "rate_and_shape",
]
