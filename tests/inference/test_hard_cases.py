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
    with pytest.warns(mhou.MhouWarning, match='"background" enters without theory uncertainty'):
        Poisson([100, 55], background=Sample(SERIES, correlation="full"))


@pytest.mark.parametrize("source", [SERIES.band(), nuisances(SERIES.band(), correlation="full")])
@pytest.mark.parametrize(
    "options", [{"size": -1}, {"size": 2.5}, {"size": "a"}, {"rng": "a"}, {"rng": -1}]
)
def test_bad_sizes_and_seeds(source, options):
    with pytest.raises(mhou.MhouError, match=next(iter(options))):
        source.rvs(**options)


@pytest.mark.parametrize("error", [0.01, 0.3])
def test_two_nuisances_per_bin_against_brute_force(error):
    central, sigma, observed = np.array([[1000, 40], [5, 20], [1200, 15]], dtype=float)
    background = Sample(heavy_band(central, sigma, 2), mc_errors=error * central)
    like = Poisson(observed, background=background, correlation="none")
    z = np.linspace(-7, 7, 1401)[:, None, None]
    shift = error * z[:, 0]
    factor = np.where(shift > -0.5, 1 + shift, np.exp(1 + 2 * shift) / 2)
    costs = deviance(observed, heavy_yield(central, sigma, 2, z) * factor) + z**2 + z[:, 0] ** 2
    expected = -2 * np.sum(logsumexp(-costs / 2, axis=(0, 1)) + np.log(1e-4 / (2 * np.pi)))
    value, deviations = like.marginal({})
    assert value == pytest.approx(expected, abs=3 * np.linalg.norm(deviations) + 2e-3)


# Coefficients, then by bin: background, its error, signal and counts.
ONE_MODE = {
    "two valleys": (2, [13.15, 40.695], [0.227, 0.727], [1.477, 14.979], [15, 37]),
    "a far best fit": (
        3,
        [34.723, 78.192, 35.624, 59.404, 63.215, 66.923],
        [0.831, 1.87, 0.954, 0.819, 1.072, 1.078],
        [13.227, 18.107, 14.28, 20.153, 11.072, 6.869],
        [41, 44, 22, 75, 54, 5],
    ),
    "positive only far out": (2, [3.628, 10.663], [0.013, 0.038], [5.53, 9.383], [2, 9]),
    "two far valleys": (
        3,
        [48.094, 61.834, 19.508, 62.581],
        [0.616, 1.96, 0.673, 2.33],
        [19.471, 8.563, 8.272, 6.443],
        [69, 66, 27, 57],
    ),
}


@pytest.mark.parametrize("case", ONE_MODE)
def test_one_mode_against_a_sweep_of_its_nuisance(case):
    count, (central, sigma, signal, observed) = ONE_MODE[case][0], map(np.array, ONE_MODE[case][1:])
    band = heavy_band(central, sigma, count)
    like = Poisson(observed, background=band, signal=signal, correlation="full")
    z, grid = np.linspace(-7, 7, 28001), np.arange(-1.0, 6)
    yields = heavy_yield(central, sigma, count, z[:, None]) + grid[:, None, None] * signal
    with np.errstate(all="ignore"):
        costs = np.where(yields > 0, deviance(observed, yields), np.inf).sum(axis=-1) + z * z
    assert like.fit().chi2 < costs.min() + 1e-3
    assert like.profile(mu=grid) == pytest.approx(costs.min(axis=1), abs=0.01)
