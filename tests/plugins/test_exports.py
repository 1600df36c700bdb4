import gzip
import tarfile
import zipfile

import hist
import numpy as np
import pytest
import yaml

import mhou_hep as mhou

EDGES = [0, 1, 3]


def predicted(lo=(10, 4), nlo=(12, 6), down=(11, 5), up=(14, 9), axes=None, **options):
    axes = axes or [hist.axis.Variable(EDGES, flow=False, label="pT")]

    def bins(values):
        values = np.reshape(values, [axis.size for axis in axes]).astype(float)
        return mhou.Bins(tuple(axes), values, np.abs(values) / 20)

    hists = {"LO": lo, "NLO": nlo, ("NLO", 2, 2): down, ("NLO", 0.5, 0.5): up}
    options = {"name": "pt", "unit": "pb", "alpha_s": 0.118, "born_power": 1} | options
    return mhou.Prediction({key: bins(values) for key, values in hists.items()}, **options)


def two_axes():
    axes = [hist.axis.Regular(2, 0, 4, flow=False), hist.axis.StrCategory([*"abc"], overflow=False)]
    values = np.arange(1.0, 7)
    return predicted(values, 2 * values, values, 4 * values, axes)


@pytest.fixture
def written(tmp_path):
    def write(bands, name, **options):
        mhou.write(bands, tmp_path / name, **options)
        return (tmp_path / name).read_text(encoding="utf-8")

    return write


def without_estimate(band):
    """The band, with nothing to say of its first bin."""
    low, high = (side.copy() for side in band.interval())
    low[0], high[0] = -np.inf, np.inf
    return type(band)(**vars(band) | {"bounds": (low, high)})


# HEPData


def tables(text):
    first, *rest = yaml.safe_load_all(text)
    assert "mhou-hep" in first["comment"]
    return {table["name"]: table for table in rest}


def test_hepdata_has_labelled_asymmetric_errors(written):
    bands = [predicted().band(method) for method in ("scale", "chbar")]
    (table,) = tables(written(bands, "a.yaml", correlation=False)).values()
    assert table["independent_variables"] == [
        {"header": {"name": "pT"}, "values": [{"low": 0, "high": 1}, {"low": 1, "high": 3}]}
    ]
    scale, _, wide = table["dependent_variables"]
    assert scale["header"] == {"name": "SIG", "units": "pb per bin"}
    assert scale["values"][1] == {
        "value": 6,
        "errors": [
            {"asymerror": {"plus": 3, "minus": -1}, "label": "mhou,3-point scale"},
            {"symerror": 0.3, "label": "stat"},
        ],
    }
    error = wide["values"][0]["errors"][0]
    assert error["label"] == "mhou,CH-bar 95%"
    assert 12 + error["asymerror"]["minus"] == pytest.approx(bands[1].interval(0.95)[0][0])
    assert "lam = 0.6" in table["description"]
    assert "arXiv:1409.5036" in table["description"]


@pytest.mark.parametrize(
    ("correlation", "between"), [("full", 1), ("none", 0), ([[1, -0.3], [-0.3, 1]], -0.3)]
)
def test_hepdata_correlations(written, correlation, between):
    found = tables(written(predicted().band("chbar"), "a.yaml", correlation=correlation))
    table = found["pt_correlation_chbar_NLO"]
    lows = [[v["low"] for v in axis["values"]] for axis in table["independent_variables"]]
    assert lows == [[0, 0, 1, 1], [0, 1, 0, 1]]
    values = [v["value"] for v in table["dependent_variables"][0]["values"]]
    assert values == pytest.approx([1, between, between, 1])


def test_hepdata_never_chooses_a_correlation(written):
    with pytest.warns(mhou.MhouWarning, match="no correlation table"):
        assert list(tables(written(predicted().band("chbar"), "a.yaml"))) == ["pt"]
    (total,) = tables(written(predicted().sum().band("chbar"), "a.yaml")).values()
    assert total["independent_variables"] == []
    assert total["dependent_variables"][0]["values"][0]["value"] == 18


def test_hepdata_archives_hold_the_same_as_one_file(written, tmp_path):
    band, options = two_axes().band("scale"), {"correlation": "full", "keywords": {"cmenergies": 7}}
    single = tables(written(band, "a.yaml", **options))
    assert single["pt"]["keywords"][1] == {"name": "cmenergies", "values": [7]}
    x, y = single["pt"]["independent_variables"]
    assert (x["values"][3], y["values"][3]) == ({"low": 2, "high": 4}, {"value": "a"})
    assert single["pt"]["dependent_variables"][0]["values"][3]["value"] == 8
    for name in ("a.zip", "a.tar.gz"):
        mhou.write(band, tmp_path / name, **options)
    with zipfile.ZipFile(tmp_path / "a.zip") as zipped, tarfile.open(tmp_path / "a.tar.gz") as tar:
        for read in (zipped.read, lambda name: tar.extractfile(name).read()):
            for name, table in tables(read("submission.yaml")).items():
                assert yaml.safe_load(read(table.pop("data_file"))) | table == single[name]


