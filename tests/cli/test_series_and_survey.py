import shlex

import hist
import pytest
from click.testing import CliRunner

from mhou_hep import Prediction
from mhou_hep.cli import main

HIGGS = "--alpha-s 0.115 --born-power 2"


def mhou(line, *paths, code=0):
    result = CliRunner().invoke(
        main, [*shlex.split(line), *map(str, paths)], catch_exceptions=False
    )
    assert result.exit_code == code, result.output
    return result.output


def row(output, first):
    return next(line.split()[1:] for line in output.splitlines() if line.split()[:1] == [first])


@pytest.mark.parametrize(
    "values", ["5.6 13.3 18.37", "5.6, 13.3, 18.37", "'[5.6, 13.3, 18.37]'", "5.6 1.33e1 +18.37"]
)
def test_typed_values_give_table_4(values):
    assert row(mhou(f"series {values} {HIGGS}"), "NNLO") == ["18.37", "+-3.524", "+-6.647"]


def test_negative_numbers_anywhere():
    output = mhou(f"series -5.6 {HIGGS} -1.33e1 \N{MINUS SIGN}18.37 --level 0.95")
    assert row(output, "NNLO") == ["-18.37", "+-6.647", "negative"]


def test_coefficients_equal_the_paper_s_observable():
    typed = mhou(
        "series 1 0.318 0.143 -0.413 --coefficients --alpha-s 0.118 --born-power 0 "
        "--non-hadronic --rebuild-mur"
    )
    assert row(typed, "N3LO") == row(mhou("series --paper R_ee_hadrons --rebuild-mur"), "N3LO")
    assert float(row(typed, "N3LO")[1][2:]) == pytest.approx(0.00034, abs=5e-6)  # table 3
    assert "CH-bar at LO: No estimate exists" in typed


def test_methods_errors_and_scale_points():
    output = mhou(f"series 5.6 13.3 {HIGGS} --at 2 2 4.6,11.1 --at .5 .5 6.9,16 --order nlo")
    assert row(output, "NLO")[3:5] == ["+2.7", "-2.2"]
    output = mhou(
        f"series 5.6 13.3 {HIGGS} --errors 0.1,2 --moments 1,12.12 --method chbar:lam=0.3 "
        "--method chbar:lam=(0.3,1.2),mc_errors=True"
    )
    assert row(output, "NLO")[1] == "+-9.038"  # twice that of lam = 0.6
    assert all(x in output for x in ("(lam = 0.3)", "(lam learnt, MC errors)", "Mellin"))


def test_the_list_names_all_observables():
    assert len(mhou("series --list").splitlines()) == 2 + 35


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("series", "Give either"),
        ("series 1 2 --paper pp_H", "Give either"),
        (f"series 5,6 13,3 {HIGGS}", "decimals with a point"),
        ("series 1 2 --alpha 0.1", "--alpha-s"),
        ("series 1 2", "--born-power"),
        ("series 1 2 --coefficients --alpha-s 0.1", "--born-power"),
        (f"series 1 nan {HIGGS}", "nan"),
        (f"series 1 2 {HIGGS} --errors 0,1,0,2", "needs 2 numbers"),
        (f"series 1 2 {HIGGS} --errors 1,1 --coefficients", "cumulative"),
        (f"series 1 2 {HIGGS} --at 2 1 1,2 --at 2 1 1,3", "twice"),
        (f"series 1 2 {HIGGS} --method scale", "no scale variations"),
        ("series --paper pp_H --non-hadronic", "fixes the series"),
        ("series --paper pp_higgs", "pp_H"),
        ("survey", "Give either"),
        ("survey --paper all --born-power 0", "fixes the series"),
        ("survey --paper all --scan r", "--rebuild-mur"),
        ("survey --paper all --scan lam --method ch", "CH-bar alone"),
        ("survey --paper all --r 3", "--scan r"),
    ],
)
def test_mistakes_get_the_way_out(line, words):
    result = CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)
    assert result.exit_code
    assert words in result.output


def test_survey_of_the_paper():
    first, second = mhou("survey --paper all --level 0.68").split("The paper's hadronic")
    assert (row(first, "all")[:2], row(second, "all")[:2]) == (["37", "23"], ["25", "16"])
    output = mhou("survey --paper non-hadronic --scan r --r 4 --rebuild-mur envelope")
    assert row(output, "4")[0] == "13/18"
    assert "muF is not varied" in mhou("survey --paper hadronic --rebuild-mur scan")


def test_survey_of_files(tmp_path):
    lo = hist.Hist.new.Reg(3, 0, 3).Double().fill([0.5, 1.5])
    # With one term, the 68% band reaches alpha_s / lam / (2 * 0.32) = 31.25%.
    for name, factor in ("near", 1.31), ("far", 1.32):
        hists = {"LO": lo, "NLO": lo * factor}
        Prediction(hists, alpha_s=0.12, born_power=1, name="x").save(tmp_path / f"{name}.json")
    output = mhou("survey --separate", tmp_path / "near.json", tmp_path / "far.json")
    assert row(output, "LO")[:2] == ["4", "2"]
    assert "2 empty at both orders" in output


@pytest.mark.parametrize(
    "line",
    [
        "series --paper H_to_gg --rebuild-mur",
        "survey --paper hadronic --scan lam",
        "survey --paper all --method chbar --rebuild-mur envelope",
        "survey --paper hadronic --scan r --r 2 --r 3 --rebuild-mur envelope",
    ],
)
def test_plots_are_written(line, tmp_path):
    pytest.importorskip("matplotlib")
    mhou(f"{line} --plot", tmp_path / "plot.svg")
    assert "<svg" in (tmp_path / "plot.svg").read_text()


def test_a_flag_of_one_method_is_not_laid_on_the_others():
    output = mhou("series --paper pp_H --method chbar --method geometric")
    assert row(output, "LO")[-3:] == ["no", "estimate", "(geometric)"]
    assert row(output, "NLO")[-1] == "growing"


def test_the_survey_rebuilds_the_envelope_by_default():
    line = "survey --paper hadronic --rebuild-mur"
    assert mhou(line) == mhou(f"{line} envelope")
