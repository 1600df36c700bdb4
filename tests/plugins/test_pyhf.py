import copy
import json

import hist
import numpy as np
import pytest
from scipy.special import ndtr, ndtri
from scipy.stats import poisson

import mhou_hep as mhou
from fit_models import ONE_SIGMA
from mhou_hep.inference import Poisson, Sample, nuisances
from mhou_hep_plugins.pyhf import add_band, global_optimizer
from plugins.likelihoods import (
    CASES,
    CENTRAL,
    OBSERVED,
    SERIES,
    SIGNAL,
    plateau_band,
    points,
    quiet_pyhf,
    theory_of,
)

pyhf = pytest.importorskip("pyhf")
pytestmark = quiet_pyhf
MU = {"name": "mu", "type": "normfactor", "data": None}
LUMI = {"name": "lumi_scale", "type": "normsys", "data": {"lo": 0.95, "hi": 1.08}}


def workspace(background=CENTRAL, signal=SIGNAL, observed=OBSERVED, channels=("sr",), extra=()):
    background, signal, observed = (np.ravel(a).tolist() for a in (background, signal, observed))
    samples = [
        {"name": "signal", "data": signal, "modifiers": [MU]},
        {"name": "background", "data": background, "modifiers": list(extra)},
    ]
    return {
        "channels": [{"name": name, "samples": copy.deepcopy(samples)} for name in channels],
        "observations": [{"name": name, "data": observed} for name in channels],
        "measurements": [{"name": "search", "config": {"poi": "mu", "parameters": []}}],
        "version": "1.0.0",
    }


def vector(model, point):
    return np.array([point[name] for name in model.config.par_order])


def significance(spec, **options):
    model = spec.model(**options)
    return -ndtri(pyhf.infer.hypotest(0, spec.data(model), model, test_stat="q0"))


@pytest.fixture(autouse=True)
def _default_backend():
    yield
    pyhf.set_backend("numpy", "scipy")


@pytest.fixture
def minuit():
    pytest.importorskip("iminuit")
    pyhf.set_backend("numpy", pyhf.optimize.minuit_optimizer(tolerance=1e-3))


# From one-dimensional minimisations and integrals of the closed-form quantiles of
# arXiv:1409.5036, eq. 2.8: events, coefficients, histosys, profiled and marginalised.
TABLE = [
    (11500, 2, 2.934, 2.102, 2.099),
    (11500, 3, 2.934, 2.497, 2.493),
    (12500, 2, 4.880, 2.491, 2.490),
    (12500, 3, 4.880, 3.003, 3.002),
]


@pytest.mark.parametrize(("observed", "count", "linear", "profiled", "marginalised"), TABLE)
def test_significance_table(observed, count, linear, profiled, marginalised):
    exact = add_band(workspace(10000, 1000, observed), plateau_band(count), sample="background")
    assert significance(exact) == pytest.approx(profiled, abs=1e-3)
    assert significance(exact.portable().workspace) == pytest.approx(linear, abs=1e-3)
    z = np.linspace(-5, 5, 4001)
    model = exact.model(batch_size=z.size)
    yields = model.expected_actualdata(vector(model, {"mu": 0 * z, "mhou_background": z}).T)[:, 0]
    weights = np.exp(-z * z / 2)
    tail = weights @ poisson.sf(observed - 1, yields) / weights.sum()
    assert -ndtri(tail) == pytest.approx(marginalised, abs=1e-3)


def check_against_native(theory):
    like = Poisson(
        OBSERVED, background=Sample(theory, norm={"lumi_scale": (0.95, 1.08)}), signal=SIGNAL
    )
    exact = add_band(workspace(extra=[LUMI]), theory, sample="background")
    model, batched, tried = exact.model(), exact.model(batch_size=8), list(points(like))
    assert sorted(model.config.par_names) == sorted(like.names)
    expected = np.array([like.expected(**point) for point in tried])
    pars = np.array([vector(model, point) for point in tried])
    for found in (batched.expected_actualdata(pars), list(map(model.expected_actualdata, pars))):
        np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("case", CASES)