def test_hepdata_numbers_stay_numbers_and_text_stays_text(written):
    name = "a: [b] #%s\n---\n'{c}"
    band = (predicted((0, 4), (0, 2), (0, 1), (0, 3), name=name) * 1e-20).band("scale")
    (table,) = tables(written(band, "a.yaml", correlation=False, density=True)).values()
    empty, small = table["dependent_variables"][0]["values"]
    assert (empty, small["value"]) == ({"value": 0}, 1e-20)
    assert name in table["description"]


def test_hepdata_has_no_value_without_an_estimate(written):
    text = written(without_estimate(predicted().band("scale")), "a.yaml", correlation=False)
    assert tables(text)["pt"]["dependent_variables"][0]["values"][0] == {"value": "-"}


# YODA


def numbers(text):
    """The table of each block, by path."""
    found = {}
    for block in text.split("BEGIN ")[1:]:
        rows = block.partition("\n#")[2].replace("---", "nan").splitlines()[1:]
        found[block.split()[1]] = np.loadtxt([r for r in rows if r[:3] not in ("END", "")], ndmin=2)
    return found


def test_yoda_has_one_density_for_each_band_and_level(written):
    prediction = predicted(name="/ANA/d01-x01-y01")
    text = written([prediction.band("scale"), prediction.band("chbar")], "a.yoda")
    found = numbers(text)
    assert [path[16:] for path in found] == ["", "_chbar_NLO_68", "_chbar_NLO_95"]
    assert found[prediction.name][1:3].tolist() == [
        [12, -1, 2, -0.6, 0.6],
        [3, -0.5, 1.5, -0.15, 0.15],
    ]
    assert np.isnan(found[prediction.name][[0, 3]]).all()
    assert 'ErrorLabels: ["mhou", "stats"]' in text


def test_yoda_runs_through_the_first_axis_fastest(written):
    text = written(two_axes().band("scale"), "a.yoda", density=False)
    assert "BEGIN YODA_BINNEDESTIMATE<D,S>_V3 /MHOU/pt" in text
    values = numbers(text)["/MHOU/pt"][:, 0].reshape(4, 4)
    assert values[1:, 1:3].tolist() == [[2, 8], [4, 10], [6, 12]]


def test_yoda_1_scatters_and_ratios(written):
    text = written(predicted().band("scale"), "a.yoda", yoda_version=1)
    assert numbers(text)["/MHOU/pt"].tolist() == [[0.5, 0.5, 0.5, 12, 1, 2], [2, 1, 1, 3, 0.5, 1.5]]
    ratio = (predicted() / predicted()).band("scale")
    assert numbers(written(ratio, "a.yoda"))["/MHOU/pt"][1:3, 0].tolist() == [1, 1]


def test_yoda_text_stays_text_and_is_no_input(tmp_path):
    band = predicted(name="a\nEND YODA_ESTIMATE1D_V3\n[b]").band("scale")
    mhou.write(band, tmp_path / "a.yoda.gz")
    assert gzip.decompress((tmp_path / "a.yoda.gz").read_bytes()).count(b"END ") == 1
    with pytest.raises(mhou.MhouError, match="bands that mhou-hep wrote"):
        mhou.open(tmp_path / "a.yoda.gz")


# LaTeX


@pytest.mark.parametrize(
    ("central", "down", "up", "cells"),
    [
        (12.3456, 11.1111, 14.0, r"$12.3$ & $\pm 0.6$ & ${}^{+1.7}_{-1.2}$"),
        (12345.6, 11999.6, 12691.6, r"$12350$ & $\pm 620$ & $\pm 350$"),
        (5, 4.004, 5.996, r"$5.0$ & $\pm 0.2$ & $\pm 1.0$"),
        (1, -99, 101, r"$0$ & $\pm 0.05$ & $\pm 100$"),
        (-2.0, -2.0, -1.5, r"$-2.00$ & $\pm 0.10$ & ${}^{+0.50}_{-0.00}$"),
        (
            3e-7,
            2.5e-7,
            3.5e-7,
            r"$3.00 \times 10^{-7}$ & $\pm 0.15 \times 10^{-7}$ & $\pm 0.50 \times 10^{-7}$",
        ),
        (0, 0, 0, r"$0$ & $\pm 0$ & $\pm 0$"),
    ],
)
def test_latex_rounds_to_the_uncertainty(written, central, down, up, cells):
    band = predicted((central, 1), (central, 1), (down, 1), (up, 1)).band("scale")
    assert f"\n$[0, 1)$ & {cells}" in written(band, "a.tex")


