"""Each model against sampling from, or integrating, its priors."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats

from mhou_hep.core import Flag, MhouError, Series, point_set
from mhou_hep.core.running import evolve

HIGGS = np.array([15.998832, 36.837625, 46.398075, 48.016186])
Q = np.array([0.025, 0.16, 0.5, 0.84, 0.975])


def assert_sample(band, remainders, weights):
    """The weighted draws fall below the band's quantiles as often as they should."""
    below = remainders < (band.ppf(Q) - band.central)[:, None]
    weights = weights / weights.sum()
    error = np.sqrt((below - Q[:, None]) ** 2 @ weights**2)
    assert error.max() < 0.004
    assert np.all(np.abs(below @ weights - Q) < 4 * error)


def later_terms(rng, a, first):
    """``sum a^k V_k`` from ``first`` on: 30 terms, and a Gaussian for the rest."""
    total = rng.normal(size=a.size) / np.sqrt(3 * (1 - a**2))
    for _ in range(30):
        total = a * total + rng.uniform(-1, 1, a.size)
    return a**first * total


@pytest.mark.parametrize("values", [HIGGS[:2], HIGGS])
def test_whole_sum_of_the_geometric_model(values):
    rng, m = np.random.default_rng(1), len(values) - 1
    a, k = rng.uniform(0, 1, 200_000), np.arange(m + 1)[:, None]
    least = (np.abs(np.diff(values, prepend=0))[:, None] / values[0] / a**k).max(axis=0)
    c = least * rng.uniform(0, 1, a.size) ** (-1 / (m + 0.1))
    weights = (1 - a) * a ** -k.sum() * least ** -(m + 0.1)
    band = Series(values).band("geometric", remainder="sum")
    assert_sample(band, values[0] * c * later_terms(rng, a, m + 1), weights)


@pytest.mark.parametrize(("values", "xi"), [(HIGGS[:3], 2), ([1, 0.6, 0.76], 2), (HIGGS[:2], 0.5)])
def test_whole_sum_of_the_abc_model(values, xi):
    rng, m = np.random.default_rng(2), len(values) - 1
    a, k = rng.uniform(-1, 1, 800_000), np.arange(m + 1)[:, None]
    scaled = np.diff(values, prepend=0)[:, None] / values[0] / a**k
    least = np.maximum(np.ptp(scaled, axis=0) / 2, np.abs(scaled).max(axis=0) / (1 + xi))
    c = least * rng.uniform(0, 1, a.size) ** (-1 / (m + 1.1))
    b = c * rng.uniform(-xi, xi, a.size)
    allowed = (np.abs(scaled - b) < c).all(axis=0)
    a, b, c, least = (x[allowed] for x in (a, b, c, least))
    weights = (1 - np.abs(a)) * np.abs(a) ** -k.sum() * least ** -(m + 1.1)
    remainders = b * a ** (m + 1) / (1 - a) + c * later_terms(rng, a, m + 1)
    assert_sample(
        Series(values).band("abc", remainder="sum", xi=xi), values[0] * remainders, weights
    )


@pytest.mark.parametrize(("omega", "epsilon"), [(0.5, 0.1), (2.7, 1), (8, 0.5), (1, 1)])
def test_geometric_evidence_for_any_prior(omega, epsilon):
    d = np.diff(HIGGS, prepend=0) / HIGGS[0]

    def integrand(a):
        return (1 - a) ** omega * a**-6 * (d / a ** np.arange(4)).max() ** -(3 + epsilon)

    total = integrate.quad(integrand, 0, 1, points=d[1:3] ** -1 * d[2:], epsrel=1e-11, epsabs=0)[0]
    band = Series(HIGGS).band("geometric", omega=omega, epsilon=epsilon)
    expected = epsilon * (1 + omega) * total / (8 * (3 + epsilon))
    assert_allclose(np.exp(band.estimator.log_evidence(band.series)), expected, rtol=1e-9)


@pytest.mark.parametrize("orders", [2, 3, 4])
def test_default_accuracy_of_abc_on_random_series(orders):
    rng = np.random.default_rng(orders)
    terms = rng.normal(size=(orders, 40)) * rng.uniform(0.03, 1, 40) ** np.arange(orders)[:, None]
    series = Series(np.cumsum(terms, axis=0))
    for level in (0.68, 0.95):
        fine = np.array(series.band("abc", accuracy=1e-5).interval(level))
        error = np.abs(series.band("abc").interval(level) - fine) / np.ptp(fine, axis=0) * 2
        assert error.max() < 1e-3


def test_geometric_says_that_one_term_is_not_enough():
    band = Series([2.0]).band("geometric")
    assert band.flags == Flag.NO_ESTIMATE
    assert "no usable estimate" in band.notes[0]


@pytest.mark.parametrize("name", ["geometric", "abc"])
def test_a_vanishing_last_term_leaves_the_band_of_the_order_before(name):
    band = Series([1, 1.2, 1.2]).band(name)
    assert_allclose(band.interval(), Series([1, 1.2]).band(name).interval())
    assert band.flags
    assert "left out" in band.notes[0]
    assert Series([1, 1.2, 1.2005]).band(name).flags


