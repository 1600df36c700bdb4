import hist
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, optimize, special, stats

import mhou_hep as mhou
from mhou_hep.inference import Sample, nuisances, shapes
from mhou_hep.inference.shapes.posterior import LEVELS

POINTS = [(0, 0), (1, 0), (-1, 0), (0, 1), (0, -1), (1, 1)]


def morphing(function, names="c"):
    points = [(-1,), (0,), (1,)] if names == "c" else POINTS
    return mhou.Morphing({point: function(*point) for point in points}, names=names)


def test_the_evidence_of_5_23006():
    """I = 400, a prior of width 2, and the best fit 0.2 from the null; by quadrature."""
    area = integrate.quad(lambda c: np.exp(8 - 200 * (c - 0.2) ** 2) / 2, -1, 1, points=[0.2])[0]
    assert np.log(area) == pytest.approx(5.23006, abs=5e-6)
    assert shapes.gaussian_evidence(400, width=2, distance=0.2) == pytest.approx(np.log(area))
    rate = morphing(lambda c: 1e8 + 2**0.5 * 1e5 * c * np.array([1, -1]))
    found = shapes.discovery(mhou.Poisson(rate.at(c=0.2), signal=rate), c=(-1, 1))
    assert found.log == pytest.approx(5.23006, abs=1e-5)
    assert found.gaussian == pytest.approx(5.23006, abs=1e-5)
    assert found.strength == "strong"


def test_the_gaussian_limit_of_a_model_comparison_is_the_mended_eq_6():
    likes = [mhou.Poisson([1e6], background=[1e6], signal=[s]) for s in (2e4, 6e4)]
    found = shapes.BayesFactor(
        shapes.Hypothesis(likes[0], mu=(-1, 1)), shapes.Hypothesis(likes[1], mu=(-2, 3))
    )
    assert_allclose([found.log, found.gaussian], -np.log(4 / 36) / 2 - np.log(2 / 5), 1e-5)


@pytest.mark.parametrize(("count", "top"), [(0, 5), (3, 2), (40, 1e3), (1e6, 1e9)])
def test_one_bin_is_an_incomplete_gamma_function(count, top):
    """Also where the prior reaches negative yields, and is a million times wider than the peak."""
    like = mhou.Poisson([count], signal=[1.0])
    for low in (0, -0.37 * top):
        exact = np.log(special.gammainc(count + 1, top) / (top - low))
        assert like.log_evidence(mu=(low, top)) == pytest.approx(exact, abs=2e-4)
    assert like.log_evidence(mu=2) == pytest.approx(stats.poisson.logpmf(count, 2))
    assert like.log_evidence(mu=(-2, -1)) == -np.inf


@pytest.mark.parametrize("count", [2, 3, 5])
def test_several_parameters_factorise(count):
    data = np.array([30, 400, 5, 90, 1000])[:count]
    signals = [Sample(row, factor=f"f{i}") for i, row in enumerate(np.eye(count))]
    found = mhou.Poisson(data, signal=signals).log_evidence(
        **{f"f{i}": (0, 2000) for i in range(count)}
    )
    assert found == pytest.approx(-count * np.log(2000), abs=max(4 * found.error, 1e-6))
    assert found.error < (0.1 if count > 3 else 1e-3)


def ring():
    """The area between two radii is pi / 1e4 per event, so the integral is a gamma function."""
    rate = morphing(lambda a, b: [1e4 * (a * a + b * b) + 100], ("a", "b"))
    return mhou.Poisson([1e4], signal=rate)


def test_a_thin_ring():
    found = ring().log_evidence(a=(-7, 9), b=(-5, 5))
    assert found == pytest.approx(np.log(np.pi / 1e4 / 160), abs=1e-5)
    region = shapes.posterior(ring(), a=(-7, 9), b=(-5, 5), points=700).region(0.9545)
    assert region.size == pytest.approx(np.pi * 400 / 1e4, rel=0.03)
    assert len(region.pieces) == 1


