import numpy as np
import pytest

import mhou_hep as mhou
from makers import PHYSICS, filled, line, random_axes, random_hists, simple
from mhou_hep import Flag


def varied(central, up, down, **options):
    hists = {"LO": line(central), ("LO", 2, 2): line(up), ("LO", 0.5, 0.5): line(down)}
    return mhou.Prediction(hists, **PHYSICS | options)


def test_parts_add_like_their_histograms():
    rng = np.random.default_rng(0)
    axes = random_axes(rng, 2)
    first, second = random_hists(rng, axes), random_hists(rng, axes)
    total = sum(mhou.Prediction(part, **PHYSICS) for part in (first, second))
    expected = mhou.Prediction({key: first[key] + second[key] for key in first}, **PHYSICS)
    for layer, array in expected.full.layers().items():
        assert total.full.layers()[layer] == pytest.approx(array)


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (simple([1]), "different orders"),
        (simple([1], [2], born_power=0), "Born powers 2 and 0"),
        (simple([1], [2], alpha_s=0.1), "alpha_s = 0.1180 and 0.1000"),
        (simple([1], [2], unit="fb"), "no unit and fb"),
        (simple([1], [2], hadronic=False), "hadronic"),
        (simple([1, 1], [2, 2]), "different bins"),
        (simple([1], [2]).normalised(), "cannot be added"),
        (line([1]), "separate sample"),
    ],
)
def test_only_parts_of_one_process_add(other, message):
    with pytest.raises(mhou.MhouError, match=message):
        simple([1], [2]) + other


def test_parts_need_the_same_points():
    with pytest.raises(mhou.MhouError, match="different scale variations at LO"):
        varied([1], [1], [1]) + simple([1])


def test_compatible_couplings_are_averaged():
    total = simple([1], alpha_s=0.118) + simple([3], alpha_s=0.119)
    assert total.alpha_s == pytest.approx(0.11875)


def test_a_ratio_has_the_difference_of_the_powers_and_skips_the_zeroth_term():
    ratio = simple([4], [6], [7]) / simple([2], [4], [5])
    assert (ratio.born_power, ratio.alpha_s) == (0, 0.118)
    expected = mhou.Series([2, 1.5, 1.4], alpha_s=0.118, born_power=0, hadronic=False)
    assert np.ravel(ratio.band().interval()) == pytest.approx(expected.band(lam=0.6).interval())
    assert ratio.band().flags == Flag.UNCALIBRATED
    assert (simple([4], born_power=3) / simple([2])).born_power == 1
    with pytest.raises(mhou.MhouError, match="other way round"):
        (simple([4], born_power=1) / simple([2])).band()


def test_a_prediction_divided_by_itself_has_no_width():
    rng = np.random.default_rng(3)
    prediction = mhou.Prediction(random_hists(rng, random_axes(rng, 2)), **PHYSICS)
    assert prediction.band().flagged(Flag.LATE_START).any()
    for method in ("chbar", "scale"):
        low, high = (prediction / prediction).band(method).interval()
        assert np.array_equal(low, high)
        assert np.array_equal(low, prediction.values() != 0)


def test_a_ratio_of_bins_that_both_start_late():
    late = simple([0, 0, 1], [4, 0, 1], [6, 1, 1]) / simple([1e-9, 0, 1], [2, 0, 2], [4, 2, 3])
    band = late.band()
    expected = (simple([4], [6]) / simple([2], [4])).band()
    assert band.interval()[1][0] == pytest.approx(expected.interval()[1][0])
    assert band.flagged(Flag.NO_ESTIMATE).tolist() == [False, True, False]
    assert band.interval()[1][1] == np.inf


def test_scales_of_a_ratio_can_be_correlated_or_not():
    top, bottom = varied([10], [9], [12]), varied([5], [4.5], [5.5])
    assert np.ravel((top / bottom).band("scale").interval()) == pytest.approx([2, 12 / 5.5])
    free = top.ratio(bottom, correlated=False).band("scale")
    assert np.ravel(free.interval()) == pytest.approx([9 / 5.5, 12 / 4.5])


def test_ratios_convert_units_and_refuse_the_undefined():
    assert (simple([2], unit="pb") / simple([1000], unit="fb")).values() == 2
    with pytest.raises(mhou.MhouError, match=r"denominator is zero at LO in bin \[1\]"):
        simple([1, 1]) / simple([1, 0])
    with pytest.raises(mhou.MhouError, match="Bins of a ratio cannot be added"):
        (simple([1, 1]) / simple([2, 3]))[::2j]
    assert (simple([1, 1]) / simple([2, 4]))[1:].values() == 0.25


def test_a_shape_is_normalised_at_each_point():
    band = varied([1, 3], [2, 6], [1, 1]).normalised().band("scale")
    assert np.array(band.interval()).tolist() == [[0.25, 0.5], [0.5, 0.75]]


def test_the_errors_of_a_shape_are_binomial():
    shape = mhou.Prediction({"LO": filled(line([0, 0]).axes, [30, 70], [30, 70])}).normalised()
    assert shape.variances() == pytest.approx([0.3 * 0.7 / 100] * 2)


def test_a_shape_does_not_inherit_the_born_power(example_data):
    rapidity = mhou.open(example_data / "mcfm_higgs")["y34"]
    band = rapidity.normalised().band()
    assert band.series.born_power == 0
    assert np.median(band.interval()[1] / band.central - 1) < 0.03  # 14% with the power of 2
    assert rapidity[::2j].normalised().values() == pytest.approx(
        rapidity.normalised()[::2j].values()
    )


def test_a_stored_envelope_gives_a_shape_no_scale_band():
    hists = {"LO": line([1, 3]), ("LO", "min"): line([0.5, 2]), ("LO", "max"): line([2, 4])}
    with pytest.raises(mhou.MhouError, match="stored envelope gives it no scale band"):
        mhou.Prediction(hists).normalised().band("scale")
