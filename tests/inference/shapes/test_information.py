import hist
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import mhou_hep as mhou
from mhou_hep.inference import Sample, shapes


def quadratic(constant, slope, square=0):
    samples = {c: constant + c * np.array(slope) + c * c * square for c in (-1, 0, 1)}
    return mhou.Morphing(samples, names="c")


def asimov(rate, **options):
    return shapes.Information(mhou.Poisson(rate.at(), signal=rate), **options)


def test_the_checkerboard_has_all_its_information_in_two_dimensions():
    found = asimov(quadratic(100, [[10, -10], [-10, 10]]))
    assert_allclose([found.matrix(view)[0, 0] for view in found.views], [0, 0, 0, 4], atol=1e-12)
    assert found.gain() == np.inf
    assert_allclose(found.per_bin().values(), np.ones((2, 2)))


@pytest.mark.parametrize("sizes", [(4, 6), (3, 2, 4)])
def test_shape_information_adds_up_for_independent_variables(sizes):
    rng = np.random.default_rng(1)
    rate, score = 500, 0.3
    for size in np.ix_(*map(range, sizes)):
        rate = rate * rng.uniform(1, 2, size.shape)
        score = score + rng.normal(size=size.shape)
    found = asimov(quadratic(rate, rate * score))
    parts = [found.shape(f"axis {i}")[0, 0] for i in range(len(sizes))]
    assert found.shape()[0, 0] == pytest.approx(sum(parts))
    assert found.gain(shape=True) == pytest.approx(sum(parts) / max(parts) - 1)
    assert found.matrix("rate")[0, 0] == pytest.approx((rate * score).sum() ** 2 / rate.sum())


def test_the_split_is_a_poisson_times_a_multinomial():
    rate, data = quadratic(np.array([9, 5, 2]), [2, -1, 1], 1), [7, 0, 4]
    yields = rate.at(c=0.5).values()
    found = shapes.rate_and_shape(mhou.Poisson(data, signal=rate), c=0.5)
    assert found.rate == pytest.approx(stats.poisson.logpmf(11, yields.sum()))
    assert found.shape == pytest.approx(stats.multinomial.logpmf(data, 11, yields / yields.sum()))


def test_observed_information_in_closed_form():
    constant, slope = np.array([[9.0, 5], [4, 7]]), np.array([[2, -1], [1, 3]])
    data = np.array([[12, 0], [3, 11]])
    found = shapes.Information(
        mhou.Poisson(data, signal=quadratic(constant, slope, 1)), observed=True
    )
    for view, gone in {"rate": (0, 1), "axis 0": 1, "axis 1": 0, None: ()}.items():
        n, j, d, bend = (a.sum(axis=gone) for a in (constant, slope, data, np.full((2, 2), 2)))
        assert_allclose(found.matrix(view), np.sum(d * (j / n) ** 2 + (1 - d / n) * bend), 1e-7)


def test_the_matrix_is_in_the_order_of_the_names():
    points = [(0, 0), (1, 0), (-1, 0), (0, 1), (0, -1), (1, 1)]
    samples = {(z, a): [(10 + z + 3 * a) ** 2, (5 - 2 * z) ** 2] for z, a in points}
    like = mhou.Poisson([1, 1], signal=mhou.Morphing(samples, names=("z", "a")))
    assert_allclose(like.fisher(a=0.2, z=0), 4 * np.array([[5, 3], [3, 9]]))


def uncertain(correlation, method="scale", data=None, **sample):
    central = np.array([[900.0, 400], [300, 100]])
    width = central * [[0.05, 0.1], [0.1, 0.2]]
    series = mhou.Series(
        [central], envelope=([central - width], [central + width]), alpha_s=0.1, born_power=0
    )
    signal = np.array([[10.0, 30], [20, 60]])
    background = Sample(series.band(method), correlation=correlation, **sample)
    data = central + signal if data is None else data
    return mhou.Poisson(data, background=background, signal=signal), central, width, signal


@pytest.mark.parametrize("correlation", ["full", "none"])
def test_nuisances_add_their_covariance_in_every_projection(correlation):
    like, central, width, signal = uncertain(correlation)
    theory = np.outer(width, width) * (np.eye(4) if correlation == "none" else 1)
    covariance = np.diag((central + signal).ravel()) + theory
    expected, observed = (shapes.Information(like, observed=flag) for flag in (False, True))
    marginal = shapes.Information(like, nuisances="marginalise")
    sums = {"rate": np.ones((1, 4)), "axis 1": np.tile(np.eye(2), 2), None: np.eye(4)}
    for view, p in sums.items():
        slope = p @ signal.ravel()
        exact = slope @ np.linalg.solve(p @ covariance @ p.T, slope)
        assert_allclose(expected.matrix(view), exact)
        assert_allclose(observed.matrix(view), exact, 1e-4)
        assert_allclose(marginal.matrix(view), exact, 0.02)
        assert expected.per_bin(view=view).values().sum() == pytest.approx(exact)
    assert expected.kept() == pytest.approx(exact / np.sum(signal**2 / (central + signal)))
    assert "kept" in repr(expected)