@pytest.mark.parametrize("seed", range(6))
def test_narrow_distant_peaks_are_all_found(seed):
    rng = np.random.default_rng(seed)
    centre, half, events = rng.uniform(-30, 30), 10 ** rng.uniform(-2, 1), 10 ** rng.uniform(4, 7)
    rate = morphing(lambda c: [events * ((c - centre) / half) ** 2])
    like = mhou.Poisson([events], signal=rate)
    exact = special.gammaln(events + 0.5) - special.gammaln(events + 1) + np.log(half / events**0.5)
    assert like.log_evidence(c=(-50, 50)) == pytest.approx(exact - np.log(100), abs=1e-3)


@pytest.mark.parametrize("correlation", ["full", "none"])
def test_heavy_tails_against_brute_force(correlation):
    band = mhou.Series([[60, 20], [80, 30]], alpha_s=0.118, born_power=1).band("chbar")
    data, signal = np.array([95, 60]), np.array([5, 20])
    like = mhou.Poisson(data, background=band, signal=signal, correlation=correlation)
    z, mu = np.linspace(-6, 6, 3001), np.linspace(0, 3, 121)
    yields = nuisances(band, correlation="full").yields(z[:, None]) + mu[:, None, None] * signal
    each = stats.poisson.pmf(data, yields)
    each = each.prod(axis=2, keepdims=True) if correlation == "full" else each
    marginal = np.trapezoid(each * stats.norm.pdf(z)[:, None], z, axis=1).prod(axis=1)
    profile = (each * np.exp(-z * z / 2)[:, None]).max(axis=1).prod(axis=1)
    for how, curve in (("marginalise", marginal), ("profile", profile)):
        exact = np.log(integrate.simpson(curve, x=mu) / 3)
        assert like.log_evidence(mu=(0, 3), nuisances=how) == pytest.approx(exact, abs=5e-3)
    assert_allclose(
        shapes.posterior(like, mu=mu).density, marginal / np.trapezoid(marginal, mu), 0.01
    )


def test_several_heavy_modes_against_brute_force():
    band = mhou.Series([[600, 200], [800, 300]], alpha_s=0.118, born_power=1).band("chbar")
    theory = nuisances(band, correlation=[[1, 0.8], [0.8, 1]])
    data, signal = np.array([850, 500]), np.array([50, 200])
    like = mhou.Poisson(data, background=theory, signal=signal)
    z, mu = np.linspace(-5, 5, 251), np.linspace(0, 3, 61)
    yields = nuisances(band, correlation="full").yields(z[:, None]) + mu[:, None, None] * signal
    each = stats.poisson.pmf(data, yields)
    prior = stats.multivariate_normal([0, 0], [[1, 0.8], [0.8, 1]]).pdf(
        np.dstack(np.meshgrid(z, z))
    )
    curve = np.einsum("mi,ij,mj->m", each[..., 0], prior, each[..., 1]) * 0.04**2
    exact = np.log(integrate.simpson(curve, x=mu) / 3)
    assert like.log_evidence(mu=(0, 3)) == pytest.approx(exact, abs=0.03)


def test_regions_of_a_gaussian():
    like = mhou.Poisson(
        [1e8, 1e8],
        background=[1e8, 1e8],
        signal=[Sample([1e4, 1e4], factor="a"), Sample([0, 5e3], factor="b")],
    )
    found = shapes.posterior(like, a=(-100, 100), b=(-100, 100))
    for sigmas, level in enumerate(LEVELS, 1):
        area = np.pi * 2 * stats.chi2.ppf(level, 2)
        assert found.region(level).size == pytest.approx(area, rel=0.01)
        assert_allclose(found.marginal("a").region(level).intervals, [[-sigmas, sigmas]], 5e-3)
    assert "99.73%" in repr(found)


def test_disconnected_regions():
    rate = morphing(lambda a, b: [1e6 * a * a + 1, 1e6 * (1 + b) ** 2], ("a", "b"))
    like = mhou.Poisson(rate.at(a=1), signal=rate)
    found = shapes.posterior(like, a=(-10, 10), b=0).region(LEVELS[1])
    assert_allclose(found.intervals, [[-1.001, -0.999], [0.999, 1.001]], atol=1e-5)
    pieces = shapes.posterior(like, a=(-10, 10), b=(-10, 10)).region().pieces
    assert_allclose(pieces.mean(axis=2), [[-1, -2], [-1, 0], [1, -2], [1, 0]], atol=1e-4)
    with pytest.warns(mhou.MhouWarning, match="too coarse"):
        shapes.posterior(like, a=np.linspace(-2, 2, 200), b=0)


