"""Fits against closed forms, brute force and toys."""

import pickle

import hist
import numpy as np
import pytest
from scipy import optimize, special, stats

import mhou_hep as mhou
from fit_models import deviance, heavy_band, heavy_yield, spectrum
from mhou_hep.inference import Poisson, Sample, nuisances

X, BACKGROUND, SIGNAL, SERIES = spectrum()
OBSERVED = np.random.default_rng(1).poisson(1.03 * BACKGROUND + SIGNAL)
SHAPES = {"jes": (BACKGROUND * (1 - 0.05 * X), BACKGROUND * (1 + 0.08 * X))}


def realistic(correlation, **options):
    background = Sample(SERIES.band(), norm={"lumi": 0.05}, shapes=SHAPES, **options)
    signal = Sample(SIGNAL, norm={"lumi": 0.05})
    return Poisson(OBSERVED, background=background, signal=signal, correlation=correlation)


# Profiled through a custom pyhf modifier, and marginalised by quadrature.
@pytest.mark.parametrize(
    ("observed", "n", "profiled", "marginalised"),
    [
        (11500, 2, 2.102, 2.099),
        (11500, 3, 2.497, 2.493),
        (12500, 2, 2.491, 2.490),
        (12500, 3, 3.003, 3.002),
    ],
)
def test_significance_of_an_excess_over_a_heavy_tailed_background(
    observed, n, profiled, marginalised
):
    like = Poisson(observed, background=heavy_band(1e4, 500, n), signal=1000)
    assert like.significance() == pytest.approx(profiled, abs=5e-4)
    assert like.significance(marginalise=True) == pytest.approx(marginalised, abs=5e-4)


@pytest.mark.parametrize(("observed", "expected"), [(11500, 2.934), (12500, 4.880)])
def test_a_gaussian_template_overstates_it(observed, expected):
    like = Poisson(observed, background=Sample(1e4, shapes={"t": (9500, 10500)}), signal=1000)
    assert like.significance() == pytest.approx(expected, abs=5e-4)


def test_counting_without_nuisances_has_closed_forms():
    like = Poisson([25], background=[10], signal=[5])
    assert like.fit().values["mu"] == pytest.approx(3)
    assert like.fit().errors["mu"] == pytest.approx(1)
    assert like.significance() == pytest.approx(np.sqrt(deviance(25, 10)))
    assert like.significance(marginalise=True) == pytest.approx(
        stats.norm.isf(stats.poisson.sf(24, 10))
    )
    assert deviance(25, 10 + 5 * np.array(like.interval())) == pytest.approx(1, abs=1e-5)
    assert like.perfect - like.profile(mu=1) / 2 == pytest.approx(stats.poisson.logpmf(25, 15))
    assert Poisson([5], background=[10], signal=[5]).significance() == 0
    # With a flat prior and no events, the posterior is exp(-s) whatever the background.
    empty = Poisson([0], background=[2.0], signal=[1.0])
    assert float(empty.upper_limit(method="bayes")) == pytest.approx(-np.log(0.05), abs=1e-3)


@pytest.mark.parametrize("correlation", ["full", "none"])
def test_the_profile_is_the_global_minimum(correlation):
    rng, z, double = np.random.default_rng(5), np.linspace(-8, 8, 16001)[:, None], 0
    for _ in range(25):
        n, central = int(rng.integers(1, 5)), 10 ** rng.uniform(1, 5) * rng.uniform(0.3, 1, 3)
        noise = np.sqrt(central)
        sigma = noise * 10 ** rng.uniform(-1.5, 0.3) * rng.uniform(0.3, 1, 3)
        observed = np.round(central + noise * (3 * rng.normal() + 2 * rng.normal(size=3))).clip(0)
        like = Poisson(
            observed,
            background=heavy_band(central, sigma, n),
            signal=noise,
            correlation=correlation,
        )
        for mu, found in zip((0, 2, 6), like.profile(mu=[0, 2, 6]), strict=True):
            terms = deviance(observed, heavy_yield(central, sigma, n, z) + mu * noise)
            curves = (terms.sum(axis=1, keepdims=True) if correlation == "full" else terms) + z**2
            assert found == pytest.approx(curves.min(axis=0).sum(), abs=0.01)
            inner = curves[1:-1]
            double += ((inner < curves[2:]) & (inner < curves[:-2])).sum(axis=0).max() > 1
    assert double > 20


