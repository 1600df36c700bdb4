import numpy as np
import pytest
import rundec

import mhou_hep as mhou
from mhou_hep.core.measurement import powers

CRD = rundec.CRunDec()


def leading_order(scales, power, loops, r=2, noise=0):
    """LO bins at the given scales, with the coupling of RunDec."""
    rng = np.random.default_rng(5)

    def at(factor):
        coupling = [CRD.AlphasExact(0.118, 91.1876, factor * q, 5, loops) for q in scales]
        return np.array(coupling)

    def values(factor):
        return [at(factor) ** power * rng.normal(1, noise, len(scales))]

    return at(1), {"values": values(1), "scales": {(r, 1): values(r), (1 / r, 1): values(1 / r)}}


@pytest.mark.parametrize("loops", [1, 2, 3])
@pytest.mark.parametrize("power", [1, 2, 4])
@pytest.mark.parametrize("r", [2, 4])
def test_power_and_coupling_are_recovered(power, loops, r):
    truth, arguments = leading_order([30, 100, 1000], power, loops, r)
    series = mhou.Series(**arguments)
    assert series.born_power == power
    assert series.alpha_s == pytest.approx(truth, rel=1e-4)


def test_a_fixed_scale_gives_one_number():
    truth, arguments = leading_order([125] * 3, 2, 3)
    assert mhou.Series(**arguments).alpha_s == pytest.approx(truth[0], rel=1e-4)
    assert isinstance(mhou.Series(**arguments).alpha_s, float)


def test_a_bin_that_is_empty_at_lo_takes_the_histograms_value():
    truth, arguments = leading_order([30, 1000, 100], 2, 2)
    for (values,) in (arguments["values"], *arguments["scales"].values()):
        values[2] = 0
    mean = np.average(truth[:2], weights=truth[:2] ** 2)
    assert mhou.Series(**arguments).alpha_s[2] == pytest.approx(mean, rel=1e-4)


@pytest.mark.parametrize("noise", [1e-3, 3e-3, 1e-2, 3e-2])
def test_independent_noisy_runs_are_refused(noise):
    series = mhou.Series(**leading_order([125] * 20, 2, 2, noise=noise)[1])
    assert series.born_power is None
    with pytest.raises(mhou.MhouError, match="Pass alpha_s="):
        series.band("chbar")


def test_power_zero_leaves_the_coupling_open():
    series = mhou.Series([1, 1.3], scales={(2, 1): [1, 1.27], (0.5, 1): [1, 1.34]})
    assert (series.born_power, series.alpha_s) == (0, None)
    with pytest.raises(mhou.MhouError, match="LO does not depend on muR. Pass alpha_s="):
        series.band("chbar")


def test_a_dead_variation_does_not_mean_power_zero():
    assert mhou.Series([1, 1.3], scales={(2, 1): [1, 1.3], (0.5, 1): [1, 1.3]}).born_power is None


def test_the_users_values_win_but_draw_a_warning():
    _, arguments = leading_order([125], 2, 3)
    with pytest.warns(mhou.MhouWarning, match="0.1180 as given, but the input has 0.1126"):
        assert mhou.Series(**arguments, alpha_s=0.118).alpha_s == 0.118
    with pytest.warns(mhou.MhouWarning, match="Born power 0 as given, but the input has 2"):
        assert mhou.Series(**arguments, born_power=0).born_power == 0
    assert mhou.Series(**arguments, scale=125).alpha_s == pytest.approx(0.1126, abs=1e-4)


@pytest.mark.parametrize(
    ("folder", "name", "pattern", "expected", "alpha_s"),
    [
        ("mcfm/v10_higgs_lo_nlo_nnlo", "y34", None, (1.912, 1.995, 2.001), 0.1126),
        ("mcfm/v8_higgs_lo_nlo_nnlo/*.C", "y(34)", None, (1.910, 1.994, 2.000), 0.1126),
        ("dynnlo/hnnlo_13tev", "yh", "h_{order}_mur{mur}_muf{muf}.top", (2, 2.08, 2.086), 0.1129),
    ],
)
def test_measured_on_real_runs(formats, folder, name, pattern, expected, alpha_s):
    """The expected values are from an independent implementation."""
    prediction = mhou.open(formats / folder, pattern=pattern)[name]
    found = list(map(np.median, powers(prediction.response("LO")).values()))
    assert found == pytest.approx(expected, abs=1e-3)
    assert (prediction.born_power, prediction.alpha_s) == (2, pytest.approx(alpha_s, abs=5e-5))


def test_a_showered_sample_is_refused(formats):
    prediction = mhou.open(f"{formats}/root/scalefactors_v4.root:zlo")["z012"]
    assert 0.25 < np.median(powers(prediction.response("LO"))[2]) < 0.46
    assert (prediction.born_power, prediction.alpha_s) == (None, None)


def test_noisy_totals_from_separate_runs_are_hardly_ever_misread():
    (central,), scales = leading_order([125], 2, 3)[1].values()
    rng, found = np.random.default_rng(0), []
    for _ in range(500):
        noisy = {point: [values[0] * rng.normal(1, 3e-3)] for point, values in scales.items()}
        found.append(mhou.Series([central], errors=[3e-3 * central], scales=noisy).born_power)
    assert sum(power not in (None, 2) for power in found) <= 1
