import hist
import numpy as np
import pytest
from scipy import sparse, stats

import mhou_hep as mhou
from fit_models import ONE_SIGMA, heavy_band, heavy_yield, quantile, spectrum
from mhou_hep.inference import nuisances

MODELS = ("full", "none", "smooth", "migration")
SERIES = spectrum(6)[3]


def dense(matrix):
    return matrix.toarray() if sparse.issparse(matrix) else matrix


@pytest.mark.parametrize(
    ("n", "values"),
    [
        (1, (1.5757, 10.9889, 185.1992)),
        (2, (1.0249, 2.7067, 11.1115)),
        (3, (0.9103, 1.7646, 4.5241)),
    ],
)
def test_shifts_follow_the_closed_form_quantiles(n, values):
    theory = nuisances(heavy_band(100.0, quantile(1.0, n), n))
    assert theory.shifts([[1], [2], [3]]) == pytest.approx(values, abs=1e-4)


@pytest.mark.parametrize("method", ["chbar", "abc", "student-t"])
@pytest.mark.parametrize("model", MODELS)
def test_each_bin_keeps_its_own_distribution(method, model):
    band = SERIES.band(method)
    theory = nuisances(band, correlation=model, positive=False)
    assert np.linalg.norm(dense(theory.mixing), axis=1) == pytest.approx(1)
    levels = band.cdf(theory.rvs(600, rng=1))
    assert stats.kstest(levels, "uniform").pvalue.min() > 1e-3


@pytest.mark.parametrize("shape_only", [False, True])
@pytest.mark.parametrize("method", ["chbar", "geometric", "tnp"])
@pytest.mark.parametrize("model", MODELS)
def test_jacobian_matches_differences(model, method, shape_only):
    theory = nuisances(SERIES.band(method), correlation=model, shape_only=shape_only)
    theta = 1.5 * np.random.default_rng(3).normal(size=len(theory.names))
    steps = 1e-5 * np.eye(theta.size)
    expected = (theory.yields(theta + steps) - theory.yields(theta - steps)).T / 2e-5
    assert dense(theory.jacobian(theta)) == pytest.approx(expected, rel=1e-3, abs=1e-3)


def test_yields_stay_positive_and_the_moved_probability_is_reported():
    band, z = heavy_band(10.0, 6.0, 2), np.linspace(-3, 3, 25)
    theory = nuisances(band)
    assert theory.yields(z[:, None]) == pytest.approx(heavy_yield(10.0, 6.0, 2, z))
    assert theory.yields(z[:, None]).min() > 0
    assert theory.moved_probability() == pytest.approx(band.cdf(5.0))
    assert theory.moved_probability(0) == pytest.approx(band.cdf(0.0))
    assert f"{band.cdf(5.0):.1%}" in repr(theory)


def test_shape_only_keeps_the_total():
    theory = nuisances(SERIES.band(), correlation="smooth", shape_only=True)
    assert theory.rvs(50, rng=1).sum(axis=1) == pytest.approx(SERIES.values().sum())
    assert theory.covariance().sum() == pytest.approx(0, abs=1e-6)
    assert "lose their exact distributions" in repr(theory)


def test_covariance_is_matched_to_the_interval_and_the_kernel():
    band, x = SERIES.band(), spectrum(6)[0]
    theory = nuisances(band, correlation="smooth", length=0.4)
    assert np.sqrt(theory.covariance().diagonal()) == pytest.approx(
        band.interval(ONE_SIGMA)[1] - band.central
    )
    kernel = np.exp(-(np.subtract.outer(x, x) ** 2) / (2 * 0.4**2))
    assert theory.correlation_matrix() == pytest.approx(kernel, abs=2e-3)
    assert nuisances(band, correlation=kernel).correlation_matrix() == pytest.approx(kernel)


@pytest.mark.parametrize(
    ("edges", "length", "centres", "used"),
    [
        *(([0, 80, 130, 250, top], None, [40, 105, 190, 335], 105) for top in (420, 6500, np.inf)),
        *(([-end, 0, 1, 3, end], None, [-1.5, 0.5, 2, 4.5], 2.25) for end in (50, np.inf)),
        ([0, 80, 130, 250, 400], None, [40, 105, 190, 325], 100),
        ([0, 80, 130, 250, 2000], 500, [40, 105, 190, 1125], 500),
        ([0, 80, 130, 250, np.inf], 500, [40, 105, 190, 335], 500),
        *(([0, 100, top], None, [50, 150], 50) for top in (900, np.inf)),
        ([0, 100, np.inf], 70, [50, 150], 70),
        *(([-np.inf, 5, np.inf], length, [0, 2], 1) for length in (None, 30)),
        *(([low, np.inf], length, [0], 1) for low in (0, -np.inf) for length in (None, 30)),
    ],
)
def test_smooth_ignores_the_reach_of_a_catch_all_bin(edges, length, centres, used):
    flat = hist.Hist(hist.axis.Variable(edges), data=np.ones(len(centres)))
    series = mhou.Prediction({"LO": flat}, alpha_s=0.118, born_power=1)
    theory = nuisances(series.band("chbar"), correlation="smooth", length=length)
    kernel = np.exp(-((np.subtract.outer(centres, centres) / used) ** 2) / 2)
    assert theory.correlation_matrix() == pytest.approx(kernel, abs=1e-6)