@pytest.mark.parametrize("correlation", ["full", "none", "smooth", "migration"])
def test_iminuit_finds_the_same_fit(correlation):
    iminuit = pytest.importorskip("iminuit")
    like = realistic(correlation, mc_errors=np.sqrt(BACKGROUND) / 2)
    point = np.random.default_rng(2).normal(size=len(like.names))
    steps = 1e-6 * np.eye(point.size)
    differences = [(like(point + step) - like(point - step)) / 2e-6 for step in steps]
    assert like.grad(point) == pytest.approx(differences, rel=1e-5, abs=1e-5)
    minuit, fit = iminuit.Minuit(like, **like.nominal), like.fit()
    minuit.tol = 1e-3
    minuit.migrad().hesse()
    assert minuit.ngrad > 0
    assert fit.valid
    assert fit.chi2 == pytest.approx(minuit.fval, abs=1e-4)
    assert dict(fit.values) == pytest.approx(minuit.values.to_dict(), abs=5e-3)
    assert dict(fit.errors) == pytest.approx(minuit.errors.to_dict(), rel=0.02)


def test_jacobian_covers_dense_and_local_parameters():
    like = realistic("none", mc_errors=np.sqrt(BACKGROUND))
    point = dict(
        zip(like.names, np.random.default_rng(4).normal(size=len(like.names)), strict=True)
    )
    columns = [
        like.expected(**point | {name: point[name] + 1e-6}) - like.expected(**point)
        for name in point
    ]
    assert like.jacobian(**point).toarray() == pytest.approx(
        np.transpose(columns) / 1e-6, rel=1e-4, abs=1e-4
    )


CENTRAL, SIGMA, BUMP, COUNTS = np.array([[400, 90.0], [30, 12.0], [5, 20.0], [450, 140.0]])
GRID, Z = np.array([0.0, 1, 2, 4]), np.linspace(-7, 7, 701)


def integrated(costs):
    """-2 ln of the integral over the first axis, with a unit Gaussian prior."""
    weights = stats.norm.logpdf(Z).reshape(-1, *[1] * (costs.ndim - 1)) + np.log(Z[1] - Z[0])
    return -2 * special.logsumexp(weights - costs / 2, axis=0)


@pytest.mark.parametrize(
    "case", ["full", "none", "full + norm", "none + norm", "none + mc", "matrix"]
)
def test_marginal_likelihood_agrees_with_brute_force(case):
    first, second = Z[:, None, None], Z[:, None]
    yields = heavy_yield(CENTRAL, SIGMA, 2, first)
    options, correlation = {}, case.split()[0]
    if case == "matrix":
        correlation = [[1, 0.6], [0.6, 1]]
        yields = heavy_yield(CENTRAL, SIGMA, 2, first * [1, 0.6] + second * [0, 0.8])
    elif "norm" in case:
        options, yields = {"norm": {"n": 0.08}}, yields * 1.08**second
    elif "mc" in case:
        options, yields = {"mc_errors": 0.04 * CENTRAL}, yields * (1 + 0.04 * second)

    def brute(mu):
        costs = deviance(COUNTS, yields + mu * BUMP)
        costs = integrated(costs if "none" in case else costs.sum(axis=-1, keepdims=True))
        costs = costs if "mc" in case else costs.sum(axis=-1)
        return (integrated(costs) if len(costs) > 1 else costs).sum()

    expected = np.array([brute(mu) for mu in GRID])
    background = Sample(heavy_band(CENTRAL, SIGMA, 2), correlation=correlation, **options)
    like = Poisson(COUNTS, background=background, signal=BUMP)
    values, deviations = like.marginal({"mu": GRID})
    errors = np.linalg.norm(deviations, axis=-1)
    assert np.all(np.abs(values - expected) < 3 * errors + 2e-3)
    assert errors.max() < (0.02 if case in ("full", "none") else 0.12)
    # The scan is zero at the maximum of the likelihood, which lies between the points of the grid.
    lowest = optimize.minimize_scalar(brute, bounds=GRID[[0, -1]], options={"xatol": 0.01}).fun
    scan = like.marginal_scan("mu", GRID)
    assert np.all(np.abs(np.asarray(scan) - (expected - lowest)) < 3 * scan.errors + 2e-3)


