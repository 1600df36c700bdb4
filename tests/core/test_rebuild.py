import hist
import numpy as np
import pytest

import mhou_hep
from mhou_hep import MhouError, Series
from mhou_hep.core.estimators.rebuilt import RebuiltMuR
from mhou_hep.core.rebuild import rebuild_mur
from mhou_hep.core.running import beta_coefficients, evolve, evolved, running_coupling
from mhou_hep.histograms import Prediction
from mhou_hep.survey import paper_series

RECIPES = ("envelope", "scan", "symmetric", "symmetric-scan")


@pytest.mark.parametrize("flavours", [3, 4, 5, 6])
@pytest.mark.parametrize("loops", [1, 2, 3, 4, 5])
def test_coupling_against_rundec(loops, flavours):
    scales = [3.0, 20.0, 125.0, 7000.0]
    peer = pytest.importorskip("rundec").CRunDec()
    expected = [peer.AlphasExact(0.118, 91.1876, scale, flavours, loops) for scale in scales]
    found = running_coupling(scales, loops=loops, flavours=flavours)
    assert found == pytest.approx(expected, rel=2e-6)


def test_many_couplings_are_interpolated_exactly_enough():
    alpha_s = np.random.default_rng(0).uniform(0.07, 0.25, (40, 50))
    for factor, found in zip([0.25, 3], evolved(alpha_s, [0.25, 3]), strict=True):
        assert np.allclose(found, evolve(alpha_s, factor), rtol=1e-6)
    (same,) = evolved(np.full(2000, 0.1), [2])
    assert np.allclose(same, evolve(0.1, 2))


@pytest.mark.parametrize(
    ("name", "order", "up", "down", "digit"),
    [
        # Table 3 of arXiv:1409.5036, as an independent program rebuilt it from table 5.
        ("R_ee_hadrons", "NLO", 0.0044, 0.0036, 1e-4),
        ("R_ee_hadrons", "NNLO", 0.00023, 0.00084, 1e-5),
        ("R_ee_hadrons", "N3LO", 0.00004, 0.00032, 1e-5),
        ("H_to_gg", "LO", 0.043, 0.032, 1e-3),
        ("H_to_gg", "NLO", 0.039, 0.035, 1e-3),
        ("H_to_gg", "NNLO", 0.012, 0.019, 1e-3),
        ("H_to_gg", "N3LO", 0, 0.0056, 1e-4),
    ],
)
def test_scale_bands_of_table_3(name, order, up, down, digit):
    band = rebuild_mur(paper_series(name)).band("scale", order=order)
    assert band.interval() - band.central == pytest.approx([-down, up], abs=digit / 2)


def test_second_order_against_the_closed_form():
    (b0, b1), log, a = beta_coefficients(loops=2, flavours=4), np.log(9), 0.2
    series = Series.from_coefficients([2, 3, 5], alpha_s=a, born_power=1)
    moved = [2, 3 + 2 * b0 * log, 5 + (6 * b0 + 2 * b1) * log + 2 * (b0 * log) ** 2]
    expected = np.polyval([*moved[::-1], 0], evolve(a, 3, loops=2, flavours=4))
    rebuilt = rebuild_mur(series, r=3, loops=2, flavours=4)
    assert rebuilt.values(point=(3, 1)) == pytest.approx(expected)


@pytest.mark.parametrize("orders", [1, 2, 3, 4, 5])
def test_what_remains_is_of_the_next_order(orders):
    def change(a):
        series = Series.from_coefficients([1, 2, -3, 4, 5][:orders], alpha_s=a, born_power=2)
        return rebuild_mur(series, r=4, loops=5).values(point=(4, 1)) - series.values()

    assert np.log2(change(0.02) / change(0.01)) == pytest.approx(2 + orders, abs=0.25)


