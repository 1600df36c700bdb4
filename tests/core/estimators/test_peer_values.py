"""Against MiHO, gsum, NNPDF's validphys and the notebook of Lim and Poncelet.

The file names each program's version, and states the tolerances used here.
"""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from mhou_hep.core import Series, as_estimator
from mhou_hep.core.covariance import TheoryCovariance

CASES = json.loads((Path(__file__).parents[2] / "data" / "peer-values.json").read_text())["cases"]


def cases(*models):
    chosen = [case for case in CASES if case["model"] in models]
    return pytest.mark.parametrize("case", chosen, ids=[case["name"] for case in chosen])


def miho_band(case, **options):
    given, model = case["input"], as_estimator(case["model"], **case["hyperparameters"], **options)
    if "scales" not in given:
        return Series(given["cumulative"]).band(model)
    scales = {(row["mur"], row["muf"]): row["cumulative"] for row in given["scales"]}
    return Series(scales[1, 1], scales=scales).band(
        "scale-average" if given["prescription"] == "scale_average" else "scale-marginal",
        model=model,
        points=len(scales),
        quadrature=given["quadrature"].replace("_", "-"),
    )


def assert_quantiles(band, case, tolerance):
    wanted = case["independent"]
    found = [band.ppf(0.5), *band.interval(0.68), *band.interval(0.95)]
    expected = [wanted["median"], *wanted["interval68"], *wanted["interval95"]]
    # The file has ten digits, which is coarser than the tolerance for the widest band.
    assert_allclose(found, expected, atol=tolerance * np.ptp(wanted["interval68"]), rtol=5e-10)


def test_every_case_is_covered():
    models = {"geometric", "abc", "student_t_pointwise", "gaussian_process"}
    assert {case["model"] for case in CASES} == models | {"point_prescription", "polynomial_tnp"}


@cases("geometric", "abc")
def test_miho(case):
    exact = case["model"] == "geometric"
    band, peer = miho_band(case, **({} if exact else {"accuracy": 1e-6})), case["peer_output"]
    assert_quantiles(band, case, 1e-6 if exact else 1e-4)
    assert_allclose(band.pdf(peer["pdf_at"]), peer["pdf"], rtol=1e-9 if exact else 1e-4)
    if "evidence" in peer:
        evidence = np.exp(band.estimator.log_evidence(band.series))
        assert_allclose(evidence, peer["evidence"], rtol=1e-9 if exact else 1e-4)


@cases("abc")
def test_default_abc_is_within_a_thousandth_of_the_half_width(case):
    assert_quantiles(miho_band(case), case, 1e-3 / 2)


@cases("student_t_pointwise")
def test_gsum_pointwise(case):
    band = Series(case["input"]["cumulative"]).band("student-t", **case["hyperparameters"])
    peer = case["peer_output"]
    assert_allclose(band.interval(0.68), peer["interval68"], rtol=1e-11)
    assert_allclose(band.interval(0.95), peer["interval95"], rtol=1e-11)
    assert_allclose(band.pdf(peer["pdf_at"]), peer["pdf"], rtol=1e-9)


@cases("gaussian_process")
def test_gsum_process(case):
    x, peer = np.array(case["input"]["x"]), case["peer_output"]
    series = Series(np.transpose(case["input"]["cumulative"]), edges=[[*(x - 20), x[-1] + 20]])
    options = {k: v for k, v in case["hyperparameters"].items() if k not in ("center", "disp")}
    band = series.band("gp", **options)
    assert_allclose(band.modes.T @ band.modes, peer["covariance"], rtol=1e-9)
    found = [band.settings[key] for key in ("posterior_df", "posterior_scale", "log_evidence")]
    assert_allclose(found, [peer["df"], peer["scale"], peer["log_evidence"]], rtol=1e-9)


@cases("point_prescription")
def test_nnpdf(case):
    def process(bins):
        rows = case["input"]["shifts"]
        scales = {(row["mur"], row["muf"]): [10 + np.array(row["shift"][bins])] for row in rows}
        return Series([[10, 10]], scales=scales)

    processes = {"a": process(slice(2)), "b": process(slice(2, 4))}
    assert len(case["peer_output"]["covariance"]) == 7
    for name, expected in case["peer_output"]["covariance"].items():
        points = int(name[0]) if name[1] == " " else name.split()[0]
        assert_allclose(TheoryCovariance(processes, points=points).matrix(), expected, atol=1e-11)
        modes = processes["a"].band("point-prescription", points=points).modes
        assert_allclose(modes.T @ modes, np.array(expected)[:2, :2], atol=1e-11)


@cases("polynomial_tnp")
def test_lim_and_poncelet(case):
    given, alpha_s = case["input"], case["hyperparameters"]["alpha_s"]
    series = Series(np.transpose(given["cumulative"]), edges=[given["edges"]], alpha_s=alpha_s)
    for name, peer in case["peer_output"].items():
        basis, order = name.split("_")
        band = series.band("tnp", basis=basis, order=order)
        assert_allclose(band.modes, peer["templates"], rtol=1e-9, atol=1e-18)
        one_sigma = band.distribution.from_gaussian(np.array(1.0))
        assert_allclose(one_sigma, peer["quadrature_band"], rtol=1e-9)
        _, high = series.band("tnp", basis=basis, order=order, prior="envelope").interval()
        assert_allclose(high - band.central, np.abs(peer["templates"]).sum(axis=0), rtol=1e-9)