def test_yields_are_those_of_the_native_likelihood(case):
    check_against_native(theory_of(case))


@pytest.mark.parametrize("method", ["geometric", "abc", "student-t"])
def test_any_distribution_keeps_its_quantiles(method):
    band = mhou.Series([[50, 20], [80, 35], [90, 38]], alpha_s=0.118, born_power=1).band(method)
    spec = workspace(band.central, [1, 1], [90, 40])
    model = add_band(spec, band, sample="background", correlation="full").model()
    found = model.expected_actualdata(vector(model, {"mu": 0, "mhou_background": ndtri(0.975)}))
    np.testing.assert_allclose(found, band.ppf(0.975), rtol=1e-4)


def test_fit_and_cls_agree_with_the_native_likelihood(minuit):
    keep = slice(0, 3)
    band = mhou.Series(SERIES.cumulative[:, keep], alpha_s=0.118, born_power=1).band("chbar")
    like = Poisson(OBSERVED[keep], background=band, signal=SIGNAL[keep], correlation="smooth")
    spec = workspace(band.central, SIGNAL[keep], OBSERVED[keep])
    exact = add_band(spec, band, sample="background", correlation="smooth")
    model = exact.model()
    data = exact.data(model)
    best = pyhf.infer.mle.fit(data, model)
    np.testing.assert_allclose(best, vector(model, like.fit().values), atol=5e-3)
    assert pyhf.infer.hypotest(2.5, data, model) == pytest.approx(like.cls(2.5), abs=1e-3)


def narrow(bins=1):
    """A band of 2 events in 10000, whose tail alone can explain a large excess."""
    return mhou.Series(np.outer([9990, 10000], [1] * bins), alpha_s=0.006, born_power=1).band()


@pytest.mark.parametrize("name", ["scipy", "minuit"])
@pytest.mark.parametrize("observed", [10600, 10800])
def test_second_minimum_is_reported_and_found(name, observed):
    pytest.importorskip("iminuit")
    exact = add_band(workspace(10000, 1000, observed), narrow(), sample="background")
    z = np.linspace(0, 5, 200001)
    yields = narrow().ppf(ndtr(z)[:, None])[:, 0]
    brute = np.min(
        z * z + 2 * (poisson.logpmf(observed, observed) - poisson.logpmf(observed, yields))
    )
    with pytest.warns(mhou.MhouWarning, match="second minimum"):
        assert significance(exact, search_tails=False) > np.sqrt(brute) + 1
    pyhf.set_backend("numpy", name)
    assert significance(exact) == pytest.approx(np.sqrt(brute), abs=2e-3)
    pyhf.set_backend("numpy", global_optimizer(name))
    assert significance(exact, search_tails=False) == pytest.approx(np.sqrt(brute), abs=2e-3)


def test_cabinetry_finds_the_second_minimum():
    cabinetry = pytest.importorskip("cabinetry")
    exact = add_band(workspace(10000, 1000, 11500), narrow(), sample="background")
    like, model = Poisson([11500], background=narrow(), signal=[1000]), exact.model()
    found = cabinetry.fit.significance(model, exact.data(model))
    assert found.observed_significance == pytest.approx(like.significance(), abs=2e-3)


@pytest.mark.parametrize("shared", [False, True])
def test_the_search_follows_the_other_modifiers(shared):
    norm = {"name": "qcd" if shared else "n", "type": "normsys", "data": {"lo": 0.999, "hi": 1.001}}
    spec = workspace(10000, 1000, 11500, extra=[] if shared else [norm])
    spec["channels"][0]["samples"].append({"name": "rest", "data": [100.0], "modifiers": [norm]})
    theory = nuisances(narrow(), name="qcd")
    norms = {norm["name"]: (0.999, 1.001)}
    samples = [Sample(theory, norm={} if shared else norms), Sample([100.0], norm=norms)]
    exact = add_band(spec, theory, sample="background")
    if shared:  # The normalisation moves half an event, and the native model leaves it out.
        samples[1] = np.array([100.0])
    like = Poisson([11500], background=samples, signal=[1000])
    assert significance(exact) == pytest.approx(like.significance(), abs=5e-3)


