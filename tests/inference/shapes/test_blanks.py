"""A variable gains only what it has over a blank one, however the theory errors average down."""

import hist
import numpy as np
import pytest

import mhou_hep as mhou
from mhou_hep.inference import Sample, shapes

LO = {"alpha_s": 0.118, "born_power": 0}
YIELDS = np.array([[900.0, 400, 50], [300, 100, 200], [20, 60, 80]])
SIGNAL = np.array([[10.0, 2, 3], [20, 30, 5], [4, 30, 10]])
PLACES = np.indices((3, 3)).reshape(2, -1)
#: Bins are one apart, and the default length is a quarter of three.
KERNEL = np.exp(-((PLACES[:, :, None] - PLACES[:, None]) ** 2).sum(axis=0) / (2 * 0.75**2))


def banded(correlation, background=YIELDS, width=0.1 * YIELDS, signal=SIGNAL, **sample):
    series = mhou.Series([background], envelope=([background - width], [background + width]), **LO)
    own = Sample(series.band("scale"), correlation=correlation, **sample)
    return mhou.Poisson(background, background=own, signal=signal)


def dealt(array, by):
    return array.sum(axis=1, keepdims=True) * by / by.sum(axis=1, keepdims=True)


def independent(correlation, effect=(0.01, 0.05, 0.15, 0.4)):
    axes = hist.axis.Variable([0, 80, 160, 260, np.inf]), hist.axis.Regular(3, 0, 1)
    yields = {c: [11000, 900, 250, 110] * (1 + c * np.array(effect)) ** 2 for c in (-1, 0, 1)}
    samples = {
        c: mhou.Prediction({"LO": hist.Hist(*axes, data=np.outer(n, [0.6, 0.3, 0.1]))}, **LO)
        for c, n in yields.items()
    }
    rate = mhou.Morphing(samples, names="c")
    return mhou.Poisson(rate.at(), signal=rate.band("chbar", correlation=correlation))


@pytest.mark.parametrize("effect", [(0.01, 0.05, 0.15, 0.4), (0.4, 0, 0, 0)])
@pytest.mark.parametrize("correlation", ["full", "smooth", "none"])
def test_an_independent_variable_gains_no_information(correlation, effect):
    like = independent(correlation, effect)
    for options in ({}, {"c": 0.5}, {"observed": True}, {"nuisances": "gaussian"}):
        found = shapes.Information(like, **options)
        assert (found.gain(), found.gain(shape=True)) == pytest.approx((0, 0), abs=1e-4)
    assert ("blank variable" in repr(found)) == (correlation != "full")


# The polynomials of "tnp" make the band itself vary along any axis, which a blank evens out.
@pytest.mark.parametrize(
    ("method", "correlation", "most"),
    [("gp", "modes", 1e-6), ("chbar", "migration", 1e-6), ("tnp", "modes", 0.02)],
)
def test_nor_does_it_gain_with_known_corrections(method, correlation, most):
    yields, effect = np.outer([9000, 4000, 900], [0.8, 0.15, 0.05]), np.c_[[0.01, 0.1, 0.4]]
    orders = [yields, yields * (1.3 + effect), yields * (1.4 + 1.2 * effect)]
    series = mhou.Series(orders, edges=[range(4), range(4)], **LO)
    background = Sample(series.band(method), correlation=correlation)
    like = mhou.Poisson(orders[-1], background=background, signal=yields * effect)
    assert shapes.Information(like, mu=0).gain() == pytest.approx(0, abs=most)


@pytest.mark.parametrize("nuisances", ["profile", "gaussian"])
@pytest.mark.parametrize("correlation", ["smooth", "none"])
def test_an_independent_variable_saves_no_data(correlation, nuisances):
    like = independent(correlation)
    pair = shapes.Hypothesis(like, c=1), shapes.Hypothesis(like, c=0)
    assert shapes.Forecast(*pair, nuisances=nuisances).gain(2) == pytest.approx(0, abs=3e-3)


