"""With Gaussian nuisances only, the likelihood is HistFactory's."""

import numpy as np
import pytest

import mhou_hep as mhou
from fit_models import spectrum
from mhou_hep.inference import Poisson, Sample

pyhf = pytest.importorskip("pyhf")
pytestmark = pytest.mark.filterwarnings("ignore:.*jsonschema:DeprecationWarning")


@pytest.fixture(scope="module")
def pair():
    x, b, s, _ = spectrum(4, 300.0)
    s, control = s / 2, np.array([500.0, 300.0])
    down, up, errors = b * (1 - 0.05 * x), b * (1 + 0.09 * x), np.sqrt(b) / 2
    low, high = b * (0.9 + 0.05 * x), b * 1.04
    observed = {"cr": [530.0, 290.0], "sr": np.round(1.04 * b + 0.7 * s)}

    def modifier(name, kind, data=None):
        return {"name": name, "type": kind, "data": data}

    def template(name, down, up):
        return modifier(name, "histosys", {"lo_data": [*down], "hi_data": [*up]})

    lumi, k = modifier("l", "normsys", {"lo": 0.94, "hi": 1.08}), modifier("k", "normfactor")
    own = [lumi, k, template("jes", down, up), template("mhou_sr_b", low, high)]
    samples = {
        "cr": [
            (
                "b",
                control,
                [lumi, k, template("jes", control * [0.99, 1.02], control * [1.01, 0.98])],
            )
        ],
        "sr": [
            ("b", b, [*own, modifier("mc", "staterror", [*errors])]),
            ("s", s, [lumi, modifier("mu", "normfactor")]),
        ],
    }
    channels = [
        {"name": name, "samples": [{"name": n, "data": [*d], "modifiers": m} for n, d, m in own]}
        for name, own in samples.items()
    ]
    model = pyhf.Model({"channels": channels})
    norm, band = {"l": (0.94, 1.08)}, mhou.Series([b], envelope=([low], [high])).band("scale")
    like = Poisson(
        observed,
        background={
            "cr": Sample(
                control,
                factor="k",
                norm=norm,
                shapes={"jes": (control * [0.99, 1.02], control * [1.01, 0.98])},
            ),
            "sr": Sample(
                band, name="b", factor="k", norm=norm, shapes={"jes": (down, up)}, mc_errors=errors
            ),
        },
        signal={"sr": Sample(s, norm=norm)},
        correlation="full",
    )
    pyhf.set_backend("numpy", pyhf.optimize.scipy_optimizer(tolerance=1e-11))
    yield like, model, [*observed["cr"], *observed["sr"], *model.config.auxdata]
    pyhf.set_backend("numpy", "scipy")


def test_fit_and_scan(pair):
    like, model, data = pair
    best, lowest = pyhf.infer.mle.fit(data, model, return_fitted_val=True)
    for name in ("mu", "k", "l", "jes", "mhou_sr_b"):
        assert like.fit().values[name] == pytest.approx(
            best[model.config.par_slice(name)][0], abs=1e-3
        )
    grid = [0, 1, 2.5, 6]
    theirs = [
        pyhf.infer.mle.fixed_poi_fit(mu, data, model, return_fitted_val=True)[1] for mu in grid
    ]
    assert like.scan("mu", grid) == pytest.approx(np.array(theirs) - lowest, abs=1e-3)


def test_significance(pair):
    like, model, data = pair
    from scipy.stats import norm

    p_value = pyhf.infer.hypotest(0.0, data, model, test_stat="q0")
    assert like.significance() == pytest.approx(norm.isf(p_value), abs=1e-3)


def test_cls_limits(pair):
    like, model, data = pair
    limit = like.upper_limit()
    assert like.cls(1.0) == pytest.approx(pyhf.infer.hypotest(1.0, data, model), rel=1e-3)
    assert pyhf.infer.hypotest(limit.observed, data, model) == pytest.approx(0.05, rel=1e-3)
    for i in (0, 2, 4):
        expected = pyhf.infer.hypotest(limit.expected[i], data, model, return_expected_set=True)[1]
        assert expected[i] == pytest.approx(0.05, rel=1e-3)
