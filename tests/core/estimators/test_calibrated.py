"""The estimator "calibrated" against its stated model, and on awkward bins."""

import pickle

import hist
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import mhou_hep as mhou
from mhou_hep.core import Flag, MhouError, Series
from mhou_hep.core.estimators.calibrated import Calibrated

# Round parameters, and Q = 3 alpha_s = 0.3, so that the expected values can be worked by hand.
ROUND = Calibrated(
    drift=0.7, first_drift=0.6, spread=0.5, first_spread=0.4, scale_weight=0.8, floor=0.1
)
PHYSICS = {"alpha_s": 0.1, "born_power": 2}


def series(terms, **options):
    return Series(np.cumsum(np.transpose(terms), axis=0), **PHYSICS | options)


def width(band):
    return np.ptp(band.interval(0.68), axis=0)


def assert_law(band, df, median, scale):
    """scipy's Student t is the reference."""
    law = stats.t(df, median, scale)
    q = np.array([1e-7, 0.025, 0.16, 0.5, 0.9]).reshape(-1, *[1] * band.central.ndim)
    x = law.ppf(q)
    assert_allclose(band.ppf(q), x, rtol=1e-7)
    assert_allclose(band.cdf(x), q + 0 * x, rtol=1e-7)
    assert_allclose(band.pdf(x), law.pdf(x), rtol=1e-7)
    assert_allclose(band.interval(0.95), law.interval(0.95), rtol=1e-7)


def test_a_total_without_scale_variations():
    known = np.hypot(0.3 * 2, 0.09 * 5)
    scale = np.linalg.norm([0.5 * known, 0.8 * known, 0.1 * 0.027 * 10])
    assert_law(series([10, 5, 2]).band(ROUND), 5, 17 + 0.7 * 0.3 * 2, scale)


@pytest.mark.parametrize(
    "variations",
    [
        {"envelope": ([None, 14], [None, 17])},
        {"scales": {(0.5, 0.5): [None, 17], (2, 2): [None, 14]}},
        {"scales": {(0.25, 0.25): [None, 19], (4, 4): [None, 13]}},
        {"scales": {p: [None, 17 if p[0] < 1 else 14] for p in mhou.core.point_set(7)}},
    ],
    ids=["envelope", "3 points", "factor 4", "7 points"],
)
def test_any_kind_of_scale_variation(variations):
    scale = np.linalg.norm([0.5 * 0.3 * 5, 0.8 * 1.5, 0.1 * 0.09 * 10])
    assert_law(series([10, 5], **variations).band(ROUND), 5, 15 + 0.7 * 0.3 * 5, scale)
    ignored = series([10, 5], **variations).band(ROUND, scales=False)
    assert ignored.interval() == series([10, 5]).band(ROUND).interval()


def test_a_lone_scale_point_is_not_used_and_the_band_says_so():
    band = series([10, 5], scales={(2, 1): [None, 14]}).band(ROUND)
    assert band.interval() == series([10, 5]).band(ROUND).interval()
    assert "not used" in band.notes[0]


def test_one_term_grows_with_its_power():
    scale = 0.3 * 10 * np.hypot(0.4 * 3, 0.8)
    assert_law(series([10]).band(ROUND), 3, 10 + 0.6 * 2.5 * 0.3 * 10, scale)
    late = series([1e-12, 10], born_power=1).band(ROUND)
    assert_allclose(late.interval(), series([10]).band(ROUND).interval())
    assert late.flags == Flag.LATE_START


def test_other_bins_guard_a_term_that_vanishes_by_accident():
    # The late and the empty bin have no correction, and so no say.
    spectrum = series([[6, 4], [10, 0], [0, 50], [0, 0]])
    known = 0.3 * np.sqrt([(16 + 4) / 2, (0 + 4) / 2])
    scale = np.sqrt(0.89 * known**2 + (0.009 * np.array([6, 10])) ** 2)
    assert_allclose(width(spectrum.band(ROUND))[:2], 2 * stats.t.ppf(0.84, 5) * scale)
    assert not spectrum.band(ROUND).flagged(Flag.SMALL_TERM).any()
    alone = spectrum.band(ROUND, pool=False)
    assert_allclose(width(alone)[1], width(series([10, 0]).band(ROUND)))
    assert alone.flagged(Flag.SMALL_TERM).tolist() == [False, True, False, False]


