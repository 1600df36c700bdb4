"""Toys and Gaussian likelihoods get the whole search for the global minimum."""

import numpy as np
import pytest
from scipy.optimize import least_squares

import mhou_hep as mhou
from fit_models import deviance, heavy_band, heavy_yield


@pytest.mark.parametrize("gaussian", [False, True])
def test_toys_with_a_heavy_tail_in_each_bin_against_a_grid(gaussian):
    central, signal = np.array([[1009, 2427, 1305, 1501], [54, 55, 87, 41]], dtype=float)
    sigma = np.array([27, 48, 16, 46.0])
    model = {"signal": signal, "correlation": "none"}
    band = heavy_band(central, sigma, 1)
    if gaussian:
        like = mhou.Gaussian(central, prediction=band, covariance=central, **model)
    else:
        like = mhou.Poisson(central, background=band, **model)
    toys = like.toys(100, {"mu": 1}, prior=True, rng=1)
    z = np.linspace(-4, 4, 801)[:, None]
    yields = heavy_yield(central, sigma, 1, z) + np.linspace(-3, 6, 46)[:, None, None] * signal
    for i in np.argsort(-toys.chi2)[:20]:
        counts = toys.observed[i]
        costs = (counts - yields) ** 2 / central if gaussian else deviance(counts, yields)
        assert toys.chi2[i] < (costs + z * z).min(axis=1).sum(axis=1).min() + 1e-3


def test_a_gaussian_scan_of_three_coefficients_against_many_starts():
    rng = np.random.default_rng(24)
    bins = rng.integers(4, 9)
    amplitudes = rng.normal(size=(2, 4, bins)) * [[[1]], [[rng.choice([0.02, 0.3])]]]
    amplitudes *= 10 ** rng.uniform(-0.7, 0.7, (4, 1))
    events = 10 ** rng.uniform(1, 3)

    def rate(point):
        return events * ((np.r_[1, point] @ amplitudes) ** 2).sum(axis=0)

    unit = np.eye(3)
    points = [np.zeros(3), *unit, *-unit, *(1 - unit)]
    morphing = mhou.Morphing({tuple(p): rate(p) for p in points}, names=("a", "b", "c"))
    counts = rng.poisson(rate(rng.normal(size=3) * rng.choice([0.3, 1, 3])) + 1) + 1.0
    like = mhou.Gaussian(counts, prediction=np.ones(bins), signal=morphing, covariance=counts)
    fits = [
        least_squares(lambda x: (rate([2, *x]) + 1 - counts) / np.sqrt(counts), start)
        for start in rng.standard_cauchy((25, 2))
    ]
    assert like.profile(a=np.linspace(0, 2, 21))[-1] < 2 * min(fit.cost for fit in fits) + 1e-3


def test_a_gaussian_likelihood_gives_a_morphing_its_correlation():
    events = np.linspace(0, 2, 40, endpoint=False)
    weights = {c: (1 + c * events) ** 2 for c in (-1, 0, 1)}
    axis = mhou.Bins.from_edges([0, 1, 2], [1, 1]).axes[0]
    options = {"order": "LO", "alpha_s": 0.118, "born_power": 0}
    rate = mhou.Morphing.from_events(axis, events, weights=weights, names="c", **options)
    data = rate.at(c=0.5).values()
    like = mhou.Gaussian(data, signal=rate.band(), covariance=data, correlation="full")
    assert like.fit().values == pytest.approx({"c": 0.5, "mhou_signal": 0}, abs=1e-3)
