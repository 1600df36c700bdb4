import hist
import numpy as np
import pytest

import mhou_hep as mhou
from fit_models import spectrum
from mhou_hep.inference import Gaussian, Measurement, nuisances

X, CENTRAL, _, SERIES = spectrum(6)
SIGMA = 0.04 * CENTRAL
COVARIANCE = np.outer(SIGMA, SIGMA) * (0.5 * np.eye(6) + 0.5)
DATA = CENTRAL * (1.1 - 0.1 * X)


def chi2(residual, covariance):
    return residual @ np.linalg.solve(covariance, residual)


def measurement(**changes):
    errors = {"stat": 6 * SIGMA * np.sqrt(0.5), "lumi": 6 * SIGMA * np.sqrt(0.5)}
    fields = {
        "name": "d",
        "values": 6 * DATA,
        "errors": {label: np.array([-size, size]) for label, size in errors.items()},
        "correlations": {"stat": "none", "lumi": "full"},
        "axes": (hist.axis.Regular(6, 0, 1, flow=False),),
        "widths": np.full(6, 1 / 6),
        "density": True,
        "unit": "fb",
    }
    return Measurement(**fields | changes)


def finer(unit="pb"):
    hists = {}
    for order, values in zip(SERIES.orders, SERIES.cumulative, strict=True):
        hists[order] = hist.Hist(hist.axis.Regular(14, 0, 7 / 6))
        hists[order][...] = np.append(np.outer(values, [0.3, 0.7]), [5, 5]) / 1000
    return mhou.Prediction(hists, alpha_s=0.118, born_power=1, unit=unit)


def test_normalisation_is_that_of_generalised_least_squares():
    like = Gaussian(DATA, covariance=COVARIANCE, signal=CENTRAL)
    weights = np.linalg.solve(COVARIANCE, CENTRAL)
    mu, error = weights @ DATA / (weights @ CENTRAL), (weights @ CENTRAL) ** -0.5
    assert like.interval() == pytest.approx((mu - error, mu + error))
    assert like.interval(marginalise=True) == pytest.approx((mu - error, mu + error), abs=1e-4)
    assert like.goodness_of_fit()[:2] == pytest.approx((chi2(DATA - mu * CENTRAL, COVARIANCE), 5))
    assert np.cov(like.toys(20000, rng=1).observed.T) == pytest.approx(COVARIANCE, rel=0.06)


@pytest.mark.parametrize("covariance", [COVARIANCE, np.diag(SIGMA**2)])
@pytest.mark.parametrize("correlation", ["modes", "none"])
def test_gaussian_theory_nuisances_equal_a_theory_covariance(correlation, covariance):
    theory = nuisances(SERIES.band("tnp"), correlation=correlation)
    like, total = (
        Gaussian(DATA, covariance=covariance, prediction=theory),
        covariance + theory.covariance(),
    )
    assert like.fit().chi2 == pytest.approx(chi2(DATA - CENTRAL, total))
    value, deviations = like.marginal({})
    volume = np.linalg.slogdet(total)[1] - np.linalg.slogdet(covariance)[1]
    assert value == pytest.approx(
        like.fit().chi2 + volume, abs=3 * np.linalg.norm(deviations) + 1e-3
    )


@pytest.mark.parametrize("split", [False, True])
def test_units_densities_and_bins_are_reconciled(split):
    like = Gaussian(measurement(), prediction=finer().band(), correlation="smooth", split=split)
    plain = Gaussian(DATA, covariance=COVARIANCE, prediction=SERIES.band(), correlation="smooth")
    assert like.expected() == pytest.approx(CENTRAL)
    assert like.fit().chi2 == pytest.approx(plain.fit().chi2, abs=1e-5)
    assert ("lumi" in like.names) == split


def test_a_split_source_keeps_its_asymmetry_and_sign():
    errors = {"stat": np.array([[-1e-3], [1e-3]]), "jes": np.array([[-1.0], [4.0]])}
    data = Measurement(
        name="d",
        values=np.array([10.0]),
        errors=errors,
        correlations={"stat": "none", "jes": "full"},
    )
    pulls = [Gaussian(data, prediction=[x], split=True).fit().values["jes"] for x in (18.0, 8.0)]
    assert pulls == pytest.approx([2, -2], abs=1e-3)


def test_integration_errors_count_by_default():
    series = mhou.Series([[100.0]], errors=[[4.0]])
    assert Gaussian([110], covariance=[9], prediction=series).fit().chi2 == pytest.approx(4)
    assert Gaussian(
        [110], covariance=[9], prediction=series, mc_errors=False
    ).fit().chi2 == pytest.approx(100 / 9)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Gaussian(measurement(density=None), prediction=CENTRAL), "density="),
        (lambda: Gaussian(measurement(unit=None), prediction=finer()), "unit of the data"),
        (lambda: Gaussian(measurement(), prediction=finer("events")), "does not fit data in fb"),
        (lambda: Gaussian(measurement(), prediction=finer(None)), "no unit"),
        (lambda: Gaussian(measurement(), prediction=finer()[1:]), "cannot be merged"),
        (lambda: Gaussian(measurement(correlations={}), prediction=CENTRAL), "correlated="),
        (lambda: Gaussian(DATA, prediction=CENTRAL), "no errors"),
        (
            lambda: Gaussian(DATA, covariance=np.ones((6, 6)), prediction=CENTRAL),
            "positive definite",
        ),
        (lambda: Gaussian(DATA, covariance=np.tri(6), prediction=CENTRAL), "symmetric"),
        (lambda: Gaussian(DATA, covariance=0 * SIGMA, prediction=CENTRAL), "no error in bin 0"),
    ],
)
def test_bad_input_is_refused(make, message):
    with pytest.raises(mhou.MhouError, match=message):
        make()
