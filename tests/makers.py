"""Random inputs for property tests."""

import hist
import numpy as np

import mhou_hep as mhou

SEVEN = [(2, 2), (0.5, 0.5), (2, 1), (0.5, 1), (1, 2), (1, 0.5)]
PHYSICS = {"alpha_s": 0.118, "born_power": 2}


def filled(axes, values, variances=None):
    """A histogram with these numbers; they cover the flow bins if they have that shape."""
    h = hist.Hist(*axes, storage="double" if variances is None else "weight")
    view = h.view(flow=np.shape(values) == h.axes.extent)
    view[...] = values if variances is None else np.stack([values, variances], axis=-1)
    return h


def line(values, **traits):
    return filled([hist.axis.Regular(len(values), 0, len(values), name="x", **traits)], values)


def simple(*orders, **options):
    """A prediction on one axis from the values of LO, NLO, ..."""
    hists = dict(zip(["LO", "NLO", "NNLO"], map(line, orders), strict=False))
    return mhou.Prediction(hists, **PHYSICS | options)


def random_axes(rng, ndim):
    def axis(name):
        size, under, over = int(rng.integers(6, 10)), *map(bool, rng.random(2) < 0.7)
        traits = {"name": name, "underflow": under, "overflow": over}
        if rng.random() < 0.5:
            return hist.axis.Regular(size, -1, 2, **traits)
        return hist.axis.Variable(rng.uniform(0.1, 1, size + 1).cumsum(), **traits)

    return [axis(name) for name in "xyzw"[:ndim]]


def random_hists(rng, axes):
    """Three orders at seven points, with empty, late and negative bins."""
    shape = tuple(axis.extent for axis in axes)
    terms = rng.normal(0.6, 0.5, (3, *shape)) * (rng.random((3, *shape)) > 0.15)
    hists = {}
    for order, values in zip(["LO", "NLO", "NNLO"], terms.cumsum(0), strict=True):
        hists[order] = filled(axes, values, rng.uniform(0, 0.01, shape))
        for point in SEVEN:
            varied = values * rng.uniform(0.8, 1.2, shape)
            hists[order, *point] = filled(axes, varied, rng.uniform(0, 0.01, shape))
    return hists