def test_several_heavy_tails_in_tension_agree_with_draws_from_the_prior():
    _, background, signal, series = spectrum(6, 400)
    theory, observed = (
        nuisances(series.band(), correlation="smooth"),
        np.round(background + 1.5 * signal),
    )
    weights = np.exp(-deviance(observed, theory.rvs(400_000, rng=1)).sum(axis=1) / 2)
    noise = 2 * weights.std() / weights.mean() / np.sqrt(weights.size)
    value, deviations = Poisson(observed, background=theory, signal=signal).marginal({"mu": 0})
    error = np.hypot(np.linalg.norm(deviations), noise)
    assert error < 0.3
    assert value == pytest.approx(-2 * np.log(weights.mean()), abs=3 * error)


def test_bayesian_limit_and_interval_agree_with_brute_force():
    like = Poisson(
        COUNTS, background=heavy_band(CENTRAL, SIGMA, 2), signal=BUMP, correlation="full"
    )
    mu = np.linspace(0, 12, 1201)
    costs = deviance(COUNTS, heavy_yield(CENTRAL, SIGMA, 2, Z[:, None, None]) + mu[:, None] * BUMP)
    density = np.exp(-integrated(costs.sum(axis=-1)) / 2)
    cumulative = np.cumsum(density) - (density + density[0]) / 2
    expected = np.interp([0.95, 0.05], cumulative / cumulative[-1], mu)
    limit = like.upper_limit(method="bayes").observed
    assert limit == pytest.approx(expected[0], abs=2e-3)
    assert limit.error < 2e-3
    assert like.interval(level=0.9, marginalise=True, prior=(0, None)) == pytest.approx(
        expected[::-1], abs=2e-3
    )


def test_a_posterior_that_does_not_fall_off_asks_for_a_prior():
    like = Poisson([30], background=[10], signal=heavy_band(np.array([10.0]), 4, 1))
    with pytest.raises(mhou.MhouError, match="prior="):
        like.upper_limit(method="bayes")
    assert 3 < float(like.upper_limit(method="bayes", prior=(0, 10))) < 10


def test_marginalised_significance_with_more_nuisances_or_bins():
    band = heavy_band(1e3, 50, 2)
    like = Poisson(1250, background=Sample(band, norm={"n": 0.04}), signal=100)
    means = heavy_yield(1e3, 50, 2, Z[:, None]) * 1.04**Z
    tail = np.exp(-integrated(integrated(-2 * stats.poisson.logsf(1249, means))) / 2)
    found = like.significance(marginalise=True)
    assert found == pytest.approx(stats.norm.isf(tail), abs=3 * found.error + 1e-3)
    # Two equal bins know no more than their sum.
    halves = heavy_band(np.array([500.0, 500.0]), 25, 2)
    split = Poisson([570, 570], background=halves, signal=[50, 50], correlation="full")
    found = split.significance(marginalise=True, toys=8000)
    expected = Poisson(1140, background=band, signal=100).significance(marginalise=True)
    assert found == pytest.approx(expected, abs=3 * found.error)


@pytest.mark.parametrize(
    ("correlation", "prior"), [("full", False), ("full", True), ("none", True)]
)
def test_toys_show_the_coverage_of_the_intervals(correlation, prior):
    toys = realistic(correlation).toys(1500, {"mu": 1}, prior=prior, rng=7)
    statistic = toys.scan("mu", 1)
    assert np.mean(statistic < 1) == pytest.approx(0.6827, abs=0.036)
    assert np.mean(statistic < 4) == pytest.approx(0.9545, abs=0.017)
    for i in range(3):
        low, high = toys[i].interval()
        assert (low < 1 < high) == (statistic[i] < 1)
        assert toys[i].fit().values["mu"] == pytest.approx(toys.values["mu"][i], abs=1e-4)


