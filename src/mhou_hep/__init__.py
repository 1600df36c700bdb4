"""Missing-higher-order uncertainties for particle-physics histograms.

>>> import mhou_hep as mhou
>>> band = mhou.Series([5.6, 13.3, 18.37], alpha_s=0.115, born_power=2).band("chbar")
>>> print(f"{band.central:.2f} +- {band.interval(0.68)[1] - band.central:.2f}")
18.37 +- 3.52
"""

import importlib
from typing import TYPE_CHECKING

__version__ = "0.1.0"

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
    "core.estimators.chbar": ("CH", "CHBar"),
    "core.estimators.scale": ("ScaleVariation",),
    "histograms": ("Bins", "Prediction", "attach", "save"),
    "io": ("Reader", "Record", "Run", "Writer", "open", "records", "write"),
    "events": ("ScaleWeights", "fill", "scale_weights"),
    "inference": ("Gaussian", "Morphing", "Poisson"),
    "registry": ("hookimpl",),
}

if TYPE_CHECKING:
    from .core import Band as Band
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