def test_latex_text_stays_text(written):
    band = without_estimate(predicted(name="\\input{x}_%\n\n$η^^").band("scale"))
    text = written(band, "a.tex")
    hat = r"\textasciicircum{}"
    assert rf"\caption{{\textbackslash{{}}input\{{x\}}\_\% \$$\eta${hat}{hat} at NLO" in text
    assert r"$\pm \infty$" in text


def test_latex_splits_orders_and_long_tables(written):
    values, axes = np.arange(-1.0, 69), [hist.axis.Regular(70, 0, 7, flow=False)]
    prediction = predicted(values, 1.1 * values, values, 2 * values, axes)
    text = written([prediction.band("chbar", order=order) for order in ("LO", "NLO")], "a.tex")
    assert (text.count(r"\begin{table}"), text.count("(continued)"), text.count("$[")) == (
        6,
        4,
        140,
    )
    assert "(a) empty" in text


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.tex", {"digits": 0}),
        ("a.yoda", {"yoda_version": 3}),
        ("a.yoda", {"yoda_version": 1}),
        ("a.zip", {"keywords": {"energy": 7}}),
        ("a.zip", {"correlation": "strong"}),
    ],
)
def test_bad_options_write_nothing(tmp_path, name, options):
    with pytest.raises(mhou.MhouError, match=next(iter(options))):
        mhou.write(two_axes().band("scale"), tmp_path / name, **options)
    assert not list(tmp_path.iterdir())


def two_orders(axis, name="x"):
    orders = {
        order: mhou.Bins((axis,), np.full(axis.size, size))
        for order, size in (("LO", 1.0), ("NLO", 1.5))
    }
    return mhou.Prediction(orders, alpha_s=0.118, born_power=2, name=name).band("chbar")


def test_categories_with_line_ends_and_names_that_are_not_utf8(tmp_path):
    axis = hist.axis.StrCategory(["a\nb", "c\u2028d"], overflow=False)
    band = two_orders(axis, name="caf\udce9")
    mhou.write(band, tmp_path / "a.yaml", correlation=False)
    _, table = yaml.safe_load_all((tmp_path / "a.yaml").read_text())
    assert table["independent_variables"][0]["values"] == [{"value": "a b"}, {"value": "c d"}]
    mhou.write(band, tmp_path / "a.tex")
    assert "caf? at NLO" in (tmp_path / "a.tex").read_text()


def test_latex_has_distinct_edges_and_only_letters_that_it_knows(tmp_path):
    axis = hist.axis.Variable([1000.001, 1000.002, 1000.003], flow=False)
    mhou.write(two_orders(axis, name="jets ≥ 2 é 日"), tmp_path / "a.tex")
    text = (tmp_path / "a.tex").read_text(encoding="utf-8")
    assert "$[1000.001, 1000.002)$" in text
    assert r"jets $\geq$ 2 é (U+65E5)" in text


def test_the_unit_in_an_axis_label(tmp_path, written):
    band = predicted(axes=[hist.axis.Variable(EDGES, flow=False, label="pT [GeV]")]).band("scale")
    _, table = yaml.safe_load_all(written(band, "a.yaml", density=True, correlation=False))
    assert table["independent_variables"][0]["header"] == {"name": "pT", "units": "GeV"}
    assert table["dependent_variables"][0]["header"] == {"name": "SIG", "units": "pb/GeV"}
    text = written(band, "a.tex", density=True)
    assert "in pb/GeV." in text
    assert "pT {[}GeV{]} & NLO" in text


def test_one_large_observable_does_not_stop_a_whole_run(written):
    ones, axes = np.ones(301), [hist.axis.Regular(301, 0, 1, flow=False)]
    large = predicted(ones, 2 * ones, ones, 3 * ones, axes, name="large").band()
    with pytest.warns(mhou.MhouWarning, match='"large" has 301 bins'):
        text = written([predicted().band(), large], "a.yaml", correlation="full")
    names = [table.get("name") for table in yaml.safe_load_all(text)]
    assert names == [None, "pt", "pt_correlation_chbar_NLO", "large"]
    with pytest.raises(mhou.MhouError, match="limited to 300"):
        written(large, "a.yaml", correlation="full")
