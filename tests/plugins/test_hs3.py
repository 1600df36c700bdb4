import json
import math
import re

import numpy as np
import pytest
from scipy.optimize import minimize_scalar

import mhou_hep as mhou
from mhou_hep.inference import Poisson
from mhou_hep_plugins import hs3
from plugins.likelihoods import CASES, evaluate, plateau_band, points, rich, simple

# Names that are syntax to sympy or to ROOT, and one that our own functions would take.
ODD = ("gamma", "lambda", "exit() + 1", "mhou_f0", "Z→μμ/jets", "2 jets*")


def yields(document, point):
    """Every function of a document, in plain Python."""
    known = {p["name"]: p["value"] for p in document["parameter_points"][0]["parameters"]} | point
    for function in document["functions"]:
        if function["type"] == "generic_function":
            value = evaluate(function["expression"], known)
        elif function["type"] == "sum":
            value = sum(known[name] for name in function["summands"])
        else:
            value = math.prod(known[name] for name in function["factors"])
        known[function["name"]] = value
    return known


@pytest.mark.parametrize("case", CASES)
def test_functions_give_the_native_yields(case):
    like = rich(case)
    document = hs3.document(like)
    for point in points(like, spread=2):
        known = yields(document, point)
        for channel, expected in like.expected(**point).items():
            found = [known.get(f"yield_{channel}_bin{i}", 0) for i in range(6)]
            np.testing.assert_allclose(found, expected, rtol=1e-7, atol=1e-10)


def test_formulae_hold_no_names_of_users_and_only_what_root_and_pyhs3_share():
    document = hs3.document(rich("smooth", ODD))
    text = " ".join(function.get("expression", "") for function in document["functions"])
    words = set(re.findall(r"[A-Za-z_]\w*", re.sub(r"mhou_[fc]\d+(_\d+)?", "", text)))
    assert words == {"erf", "pow", "abs", "min", "max", "exp"}
    assert not re.search(r"\^|\*\*|[+*/-]-", text)
    assert document["misc"]["mhou_hep"]["renamed"]["exit() + 1"] == "exit_1"


def cost_in_pyhs3(like, folder):
    """-2 ln L as pyhs3 computes it from the file."""
    pyhs3, pytensor = pytest.importorskip("pyhs3"), pytest.importorskip("pytensor")
    from pytensor.graph.traversal import explicit_graph_inputs

    hs3.write(like, folder / "model.json")
    renamed = json.loads((folder / "model.json").read_text())["misc"]["mhou_hep"]["renamed"]
    workspace = pyhs3.Workspace.load(folder / "model.json")
    model = workspace.model(workspace.analyses["analysis"], progress=False, mode="FAST_COMPILE")
    inputs = list(explicit_graph_inputs([model.log_prob]))
    function = pytensor.function(inputs, model.log_prob, mode="FAST_COMPILE")

    def cost(point):
        given = model.data | {renamed.get(name, name): value for name, value in point.items()}
        return -2 * function(*(given[variable.name] for variable in inputs)).item()

    return cost


weighted = pytest.mark.filterwarnings("ignore:.*has per-event weights:UserWarning")


@weighted
@pytest.mark.parametrize(
    "build",
    [
        lambda: rich("shape-only", ODD),
        lambda: simple("scale"),
        lambda: simple("none").asimov(mu=0.5, qcd_1=1.2),
    ],
    ids=["all parts", "scale band", "Asimov data"],
)
def test_pyhs3_gives_the_native_likelihood(build, tmp_path):
    like = build()
    cost = cost_in_pyhs3(like, tmp_path)
    offsets = [cost(point) - like(*point.values()) for point in points(like, 5, spread=1)]
    assert np.ptp(offsets) < 1e-6


@weighted
def test_significance_in_pyhs3(tmp_path):
    """The value is from a minimisation with the closed-form quantiles of arXiv:1409.5036."""
    cost = cost_in_pyhs3(Poisson(12500, background=plateau_band(3), signal=1000), tmp_path)
    null = minimize_scalar(lambda z: cost({"mu": 0, "mhou_background": z}), bounds=(2, 4)).fun
    assert math.sqrt(null - cost({"mu": 2.5, "mhou_background": 0})) == pytest.approx(
        3.003, abs=1e-3
    )


@pytest.mark.parametrize("method", ["geometric", "abc", "student-t"])
def test_method_without_a_formula_is_refused_by_name(method, tmp_path):
    band = mhou.Series([50, 80, 90], alpha_s=0.118, born_power=1).band(method)
    with pytest.raises(mhou.MhouError, match=f'"{method}".* of "top"'):
        hs3.write(Poisson(100, background={"top": band}, signal=5), tmp_path / "model.json")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("options", [{"lam": "learn"}, {"remainder": "sum"}, {"mc_errors": True}])
def test_chbar_beyond_its_closed_form_is_refused(options):
    series = mhou.Series([50, 80, 90], errors=[1, 2, 3], alpha_s=0.118, born_power=1)
    with pytest.raises(mhou.MhouError, match="CH-bar.*no quantiles that a formula"):
        hs3.document(Poisson(100, background=series.band("chbar", **options), signal=5))


def test_negative_bin_is_not_kept_positive():
    band = mhou.Series([[50, -5], [80, -9]], alpha_s=0.118, born_power=1).band()
    like = Poisson([180, 90], background=[band, np.full(2, 100)], correlation="full")
    document = hs3.document(like)
    for point in points(like):
        found = [yields(document, point)[f"yield_channel_bin{i}"] for i in range(2)]
        np.testing.assert_allclose(found, like.expected(**point), rtol=1e-9)


def test_rate_and_lone_band_are_refused():
    class Quadratic:
        names, components = ("c",), ([1.0],)

        def weights(self, values):
            return values**2, 2 * values[:, None]

    with pytest.raises(mhou.MhouError, match='"signal" is a Quadratic'):
        hs3.document(Poisson([5], background=[4], signal=Quadratic()))
    with pytest.raises(mhou.MhouError, match="needs a whole model"):
        hs3.document(plateau_band(2))
