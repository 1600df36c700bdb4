import itertools
import pickle

import hist
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats

import mhou_hep as mhou

POINTS = [(0, 0), (1, 0), (-1, 0), (0, 1), (0, -1), (1, 1)]
AXIS = hist.axis.Regular(4, 0, 1, name="x")


def filled(values, variances=None):
    errors = None if variances is None else np.sqrt(variances)
    return mhou.Bins.from_edges(np.arange(len(values) + 1), values, errors).to_hist()


def squared(amplitudes):
    """A rate as a sum of squared amplitudes, which are shaped (helicities, bins, 1 + n)."""
    return lambda *point: ((amplitudes @ np.array([1, *point])) ** 2).sum(axis=0)


def events(size, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.random(size)
    amplitudes = np.column_stack([np.ones(size), x + rng.normal(size=size), rng.normal(size=size)])
    return x, squared(amplitudes[None])


def reweighted(x, weight, **options):
    weights = {point: weight(*point) for point in POINTS}
    return mhou.Morphing.from_events(AXIS, x, weights=weights, names=("a", "b"), **options)


@pytest.mark.parametrize(("count", "extra"), [(1, 0), (2, 0), (2, 3), (5, 4)])
def test_any_quadratic_is_rebuilt_whatever_the_units(count, extra):
    rng = np.random.default_rng(count)
    units = 10.0 ** rng.integers(-6, 4, count)
    true = squared(rng.normal(size=(8, 5, count + 1)) / [1, *units])
    points = rng.normal(size=((count + 1) * (count + 2) // 2 + extra, count)) * units
    names = [f"c{i}" for i in range(count)]
    rate = mhou.Morphing({tuple(p): filled(true(*p)) for p in points}, names=names)
    point = 3 * rng.normal(size=count) * units
    assert_allclose(rate.at(**dict(zip(names, point, strict=True))).values(), true(*point), 1e-9)


def test_extra_points_and_their_errors_follow_polyfit():
    c, y = np.arange(-2.0, 3), np.array([41, 19, 10.5, 21, 52])
    rate = mhou.Morphing({x: filled([v], [4.0]) for x, v in zip(c, y, strict=True)}, names="c")
    terms, covariance = np.polyfit(c, y, 2, w=np.full(5, 0.5), cov="unscaled")
    assert_allclose([t.values()[0] for t in rate.terms.values()], terms[::-1])
    assert_allclose(rate.at(c=3).variances(), np.array([9, 3, 1]) @ covariance @ [9, 3, 1])


def test_samples_far_from_a_quadratic_draw_a_warning():
    with pytest.warns(mhou.MhouWarning, match="far from any quadratic"):
        mhou.Morphing({c: filled([200.0 + 9 * c**4], [0.01]) for c in range(-2, 3)}, names="c")


def test_reweighted_errors_are_those_of_the_events_at_any_point():
    x, weight = events(3000)
    rate = (2 * reweighted(x, weight))[::2j]
    direct = hist.Hist(AXIS, storage="weight").fill(x, weight=2 * weight(-3, 0.4))[::2j]
    assert_allclose(rate.at(a=-3, b=0.4).values(), direct.values())
    assert_allclose(rate.at(a=-3, b=0.4).variances(), direct.variances())


def test_projections_take_flow_bins_along_as_hist_does():
    x, weight = events(2000)
    axes, y = [AXIS, hist.axis.Regular(2, 0.2, 0.8, name="y")], x[::-1]
    weights = {point: weight(*point) for point in POINTS}
    rate = mhou.Morphing.from_events(axes, x, y, weights=weights, names=("a", "b"))
    direct = hist.Hist(*axes, storage="weight").fill(x, y, weight=weight(2, 1)).project("x")
    assert_allclose(rate.project("x").at(a=2, b=1).variances(), direct.variances())


def test_even_in_keeps_the_mean_of_both_signs():
    rate = reweighted(*events(500))
    mean = (rate.at(a=0.3, b=2).values() + rate.at(a=0.3, b=-2).values()) / 2
    assert_allclose(rate.even_in("b").at(a=0.3, b=2).values(), mean)


@pytest.mark.parametrize(
    ("points", "message"),
    [
        (POINTS[:5], r"needs 6 points.*terms a\*b\."),
        ([*POINTS[:5], (2, 0)], r"degenerate.*\(2, 0\).*terms a\*b\."),
        ([(1, 0), (-1, 0), (0, 1), (0, -1), (0.6, 0.8), (-0.6, 0.8)], r"terms 1, a\^2, b\^2"),
        ([*POINTS[:5], (1, np.nan)], "nan"),
        ([*POINTS[:5], (1,)], "shape"),
    ],
)
def test_bad_points_are_refused_by_name(points, message):
    with pytest.raises(mhou.MhouError, match=message):
        mhou.Morphing(dict.fromkeys(points, 1.0), names=("a", "b"))


@pytest.mark.parametrize(
    ("axis", "values"),
    [
        (hist.axis.Regular(2, 0, 1, growth=True), [0.2, 2.3, -0.7]),
        (hist.axis.StrCategory([], growth=True), ["ee", "mm", "ee"]),
    ],
)
def test_an_axis_grows_as_in_hist_and_loses_no_event(axis, values):
    weights = {0: [1.0, 2, 3], 1: [2.0, 4, 6], -1: [2.0, 4, 6]}
    rate = mhou.Morphing.from_events(axis, values, weights=weights, names="c")
    expected = hist.Hist(axis).fill(values, weight=weights[1])
    np.testing.assert_allclose(rate.at(c=1).values(), expected.values())


def test_other_bad_input():
    good = {0: [1.0], 1: [2.0], -1: [2.0]}
    rate = mhou.Morphing(good, names="c")
    for call, message in [
        (lambda: mhou.Morphing(good | {1: [1, 2]}, names="c"), "differ"),
        (lambda: mhou.Morphing(good | {1: [np.inf]}, names="c"), "sample at 1"),
        (lambda: mhou.Morphing(good, names=("c", "c")), "once"),
        (lambda: mhou.Morphing([1], names="c"), "by their points"),
        (lambda: mhou.Morphing(good, names="c", covariance=np.ones(3)), "shape"),
        (lambda: mhou.Morphing(good, names="c", covariance=-np.ones((3, 3, 1))), "negative"),
        (lambda: mhou.Morphing.from_events(AXIS, [0.5, 0.1], weights=good, names="c"), "shape"),
        (lambda: rate.at(d=1), "no coefficient"),
        (lambda: rate.at(c=1e200), "The rate at"),
        (lambda: rate * -1, "positive"),
        (lambda: rate.band("chbar"), "no orders"),
    ]:
        with pytest.raises(mhou.MhouError, match=message):
            call()


def test_bins_that_break_the_bound_are_reported_and_dropped():
    # The second bin saturates the bound, and the third breaks it.
    constant, linear = np.array([100, 25, 25]), np.array([5, 10, 12])
    samples = {c: constant + c * linear + c**2 for c in (-1, 0, 1)}
    with pytest.warns(mhou.MhouWarning, match="1 of 3 bins, with 16.67% of the rate"):
        rate = mhou.Morphing(samples, names="c")
    assert rate.broken.tolist() == [False, False, True]
    assert "dropped" in repr(rate)
    like = mhou.Poisson(rate.at(c=-4), signal=rate)
    assert_allclose(like.fisher(c=0), [[25 / 100 + 100 / 25]])
    assert like.fit().values["c"] == pytest.approx(-4)
    assert mhou.Morphing(samples, names="c", drop=False).kept.all()


def test_the_bound_is_on_the_whole_form_and_not_on_each_coefficient():
    samples = {(a, b): [1 + a * a + b * b + 3 * a * b, 1 + a * a + b * b] for a, b in POINTS}
    with pytest.warns(mhou.MhouWarning, match="1 of 2 bins"):
        assert mhou.Morphing(samples, names=("a", "b")).kept.tolist() == [False, True]


def test_a_rate_with_no_sound_bin_is_refused_by_likelihoods():
    with pytest.warns(mhou.MhouWarning, match="1 of 1 bins"):
        rate = mhou.Morphing({c: [1 + 3 * c + c * c] for c in (0, 1, 2)}, names="c")
    with pytest.raises(mhou.MhouError, match="All bins"):
        mhou.Poisson([1], signal=rate)


def test_a_bin_may_be_empty_at_zero_coefficients():
    rate = mhou.Morphing({c: [50 * (1 + c) ** 2, 9 * c * c] for c in (-1, 0, 1)}, names="c")
    assert mhou.Poisson(rate.at(c=-2), signal=rate).fit().values["c"] == pytest.approx(-2)


@pytest.mark.parametrize("helicities", [1, 3])
@pytest.mark.parametrize("count", [1, 2, 3])
def test_fits_find_the_global_minimum(count, helicities):
    rng = np.random.default_rng([count, helicities])
    names, grid = "abc"[:count], list(itertools.product([-1, 0, 1], repeat=count))
    for _ in range(6):
        true = squared(5 * rng.normal(size=(helicities, 8, count + 1)))
        rate = mhou.Morphing({p: true(*p) for p in grid}, names=list(names))
        like = mhou.Poisson(true(*rng.normal(0, 2, count)), signal=rate)
        assert like.lowest().cost[0] < 1e-6


def test_scan_is_the_brute_force_profile():
    rng = np.random.default_rng(3)
    true = squared(4 * rng.normal(size=(2, 5, 3)))
    data = rng.poisson(true(0.8, -1.5))
    like = mhou.Poisson(data, signal=mhou.Morphing({p: true(*p) for p in POINTS}, names=("a", "b")))

    def lowest(a):
        def cost(b):
            return -2 * stats.poisson.logpmf(data, true(a, b)).sum()

        best = min(np.linspace(-5, 5, 101), key=cost)
        return optimize.minimize_scalar(cost, bounds=(best - 0.1, best + 0.1)).fun

    grid = [like.fit().values["a"], -2, -1, 0, 1, 2]
    brute = np.array([lowest(a) for a in grid])
    assert_allclose(like.scan("a", grid), brute - brute[0], atol=1e-4)


def with_orders(factors):
    """Each term has its own corrections."""
    terms = np.array([[100, 50], [-30, 20], [10, 15]])
    samples = {}
    for c in (-1, 0, 1):
        orders = np.array([1, c, c * c]) * np.array(factors) @ terms
        hists = dict(zip(("LO", "NLO", "NNLO"), map(filled, orders), strict=True))
        samples[c] = mhou.Prediction(hists, alpha_s=0.118, born_power=1, unit="fb")
    return mhou.Morphing(samples, names="c")


def test_each_term_has_its_own_orders_and_band():
    rate = with_orders([[1, 1, 1], [1.3, 1.1, 1.6], [1.35, 1.1, 1.9]]).to_events(2)
    assert_allclose(rate.terms["c"].values("NLO"), [-66, 44])
    like = mhou.Poisson(rate.at(), signal=rate.band("chbar", correlation="full", name="qcd"))
    assert like.names == ("c", "qcd")
    sigma = [
        np.diff(t.band("chbar").interval(0.682689492), axis=0)[0] / 2 for t in rate.terms.values()
    ]
    moved = like.expected(c=2, qcd=1) - like.expected(c=2)
    assert_allclose(moved, sigma[0] + 2 * sigma[1] * [-1, 1] + 4 * sigma[2], 1e-6)
    copy = pickle.loads(pickle.dumps(like))
    assert_allclose(copy.expected(c=2, qcd=-3), like.expected(c=2, qcd=-3))


def test_a_common_k_factor_moves_the_whole_rate_far_into_the_tails():
    rate = with_orders([[1] * 3, [1.5] * 3, [1.8] * 3]).to_events(1)
    like = mhou.Poisson(rate.at(), signal=rate.band("chbar", correlation="full", name="qcd"))
    for z in (-3, -1, 2):
        factor = like.expected(qcd=z) / like.expected()
        assert_allclose(like.expected(c=1.5, qcd=z), factor * like.expected(c=1.5), 1e-9)
    point, step = np.array([0.4, -2.5]), 1e-6 * np.eye(2)
    assert_allclose(
        like.grad(point), [(like(point + s) - like(point - s)) / 2e-6 for s in step], 1e-5
    )


def test_cross_sections_are_refused_and_processes_do_not_share_nuisances():
    rate = with_orders([[1] * 3, [1.5] * 3, [1.8] * 3])
    with pytest.raises(mhou.MhouError, match="to_events"):
        mhou.Poisson([1, 1], signal=rate)
    both = [rate.to_events(lumi).band("chbar", correlation="full") for lumi in (1, 2)]
    assert mhou.Poisson([1, 1], signal=both).names == ("c", "mhou_signal1", "mhou_signal2")


def test_the_likelihood_can_give_the_correlation():
    rate = with_orders([[1] * 3, [1.5] * 3, [1.8] * 3]).to_events(1)
    own = mhou.Poisson(rate.at(), signal=rate.band("chbar", correlation="none"))
    given = mhou.Poisson(rate.at(), signal=rate.band("chbar"), correlation="none")
    assert_allclose(given.fisher(), own.fisher())
    with pytest.raises(mhou.MhouError, match="correlation="):
        mhou.Poisson(rate.at(), signal=rate.band("chbar"))


def test_scale_weights_give_what_fill_gives():
    x, weight = events(400)
    ratios, scales = np.column_stack([1 + x / 5, 1 - x / 9]), [(0.5, 0.5), (2, 2)]
    rate = reweighted(x, lambda *p: mhou.ScaleWeights(weight(*p), ratios, scales), order="LO")
    direct = mhou.fill(AXIS, x, weights=mhou.ScaleWeights(weight(2, -1), ratios, scales))
    assert_allclose(rate.at(a=2, b=-1).band("scale").interval(), direct.band("scale").interval())