@pytest.mark.parametrize("r", [1.05, 2, 4.7])
def test_four_recipes_bin_by_bin(r):
    rng = np.random.default_rng(3)
    series = Series.from_coefficients(
        rng.normal(1, 3, (3, 2, 5)), alpha_s=rng.uniform(0.09, 0.13, (2, 5)), born_power=1
    )
    factors = np.geomspace(1.002, r, 60)
    curve = np.array(
        [list(rebuild_mur(series, r=x).varied().values()) for x in factors]
    )  # (factors, down and up, bins...)
    central, ends = series.values(), curve[-1]
    scanned = np.concatenate([*curve, [central]])
    expected = {
        "envelope": (np.minimum(ends.min(0), central), np.maximum(ends.max(0), central)),
        "scan": (scanned.min(0), scanned.max(0)),
        "symmetric": (central - np.ptp(ends, 0) / 2, central + np.ptp(ends, 0) / 2),
        "symmetric-scan": (central - np.ptp(scanned, 0) / 2, central + np.ptp(scanned, 0) / 2),
    }
    for recipe in RECIPES:
        direct = series.band(RebuiltMuR(r=r, recipe=recipe)).interval()
        stored = rebuild_mur(series, r=r, scan=True).band("scale", r=r, recipe=recipe).interval()
        assert np.all(np.abs(np.subtract(direct, expected[recipe])) < 2e-3 * np.ptp(scanned, 0))
        assert np.allclose(direct, stored, rtol=1e-7)


def test_it_never_passes_for_a_variation_of_muf():
    series = Series([1, 1.3], scales={(2, 2): [0.9, 1.2]}, alpha_s=0.118, born_power=1)
    with pytest.raises(MhouError, match="no scale variations"):
        paper_series("pp_H").band("scale")
    rebuilt = rebuild_mur(series)
    assert list(rebuilt.varied()) == [(0.5, 1), (2, 1)]
    for band in rebuilt.band("scale"), series.band(RebuiltMuR()):
        assert "muR" in band.label
        assert "muF is not varied" in band.notes[-1]
    for points in 3, 7, "muf":
        with pytest.raises(MhouError, match="lacks"):
            rebuilt.band("scale", points=points)


@pytest.mark.parametrize(
    ("series", "options", "words"),
    [
        (Series([1, 2], born_power=0), {}, "alpha_s="),
        (Series([1], orders=["NLO"], alpha_s=0.1, born_power=0), {}, "LO is missing"),
        (Series([1, 2], alpha_s=0.1, born_power=0).evolve(derived="shape"), {}, "divide after"),
        (paper_series("b_to_c_e_nu"), {"r": 30}, "smaller r"),
        (paper_series("pp_H"), {"r": 0.5}, "above 1"),
        (paper_series("pp_H"), {"r": np.nan}, "above 1"),
        (paper_series("pp_H"), {"loops": 6}, "loops is 6.* 1 to 5"),
    ],
)
def test_refusals(series, options, words):
    with pytest.raises(MhouError, match=words):
        rebuild_mur(series, **options)


def test_a_prediction_stays_one_with_its_flow_bins():
    lo = hist.Hist.new.Reg(2, 0, 2).Double().fill([-1, 0.5, 1.5, 1.5])
    prediction = Prediction({"LO": lo, "NLO": lo * 1.3}, alpha_s=0.118, born_power=2, name="x")
    rebuilt = rebuild_mur(prediction, r=3)
    total = rebuild_mur(Series([4, 5.2], alpha_s=0.118, born_power=2), r=3)
    assert (type(rebuilt), rebuilt.name) == (Prediction, "x")
    assert np.allclose(
        rebuilt.sum(flow=True).band("scale").interval(), total.band("scale").interval()
    )
    assert prediction.band(RebuiltMuR(r=3)).to_hists() == rebuilt.band("scale").to_hists()


@pytest.mark.parametrize("point", [(0.5, 1), (2, 1)])
def test_against_the_variations_that_mcfm_computed(example_data, point):
    total = mhou_hep.open(example_data / "mcfm_higgs")["y34"].sum()
    rebuilt = rebuild_mur(total, loops=3)
    for order in total.orders:
        assert rebuilt.values(order, point) == pytest.approx(total.values(order, point), rel=0.005)
