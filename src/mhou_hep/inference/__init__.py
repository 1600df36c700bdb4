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
from .model.processes import Process
from .model.samples import Rate, Sample
from .morphing.rate import Morphing
from .poisson import Poisson
from .theory.nuisance import Nuisances, Total, nuisances

__all__ = [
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
    "Process",
    "Rate",
    "Sample",
    "Total",
    "Toys",
    "nuisances",
    "read_measurement",
    "shapes",
]