@pytest.mark.parametrize(
    ("correlation", "matrix"), [("none", np.eye(9)), ("smooth", KERNEL), (KERNEL, KERNEL)]
)
def test_the_gain_of_a_real_variable_against_numpy(correlation, matrix):
    def information(signal, width):
        covariance = np.diag(YIELDS.ravel()) + np.outer(width, width) * matrix
        return signal.ravel() @ np.linalg.solve(covariance, signal.ravel())

    width = YIELDS * [0.05, 0.1, 0.2]
    exact = information(SIGNAL, width) / information(*(dealt(x, YIELDS) for x in (SIGNAL, width)))
    like = banded(correlation, width=width)
    assert exact > 1.2
    for observed in (False, True):
        found = shapes.Information(like, mu=0, observed=observed)
        assert found.gain() == pytest.approx(exact - 1, rel=1e-3)


@pytest.mark.parametrize("correlation", ["smooth", "none"])
def test_the_gain_in_sample_size_against_a_blank_histogram_made_with_numpy(correlation):
    def forecast(background, width, signal, shift):
        templates = {"jes": (background - shift, background + shift)}
        like = banded(correlation, background, width, signal, shapes=templates)
        pair = shapes.Hypothesis(like, mu=1), shapes.Hypothesis(like, mu=0)
        return shapes.Forecast(*pair, nuisances="profile")

    parts = YIELDS, YIELDS * [0.05, 0.1, 0.2], SIGNAL, 0.02 * YIELDS.T
    real, blank = forecast(*parts), forecast(*(dealt(x, YIELDS + SIGNAL) for x in parts))
    assert real.gain() > 0.2
    assert real.gain() == pytest.approx(blank.sample_size() / real.sample_size() - 1, rel=0.01)


@pytest.mark.parametrize("correlation", ["smooth", "none"])
def test_random_numbers_are_not_worth_measuring(correlation):
    rng = np.random.default_rng(1)
    pt, junk = rng.exponential(100, 100_000), rng.random(100_000)
    weights = {c: 0.2 * (1 + c * (pt / 300) ** 2) ** 2 for c in (0, 1, -1)}
    first, pair, last = shapes.rank_variables(
        {"pt": pt, "junk": junk},
        weights=weights,
        names="c",
        bins={"pt": 4, "junk": 6},
        theory=lambda rate: rate.band("chbar", correlation=correlation),
        order="LO",
        **LO,
    )
    assert (first.variables, pair.variables, last.variables) == (("pt",), ("pt", "junk"), ("junk",))
    assert pair.gain == pytest.approx(0, abs=0.05)
    # Alone they know the total rate, whose band at LO is 30.3% wide.
    rate = (0.4 * (pt / 300) ** 2).sum() ** 2 / (20_000 + (0.303 * 20_000) ** 2)
    assert last.corrected == pytest.approx(rate, rel=0.1)


@pytest.mark.parametrize(("correlation", "bins"), [("smooth", (4, 20)), ("full", (1, 40))])
def test_the_bias_is_that_of_repeated_simulations(correlation, bins):
    def simulated(size, seed):
        x, junk = np.random.default_rng(seed).random((2, size))
        weights = {c: 2e4 / size * (1 + c * x**2) ** 2 for c in (0, 1, -1)}
        axes = [hist.axis.Regular(n, 0, 1) for n in bins]
        rate = mhou.Morphing.from_events(
            axes, x, junk, weights=weights, names="c", order="LO", **LO
        )
        signal = rate.band(correlation=correlation)
        found = shapes.Information(mhou.Poisson(rate.at(), signal=signal))
        return found.matrix()[0, 0], found.noise().bias

    value, bias = np.mean([simulated(4000, seed) for seed in range(20)], axis=0)
    assert value - simulated(1_000_000, 20)[0] == pytest.approx(bias, rel=0.15)


def test_a_second_variable_that_matters_leads_the_ranking():
    x, y = np.random.default_rng(2).random((2, 20_000))
    ranking = shapes.rank_variables(
        {"x": x, "y": y},
        weights={c: 50 * (1 + c * (2 * x + y - 1.5)) ** 2 for c in (0, 1, -1)},
        names="c",
        bins=4,
        theory=lambda rate: rate.band("chbar", correlation="none"),
        order="LO",
        **LO,
    )
    # With equal relative errors the information is the variance of 2x + y, and x has 4/5 of it.
    assert ranking[0].variables == ("x", "y")
    assert ranking[0].gain == pytest.approx(1 / 4, abs=0.02)
