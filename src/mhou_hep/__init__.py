"""Missing-higher-order uncertainties for particle-physics histograms.

>>> import mhou_hep as mhou
>>> band = mhou.Series([5.6, 13.3, 18.37], alpha_s=0.115, born_power=2).band("chbar")
>>> print(f"{band.central:.2f} +- {band.interval(0.68)[1] - band.central:.2f}")
18.37 +- 3.52
"""

import importlib
from typing import TYPE_CHECKING

__version__ = "0.2.0"

# Nothing is imported until it is used, which keeps the command line quick.
_HOMES = {
    "core": (
        "Band",
        "Estimator",
        "Flag",
        "MhouError",
        "MhouWarning",
        "Series",
        "running_coupling",
    ),
    "core.comparison": ("compare_methods",),
    "core.covariance": ("TheoryCovariance",),
    "core.estimators.abc": ("ABC",),
    "core.estimators.geometric": ("Geometric",),
    "core.estimators.gp": ("GaussianProcess",),
    "core.estimators.jet_bins": ("StewartTackmann",),
    "core.estimators.prescription": ("PointPrescription",),
    "core.estimators.scale_mixture": ("ScaleAverage", "ScaleMarginal"),
    "core.estimators.scale_model": ("ScaleModel",),
    "core.estimators.student_t": ("StudentT",),
    "core.estimators.templates": ("Templates",),
    "core.estimators.tnp": ("TNP",),
    "core.estimators.mellin": ("Mellin",),
    "core.estimators.rebuilt": ("RebuiltMuR",),
    "core.mellin": ("CoefficientFunction", "dominant_moment"),
    "core.rebuild": ("rebuild_mur",),
    "core.estimators.calibrated": ("Calibrated",),
    "core.estimators.chbar": ("CH", "CHBar"),
    "core.estimators.scale": ("ScaleVariation",),
    "histograms": ("Bins", "Prediction", "attach", "save"),
    "io": ("Reader", "Record", "Run", "Writer", "open", "records", "write"),
    "events": ("ScaleWeights", "fill", "fill_files", "join_orders", "scale_weights"),
    "inference": ("Gaussian", "Morphing", "Poisson", "Sample", "nuisances", "read_measurement"),
    "registry": ("hookimpl",),
}

if TYPE_CHECKING:
    from .core import Band as Band
    from .core import Estimator as Estimator
    from .core import Flag as Flag
    from .core import MhouError as MhouError
    from .core import MhouWarning as MhouWarning
    from .core import Series as Series
    from .core import running_coupling as running_coupling
    from .core.comparison import compare_methods as compare_methods
    from .core.covariance import TheoryCovariance as TheoryCovariance
    from .core.estimators.abc import ABC as ABC
    from .core.estimators.calibrated import Calibrated as Calibrated
    from .core.estimators.chbar import CH as CH
    from .core.estimators.chbar import CHBar as CHBar
    from .core.estimators.geometric import Geometric as Geometric
    from .core.estimators.gp import GaussianProcess as GaussianProcess
    from .core.estimators.jet_bins import StewartTackmann as StewartTackmann
    from .core.estimators.mellin import Mellin as Mellin
    from .core.estimators.prescription import PointPrescription as PointPrescription
    from .core.estimators.rebuilt import RebuiltMuR as RebuiltMuR
    from .core.estimators.scale import ScaleVariation as ScaleVariation
    from .core.estimators.scale_mixture import ScaleAverage as ScaleAverage
    from .core.estimators.scale_mixture import ScaleMarginal as ScaleMarginal
    from .core.estimators.scale_model import ScaleModel as ScaleModel
    from .core.estimators.student_t import StudentT as StudentT
    from .core.estimators.templates import Templates as Templates
    from .core.estimators.tnp import TNP as TNP
    from .core.mellin import CoefficientFunction as CoefficientFunction
    from .core.mellin import dominant_moment as dominant_moment
    from .core.rebuild import rebuild_mur as rebuild_mur
    from .events import ScaleWeights as ScaleWeights
    from .events import fill as fill
    from .events import fill_files as fill_files
    from .events import join_orders as join_orders
    from .events import scale_weights as scale_weights
    from .histograms import Bins as Bins
    from .histograms import Prediction as Prediction
    from .histograms import attach as attach
    from .histograms import save as save
    from .inference import Gaussian as Gaussian
    from .inference import Morphing as Morphing
    from .inference import Poisson as Poisson
    from .inference import Sample as Sample
    from .inference import nuisances as nuisances
    from .inference import read_measurement as read_measurement
    from .io import Reader as Reader
    from .io import Record as Record
    from .io import Run as Run
    from .io import Writer as Writer
    from .io import open as open
    from .io import records as records
    from .io import write as write
    from .registry import hookimpl as hookimpl
else:
    __all__ = sorted(name for names in _HOMES.values() for name in names)

    def __getattr__(name):
        for home, names in _HOMES.items():
            if name in names:
                globals()[name] = getattr(importlib.import_module(f"{__name__}.{home}"), name)
                return globals()[name]
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__():
        return [*__all__, "__version__"]