@pytest.mark.parametrize("slopes", [[0.3], [0.3, 0.2, 0.1, 0.04], [0, 0.2, 0.1], [1e-3, 0.2, 0.1]])
def test_scale_model_by_integration(slopes):
    values, slopes = HIGGS[: len(slopes)], np.array(slopes)
    scales = {(2, 2): values * (1 - slopes * np.log(2)), (0.5, 0.5): values * (1 + slopes / 2)}
    band = Series(values, scales=scales).band("scale-model")
    data = [(d, r) for d, r in zip(np.diff(values) / values[0], slopes, strict=False) if r]
    least = max((d / r for d, r in data), default=0)

    def average(f, kink=0):
        def integrand(lam):
            return f(lam) * lam * np.exp(least - lam) * np.prod([0.5 / lam / r for _, r in data])

        return integrate.quad(integrand, least, least + 60, points=[max(kink, least)], epsabs=0)[0]

    for level in (0.68, 0.999):
        t = (band.interval(level)[1] - band.central) / values[0] / slopes[-1]
        inside = average(lambda lam, t=t: min(t / lam, 1), t) / average(lambda _: 1)
        assert_allclose(inside, level, rtol=1e-7)
    assert_allclose(
        band.estimator.log_evidence(band.series), np.log(average(lambda _: 1)) - least, atol=1e-7
    )
    assert "factor 2" in band.notes[0]


def test_scale_model_needs_scale_points():
    with pytest.raises(MhouError, match="scale points"):
        Series(HIGGS).band("scale-model")


def test_chbar_over_scales_by_integration():
    # Gluon fusion, from MiHO's example.
    scales = {(0.5, 0.5): [17.867, 43.255, 49.621], (2, 2): [13.795, 31.479, 42.233]}
    scales[1, 1] = [15.759, 36.462, 45.942]
    series = Series(scales[1, 1], scales=scales, alpha_s=0.125, born_power=2)
    x, parts, evidence = np.linspace(30, 60, 7), [], []
    for (mur, _), values in scales.items():
        alpha_s = float(evolve(0.125, mur))
        parts.append(Series(values, alpha_s=alpha_s, born_power=2).band("chbar").cdf(x))
        unit = (alpha_s / 0.6) ** np.arange(2, 5) * [1, 2, 6]
        least = (np.diff(values, prepend=0) / values[0] / unit).max()
        evidence.append(
            integrate.quad(lambda c, u=unit: np.prod(0.5 / c / u) / c, least, np.inf)[0]
        )
    for name, weights in (("average", [1, 1, 2]), ("marginal", np.multiply([1, 1, 2], evidence))):
        expected = np.average(parts, axis=0, weights=weights)
        assert_allclose(series.band(f"scale-{name}").cdf(x), expected, rtol=1e-6)


def test_seven_points_are_the_grid_without_two_corners():
    series = Series(HIGGS, scales=dict.fromkeys(point_set(9), HIGGS))
    used = series.band("scale-average", model="geometric").settings
    weights = dict(zip([(1, 1), *used["points"]], used["weights"] * 14, strict=True))
    assert_allclose([weights[1, 1], weights[2, 1], weights[1, 0.5], weights[2, 2]], [4, 2, 2, 1])


def test_student_t_defaults():
    c = np.diff(HIGGS) / HIGGS[0] / 0.33 ** np.arange(1, 4)
    scale = HIGGS[0] * np.sqrt((1 + c @ c) / 4) * 0.33**4
    for remainder, factor in (("first", 1), ("sum", (1 - 0.33**2) ** -0.5)):
        band = Series(HIGGS, alpha_s=0.11).band("student-t", remainder=remainder)
        assert_allclose(band.ppf(Q), stats.t(4, HIGGS[-1], scale * factor).ppf(Q), rtol=1e-9)


def test_student_t_without_any_scale_has_no_estimate():
    band = Series([[1, 1], [1, 1.2]]).band("student-t", ratio=0.3, df=0)
    assert list(band.flags) == [Flag.NO_ESTIMATE, 0]
    assert np.isinf(band.interval()[1]).tolist() == [True, False]


def drawn(rng, lengths, shape, *, noise=0.0, ratio=0.3):
    """A series from the Gaussian process itself, on unit axes."""
    edges, kernel = [np.linspace(0, 1, n + 1) for n in shape], np.ones((1, 1))
    for x, length in zip(edges, lengths, strict=True):
        kernel = np.kron(kernel, np.exp(-0.5 * (np.subtract.outer(x[1:], x[1:]) / length) ** 2))
    factor = np.linalg.cholesky(kernel + 1e-4 * np.eye(len(kernel)))
    c = np.vstack([np.ones(len(kernel)), rng.normal(size=(3, len(kernel))) @ factor.T])
    values = np.cumsum(c * ratio ** np.arange(4)[:, None], axis=0).reshape(4, *shape)
    errors = np.ones_like(values) * noise if noise else None
    return Series(values + noise * rng.normal(size=values.shape), errors=errors, edges=edges)


