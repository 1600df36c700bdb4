"""Models for the tests of the exports to pyhf, Combine and HS3."""

import math

import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.special import erf

import mhou_hep as mhou
from fit_models import ONE_SIGMA
from mhou_hep.inference import Poisson, Sample, nuisances

#: pyhf 0.7 validates through an interface that jsonschema has deprecated.
quiet_pyhf = pytest.mark.filterwarnings("ignore:.*RefResolver.*:DeprecationWarning")

# Bin 2 starts at NLO, bin 3 is empty, and the orders of bin 5 cancel, which leaves it a width.
ORDERS = np.array([[500, 200, 0, 0, 1, 2], [800, 350, 20, 0, 1.5, 1], [900, 380, 34, 0, 1.7, 0]])
SERIES = mhou.Series(
    ORDERS,
    alpha_s=0.118,
    born_power=1,
    edges=[np.arange(7.0)],
    scales={(2, 2): ORDERS * [[0.8], [0.88], [0.95]], (0.5, 0.5): ORDERS * [[1.3], [1.2], [1.02]]},
)
CENTRAL = ORDERS[-1]
SIGNAL = np.array([10, 30, 20, 0, 0.5, 1])
OBSERVED = np.array([1000, 470, 70, 0, 0, 2])
MATRIX = 0.6 ** np.abs(np.subtract.outer(np.arange(6), np.arange(6)))

#: Method and options of `nuisances`, for all that a formula can express.
CASES = {
    "full": ("chbar", {"correlation": "full"}),
    "none": ("chbar", {"correlation": "none"}),
    "smooth": ("chbar", {"correlation": "smooth"}),
    "migration": ("chbar", {"correlation": "migration"}),
    "matrix": ("ch", {"correlation": MATRIX}),
    "shape-only": ("chbar", {"correlation": "smooth", "shape_only": True}),
    "signed": ("chbar", {"correlation": "full", "positive": False}),
    "scale": (mhou.ScaleVariation(points=3), {"correlation": "none"}),
    "gaussian": ("tnp", {}),
}


def theory_of(case, name="qcd"):
    method, options = CASES[case]
    return nuisances(SERIES.band(method), name=name, **options)


def simple(case):
    return Poisson(OBSERVED, background=theory_of(case), signal=SIGNAL)


def rich(case="smooth", names=("qcd", "lumi", "jes", "k_top", "zjets", "sr")):
    """Two channels that share the theory nuisances, with every experimental uncertainty."""
    theory, lumi, jes, factor, sample, channel = names
    tilt = np.array([0.1, 0, -0.3, 0, 0.05, 0])
    banded = Sample(
        theory_of(case, theory),
        norm={lumi: (0.95, 1.08)},
        shapes={jes: (CENTRAL * (1 - tilt), CENTRAL * (1 + tilt / 2))},
        mc_errors=0.02 * CENTRAL,
    )
    top = Sample(np.array([50, 40, 5, 0, 0.1, 1]), factor=factor, norm={lumi: 0.02})
    return Poisson(
        {channel: OBSERVED, "cr": np.round(CENTRAL)},
        background={channel: {sample: banded, "top": top}, "cr": {sample: theory_of(case, theory)}},
        signal={channel: SIGNAL},
        bounds={factor: (0.5, 2)},
    )


def points(like, count=8, spread=1.5):
    """Parameter points that reach into the tails, and where yields are kept positive."""
    rng = np.random.default_rng(5)
    for _ in range(count):
        yield {
            name: rng.uniform(0.5, 2)
            if name in like.free
            else np.clip(rng.normal(0, spread), -3, 3)
            for name in like.names
        }


def plateau_band(count):
    """10000 events with a 68.27% interval of 500, from ``count`` known coefficients."""

    def band(alpha_s):
        orders = [5000, 9000, 10000][-count:]
        return mhou.Series(orders, alpha_s=alpha_s, born_power=1).band("chbar")

    return band(brentq(lambda a: band(a).interval(ONE_SIGMA)[1] - 10500, 0.01, 0.3, xtol=1e-14))


def evaluate(formula, variables):
    """A formula of our own making, by Python's arithmetic and with RooFit's few functions."""
    functions = {"erf": erf, "pow": pow, "abs": abs, "min": min, "max": max, "exp": math.exp}
    return eval(formula, {"__builtins__": {}, **functions}, variables)