def test_a_method_with_modes_needs_no_correlation():
    band = SERIES.band("tnp")
    assert nuisances(band).covariance() == pytest.approx(band.modes.T @ band.modes)


def test_scale_bands_are_templates_with_their_reading_stated():
    theory = nuisances(mhou.Series([10.0], envelope=([9.0], [13.0])).band("scale"))
    assert theory.yields([[-2], [-1], [0], [1], [3]]) == pytest.approx([8, 9, 10, 13, 19])
    assert "one standard deviation" in repr(theory)


def test_implied_totals_of_the_higgs_spectrum(example_data):
    run = mhou.open(example_data / "mcfm_higgs")
    band = run["pt34"].band()
    full, migration = (nuisances(band, correlation=model) for model in ("full", "migration"))
    widths = band.interval(ONE_SIGMA)[1] - band.central
    assert full.implied_total.high == pytest.approx(band.central.sum() + widths.sum())
    assert (full.implied_total.relative, full.direct_total.relative) == pytest.approx(
        (0.40, 0.17), abs=0.005
    )
    rate, *others = migration.templates().sum(axis=0)
    assert (rate, *others) == pytest.approx(
        (full.direct_total.high - band.central.sum(), 0, 0), abs=0.1
    )
    assert migration.implied_total.relative == pytest.approx(0.17, abs=0.015)


def test_independent_bins_need_no_dense_matrix():
    theory = nuisances(spectrum(20_000)[3].band(), correlation="none")
    assert theory.mixing.nnz == theory.jacobian(np.zeros(20_000)).nnz == 20_000
    with pytest.raises(mhou.MhouError, match="dense matrix"):
        theory.covariance()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "choice changes results"),
        ({"correlation": "ful"}, "correlation is"),
        ({"correlation": "modes"}, "no modes"),
        ({"correlation": np.eye(5)}, "shape"),
        ({"correlation": 2 * np.eye(6)}, "ones on its diagonal"),
        ({"correlation": 2 * np.eye(6) - 1}, "negative eigenvalue"),
        ({"correlation": "full", "length": 1}, "belongs to"),
        ({"correlation": "smooth", "length": -1}, "positive"),
        ({"correlation": "full", "name": ""}, "must be a text"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(mhou.MhouError, match=message):
        nuisances(SERIES.band(), **options)


def test_a_bin_without_an_estimate_is_refused():
    with pytest.raises(mhou.MhouError, match="no estimate"):
        nuisances(SERIES.band("tnp", order="LO"), correlation="full")


@pytest.mark.parametrize("length", [0.1, 0.25, 1, 30])
@pytest.mark.parametrize("shape", [(7,), (40,), (8, 5)])
def test_smooth_keeps_every_mode_that_precise_data_see(shape, length):
    edges = [np.linspace(0, 1, n + 1) for n in shape]
    places = np.stack(np.meshgrid(*((e[1:] + e[:-1]) / 2 for e in edges), indexing="ij"), axis=-1)
    x = places.reshape(-1, len(shape))
    events, signal = 1e6 * np.exp(-2 * x.sum(axis=1)), x[:, 0] ** 2 + np.sin(6 * x[:, -1])
    series = mhou.Series([events.reshape(shape)], alpha_s=0.118, born_power=1, edges=edges)
    theory = nuisances(series.band("chbar"), correlation="smooth", length=length)
    like = mhou.Poisson(theory.central, background=theory, signal=signal.reshape(shape))
    slopes = np.linalg.norm(theory.jacobian(np.zeros(len(theory.names))), axis=1)
    kernel = np.exp(-((x[:, None] - x) ** 2).sum(axis=2) / (2 * length**2))
    exact = signal @ np.linalg.solve(np.outer(slopes, slopes) * kernel + np.diag(events), signal)
    assert like.fisher(mu=0)[0, 0] == pytest.approx(exact, rel=1e-3)
