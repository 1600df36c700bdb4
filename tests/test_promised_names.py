"""The calls that users were promised, end to end and exactly as they are spelt."""

import hist
import numpy as np
import pytest
import uproot

import mhou_hep as mhou
from makers import line


def test_arrays():
    series = mhou.Series([5.6, 13.3, 18.37], alpha_s=0.115, born_power=2, hadronic=True)
    band = series.band("chbar", order="NLO")
    low, high = band.interval(0.68)
    assert (high - low) / 2 == pytest.approx(4.51, abs=0.01)  # arXiv:1409.5036, table 4
    assert series.band(mhou.CHBar(lam=0.6), order="NLO").interval(0.68) == (low, high)
    assert (band.cdf(high), band.ppf(0.16)) == pytest.approx((0.84, low))
    assert (band.pdf(13.3) > 0, band.rvs(3, rng=1).shape, band.flags.shape) == (True, (3,), ())


@pytest.mark.parametrize(
    "name", ["ch", "geometric", "abc", "scale-model", "student-t", "gp", "tnp", "calibrated"]
)
def test_every_method_reaches_a_likelihood(example_data, name):
    prediction = mhou.open(example_data / "mcfm_higgs")["y34"]
    band = prediction[4:12][::2j].to_events(luminosity=3000).band(name)
    central, low, high = band.to_hists(0.68)
    assert np.all(low.values() < high.values())
    signal = hist.Hist(*central.axes, data=band.central * [0, 0.2, 0, 0])
    observed = hist.Hist(*central.axes, data=np.rint(band.ppf(0.5) + signal.values()))
    like = mhou.Poisson(observed, background=band, signal=signal, correlation="full")
    assert like.fit().values["mu"] == pytest.approx(1, abs=1e-3)
    assert np.argmin(like.scan("mu", np.array([0.5, 1, 1.5]))) == 1
    assert like.significance() > 5


def test_a_pattern_within_a_root_file(tmp_path):
    with uproot.recreate(tmp_path / "theory.root") as file:
        file.update({"LO/pt_nominal": line([1.0]), "NLO/pt_nominal": line([2.0])})
    pt = mhou.open(tmp_path / "theory.root", pattern="{order}/{observable}_{scale}")["pt"]
    assert pt.cumulative.tolist() == [[1], [2]]


def test_events():
    points = [(0.5, 0.5), (2, 2)]
    weights = mhou.ScaleWeights(
        np.array([1.0, 2]), np.array([[1.2, 0.9], [1.1, 0.8]]), points=points
    )
    assert weights.sums() == pytest.approx({(1, 1): 3, (0.5, 0.5): 3.4, (2, 2): 2.5})
    prediction = mhou.fill(hist.axis.Regular(1, 0, 1), [0.5, 0.5], weights=weights, order="NLO")
    assert np.ravel(prediction.band("scale").interval()) == pytest.approx([2.5, 3.4])


def test_morphing():
    def at(a, b):
        return line(
            1e4 * ((np.array([1, 1, 1]) + a * np.array([2, 0, 0]) + b * np.array([0, 1, 0])) ** 2)
        )

    points = [(0, 0), (0.05, 0), (-0.05, 0), (0, 0.05), (0, -0.05), (0.05, 0.05)]
    rate = mhou.Morphing({point: at(*point) for point in points}, names=("cHW", "tcHW"))
    like = mhou.Poisson(rate.at(cHW=-0.01, tcHW=0), signal=rate)
    assert np.asarray(like.fisher(cHW=0, tcHW=0)) == pytest.approx(np.diag([16e4, 4e4]), abs=1e-3)
    grid, n = np.linspace(-1, 1, 400_001), at(-0.01, 0).values()[0]
    expected = 1e4 * (1 + 2 * grid) ** 2 + 1e-300
    average = np.trapezoid(np.exp(n * np.log(expected / n) - expected + n), grid) / 2
    gain = like.log_evidence(cHW=(-1, 1), tcHW=0) - like.log_evidence(cHW=-0.01, tcHW=0)
    assert gain == pytest.approx(np.log(average), abs=1e-3)