@pytest.mark.parametrize("correlation", ["none", "smooth"])
def test_global_optimizer_with_several_nuisances(correlation):
    observed, signal = [10700, 10020, 10800, 9950], [700, 10, 800, 10]
    like = Poisson(observed, background=narrow(4), signal=signal, correlation=correlation)
    spec = workspace([10000] * 4, signal, observed)
    exact = add_band(spec, narrow(4), sample="background", correlation=correlation)
    pyhf.set_backend("numpy", global_optimizer())
    assert significance(exact) == pytest.approx(like.significance(), abs=5e-3)


@pytest.mark.parametrize("name", ["scipy", "minuit"])
def test_the_search_leaves_the_optimizer_and_other_models_alone(name, monkeypatch):
    pytest.importorskip("iminuit")
    plain = pyhf.Workspace(workspace(extra=[LUMI]))
    model, own = plain.model(), getattr(pyhf.optimize, f"{name}_optimizer")(tolerance=1e-3)
    pyhf.set_backend("numpy", own)
    calls, logpdf, mixin = [], model.logpdf, type(own).__base__
    model.logpdf = lambda pars, data: calls.append(pars.tolist()) or logpdf(pars, data)

    def evaluations():
        calls.clear()
        return pyhf.infer.mle.fit(plain.data(model), model).tolist(), list(calls)

    add_band(plain, theory_of("full"), sample="background").model()
    assert pyhf.get_backend()[1] is own
    with_bands = evaluations()
    monkeypatch.setattr(mixin, "minimize", mixin.minimize.__wrapped__)
    assert evaluations() == with_bands


def test_global_optimizer_gives_pyhfs_own_results():
    pytest.importorskip("iminuit")
    exact = add_band(workspace(10000, 1000, 11500), plateau_band(3), sample="background")
    pyhf.set_backend("numpy", global_optimizer("minuit", tolerance=1e-4))
    model = exact.model()
    pars, cost = pyhf.infer.mle.fit(
        exact.data(model), model, return_uncertainties=True, return_fitted_val=True
    )
    np.testing.assert_allclose(pars[:, 0], [1.5, 0], atol=2e-3)
    assert cost == pytest.approx(-2 * model.logpdf(pars[:, 0], exact.data(model)).item())
    with pytest.raises(mhou.MhouError, match='no "newton"'):
        global_optimizer("newton")


def test_far_tail_leaves_a_finite_likelihood():
    exact = add_band(workspace(10000, 1000, 11500), plateau_band(2), sample="background")
    model = exact.model()
    pars = vector(model, {"mu": 0, "mhou_background": -5})
    assert np.isfinite(model.logpdf(pars, exact.data(model))).all()


def test_channels_share_nuisances_by_name_only():
    def both(**options):
        spec = workspace(channels=("sr", "cr"))
        for channel in ("sr", "cr"):
            spec = add_band(
                spec,
                SERIES.band(),
                sample="background",
                channel=channel,
                correlation="full",
                **options,
            )
        return spec.model()

    assert both().config.par_order == ["mu", "mhou_sr_background", "mhou_cr_background"]
    model = both(name="qcd")
    found = model.expected_actualdata(vector(model, {"mu": 0, "qcd": 2}))
    np.testing.assert_allclose(found, np.tile(theory_of("full").yields([2]), 2))


def test_a_band_shares_a_parameter_with_a_normsys_of_another_sample():
    spec = workspace()
    spec["channels"][0]["samples"][0]["modifiers"].append({**LUMI, "name": "qcd"})
    model = add_band(spec, theory_of("full"), sample="background").model()
    found = model.expected_actualdata(vector(model, {"mu": 1, "qcd": 1}))
    np.testing.assert_allclose(found, theory_of("full").yields([1]) + 1.08 * SIGNAL)


