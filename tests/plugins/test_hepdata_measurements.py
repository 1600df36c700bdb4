import numpy as np
import pytest

import mhou_hep as mhou
from mhou_hep.inference import read_measurement

TABLE = """\
independent_variables:
- header: {name: pT, units: GEV}
  values:
  - {low: 0, high: 10}
  - {low: 10, high: 30}
dependent_variables:
- header: {name: D(SIG)/DPT, units: PB/GEV}
  values:
  - value: 5
    errors:
    - {label: stat, symerror: 3e-1}
    - {label: sys, asymerror: {plus: -0.5, minus: 0.3}}
    - {label: lumi, symerror: 2%}
  - value: '2.0'
    errors:
    - {label: stat, symerror: 0.2}
    - {label: sys, asymerror: {plus: 10%, minus: ''}}
    - {label: lumi, symerror: 2%}
"""


def matrix(name, values, first=(1, 1, 2, 2), second=(1, 2, 1, 2)):
    def variable(name, values):
        rows = ", ".join(f"{{value: {v}}}" for v in values)
        return f"- header: {{name: {name}}}\n  values: [{rows}]\n"

    independent = variable("bin", first) + variable("bin", second)
    return f"independent_variables:\n{independent}dependent_variables:\n{variable(name, values)}"


@pytest.fixture
def write(tmp_path):
    def write(text, name="table.yaml"):
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    return write


@pytest.mark.parametrize(
    "text", [TABLE, "\ufeff" + TABLE.replace("\n", "\r\n"), "---\n# title\n\n" + TABLE]
)
def test_errors_and_their_correlations(write, text):
    data = read_measurement(write(text), correlated="*")
    assert (data.unit, data.density, data.contents().values.tolist()) == ("pb", True, [50, 40])
    assert data.errors["sys"].tolist() == [[0.3, 0], [-0.5, 0.2]]
    expected = (
        np.diag([0.09, 0.04])
        + np.outer([0.1, 0.04], [0.1, 0.04])
        + np.outer([-0.4, 0.1], [-0.4, 0.1])
    )
    assert data.covariance() == pytest.approx(expected)
    assert data[1:].covariance() == pytest.approx(expected[1:, 1:])


def test_an_unstated_correlation_is_not_guessed(write):
    with pytest.raises(mhou.MhouError, match="correlated between bins: sys"):
        read_measurement(write(TABLE)).covariance()


@pytest.mark.parametrize(
    "text",
    [
        matrix("correlation", [1, 0.5, 0.5, 1]),
        matrix("Correlation in per cent", [100, 50, 100], (0, 0, 1), (0, 1, 1)),
        matrix("covariance", [0.09, 0.03, 0.03, 0.04]),
    ],
)
def test_a_matrix_belongs_to_the_error_that_is_named(write, text):
    data = read_measurement(write(TABLE), matrices={"STAT": write(text, "m.yaml")})
    assert data.covariance("stat") == pytest.approx(np.array([[0.09, 0.03], [0.03, 0.04]]))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (matrix("covariance", [9, 3, 3, 4]), "does not belong to stat"),
        (matrix("correlation", [2, 1, 1, 2]), "on its diagonal"),
        (matrix("correlation", [1, 0.5, 0.2, 1]), "not symmetric"),
        (matrix("correlation", [1, 1], (1, 2), (1, 2)), "each pair"),
        (TABLE, "a matrix has two"),
    ],
)
def test_a_matrix_that_does_not_fit_is_refused(write, text, message):
    with pytest.raises(mhou.MhouError, match=message):
        read_measurement(write(TABLE), matrices={"stat": write(text, "m.yaml")})


@pytest.mark.parametrize(
    ("label", "kind"),
    [
        ("Stat. error", "none"),
        ("BkgMCstat", "none"),
        ("'sys,non-correlated'", "none"),
        ("not correlated", "none"),
        ("'sys,cor 3'", "full"),
        ("LumiUncert", "full"),
        ("JES_EffectiveNP_Statistical1", None),
        ("sys (excl. lumi)", None),
        ("QED corr.", None),
        ("partially correlated", None),
        ("'stat,corr'", None),
    ],
)
def test_one_word_of_a_label_does_not_decide_its_correlation(write, label, kind):
    data = read_measurement(write(TABLE.replace("label: sys", f"label: {label}")))
    assert data.correlations.get(label.strip("'")) == kind


