"""What holds for every estimator with every option: on odd shapes, bad numbers and bad options."""

import dataclasses

import hist
import numpy as np
import pytest
from numpy.testing import assert_allclose

import mhou_hep as mhou
from mhou_hep import Flag, MhouError, Series
from mhou_hep.core import Plateau, as_estimator, estimator_names, point_set
from mhou_hep.core.distribution import Distribution
from mhou_hep.core.distribution.mixture import Mixture

# The made-up scale dependence need not agree with the coupling that the tests give.
pytestmark = pytest.mark.filterwarnings("ignore:using .* as given")

NEEDED = {
    "templates": {"shifts": [0.1], "relative": True},
    "mellin": {"moments": [1, 12, 70, 300, 900]},
}
OPTIONS = {
    "chbar": [
        {"lam": "learn"},
        {"remainder": "sum"},
        {"mc_errors": True},
        {"lam": (0.01, 100), "remainder": "sum", "mc_errors": True},
    ],
    "scale": [{"points": 9, "recipe": "symmetric"}, {"points": [(2, 1)]}],
    "geometric": [{"omega": 2.5, "epsilon": 1}, {"remainder": "sum"}],
    "abc": [{"xi": 0.5, "eta": 1, "accuracy": 1e-2, "remainder": "sum"}],
    "scale-model": [{"gamma": 3, "r": 2}],
    "scale-average": [{"model": "calibrated", "points": 3, "quadrature": "gauss-legendre"}],
    "scale-marginal": [{"model": "student-t"}],
    "student-t": [{"ratio": "fit", "df": 0}, {"ref": 1, "excluded": [1], "remainder": "first"}],
    "gp": [{"kernel": "matern", "length_scale": 1, "nugget": 0.1}],
    "tnp": [{"basis": "chebyshev", "degree": 0, "prior": "envelope"}],
    "calibrated": [{"pool": False, "scales": False}],
    "point-prescription": [{"points": "5bar"}],
    "stewart-tackmann": [{"model": "geometric"}],
    "templates": [{"plus": "tnp"}],
    "rebuilt-mur": [{"recipe": "scan", "r": 4, "loops": 5, "flavours": 4}],
    "mellin": [{"lam": "learn", "remainder": "sum"}],
}
METHODS = {
    f"{name} {options}": as_estimator(name, **NEEDED.get(name, {}) | options)
    for name in estimator_names()
    for options in [{}, *OPTIONS.get(name, [])]
}
every_method = pytest.mark.parametrize("method", METHODS.values(), ids=METHODS)
PHYSICS = {"alpha_s": 0.11, "born_power": 2}


def inputs(orders, shape):
    """The arguments of a series whose first bin is empty and whose second is negative."""
    rng, steps = np.random.default_rng(orders), np.arange(orders)[:, None]
    terms = rng.uniform(0.3, 1, (orders, np.prod(shape))) * 0.4**steps
    terms[:, :2] *= [0, -1]
    values = terms.cumsum(axis=0)
    scales = {
        (mur, muf): (values * (muf**0.05 * mur**-0.2) ** 0.5**steps).reshape(orders, *shape)
        for mur, muf in point_set(9)
    }
    values = values.reshape(orders, *shape)
    edges = [np.arange(n + 1.0) ** 2 for n in shape]
    return {"values": values, "errors": 1e-3 * abs(values), "scales": scales, "edges": edges}


def prediction(axis, given):
    """The series as a prediction, whose last bin is the overflow if the axis is one bin short."""
    hists = {}
    for point, values in {(1, 1): given["values"], **given["scales"]}.items():
        for order, row in zip(["LO", "NLO", "NNLO"], values, strict=True):
            hists[order, *point] = h = hist.Hist(axis, storage=hist.storage.Weight())
            h.view(flow=True)[1 : 1 + row.size] = np.column_stack([row, (1e-3 * row) ** 2])
    return mhou.Prediction(hists, **PHYSICS)


@every_method
@pytest.mark.parametrize(("orders", "shape"), [(1, (4,)), (3, (4,)), (5, (2, 3, 2))])
def test_every_bin_gets_a_band_or_a_flag(method, orders, shape):
    series = Series(**inputs(orders, shape), **PHYSICS)
    if method.name == "stewart-tackmann" and len(shape) > 1:
        with pytest.raises(MhouError, match="one axis"):
            series.band(method)
        return
    band = series.band(method)
    (low, high), flags = (np.ravel(x) for x in band.interval()), band.flags.ravel()
    assert band.interval()[0].shape == band.flags.shape == shape
    assert flags[0] & Flag.EMPTY
    assert low[0] == high[0] == 0 or method.name == "stewart-tackmann"
    assert flags[1] & Flag.NEGATIVE
    assert np.all(high[1:] > low[1:])
    assert np.all(np.isfinite(high - low) | (flags & Flag.NO_ESTIMATE > 0))


