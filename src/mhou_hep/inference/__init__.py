"""Missing higher orders as nuisance parameters, and the likelihoods that hold them."""

from .likelihood import Likelihood
from .nuisance import Nuisances, Total, nuisances
from .poisson import Poisson
from .response import ONE_SIGMA
from .results import Breakdown, Estimate, Fit, GoodnessOfFit, Impacts, Limit, MarginalScan
from .samples import Rate, Sample
from .toys import Toys

__all__ = [
    "ONE_SIGMA",
    "Breakdown",
    "Estimate",
    "Fit",
    "GoodnessOfFit",
    "Impacts",
    "Likelihood",
    "Limit",
    "MarginalScan",
    "Nuisances",
    "Poisson",
    "Rate",
    "Sample",
    "Toys",
    "Total",
    "nuisances",
]