@pytest.mark.parametrize(
    ("errors", "kept"),
    [
        ({"stat": 3, "sys": 4, "stat+sys": 5}, ["stat", "sys"]),
        ({"stat": 1, "sys,a": 3, "sys,b": 4, "sys,total": 5}, ["stat", "sys,a", "sys,b"]),
        ({"stat": 3, "sys": 4, "TotalUncertainty": 5}, ["stat", "sys"]),
        ({"total stat": 3, "total sys": 4, "total": 5}, ["total stat", "total sys"]),
        ({"total stat": 3, "sys": 4}, ["total stat", "sys"]),
        ({"stat+sys": 5, "lumi": 1}, ["stat+sys", "lumi"]),
    ],
)
def test_totals_by_other_names(write, errors, kept):
    listed = ", ".join(f"{{label: '{k}', symerror: {size}}}" for k, size in errors.items())
    text = "independent_variables: []\ndependent_variables:\n- header: {name: n}\n"
    data = read_measurement(write(f"{text}  values: [{{value: 9, errors: [{listed}]}}]\n"))
    assert list(data.errors) == kept
    assert "stat+sys" not in data.correlations


def test_an_alias_means_the_latest_anchor_and_cannot_blow_up(write):
    text = TABLE.replace("3e-1", "&a 0.3").replace("symerror: 0.2", "symerror: &a 0.2")
    text += "    - {label: again, symerror: *a}\n"
    errors = read_measurement(write(text)).errors
    assert (errors["stat"][1].tolist(), errors["again"][1, 1]) == ([0.3, 0.2], 0.2)
    bomb = "".join(f"l{i + 1}: &l{i + 1} [{f'*l{i}, ' * 9}]\n" for i in range(9))
    with pytest.raises(mhou.MhouError, match="aliases repeat"):
        read_measurement(write(f"{TABLE}l0: &l0 [1]\n{bomb}"))


def test_a_total_is_not_counted_twice(write):
    def with_total(size):
        return write(
            TABLE.replace(
                "sys, asymerror: {plus: -0.5, minus: 0.3}", f"total, symerror: {size}"
            ).replace("sys, asymerror: {plus: 10%, minus: ''}", f"total, symerror: {size * 0.65}")
        )

    assert list(read_measurement(with_total(0.316)).errors) == ["stat", "lumi"]
    with pytest.raises(mhou.MhouError, match="may overlap"):
        read_measurement(with_total(0.9))


@pytest.mark.parametrize(
    ("header", "unit", "contents"),
    [
        ("name: D(SIG)/DPT, units: FB/TEV", "fb", [0.05, 0.04]),
        ("name: SIG, units: NB", "nb", [5, 2]),
        (r"name: '$\frac{d\sigma}{dp_T}$ [$\mu$b GeV$^{-1}$]'", "ub", [50, 40]),
        ("name: yield, units: PB", "pb", None),
        # None of these is the content divided by the width in pT.
        (r"name: '$d\sigma/d\log p_T$', units: pb", "pb", None),
        ("name: D(SIG)/DPT**2, units: PB/GEV**2", "pb", None),
        ("name: PT * D(SIG)/DPT, units: PB", "pb", None),
        (r"name: '$d\sigma/dp_T dy$', units: pb/GeV", "pb", None),
        ("name: D(SIG)/DPT, units: 10**-3 PB/GEV", None, None),
    ],
)
def test_the_header_gives_unit_and_density_or_the_user_must(write, header, unit, contents):
    data = read_measurement(write(TABLE.replace("name: D(SIG)/DPT, units: PB/GEV", header)))
    assert data.unit == unit
    if contents:
        assert data.contents().values == pytest.approx(contents)
    else:
        with pytest.raises(mhou.MhouError, match="density="):
            data.contents()


