"""Posteriors, evidences and Fisher information of a morphed rate, against bare numpy and scipy."""

from functools import partial

from harness import Row, best, peak

# isort: split
import hist
import numpy as np
from scipy.integrate import quad

import mhou_hep as mhou
from mhou_hep.inference import shapes

POINTS = [(0, 0), (1, 0), (-1, 0), (0, 1), (0, -1), (1, 1)]
AXES = [hist.axis.Regular(50, 0, 1, name=name) for name in "xy"]


def events(size):
    rng = np.random.default_rng(0)
    x, y = rng.random((2, size))
    a, b = x + rng.normal(size=size), y * rng.normal(size=size)
    return x, y, {(s, t): 1e4 / size * (1 + s * a + t * b) ** 2 for s, t in POINTS}


def logarithms(count):
    """The quickest way to take them: in blocks that stay in the cache."""
    block = np.random.default_rng(0).uniform(0.5, 2, 25000)
    out = np.empty_like(block)
    for _ in range(count // block.size):
        np.log(block, out=out)


def by_hand(terms, data):
    """The evidence by scipy's quadrature, which has to be told where the peak is."""

    def likelihood(a):
        ratio = (terms[0] + a * terms[1] + a * a * terms[3]) / data
        return np.exp(data @ (np.log(ratio) - ratio + 1))

    return quad(likelihood, -1, 1, points=[0.05, 0.1, 0.15])


def run():
    x, y, weights = events(1_000_000)
    make = partial(mhou.Morphing.from_events, AXES, x, y, weights=weights, names=("a", "b"))

    def fills():
        for w in weights.values():
            hist.Hist(*AXES, storage="weight").fill(x, y, weight=w)

    yield Row(
        "Morphing of 1e6 events, 6 points, 50 x 50 bins, with covariance",
        best(make, repeat=3),
        "6 hist fills, without it",
        best(fills, repeat=3),
    )
    rate = make()
    like = mhou.Poisson(rate.at(a=0.1), signal=rate)
    job = partial(
        shapes.posterior, like, a=np.linspace(0.05, 0.15, 200), b=np.linspace(-0.4, 0.4, 200)
    )
    yield Row(
        "posterior on 200 x 200 points, 50 x 50 bins",
        best(job),
        "numpy, its 1e8 logarithms",
        best(partial(logarithms, 200 * 200 * 50 * 50)),
        peak(job),
    )
    yield Row(
        "evidence in one coefficient, 50 x 50 bins",
        best(partial(like.log_evidence, a=(-1, 1), b=0)),
        "scipy quad, told the peak",
        best(partial(by_hand, rate.table, like.observed.ravel())),
    )
    yield Row(
        "evidence in two coefficients, 50 x 50 bins",
        best(partial(like.log_evidence, a=(-1, 1), b=(-1, 1))),
    )
    yield Row("Fisher matrix, 50 x 50 bins", best(like.fisher, number=10))
    coarse = make(order="LO", alpha_s=0.118, born_power=0)[::10j, ::10j]
    for correlation in ("full", "none"):
        like = mhou.Poisson(coarse.at(a=0.1), signal=coarse.band("chbar", correlation=correlation))
        yield Row(
            f'evidence with CH-bar marginalised, 5 x 5 bins, "{correlation}"',
            best(partial(like.log_evidence, a=(-1, 1), b=0), repeat=2),
        )
