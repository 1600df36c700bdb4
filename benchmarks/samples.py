"""Made-up inputs that several benchmarks use."""

import hist
import numpy as np

import mhou_hep as mhou

SEVEN = [(2, 2), (0.5, 0.5), (2, 1), (0.5, 1), (1, 2), (1, 0.5)]
PHYSICS = {"alpha_s": 0.118, "born_power": 2}


def orders(count, shape, rng):
    """Cumulative values of a series that converges."""
    terms = rng.uniform(0.5, 1, (count, *shape))
    return np.cumsum((terms.T * 0.4 ** np.arange(count)).T, axis=0)


def uneven_axes(shape, rng):
    edges = (rng.uniform(1, 2, size + 1).cumsum() for size in shape)
    return [hist.axis.Variable(e, name=name) for e, name in zip(edges, "xyz", strict=False)]


def varied_hists(axes, rng):
    """Three orders at seven points, which depend on muR like the square of the coupling."""
    hists = {}
    shape = [axis.size for axis in axes]
    for order, values in zip(["LO", "NLO", "NNLO"], orders(3, shape, rng), strict=True):
        hists[order] = hist.Hist(*axes, data=values)
        for mur, muf in SEVEN:
            running = mhou.running_coupling(125 * mur, loops=3) / mhou.running_coupling(
                125, loops=3
            )
            hists[order, mur, muf] = hist.Hist(*axes, data=values * running**2 * muf**0.05)
    return hists
