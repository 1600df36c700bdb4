"""Missing higher orders as nuisance parameters, and the likelihoods that hold them."""

from .nuisance import Nuisances, Total, nuisances
from .response import ONE_SIGMA

__all__ = ["ONE_SIGMA", "Nuisances", "Total", "nuisances"]