@pytest.mark.parametrize(
    ("lengths", "shape", "noise"),
    [([0.1], [80], 0), ([0.03], [80], 0), ([0.1], [80], 0.01), ([0.1, 0.5], [20, 8], 0)],
)
def test_gp_learns_the_length(lengths, shape, noise):
    series = drawn(np.random.default_rng(3), lengths, shape, noise=noise)
    used = series.band("gp", ratio=0.3, ref=1, excluded=[0]).settings
    assert_allclose(np.ravel(used["length_scale"]), lengths, rtol=0.2)
    assert_allclose(used["posterior_scale"], 1, rtol=0.25)


@pytest.mark.parametrize("bins", [1, 30, 5000])
@pytest.mark.parametrize("values", [HIGGS, [1, 1.01]])
def test_the_learnt_expansion_parameter_does_not_depend_on_the_binning(values, bins):
    grid, powers = np.linspace(0.1, 0.9, 33), np.arange(1, len(values))
    terms = np.diff(values) / values[0]
    evidence = [stats.multivariate_t(shape=np.diag(q ** (2 * powers))).pdf(terms) for q in grid]
    band = Series(np.outer(values, np.arange(1, bins + 1))).band("student-t")
    assert_allclose(band.settings["ratio"], np.average(grid, weights=evidence), rtol=1e-9)


@pytest.mark.parametrize("kernel", ["gaussian", "matern", "exponential"])
def test_gp_modes_with_a_ratio_for_each_bin(kernel):
    series, q = drawn(np.random.default_rng(5), [0.2], [10]), np.linspace(0.2, 0.6, 10)
    band = series.band("gp", ratio=q, length_scale=0.1, kernel=kernel, nugget=1e-6)
    d = np.abs(np.subtract.outer(*[np.arange(10)] * 2))
    k = {"gaussian": np.exp(-d * d / 2), "matern": (1 + d) * np.exp(-d), "exponential": np.exp(-d)}
    qq, variance = np.outer(q, q), band.settings["posterior_scale"] ** 2 * 31 / 29
    assert_allclose(band.modes.T @ band.modes, variance * qq**4 / (1 - qq) * k[kernel], atol=1e-12)


@pytest.mark.parametrize("bins", [10, 200])
def test_gp_does_not_count_a_flat_correction_once_for_each_bin(bins):
    series = Series(np.outer([1, 2.3], np.ones(bins)), edges=[np.arange(bins + 1)], alpha_s=0.11)
    joint, single = (np.ptp(series.band(name).interval(), axis=0) for name in ("gp", "student-t"))
    assert_allclose(joint, single, rtol=0.01)


def test_gp_keeps_the_size_of_a_large_correction_that_is_smooth():
    # Like the Higgs rapidity: its slope and curvature are no evidence of a small variance.
    y = np.linspace(-3.75, 3.75, 16)
    series = Series([1 + 0 * y, 2.31 - 0.01 * y**2], edges=[np.linspace(-4, 4, 17)], alpha_s=0.113)
    joint, single = (np.ptp(series.band(m).interval(0.95), axis=0) for m in ("gp", "student-t"))
    assert_allclose(joint, single, rtol=0.2)


def test_gp_holds_the_next_order_of_its_own_process_as_often_as_it_says():
    rng, x = np.random.default_rng(0), np.linspace(0, 1, 13)
    factor = np.linalg.cholesky(
        np.exp(-2 * np.subtract.outer(x, x)[1:, 1:] ** 2) + np.eye(12) / 1e6
    )
    held = []
    for variance in 1 / rng.chisquare(1, 300):
        first, second = rng.normal(size=(2, 12)) @ factor.T * np.sqrt(variance)
        series = Series([np.ones(12), 1 + 0.3 * first], edges=[x])
        band = series.band("gp", ratio=0.3, ref=1, excluded=[0], remainder="first")
        held.append(0.09 * np.abs(second) < band.interval(0.95)[1] - band.central)
    assert np.mean(held) == pytest.approx(0.95, abs=0.03)


def test_gp_refuses_too_many_bins():
    with pytest.raises(MhouError, match="4096"):
        Series(np.ones((2, 5000)), edges=[np.arange(5001)], alpha_s=0.1).band("gp")


def test_tnp_keeps_a_shape_normalised_and_needs_a_correction():
    series = Series([[0.5, 0.3, 0.2], [0.4, 0.35, 0.25]], edges=[[0, 1, 2, 3]], alpha_s=0.1)
    assert np.abs(series.band("tnp").modes.sum(axis=1)).max() > 1e-3
    assert_allclose(series.evolve(derived="shape").band("tnp").modes.sum(axis=1), 0, atol=1e-16)
    assert series.band("tnp", order="LO").flagged(Flag.NO_ESTIMATE).all()