def test_noise_widens_the_band_and_damps_its_shift():
    noisy = series([10, 0.3], errors=[0, 0.4]).band(ROUND)
    assert_allclose(width(noisy), width(series([10, np.sqrt(0.09 + 0.16 / 2)]).band(ROUND)))
    assert_allclose(noisy.ppf(0.5), 10.3 + 0.21 * 0.3 * 0.36)
    assert noisy.flags == Flag.MC_NOISE
    assert series([10, 5], errors=[0, 0.01]).band(ROUND).flags == 0


def test_an_empty_bin_has_no_band_whatever_its_errors():
    band = series([[0, 0], [1, 1]], errors=np.ones((2, 2))).band("calibrated")
    assert [end[0] for end in band.interval(0.95)] == [0, 0]
    assert band.flags[0] == Flag.EMPTY
    assert band.cdf(0.0)[0] == 1


def test_it_guesses_neither_the_coupling_nor_the_born_power():
    with pytest.raises(MhouError, match="Pass alpha_s="):
        Series([10, 15], born_power=2).band("calibrated")
    with pytest.raises(MhouError, match="Pass born_power="):
        Series([10, 15], alpha_s=0.118).band("calibrated")


@pytest.mark.parametrize("orders", [1, 2, 3, 4, 8])
def test_it_scales_with_the_contents_and_ignores_the_layout(orders):
    rng = np.random.default_rng(orders)
    terms = rng.normal(size=(60, orders)) * (rng.uniform(size=(60, orders)) > 0.2)
    alpha_s = rng.uniform(0.08, 0.3, 60)
    ends = np.array(series(terms, alpha_s=alpha_s).band("calibrated").interval(0.9))
    assert np.isfinite(ends).all()
    assert np.array_equal(ends[1] > ends[0], terms.any(axis=1))
    for factor in (1e-200, -3, 1e200):
        scaled = series(factor * terms, alpha_s=alpha_s).band("calibrated").interval(0.9)
        assert_allclose(scaled, np.sort(factor * ends, axis=0), rtol=1e-9)
    values = np.cumsum(terms.T, axis=0).reshape(orders, 6, 10)
    grid = Series(values, alpha_s=alpha_s.reshape(6, 10), born_power=2).band("calibrated")
    assert_allclose(pickle.loads(pickle.dumps(grid)).interval(0.9), ends.reshape(2, 6, 10))
    assert Series(values[:, :0], **PHYSICS).band("calibrated").flags.shape == (0, 10)


def test_from_gaussian_is_accurate_far_out():
    law = series([[10, 5], [0, 1]]).band("calibrated").distribution
    z = np.array([[-8], [-3.3], [-0.2], [0]])
    assert_allclose(law.cdf(law.from_gaussian(z)), stats.norm.cdf(z) * [1, 1], rtol=1e-6)
    assert_allclose(law.from_gaussian(z) + law.from_gaussian(-z), 2 * law.median + 0 * z, atol=1e-9)


def test_ratios(example_data):
    rapidity = mhou.open(example_data / "mcfm_higgs")["y34"][4:12]
    assert not width((rapidity / rapidity).band("calibrated")).any()
    leading = (rapidity / rapidity).band("calibrated", order="LO")
    assert np.isinf(width(leading)).all()
    assert leading.flagged(Flag.NO_ESTIMATE).all()
    assert leading.flagged(Flag.UNCALIBRATED).all()


def test_flow_bins_and_fits():
    axis = hist.axis.Regular(2, 0, 2)
    orders = {"LO": [0, 60, 30, 10], "NLO": [0, 80, 45, 17]}
    hists = {order: hist.Hist(axis, data=np.array(x, float)) for order, x in orders.items()}
    band = mhou.Prediction(hists, **PHYSICS).band("calibrated")
    high = band.to_hists(0.68)[2]
    together = series([[60, 20], [30, 15], [10, 7]]).band("calibrated")
    assert_allclose(high[hist.overflow], together.interval()[1][-1])
    theory = mhou.inference.nuisances(band, correlation="full")
    assert_allclose(theory.yields([1.0]), band.ppf(stats.norm.cdf(1)))


@pytest.mark.parametrize("options", [{"spread": -1}, {"drift": np.nan}, {"pool": "no"}])
def test_bad_options_are_refused(options):
    with pytest.raises(MhouError, match=next(iter(options))):
        series([1, 1]).band("calibrated", **options)


def test_it_needs_a_power_series():
    with pytest.raises(MhouError, match="LO is missing"):
        Series([1, 2], orders=["NLO", "NNLO"]).band("calibrated")