@every_method
def test_nothing_but_zeros_gives_a_band_of_zero(method):
    zeros = np.zeros((3, 2))
    scales = dict.fromkeys(point_set(9), zeros)
    band = Series(zeros, errors=zeros, scales=scales, edges=[range(3)], **PHYSICS).band(method)
    assert not np.any(band.interval())
    assert np.all(band.flags == Flag.EMPTY)


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("place", ["values", "errors", "scales", "edges"])
def test_no_method_ever_sees_nan_or_infinity(place, bad):
    given = inputs(3, (4,))
    array = {"scales": given["scales"][2, 2], "edges": given["edges"][0]}.get(place, given[place])
    array.flat[-1] = bad
    with pytest.raises(MhouError, match=f"{place}.*finite"):
        Series(**given, **PHYSICS)
    if place in ("values", "scales"):
        with pytest.raises(MhouError, match="finite"):
            prediction(hist.axis.Regular(3, 0, 3), given)


@pytest.mark.parametrize("name", ["gp", "tnp"])
def test_a_bin_without_a_middle_is_refused(name):
    with pytest.raises(MhouError, match="infinity"):
        prediction(hist.axis.Variable([0, 1, 2, 3, np.inf]), inputs(3, (4,))).band(name)


WRONG = ["nonsense", b"x", np.nan, np.inf, 10**400, 2j, [np.nan], [[1, 2], [3]], len, ("a", "b")]


@pytest.mark.parametrize("name", estimator_names())
def test_every_option_refuses_nonsense(name):
    series = Series(**inputs(3, (4,)), **PHYSICS)
    for field in dataclasses.fields(as_estimator(name)):
        for value in WRONG + [np.ones((7, 7))] * (field.name != "excluded"):
            with pytest.raises(MhouError):
                series.band(name, **NEEDED.get(name, {}) | {field.name: value})


@every_method
def test_an_overflow_bin_gets_the_band_of_a_last_bin_or_none(method):
    given = inputs(3, (5,))
    short, whole = (prediction(hist.axis.Regular(n, 0, n), given) for n in (4, 5))
    if method.name == "stewart-tackmann":
        with pytest.raises(MhouError, match="overflow is filled"):
            short.band(method)
        return
    band = short.band(method)
    _, low, high = band.to_hists()
    assert_allclose([low.values(), high.values()], band.interval())
    if method.name in ("gp", "tnp", "templates", "mellin"):
        assert not high.axes[0].traits.overflow
    else:
        expected = [side[-1] for side in whole.band(method).interval()]
        assert_allclose([low[hist.overflow], high[hist.overflow]], expected, rtol=1e-6)


@pytest.mark.parametrize(
    "method",
    [
        mhou.ScaleAverage(model=mhou.StewartTackmann(model="chbar")),
        mhou.Templates(shifts=[0.1], relative=True, plus="stewart-tackmann"),
    ],
)
def test_jet_bins_inside_another_method_need_an_empty_overflow_too(method):
    with pytest.raises(MhouError, match="overflow is filled"):
        prediction(hist.axis.Regular(3, 0, 3), inputs(3, (4,))).band(method)


def test_jet_bins_have_no_estimate_where_their_model_has_none():
    band = Series([[6.0, 3.0, 1.0]]).band("stewart-tackmann", model="geometric")
    assert band.flagged(Flag.NO_ESTIMATE).all()


def test_calibrated_does_not_pass_over_variations_that_are_differences():
    given = inputs(3, (4,))
    given["scales"] = {point: x - given["values"] for point, x in given["scales"].items()}
    series = Series(given["values"], **PHYSICS).evolve(variations=Series(**given).variations)
    with pytest.raises(MhouError, match="differences"):
        series.band("calibrated")


def test_tnp_refuses_more_modes_than_fit_in_memory():
    shape = (50, 50, 50)
    series = Series(np.ones((3, *shape)), edges=[range(51)] * 3, **PHYSICS)
    with pytest.raises(MhouError, match="Lower degree"):
        series.band("tnp", degree=10)


def test_a_plugins_distribution_mixes_like_our_own():
    own = Plateau(np.array([1.0, 0.0, 3.0]), np.array([1, 2, 3]))

    class Foreign(Distribution):
        pdf, cdf, ppf = own.pdf, own.cdf, own.ppf

    offsets, weights = np.array([[0.0, 0, 0], [1, 0, -2]]), np.full((2, 3), 0.5)
    ours, theirs = (Mixture([law, law], offsets, weights) for law in (own, Foreign()))
    assert_allclose(ours.interval(0.9), theirs.interval(0.9), rtol=1e-9)
    x = np.array([[0.0], [0.5]])
    assert_allclose(ours.cdf(x), (own.cdf(x) + own.cdf(x - offsets[1])) / 2)
