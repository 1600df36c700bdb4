"""Reference figures that were computed with plain numpy from the full MadGraph samples."""

import runpy

import hist
import numpy as np
import pytest
import uproot
from numpy.testing import assert_allclose

import mhou_hep as mhou


@pytest.fixture(scope="module")
def vbf(example_data):
    return runpy.run_path(str(example_data.parent / "shapes_vbf.py"))


@pytest.fixture(scope="module")
def spin(example_data):
    return runpy.run_path(str(example_data.parent / "shapes_spin.py"))


def printed(value, digits=3):
    """Rounded as the reference is; None for what lies beyond 30000."""
    return float(f"{value:.{digits}g}") if value < 3e4 else None


# I(cHW); discovery: ln B at 300 and 3000 /fb, and /fb for 5; the CP test without and with noise.
CASE_ONE = {
    ("pt_a1", "dphi_aa"): {
        "rate": (6.846e5, -0.84, 33.34, 783, -1.51, None, -1.51, None),
        "pt_a1": (1.905e6, 5.51, 107.56, 286, 0.91, 6950, 0.62, 8700),
        "dphi_aa": (1.097e6, 0.75, 57.72, 510, -1.32, 24600, -1.32, None),
        "pt_a1, dphi_aa": (2.170e6, 7.09, 123.85, 250, 1.78, 5420, 2.64, 4560),
    },
    ("m_jj", "pt_a1"): {
        "m_jj": (7.232e5, -1.30, 35.29, 785, -1.23, 22500, -1.20, 23300),
        "m_jj, pt_a1": (1.910e6, 5.56, 108.02, 285, 3.42, 3850, 4.76, 3110),
    },
    ("dphi_jj",): {"dphi_jj": (8.668e5, -0.62, 42.71, 665, 48.61, 353, 48.61, 353)},
}
GAINS = {("pt_a1", "dphi_aa"): [14.4, 28, 91], ("m_jj", "pt_a1"): [0.4, 81, 180]}


@pytest.mark.parametrize("names", CASE_ONE, ids="-".join)
def test_case_one(vbf, names):
    rate = vbf["morphing"](*names)
    even = rate if names == ("dphi_jj",) else rate.even_in("tcHW")
    found, *cp = (vbf["forecast"](*own) for own in ((rate,), (even, (-1, 1)), (rate, (-1, 1))))
    assert not rate.broken.any()
    for view, expected in CASE_ONE[names].items():
        row = [float(f"{vbf['information'](rate).matrix(view)[0, 0]:.4g}")]
        row += [*found.log_bayes(view, [300, 3000]).round(2), printed(found.sample_size(view))]
        for test in cp:
            row += [test.log_bayes(view).round(2), printed(test.sample_size(view))]
        assert tuple(row) == expected
    if names in GAINS:
        assert [round(100 * found.gain(), 1), *(round(100 * t.gain()) for t in cp)] == GAINS[names]


def test_what_pt_a1_keeps_under_chbar(vbf):
    rate = vbf["morphing"]("pt_a1", "dphi_aa").project("pt_a1")
    bands = [rate.band("chbar", correlation=correlation) for correlation in ("full", "none")]
    kept = [vbf["information"](band, nuisances="gaussian").kept("cHW") for band in bands]
    assert np.round(kept, 2).tolist() == [0.64, 0.03]
    ends = [rate.band("chbar", correlation="smooth", length=length) for length in (1e6, 0.1)]
    assert_allclose([vbf["information"](band).kept("cHW") for band in ends], kept, atol=1e-3)


@pytest.mark.parametrize(
    ("angle", "forward", "sizes", "back", "gains"),
    [
        ("dphi_ll", [0.0384, 0.2085, 0.3036], [130, 24, 16.5], [0.0362, 0.1742, 0.2202], [46, 26]),
        (
            "dphi_l1l2",
            [0.0384, 0.0027, 0.0495],
            [130, 1850, 101],
            [0.0362, 0.0028, 0.0468],
            [29, 29],
        ),
    ],
)
def test_case_two(spin, angle, forward, sizes, back, gains):
    two, zero = spin["samples"](angle)
    tests = spin["forecast"](two, zero), spin["forecast"](zero, two)
    views = tests[0].views[1:]
    assert [[round(t.log_bayes(view) / 100, 4) for view in views] for t in tests] == [forward, back]
    assert [printed(tests[0].sample_size(view)) for view in views] == sizes
    assert [round(100 * test.gain()) for test in tests] == gains


def test_the_fixed_names_on_the_full_sample(shared, vbf):
    events = uproot.open(shared / "generated" / "vbf_haa_hel_13tev.root")["events"].arrays(
        library="np"
    )
    axis = hist.axis.Variable([0, 60, 80, 100, 130, 170, 250, np.inf])
    spelt = {0: "0", 0.05: "p0p05", -0.05: "m0p05"}
    points = [(0, 0), (0.05, 0), (-0.05, 0), (0, 0.05), (0, -0.05), (0.05, 0.05)]
    weights = {(c, t): 3e6 * events[f"w_cHW_{spelt[c]}_tcHW_{spelt[t]}"] for c, t in points}
    hists = {p: hist.Hist(axis).fill(events["pt_a1"], weight=w) for p, w in weights.items()}
    rate = mhou.Morphing(hists, names=("cHW", "tcHW"))
    like = mhou.Poisson(rate.at(cHW=-0.01, tcHW=0), signal=rate)
    assert like.fisher(cHW=0, tcHW=0)[0, 0] == pytest.approx(1.905e6, abs=500)
    log = like.log_evidence(cHW=(-1, 1), tcHW=0) - like.log_evidence(cHW=0, tcHW=0)
    assert log == pytest.approx(107.56, abs=0.005)
    assert like.fit().values["cHW"] == pytest.approx(-0.01)
    assert like.scan("cHW", [-0.01]) == pytest.approx(0, abs=1e-6)

    # A seventh weight, which the form was not fitted to, checks it and the shipped histograms.
    check = hist.Hist(axis, storage="weight")
    check.fill(events["pt_a1"], weight=3e6 * events["w_cHW_m0p01_tcHW_p0p02"])
    shipped = vbf["morphing"]("pt_a1", "dphi_aa").project("pt_a1").at(cHW=-0.01, tcHW=0.02)
    assert_allclose(
        [shipped.values(), shipped.variances()], [check.values(), check.variances()], 1e-5
    )