def test_a_region_can_end_at_the_prior():
    found = shapes.posterior(mhou.Poisson([0], signal=[1]), mu=(0, 100)).region(0.95)
    assert_allclose(found.intervals, [[0, np.log(20)]], atol=5e-3)


def test_jeffreys_scale():
    names = [shapes.jeffreys(x) for x in (0.99, 1, -2.49, 2.5, 4.99, 5, np.inf)]
    assert names == ["inconclusive", "weak", "weak", "moderate", "moderate", "strong", "strong"]


def test_sample_sizes_follow_the_kullback_leibler_divergence():
    p, q = np.random.default_rng(0).dirichlet(np.full(12, 5), 2).reshape(2, 3, 4)
    first, second = (shapes.Hypothesis(mhou.Poisson(p, background=10 * r)) for r in (p, q))
    found = shapes.Forecast(first, second, size=10)
    a, b, both = (stats.entropy(p.sum(i).ravel(), q.sum(i).ravel()) for i in (1, 0, ()))
    assert found.sample_size("axis 0", log_bayes=2.5) == pytest.approx(2.5 / a, rel=1e-5)
    assert found.gain() == pytest.approx(both / max(a, b) - 1, rel=1e-5)
    assert found.sample_size("rate") == np.inf
    assert found.noise() is None
    assert "out of reach" in repr(found)


def test_a_forecast_is_the_bayes_factor_of_the_scaled_projection():
    central, signal = np.array([[90.0, 40], [30, 10]]), np.array([[5.0, 3], [9, 6]])

    def like(background, signal):
        return mhou.Poisson(
            background + signal, background=Sample(background, norm={"n": 0.1}), signal=signal
        )

    whole = like(central, signal)
    hypotheses = shapes.Hypothesis(whole, mu=(0, 4)), shapes.Hypothesis(whole, mu=0)
    found = shapes.Forecast(*hypotheses, truth={"mu": 1}).log_bayes("axis 0", 7)
    direct = shapes.discovery(like(7 * central.sum(1), 7 * signal.sum(1)), mu=(0, 4))
    assert found == pytest.approx(direct.log, abs=1e-3)


def simulated(seed, bins=5, size=2000, effect=1.0):
    rng = np.random.default_rng(seed)
    x = rng.random(rng.poisson(size))
    spin = rng.normal(size=x.size)
    weights = {c: 500 / size * (1 + c * (effect * x + spin)) ** 2 for c in (-1, 0, 1)}
    return mhou.Morphing.from_events(hist.axis.Regular(bins, 0, 1), x, weights=weights, names="c")


def test_monte_carlo_errors_cancel_on_projected_data():
    """Appendix C: with the same noisy rates in data and model, the maximum stays at the truth."""
    rates = [simulated(seed, size=300) for seed in range(12)]
    same = [mhou.Poisson(r.at(c=0.4), signal=r).fit().values["c"] for r in rates]
    other = [mhou.Poisson(rates[0].at(c=0.4), signal=r).fit().values["c"] for r in rates[1:]]
    assert_allclose(same, 0.4, atol=1e-7)
    assert np.std(other) > 0.02
    assert np.std([mhou.Poisson(r.at(c=0.4), signal=r).fisher(c=0.4) for r in rates]) > 50

    # Eq. 21: so it does after averaging over that noise, with any prior.
    likes = [mhou.Poisson(r.at(c=0.4), signal=r) for r in rates]
    prior = np.random.default_rng(0).dirichlet(np.ones(12))
    best = optimize.minimize_scalar(
        lambda c: -special.logsumexp([like.log_evidence(c=c) for like in likes], b=prior),
        bounds=(0.2, 0.6),
    )
    assert best.x == pytest.approx(0.4, abs=1e-5)


def test_missing_orders_do_not_cancel():
    """Nature does not share the prediction's error, so the fit moves."""
    band = mhou.Series([[600, 200], [800, 300]], alpha_s=0.118, born_power=1).band("chbar")
    like = mhou.Poisson([1, 1], background=band, signal=[50, 200], correlation="none")
    nature = like.expected(mu=1, mhou_background_1=1)
    moved = mhou.Poisson(nature, background=band, signal=[50, 200], correlation="none")
    assert moved.fit().values["mu"] > 1.1


