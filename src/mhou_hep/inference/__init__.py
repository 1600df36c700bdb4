"""Missing higher orders as nuisance parameters, and the likelihoods that hold them."""

from . import shapes
from .gaussian import Gaussian
from .likelihood.questions import Likelihood
from .likelihood.results import (
    Breakdown,
    Estimate,
    Fit,
    GoodnessOfFit,
    Impacts,
    Limit,
    MarginalScan,
)
from .likelihood.toys import Toys
from .measurements.measurement import Measurement, MeasurementReader, read_measurement
from .model.samples import Rate, Sample
from .morphing.rate import Morphing
from .poisson import Poisson
from .theory.nuisance import Nuisances, Total, nuisances
from .theory.response import ONE_SIGMA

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