def test_a_likelihood_can_be_sent_to_another_process():
    like = realistic("smooth")
    assert pickle.loads(pickle.dumps(like)).fit().values == like.fit().values


def test_asimov_data_are_fitted_perfectly():
    fit = realistic("smooth").asimov(mu=2, lumi=0.5).fit()
    assert (fit.values["mu"], fit.values["lumi"], fit.chi2) == pytest.approx((2, 0.5, 0), abs=1e-4)


def test_goodness_of_fit_from_toys_agrees_with_the_chi_squared():
    like = realistic("full")
    chi2, ndf, p_value = like.goodness_of_fit()
    assert (ndf, p_value) == (11, pytest.approx(stats.chi2.sf(chi2, 11)))
    assert like.goodness_of_fit(toys=1000).p_value == pytest.approx(p_value, abs=0.05)


def test_impacts_and_breakdown_of_a_counting_experiment():
    background = Sample(heavy_band(1e6, 4e3, 3), shapes={"jes": (1e6 - 3e3, 1e6 + 3e3)})
    like = Poisson(1.01e6, background=background, signal=1e4)
    theory, jes = like.impacts().ranking
    assert (theory.pull.kind, jes.pull.name) == ("theory", "jes")
    assert (*theory.after, *jes.before) == pytest.approx((0.4, -0.4, 0.3, -0.3), abs=1e-3)
    parts = like.breakdown()
    assert parts.data == pytest.approx((0.1005, 0.1005), abs=1e-3)
    assert parts.experiment == pytest.approx(np.hypot(0.3, parts.data), abs=1e-3)
    assert parts.total == pytest.approx(np.hypot(parts.theory, parts.experiment))
    assert parts.theory == pytest.approx((0.4, 0.4), abs=0.03)
    assert "of which data" in repr(parts)
    assert "jes" in repr(like.impacts())


@pytest.mark.parametrize("correlation", ["full", "none"])
def test_nuisances_are_shared_by_name_only(correlation):
    half = mhou.Series(SERIES.cumulative / 2, alpha_s=0.118, born_power=1).band()
    named = [nuisances(half, correlation=correlation, name="qcd") for _ in range(2)]
    whole = Poisson(OBSERVED, background=SERIES.band(), signal=SIGNAL, correlation=correlation)
    samples = Poisson(OBSERVED, background=named, signal=SIGNAL)
    channels = Poisson(
        {"a": OBSERVED / 2, "b": OBSERVED / 2},
        background=dict(zip("ab", named, strict=True)),
        signal=dict.fromkeys("ab", SIGNAL / 2),
    )
    for like in (samples, channels):
        assert like.scan("mu", GRID) == pytest.approx(whole.scan("mu", GRID), abs=1e-4)
    private = [nuisances(half, correlation=correlation) for _ in range(2)]
    assert len(Poisson(OBSERVED, background=private).names) == 2 * len(named[0].names)


def test_two_dimensional_histograms_equal_their_flat_bins():
    def filled(values):
        h = hist.Hist(hist.axis.Regular(3, 0, 1), hist.axis.Regular(4, 0, 1))
        h[...] = np.reshape(values, (3, 4))
        return h

    orders = dict(zip(SERIES.orders, map(filled, SERIES.cumulative), strict=True))
    band = mhou.Prediction(orders, alpha_s=0.118, born_power=1).band()
    like = Poisson(filled(OBSERVED), background=band, signal=filled(SIGNAL), correlation="none")
    flat = Poisson(OBSERVED, background=SERIES.band(), signal=SIGNAL, correlation="none")
    assert like.expected().shape == (3, 4)
    assert like.scan("mu", GRID) == pytest.approx(flat.scan("mu", GRID))