def test_the_noise_of_a_forecast_is_that_of_repeated_simulations():
    """Without any true interference, all that the shape seems to know is noise."""

    def forecast(rate):
        like = mhou.Poisson(rate.at(), signal=rate)
        hypotheses = (shapes.Hypothesis(like, c=c) for c in (0.2, -0.2))
        return shapes.Forecast(*hypotheses)

    logs = [forecast(simulated(seed, 40, effect=0)).log_bayes() for seed in range(30)]
    noise = forecast(simulated(99, 40, effect=0)).noise()
    assert noise.bias == pytest.approx(np.mean(logs), rel=0.25)
    assert forecast(simulated(99, 5, effect=0)).noise().bias < noise.bias / 4


def test_a_bayes_factor_on_counts_reports_its_noise():
    rate = simulated(0)
    data = np.round(rate.at(c=0.2).values())

    def factor(rate):
        like = mhou.Poisson(data, signal=rate)
        return shapes.BayesFactor(shapes.Hypothesis(like, c=0.2), shapes.Hypothesis(like, c=0))

    spread = np.std([factor(simulated(seed)).log for seed in range(40)])
    assert factor(rate).noise.error == pytest.approx(spread, rel=0.5)
    assert "bias" in repr(factor(rate))


def test_bad_input():
    like, other = mhou.Poisson([3], signal=[1]), mhou.Poisson([4], signal=[1])
    free, held = shapes.Hypothesis(like, mu=(0, 9)), shapes.Hypothesis(like, mu=1)
    for call, message in [
        (lambda: like.log_evidence(), "no prior for mu"),
        (lambda: like.log_evidence(mu=(1, 0)), "low, high"),
        (lambda: like.log_evidence(mu=(0, 1, 2)), "low, high"),
        (lambda: like.log_evidence(mu=(0, np.inf)), "inf"),
        (lambda: like.log_evidence(mu=1, nu=2), "no parameter"),
        (lambda: shapes.gaussian_evidence(-1, 2), "positive definite"),
        (lambda: shapes.jeffreys(np.nan), "number"),
        (lambda: shapes.BayesFactor(free, shapes.Hypothesis(other, mu=1)), "different data"),
        (lambda: shapes.BayesFactor(free, like), "two hypotheses"),
        (lambda: shapes.discovery(like, mu=(-2, -1)), "impossible under both"),
        (lambda: shapes.discovery(like, mu=(0, 9), null=1), "null must map names"),
        (lambda: shapes.discovery(like, mu=(0, 9), null={0: 1}), "null must map names"),
        (lambda: shapes.Forecast(free, held), "true value"),
        (lambda: shapes.Forecast(held, free, size=0), "positive"),
        (lambda: shapes.Forecast(held, free, replicas=1), "replicas"),
        (lambda: shapes.posterior(like, mu=1), "one or two"),
        (lambda: shapes.posterior(like, mu=(-2, -1)), "impossible"),
        (lambda: shapes.posterior(like, mu=(0, 9)).region(95), "level"),
    ]:
        with pytest.raises(mhou.MhouError, match=message):
            call()


def test_marginalising_under_many_priors_is_refused():
    signals = [Sample(row, factor=f"f{i}", norm={"n": 0.1}) for i, row in enumerate(np.eye(4))]
    like = mhou.Poisson(np.ones(4), signal=signals)
    with pytest.raises(mhou.MhouError, match="at most 3"):
        like.log_evidence(**dict.fromkeys(like.free, (0, 9)))


def test_a_bin_that_one_hypothesis_drops_is_dropped_from_both():
    with pytest.warns(mhou.MhouWarning, match="Cauchy-Schwarz"):
        rate = morphing(lambda c: [9 + c + c * c, 1 + 3 * c + c * c])
    found = shapes.BayesFactor(
        shapes.Hypothesis(mhou.Poisson([7, 50], signal=rate), c=0),
        shapes.Hypothesis(mhou.Poisson([7, 50], background=[5, 2])),
    )
    assert found.log == pytest.approx(7 * np.log(9 / 5) - 4)
    assert "1 of 2 bins, with 10.00% of the rate" in repr(found)