def test_signal_patches_work_and_those_of_the_banded_sample_are_refused():
    exact = add_band(workspace(), theory_of("full"), sample="background")

    def patched(sample):
        patch = {"op": "replace", "path": f"/channels/0/samples/{sample}/data", "value": [1.0] * 6}
        return exact.model(patches=[[patch]])

    np.testing.assert_allclose(patched(0).expected_actualdata([1, 0]), CENTRAL + 1)
    with pytest.raises(mhou.MhouError, match="patch changes the yields"):
        patched(1)


def test_input_stays_and_the_band_cannot_be_dropped_unnoticed():
    spec = pyhf.Workspace(workspace())
    exact = add_band(spec, theory_of("full"), sample="background")
    model, _ = exact.model(), exact.portable()
    assert dict(spec) == workspace()
    assert exact.model().spec == model.spec
    with pytest.raises(pyhf.exceptions.InvalidSpecification):
        pyhf.Model(model.spec)
    assert "sr/background: CH-bar at NNLO" in repr(exact)


def test_attached_sample_in_two_dimensions():
    def filled(values):
        h = hist.Hist.new.Reg(2, 0, 1, flow=False).Reg(3, 0, 1, flow=False).Double()
        h[...] = values
        return h

    base = np.arange(1.0, 7).reshape(2, 3)
    orders = {"LO": filled(base), "NLO": filled(base**1.2 * 1.3)}
    prediction = mhou.Prediction(orders, alpha_s=0.118, born_power=1)
    band = mhou.attach(filled(base * 77.123456), prediction, order="NLO").band()
    spec = workspace(band.central.round(2))
    model = add_band(spec, band, sample="background", correlation="full").model()
    np.testing.assert_allclose(model.expected_actualdata([0, 0]), band.central.round(2).ravel())
    high = band.interval(ONE_SIGMA)[1].ravel()
    np.testing.assert_allclose(model.expected_actualdata([0, 1]), high, rtol=1e-4)


def test_cabinetry_fits_ranks_and_predicts(minuit):
    cabinetry = pytest.importorskip("cabinetry")
    band, spec = plateau_band(3), workspace(10000, 1000, 11500, extra=[LUMI])
    exact = add_band(spec, band, sample="background", name="qcd")
    model = exact.model()
    data = exact.data(model)
    result = cabinetry.fit.fit(model, data, tolerance=1e-4)
    assert result.bestfit[model.config.poi_index] == pytest.approx(1.5, abs=1e-3)
    ranking = cabinetry.fit.ranking(model, data, fit_results=result, tolerance=1e-4)
    # 500 events of background are half a signal.
    at = ranking.labels.index("qcd")
    assert (ranking.prefit_up[at], ranking.prefit_down[at]) == pytest.approx((-0.5, 0.5), abs=5e-3)
    before = cabinetry.model_utils.prediction(model)
    assert np.sum(before.model_yields) == pytest.approx(11000)
    # cabinetry caches errors by the specification, which must tell the bands apart.
    wider = add_band(spec, band.series.band("chbar", lam=0.3), sample="background", name="qcd")
    other = cabinetry.model_utils.prediction(wider.model())
    assert other.total_stdev_model_bins != before.total_stdev_model_bins


@pytest.mark.parametrize("case", CASES)
def test_portable_json_validates_and_keeps_the_intervals(case, tmp_path):
    theory = theory_of(case)
    add_band(workspace(), theory, sample="background").portable().save(tmp_path / "w.json")
    model = pyhf.Workspace(json.loads((tmp_path / "w.json").read_text())).model()
    zero = dict.fromkeys(model.config.par_order, 0)
    down, up = np.array(
        [
            [model.expected_actualdata(vector(model, {**zero, name: z})) for name in theory.names]
            for z in (-1, 1)
        ]
    )
    if theory.shape_only:
        np.testing.assert_allclose([down.sum(axis=1), up.sum(axis=1)], CENTRAL.sum())
    else:
        half = (up - down)[:, :5] / 2
        np.testing.assert_allclose(half.T @ half, theory.covariance()[:5, :5], atol=1e-9)


