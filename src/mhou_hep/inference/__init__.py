"""Missing higher orders as nuisance parameters, and the likelihoods that hold them."""

from . import shapes
from .gaussian import Gaussian
from .likelihood import Likelihood
from .measurements import Measurement, MeasurementReader, read_measurement
from .morphing import Morphing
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
    "Gaussian",
    "GoodnessOfFit",
    "Impacts",
    "Likelihood",
    "Limit",
    "MarginalScan",
    "Measurement",
    "MeasurementReader",
    "Morphing",
    "Nuisances",
    "Poisson",
    "Rate",
    "Sample",
    "Total",
    "Toys",
    "nuisances",
    "read_measurement",
    "shapes",
]
