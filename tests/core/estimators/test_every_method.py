"""What holds for every probabilistic method, on ordinary and on awkward bins."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import ndtr

from mhou_hep.core import Flag, MhouError, Series, as_estimator, point_set

METHODS = {
    "geometric": as_estimator("geometric"),
    "geometric, omega 1.5": as_estimator("geometric", omega=1.5),
    "geometric, sum": as_estimator("geometric", remainder="sum"),
    "abc": as_estimator("abc"),
    "abc, xi 0.5": as_estimator("abc", xi=0.5, accuracy=1e-2),
    "abc, sum": as_estimator("abc", remainder="sum", accuracy=1e-2),
    "average of abc": as_estimator(
        "scale-average", model=as_estimator("abc", accuracy=1e-2), points=3
    ),
    "marginal geometric": as_estimator("scale-marginal", model="geometric", points=9),
    "marginal scale model": as_estimator("scale-marginal", model="scale-model", points=3),
    "marginal student": as_estimator("scale-marginal", model="student-t"),
    "marginal gp": as_estimator("scale-marginal", model="gp", points=3),
    **{
        name: as_estimator(name)
        for name in ("scale-average", "scale-marginal", "scale-model", "student-t", "gp", "tnp")
    },
}
# The made-up scale dependence need not agree with the coupling that the tests give.
pytestmark = pytest.mark.filterwarnings("ignore:using .* as given")
every_method = pytest.mark.parametrize("method", METHODS.values(), ids=METHODS)


def with_scales(terms, **options):
    """Terms shaped (bins, orders) as a series, with a made-up dependence on the scales."""
    values = np.cumsum(np.transpose(terms), axis=0)
    fall = 0.5 ** np.arange(len(values)).reshape(-1, *[1] * (values.ndim - 1))
    scales = {}
    for mur, muf in point_set(9):
        scales[mur, muf] = values * (1 + fall * (0.05 * np.log(muf) - 0.21 * np.log(mur)))
    edges = [np.arange(n + 1.0) for n in values.shape[1:]]
    return Series(
        values, scales=scales, edges=edges, **{"alpha_s": 0.11, "born_power": 2} | options
    )


ORDINARY = [[16, 20.8, 9.6, 1.6], [1, -0.4, 0.16, -0.064], [-2, 0.6, -0.2, 0.05]]
AWKWARD = {
    "empty": [0, 0, 0, 0],
    "late": [0, 1, 0.3, 0.1],
    "nearly late": [1e-12, 1, 0.3, 0.1],
    "last only": [0, 0, 0, 1],
    "zero last": [1, 0.2, 0.05, 0],
    "tiny last": [1, 0.2, 1e-9, 1e-13],
    "zero inside": [1, 0, 0.05, 0.01],
    "constant": [1, 0, 0, 0],
    "cancelled": [1, -0.5, -0.25, -0.25],
    "growing": [1, 30, 900, 27000],
    "minute": [1e-30, 3e-31, 1e-31, 2e-32],
    "huge": [1e30, 3e29, 1e29, 2e28],
}


@every_method
def test_density_integrates_to_the_distribution_function(method):
    band = with_scales(ORDINARY[:2]).band(method)
    low, high = band.interval(0.68)
    angle = np.linspace(-12, 12, 1601)[:, None]
    x = (low + high) / 2 + (high - low) / 20 * np.sinh(angle + 1e-3)
    density = band.pdf(x) * (high - low) / 20 * np.cosh(angle + 1e-3)
    mass = (np.cumsum(density, axis=0) - density / 2) * (angle[1] - angle[0])
    assert_allclose(mass[-1], 1, atol=3e-4)
    assert_allclose(mass[::40], band.cdf(x[::40]), atol=3e-4)


@every_method
def test_quantiles_invert_the_distribution_function(method):
    band = with_scales(ORDINARY).band(method)
    q = np.array([1e-9, 0.001, 0.16, 0.5, 0.51, 0.84, 0.999])[:, None] * np.ones(3)
    assert_allclose(band.cdf(band.ppf(q)), q, rtol=1e-8)
    assert_allclose(band.ppf([[0], [1]]), [[-np.inf] * 3, [np.inf] * 3])
    assert_allclose(band.cdf([[-np.inf], [np.inf]]), [[0] * 3, [1] * 3])


@every_method
def test_from_gaussian_is_accurate_far_out(method):
    law = with_scales(ORDINARY[:2]).band(method).distribution
    z = np.array([-8, -4.321, -0.99, 0, 0.013, 2.5, 7.99])[:, None] * np.ones(2)
    shift, tail = law.from_gaussian(z), ndtr(-np.abs(z))
    exact = np.where(z > 0, law.isf(tail), law.ppf(tail))
    width, tolerance = np.ptp(law.interval(0.68), axis=0), 10 * getattr(law, "accuracy", 1e-12)
    assert np.all(np.abs(shift - exact) < tolerance * (np.abs(exact) + width))
    assert_allclose(law.cdf(exact[0]), tail[0], rtol=1e-6)
    assert np.array_equal(law.from_gaussian(z), shift)


@every_method
def test_awkward_bins_get_a_band_or_a_flag(method):
    band = with_scales(list(AWKWARD.values())).band(method)
    low, high = band.interval(0.68)
    width, flags = (dict(zip(AWKWARD, a, strict=True)) for a in (high - low, band.flags))
    assert (width.pop("empty"), flags["empty"]) == (0, Flag.EMPTY)
    for name, found in width.items():
        assert found > 1e-4 * abs(AWKWARD[name][0]) or flags[name] & Flag.ZERO_WIDTH, name
        assert np.isfinite(found) or flags[name] & Flag.NO_ESTIMATE, name
    assert flags["late"] & flags["nearly late"] & Flag.LATE_START
    if method.name != "tnp":  # whose width depends on the place of the bin
        assert_allclose(width["late"], width["nearly late"], rtol=1e-6)
        assert_allclose(width["minute"] * 1e60, width["huge"], rtol=1e-6)
    assert not np.isnan([band.pdf(band.central), band.cdf(1.0), band.ppf(0.5)]).any()
    assert not np.isnan(band.distribution.from_gaussian(np.array(0.3))).any()


@every_method
def test_one_number_gives_plain_numbers_however_far_out(method):
    band = with_scales(ORDINARY[0]).band(method)
    assert all(isinstance(end, float) for end in band.interval())
    assert_allclose(band.cdf([-1e308, 1e308]), [0, 1], atol=1e-15)


@every_method
def test_draws_follow_the_distribution_function(method):
    band = with_scales([ORDINARY[1], AWKWARD["late"], AWKWARD["empty"]]).band(method)
    draws, q = band.rvs(20_000, rng=3), np.array([0.02, 0.16, 0.4, 0.6, 0.84, 0.98])[:, None]
    below = np.mean(draws[:, None] < band.ppf(q), axis=0)[:, :2]
    assert np.all(np.abs(below - q) < 4 * np.sqrt(q * (1 - q) / len(draws)))
    assert not draws[:, 2].any()


@every_method
def test_a_prediction_over_itself_has_no_width(method):
    ones = np.array([[1, 0, 3], [1, 1, 3 + 4e-16], [1, 1, 3]])
    scales = dict.fromkeys(point_set(9), ones)
    series = Series(ones, scales=scales, edges=[range(4)], alpha_s=0.1, born_power=0)
    band = series.evolve(derived="ratio", power_shift=np.array([0, -1, 0])).band(method)
    assert_allclose(band.interval(0.95), [ones[-1]] * 2, rtol=1e-14)
    assert band.flagged(Flag.ZERO_WIDTH)[:2].all()


@pytest.mark.parametrize("name", ["tnp", "point-prescription"])
@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_gaussian_bands_survive_any_unit(name, unit):
    plain, scaled = (with_scales(np.multiply(ORDINARY, u)).band(name) for u in (1, unit))
    assert_allclose(np.divide(scaled.interval(), unit), plain.interval(), rtol=1e-12)


@every_method
def test_a_negative_series_is_the_mirror_image(method):
    low, high = with_scales(ORDINARY).band(method).interval(0.95)
    band = with_scales(-np.array(ORDINARY)).band(method)
    assert_allclose(band.interval(0.95), [-high, -low], rtol=1e-8)
    assert list(band.flagged(Flag.NEGATIVE)) == [True, True, False]


@every_method
@pytest.mark.parametrize("shape", [(), (0,), (2, 1, 2)])
def test_any_shape_of_bins(method, shape):
    terms = np.broadcast_to(ORDINARY[0], (*shape[::-1], 4))
    band = pickle.loads(pickle.dumps(with_scales(terms).band(method)))
    assert band.interval()[0].shape == band.flags.shape == shape
    assert band.rvs(2, rng=1).shape == (2, *shape)
    assert band.modes is None or band.modes.shape[1:] == shape


@pytest.mark.parametrize("name", ["geometric", "abc", "student-t", "scale-model", "scale-marginal"])
@pytest.mark.parametrize("orders", [1, 2, 5, 10])
def test_bins_do_not_affect_each_other(name, orders):
    rng = np.random.default_rng(orders)
    terms = rng.normal(size=(40, orders)) * rng.uniform(0.03, 1.5, (40, 1)) ** np.arange(orders)
    terms *= rng.uniform(size=terms.shape) > 0.15
    together = np.array(with_scales(terms).band(name).interval(0.9))
    assert not np.isnan(together).any()
    for i in (0, 17, 39):
        assert_allclose(with_scales(terms[i]).band(name).interval(0.9), together[:, i], rtol=1e-7)


@pytest.mark.parametrize("name", ["geometric", "abc", "student-t", "scale-model", "tnp"])
def test_a_term_below_its_error_counts_as_the_error(name):
    noisy = with_scales([1, 0.2, 1e-6], errors=[0, 0, 0.02]).band(name)
    plain = with_scales([1, 0.2, 0.02]).band(name)
    assert noisy.flags & Flag.MC_NOISE
    assert_allclose(np.ptp(noisy.interval()), np.ptp(plain.interval()), rtol=1e-6)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("geometric", {"omega": -1}),
        ("geometric", {"epsilon": "0.1"}),
        ("geometric", {"remainder": "all"}),
        ("abc", {"xi": 0}),
        ("abc", {"eta": np.nan}),
        ("abc", {"accuracy": 0}),
        ("scale-model", {"gamma": 0.5}),
        ("scale-average", {"model": "scale"}),
        ("scale-average", {"points": 4}),
        ("scale-average", {"quadrature": "simpson"}),
        ("scale-marginal", {"model": "tnp"}),
        ("student-t", {"ratio": 1}),
        ("student-t", {"ratio": [0.3, 0.3]}),
        ("student-t", {"ref": 0}),
        ("student-t", {"ref": "NLO"}),
        ("student-t", {"excluded": ["LO"]}),
        ("gp", {"length_scale": -1}),
        ("gp", {"kernel": None}),
        ("tnp", {"degree": 1.5}),
        ("point-prescription", {"points": [3]}),
        ("point-prescription", {"r": 3}),
        ("templates", {}),
        ("templates", {"shifts": [[1, 2, 3]], "relative": "no"}),
        ("templates", {"shifts": [1, 2, 3]}),
        ("templates", {"shifts": [[1, np.nan, 3]]}),
        ("templates", {"shifts": [[1, 2, 3]], "plus": "chbar"}),
    ],
)
def test_bad_options_are_refused(name, options):
    with pytest.raises(MhouError):
        with_scales(ORDINARY).band(name, **options)


@pytest.mark.parametrize("name", ["gp", "tnp"])
def test_methods_across_bins_ask_for_edges(name):
    with pytest.raises(MhouError, match="edges="):
        Series([[1, 2], [1.2, 2.3]], alpha_s=0.1).band(name)