# From the closed form: exact over linear shift at 2 and 3 sigma, and the true z of a linear 5.
@pytest.mark.parametrize(
    ("count", "ratios", "true"), [(2, (1.32, 3.61), 2.49), (3, (0.97, 1.66), 3.01)]
)
def test_loss_in_the_tails(count, ratios, true):
    exact = add_band(workspace(10000, 1000, 11500), plateau_band(count), sample="background")
    portable = exact.portable()
    loss = portable.loss["sr/background"]
    assert loss.sigmas[3:].tolist() == [2, 3, 5]
    assert loss.ratio[3:5, 0] == pytest.approx(ratios, abs=0.005)
    assert loss.true_sigmas[5, 0] == pytest.approx(true, abs=0.005)
    assert f"{true:.2f}" in repr(portable)


def test_loss_counts_the_bins_that_histosys_makes_negative():
    portable = add_band(workspace(), theory_of("full"), sample="background").portable()
    loss = portable.loss["sr/background"]
    model = portable.workspace.model()
    for z, yields in zip(loss.sigmas, loss.yields, strict=True):
        found = model.expected_actualdata(vector(model, {"mu": 0, "qcd": z}))
        np.testing.assert_allclose(yields, found, atol=1e-9)
    assert loss.yields[0, 2] < 0
    assert loss.true_sigmas[0, 2] == -np.inf
    assert (loss.ratio[:, 3] == 1).all()


def test_cross_section_is_refused(example_data):
    band = mhou.open(example_data / "mcfm_higgs")["y34"].band()
    spec = workspace(band.central, band.central, band.central)
    with pytest.raises(mhou.MhouError, match="cross section in fb.*to_events"):
        add_band(spec, band, sample="background", correlation="full")


@pytest.mark.parametrize(
    ("spec", "options", "message"),
    [
        ("workspace.json", {}, "str is not a workspace"),
        ({"channels": []}, {}, "not a valid pyhf workspace"),
        (workspace(), {"sample": "top"}, 'no sample "top". It has: background, signal'),
        (workspace(), {"channel": "vr"}, 'no channel "vr". It has: sr'),
        (workspace(channels=("sr", "cr")), {}, "in the channels sr, cr"),
        (workspace(1, 1, 1), {}, "has 1 bins, and its band 6"),
        (workspace(CENTRAL * 1.1), {}, "990 events in bin 0.*attach"),
        (workspace(CENTRAL * np.nan), {}, "nan events in bin 0"),
        (workspace(), {"correlation": None}, "Pass correlation="),
        (workspace(), {"name": "mu"}, 'normfactor "mu" already'),
        (workspace(extra=[LUMI]), {"name": "lumi_scale"}, 'normsys "lumi_scale" already'),
    ],
)
def test_bad_input(spec, options, message):
    with pytest.raises(mhou.MhouError, match=message):
        add_band(spec, SERIES.band(), **{"sample": "background", "correlation": "full", **options})


def test_second_band_and_other_modes_are_refused():
    spec = workspace(channels=("sr", "cr"))
    first = add_band(spec, theory_of("smooth"), sample="background", channel="sr")
    with pytest.raises(mhou.MhouError, match="has a band already"):
        add_band(first, theory_of("full"), sample="background", channel="sr")
    other = nuisances(SERIES.band(), correlation="none", name="qcd")
    with pytest.raises(mhou.MhouError, match="but not its modes"):
        add_band(first, other, sample="background", channel="cr")
    with pytest.raises(mhou.MhouError, match="Give name to nuisances"):
        add_band(first, other, sample="background", channel="cr", name="x")