def test_rows_are_sorted_into_a_grid_and_missing_ones_left_out(write):
    def variable(*lows):
        return (
            "- header: {name: x}\n  values: ["
            + ", ".join(f"{{low: {x}, high: {x + 1}}}" for x in lows)
            + "]\n"
        )

    text = "independent_variables:\n" + variable(0, 1, 0, 1, 2) + variable(0, 0, 1, 1, 0)
    text += "dependent_variables:\n- header: {name: n}\n"
    text += "  values: [{value: 1}, {value: 2}, {value: 3}, {value: 4}, {value: '-'}]\n"
    assert read_measurement(write(text)).contents().values.tolist() == [[1, 3], [2, 4]]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("value: 5", "value: .nan", "line 9: .* not a finite number"),
        ("value: 5", "value: 5,1", "not a finite number"),
        ("value: 5", "value: !!python/name:os.getcwd x", "not a finite number"),
        ("value: 5", "value: " + "[" * 100_000, "nested|not valid YAML"),
        ("symerror: 0.2", "simerror: 0.2", "line 16: .* symerror or asymerror"),
        ("symerror: 0.2", "symerror: 0.2, symerror: 3", "line 16: a key is repeated"),
        ("  - {low: 10, high: 30}\n", "", "rows"),
        ("high: 30", "high: 3", "high edge"),
        ("{name: pT, units: GEV}", "pT", "needs a header"),
        ("{name: pT, units: GEV}", "{name: pT", "not valid YAML"),
    ],
    ids=range(10),
)
def test_damaged_tables_are_refused(write, old, new, message):
    with pytest.raises(mhou.MhouError, match=f"table.yaml.*({message})"):
        read_measurement(write(TABLE.replace(old, new)))


def test_a_table_is_no_prediction(write):
    with pytest.raises(mhou.MhouError, match="no perturbative orders"):
        mhou.open(write(TABLE))


# The figures are those printed in the files.
@pytest.mark.parametrize(
    ("folder", "pattern", "bins", "value", "label", "error", "unit", "density"),
    [
        ("atlas_wjets_8tev", "data13.yaml", 16, 2322, "JetScaleEff1", 126, "fb", True),
        ("atlas_z_8tev", "*.yaml", 7, 353.152, "tot", 0.612877, "pb", True),
        ("atlas_z_7tev", "*.yaml", 12, 135.22, "lumi", 0.018 * 135.22, "pb", True),
        ("lhcb_w_7tev", "*.yaml", 8, 192.2, "sys", 3.5, "pb", False),
        ("cms_ttbar_13tev", "*pt.yaml", 16, 0.2729, "stat", 0.003772, "pb", True),
    ],
)
def test_published_tables(formats, folder, pattern, bins, value, label, error, unit, density):
    (path,) = (formats / "hepdata" / folder).glob(pattern)
    data = read_measurement(path, column=0)
    assert (data.values.size, data.values[0], data.unit, data.density) == (
        bins,
        value,
        unit,
        density,
    )
    assert data.errors[label][1, 0] == pytest.approx(error)


def test_published_matrices_and_submissions(formats):
    atlas, cms = formats / "hepdata" / "atlas_wjets_8tev", formats / "hepdata" / "cms_ttbar_13tev"
    data = read_measurement(
        atlas / "data13.yaml", column=0, matrices={"Stat": atlas / "data14.yaml"}
    )
    assert data.correlations["Stat"][0, 1:3] == pytest.approx([0.442678, -0.026622])
    with pytest.raises(mhou.MhouError, match="3 columns"):
        read_measurement(atlas / "data13.yaml")
    matrices = {("stat", "sys"): cms / "parton_abs_thardpt_covariance.yaml"}
    data = read_measurement(cms / "parton_abs_thardpt.yaml", matrices=matrices)
    assert data.covariance()[0, 0] == pytest.approx(0.0001806)
    assert data.contents().values.sum() == pytest.approx(222.6, abs=0.05)
    submission = formats / "hepdata" / "example_submission" / "submission.yaml"
    assert read_measurement(submission, table="Table 2").values.tolist() == [6.7]
