"""Strong tensions against brute force, and questions that have no answer."""

import numpy as np
import pytest
from scipy.special import logsumexp

import mhou_hep as mhou
from fit_models import deviance, heavy_band, heavy_yield
from mhou_hep.inference import Poisson, Sample, nuisances

SERIES = mhou.Series([[50, 20], [80, 35], [90, 38]], alpha_s=0.118, born_power=1)
LIKE = Poisson([100, 55], background=SERIES.band(), signal=[2, 8], correlation="full")


def tension(seed):
    """Narrow bands with three modes and too much signal, with -2 ln L on a grid of the modes."""
    rng = np.random.default_rng(seed)
    central = rng.uniform(300, 1000, 4)
    sigma, signal = np.sqrt(central) * rng.uniform([0.02], [[0.2], [3]], (2, 4))
    mixing = rng.normal(size=(4, 3)) * [1, 0.6, 0.4] + [1, 0, 0]
    mixing /= np.linalg.norm(mixing, axis=1)[:, None]
    observed, band = np.round(central), heavy_band(central, sigma, 3)
    like = Poisson(observed, background=band, signal=signal, correlation=mixing @ mixing.T)
    axis = np.linspace(-7, 7, 101)
    theta = np.stack(np.meshgrid(axis, axis, axis), axis=-1).reshape(-1, 3)
    theta = theta[np.vecdot(theta, theta) < 49]
    yields = heavy_yield(central, sigma, 3, theta @ mixing.T) + 3 * signal
    costs = deviance(observed, yields).sum(axis=1) + np.vecdot(theta, theta)
    return like, costs, 3 * np.log(np.ptp(axis[:2]) / np.sqrt(2 * np.pi))


@pytest.mark.parametrize("seed", [0, 1, 8, 10])
def test_valleys_far_in_several_tails_are_found_and_integrated(seed):
    like, costs, log_cell = tension(seed)
    assert like.profile(mu=3) < costs.min() + 1e-3
    value, deviations = like.marginal({"mu": 3})
    assert (error := np.linalg.norm(deviations)) < 0.2
    assert value == pytest.approx(-2 * (logsumexp(-costs / 2) + log_cell), abs=3 * error + 0.02)


def test_a_tension_that_only_one_method_can_integrate_gets_a_large_error():
    background = Sample(heavy_band(np.full(2, 1e3), np.full(2, 5.0), 2), mc_errors=[3, 3])
    like = Poisson(
        [1000, 1000], background=background, signal=[100, 50], correlation=[[1, 0.5], [0.5, 1]]
    )
    with pytest.warns(mhou.MhouWarning, match="numerical error"):
        like.marginal_scan("mu", [0, 1.5])


def test_a_marginalised_scan_does_not_depend_on_its_grid():
    whole = LIKE.marginal_scan("mu", np.linspace(0, 4, 81)).values
    assert LIKE.marginal_scan("mu", [0, 0.5]).values == pytest.approx(whole[[0, 10]], abs=1e-3)


def test_a_scan_shows_no_minimum_outside_the_bounds():
    like = Poisson([5], background=[10], signal=[2], bounds={"mu": (0, None)})
    expected = [np.inf, 0, 4 - 10 * np.log(1.2)]
    assert like.scan("mu", [-1, 0, 1]) == pytest.approx(expected)
    assert like.marginal_scan("mu", [-1, 0, 1]).values == pytest.approx(expected)


@pytest.mark.parametrize("question", ["significance", "upper_limit"])
def test_a_negative_background_is_no_hypothesis(question):
    like = Poisson([10, 0], background=[10, -3], signal=[1, 8])
    with pytest.raises(mhou.MhouError, match="yield is -3 in the bin 1"):
        getattr(like, question)()


def test_a_forgotten_band_is_pointed_out():
    with pytest.warns(mhou.MhouWarning, match='"background" enters without theory uncertainty'):
        Poisson([100, 55], background=SERIES, signal=[2, 8], correlation="full")


@pytest.mark.parametrize("source", [SERIES.band(), nuisances(SERIES.band(), correlation="full")])
@pytest.mark.parametrize(
    "options", [{"size": -1}, {"size": 2.5}, {"size": "a"}, {"rng": "a"}, {"rng": -1}]
)
def test_bad_sizes_and_seeds(source, options):
    with pytest.raises(mhou.MhouError, match=next(iter(options))):
        source.rvs(**options)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: LIKE.toys(3, rng="a"), "rng is 'a'"),
        (lambda: LIKE.toys(3)[:2], "one toy"),
        (lambda: LIKE("a", "b"), "one number for each"),
        (lambda: LIKE.interval(0.95), "level=0.95"),
    ],
)
def test_slips(call, message):
    with pytest.raises(mhou.MhouError, match=message):
        call()