def test_observed_information_at_the_best_fit_is_the_inverse_variance():
    like = uncertain("none", data=[[950, 400], [350, 170]], norm={"lumi": 0.03})[0]
    fit = like.fit()
    found = like.fisher(mu=fit.values["mu"], observed=True)
    assert_allclose(found, fit.errors["mu"] ** -2, 1e-3)


def test_the_gaussian_reading_uses_the_68_percent_interval():
    like, central, _, signal = uncertain("none", "chbar")
    low, high = like.theory["background"].band.interval(0.682689492)
    exact = np.sum(signal**2 / (central + signal + (high - low) ** 2 / 4))
    assert_allclose(like.fisher(nuisances="gaussian"), exact, 1e-6)


def test_channels_add_up():
    rate = quadratic(np.array([9, 5]), [2, -1], 1)
    like = mhou.Poisson({"a": [1, 2], "b": [3, 4]}, signal={"a": rate, "b": 3 * rate})
    assert_allclose(like.fisher(), 4 * (4 / 9 + 1 / 5))
    assert shapes.Information(like).views == ("rate", "all bins")


def sample(rng, size, effect):
    x, y, spin = rng.random(size), rng.random(size), rng.normal(size=size)
    weights = {c: 1000 / size * (1 + c * (effect * (x - 0.5) + spin)) ** 2 for c in (-1, 0, 1)}
    return x, y, weights


def test_the_bias_and_the_error_are_those_of_repeated_simulations():
    rng, axis, found = np.random.default_rng(2), hist.axis.Regular(40, 0, 1), []
    for _ in range(100):
        x, _, weights = sample(rng, 2000, 1)
        own = asimov(mhou.Morphing.from_events(axis, x, weights=weights, names="c"))
        found.append([own.matrix()[0, 0], *own.noise()])
    values, errors, biases = np.transpose(found)
    true = 4000 / 12 * (1 - 1 / 40**2)
    assert values.mean() - true > 60
    assert (values - biases).mean() == pytest.approx(true, abs=3 * values.std() / 10)
    assert errors.mean() == pytest.approx(values.std(), rel=0.25)


def test_the_ranking_is_not_fooled_by_many_bins():
    x, y, weights = sample(np.random.default_rng(3), 4000, 0.5)
    ranking = shapes.rank_variables(
        {"noise": y, "x": x}, weights=weights, names="c", bins={"noise": 120, "x": [0, 0.5, 1]}
    )
    found = {entry.variables: entry for entry in ranking}
    assert found["noise",].information > found["x",].information
    assert ranking[-1].variables == ("noise",)
    assert found["x",].corrected == pytest.approx(62.5, abs=3 * found["x",].noise.error)
    assert "noise, x" in repr(ranking)


def test_the_ranking_takes_theory_uncertainty():
    x, y, weights = sample(np.random.default_rng(3), 4000, 2)
    options = {"weights": weights, "names": "c", "order": "LO", "alpha_s": 0.1, "born_power": 0}
    plain, blurred = (
        shapes.rank_variables({"x": x, "y": y > 0.5}, theory=theory, **options)[0].information
        for theory in (None, lambda rate: rate.band("chbar", correlation="none"))
    )
    assert blurred < plain / 3


def test_bad_input():
    like = mhou.Poisson([3, 4], signal=[1, 2])
    for call, message in [
        (lambda: like.fisher(mu=0), "infinite"),
        (lambda: like.fisher(nu=1), "no parameter"),
        (lambda: like.fisher(nuisances="ignore"), "Use one of"),
        (lambda: mhou.Poisson([3], background=[1]).fisher(), "no free parameter"),
        (lambda: shapes.Information(like).matrix("x"), "no projection"),
        (lambda: shapes.Information(like).gain(), "several axes"),
        (lambda: shapes.Information([1]), "Poisson"),
        (lambda: shapes.rate_and_shape(like, mu=-1), "impossible"),
        (lambda: shapes.rank_variables({"x": [np.nan]}, weights={}, names="c"), "nan"),
    ]:
        with pytest.raises(mhou.MhouError, match=message):
            call()
