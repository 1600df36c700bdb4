"""What multidimensional shapes can tell, with missing higher orders (arXiv:1702.05106)."""

from ..evidence.box import gaussian_evidence
from ..evidence.information import Information, RateAndShape, rate_and_shape
from ..evidence.jitter import MonteCarlo
from .bayes import JEFFREYS, BayesFactor, Hypothesis, discovery, jeffreys
from .forecast import Forecast
from .posterior import LEVELS, Posterior, Region, posterior
from .ranking import Ranked, Ranking, rank_variables

__all__ = [
    "JEFFREYS",
    "LEVELS",
    "BayesFactor",
    "Forecast",
    "Hypothesis",
    "Information",
    "MonteCarlo",
    "Posterior",
    "Ranked",
    "Ranking",
    "RateAndShape",
    "Region",
    "discovery",
    "gaussian_evidence",
    "jeffreys",
    "posterior",
    "rank_variables",
    "rate_and_shape",
]
