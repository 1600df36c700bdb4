"""Integrals where a yield reaches zero, and where several heavy tails meet."""

import hist
import numpy as np
import pytest
from scipy.special import logsumexp, xlogy

import mhou_hep as mhou
from fit_models import heavy_band, heavy_yield
from mhou_hep.inference.evidence import anchors

CENTRAL, SIGMA, SIGNAL = np.array([[3, 1], [1, 0.4], [2, 1]])


def logs_of(counts, yields):
    with np.errstate(all="ignore"):
        return np.where(yields >= 0, xlogy(counts, yields) - yields, -np.inf)


@pytest.mark.parametrize("correlation", ["full", "none"])
def test_quadrature_ends_where_an_empty_bin_has_no_yield(correlation):
    band = heavy_band(CENTRAL, SIGMA, 2)
    like = mhou.Poisson([0, 0], background=band, signal=SIGNAL, correlation=correlation)
    z, grid = np.linspace(-6, 6, 40001)[:, None], np.linspace(-2, 0, 9)
    logs = logs_of(0, heavy_yield(CENTRAL, SIGMA, 2, z) + grid[:, None, None] * SIGNAL)
    logs = logs.sum(axis=2, keepdims=True) if correlation == "full" else logs
    prior = np.log(3e-4 / np.sqrt(2 * np.pi)) - z * z / 2
    expected = logsumexp(logs + prior, axis=1).sum(axis=1)
    assert -like.marginal({"mu": grid})[0] / 2 == pytest.approx(expected, abs=5e-3)


def test_an_evidence_that_presses_two_nuisances_against_zero_yields():
    templates = {"t": (0.8 * CENTRAL, 1.2 * CENTRAL)}
    samples = [heavy_band(CENTRAL, SIGMA, 2), mhou.Sample(CENTRAL, shapes=templates)]
    like = mhou.Poisson([0, 0], background=samples, signal=SIGNAL, correlation="full")
    rng = np.random.default_rng(0)
    (z, t), mu = rng.standard_normal((2, 400_000, 1)), rng.uniform(-3, -1, (400_000, 1))
    other = np.where(t > -2.5, 1 + 0.2 * t, np.exp(1 + 0.4 * t) / 2)
    logs = logs_of(0, heavy_yield(CENTRAL, SIGMA, 2, z) + other * CENTRAL + mu * SIGNAL).sum(axis=1)
    found = like.log_evidence(mu=(-3, -1))
    assert found.error < 0.04
    assert found == pytest.approx(logsumexp(logs) - np.log(logs.size), abs=3 * found.error)


def morphing(amplitude, events):
    values = np.arange(3) + 0.5
    weights = {c: events * amplitude(c, values) for c in (-1, 0, 1)}
    options = {"order": "LO", "alpha_s": 0.118, "born_power": 0}
    axis = hist.axis.Regular(3, 0, 3)
    return mhou.Morphing.from_events(axis, values, weights=weights, names="c", **options)


def test_the_terms_of_a_morphing_keep_their_digits_far_in_a_tail():
    rate = morphing(lambda c, x: (1 - c * x) ** 2 + 0.1, 1000)
    like = mhou.Poisson(rate.at(), signal=rate.band(correlation="full"))
    factors = like.expected(c=0.7, mhou_signal=-3.3) / like.expected(c=0.7)
    assert 0 < factors[0] < 1e-20
    assert factors == pytest.approx(factors[0], rel=1e-6, abs=0)


def test_a_second_narrow_peak_is_found_beside_several_heavy_tails():
    rate = morphing(lambda c, x: 1 + (c * x) ** 2, 1e7)
    band = rate.band(correlation="smooth", length=100, lam=30)
    like = mhou.Poisson(rate.at(c=0.5), signal=band)
    both, one = (like.log_evidence(c=(low, 1), nuisances="profile") for low in (-0.83, 0))
    assert both + np.log(1.83) == pytest.approx(one + np.log(2), abs=0.02)


@pytest.mark.parametrize("dimensions", [1, 2])
def test_a_slow_correction_comes_from_few_of_the_points(dimensions):
    places, asked = np.random.default_rng(0).uniform(-5, 5, (500, dimensions)), []
    cost = (places**2).sum(axis=1) / 2
    truth = cost + np.sin(places[:, 0]) + 0.3 * places[:, -1]

    def exact(rows):
        asked.extend(rows)
        return truth[rows], np.zeros(len(rows))

    found, errors = anchors.corrected(places, cost, np.inf, exact)
    assert len(asked) < 40 * dimensions
    assert logsumexp(-found) == pytest.approx(logsumexp(-truth), abs=0.02)
    assert 0 < errors.max() < 0.2