def test_a_rate_brings_its_own_parameters():
    class Square:
        names, components = ("c",), (BACKGROUND, SIGNAL)

        def weights(self, values):
            return np.hstack([values**0, values**2]), np.stack([0 * values, 2 * values], axis=1)

    # The search starts at zero, where the slope vanishes.
    fit = Poisson(BACKGROUND + 4 * SIGNAL, signal=Square()).fit()
    assert abs(fit.values["c"]) == pytest.approx(2, abs=1e-5)


def test_empty_bins_keep_the_total_yield_from_going_negative():
    central, sigma, signal = np.array([[8, 11.6], [3.48, 1.7], [2, 1.4]])
    fit = Poisson(
        [0, 0], background=heavy_band(central, sigma, 2), signal=signal, correlation="full"
    ).fit()

    z = np.linspace(-5, 5, 10_001)
    for _ in range(2):
        yields = heavy_yield(central, sigma, 2, z[:, None])
        costs = 2 * (yields.sum(axis=1) - signal.sum() * (yields / signal).min(axis=1)) + z**2
        z = z[costs.argmin()] + np.linspace(-1e-3, 1e-3, 10_001)
    assert fit.valid
    assert fit.chi2 == pytest.approx(costs.min(), abs=1e-4)
    assert "reaches zero" in repr(fit)


def test_bounds_hold_and_are_reported():
    like = Poisson([5], background=[10], signal=[5], bounds={"mu": (0, None)})
    assert like.fit().values["mu"] == like.interval()[0] == 0
    assert "at a bound" in repr(like.fit())


def test_a_fit_that_fails_says_so():
    like = Poisson(OBSERVED, background=Sample(BACKGROUND, factor="k"), signal=BACKGROUND / 10)
    with pytest.warns(mhou.MhouWarning, match="do not confine k, mu"):
        fit = like.fit()
    assert not fit.valid
    assert repr(fit).startswith("FIT FAILED")


def in_fb():
    h = hist.Hist(hist.axis.Regular(2, 0, 1)).fill([0.2, 0.7])
    return mhou.Prediction({"LO": h}, unit="fb")


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Poisson([1, 2], background=in_fb()), "to_events"),
        (lambda: Poisson([1, 2], background=[1, 0]), "total yield is 0 in the bin 1"),
        (lambda: Poisson([1, -2], background=[1, 1]), "negative"),
        (lambda: Poisson([1, np.nan], background=[1, 1]), "nan"),
        (lambda: Poisson([1, 2], background=[1, 1, 1]), "other bins"),
        (lambda: Poisson([1, 2]), "no sample"),
        (lambda: Poisson(OBSERVED, background=SERIES.band()), "correlation="),
        (lambda: Poisson({"a": [1]}, background={"b": [1]}), "channels"),
        (lambda: Poisson([1], signal=Sample([1], norm={"mu": 0.1})), "Rename"),
        (lambda: Poisson([1], signal=Sample([1], norm={"n": 1.02})), "relative error"),
        (lambda: Poisson([1], signal=Sample([1], shapes={"s": [2]})), "pair"),
        (lambda: Poisson([1], signal=Sample([1], mc_errors=True)), "no Monte Carlo errors"),
        (lambda: Poisson([1], signal=[1]).scan("nu", [1]), "no parameter 'nu'"),
        (lambda: Poisson([1], signal=[1]).scan("mu", []), "empty"),
        (lambda: Poisson([1], signal=[1]).interval(level=95), "level"),
        (lambda: Poisson([1], signal=[1]).asimov(mu=-1), "negative"),
        (lambda: Poisson([1], background=[1]).significance(), "signal="),
    ],
)
def test_bad_input_is_refused(make, message):
    with pytest.raises(mhou.MhouError, match=message):
        make()


def test_constraints_can_be_moved():
    like = Poisson([110], background=Sample([100], norm={"n": 0.1})).centred(n=1)
    assert like.centres == {"n": 1}
    assert like.fit().values["n"] == pytest.approx(1, abs=1e-6)
