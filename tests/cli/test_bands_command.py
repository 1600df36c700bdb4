import csv
import shutil

import pytest
import uproot
from click.testing import CliRunner

import mhou_hep as mhou
from mhou_hep.cli import main
from plugins.samples import mcfm10


def run(*words, status=0):
    result = CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


@pytest.fixture
def higgs(example_data):
    return example_data / "mcfm_higgs"


def test_the_main_job(higgs, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(higgs, "run")
    output = run(
        "bands", "run", "-o", "b.csv", "-o", "b.root", "--save", "s.json", "--plot", "b.pdf"
    )
    assert output.count("alpha_s = 0.1126, Born power 2 (measured") == 4
    assert output.count("CH-bar 68%") == output.count("7-point scale flags") == 4
    with (tmp_path / "b.csv").open() as file:
        assert len(list(csv.DictReader(file))) == 3 * (16 + 7 + 7 + 1)
    with uproot.open("b.root") as file:
        assert file["y34/scale_NNLO/high"].values()[8] == pytest.approx(4837.4746 + 492.13004)
    assert dict(mhou.open("s.json")) == dict(mhou.open(higgs))
    assert b"/Count 4" in (tmp_path / "b.pdf").read_bytes()


def test_choosing_observables_methods_and_levels(higgs):
    options = [
        "--method",
        "chbar:lam=1",
        "--method",
        "scale:points=[(2,2),(.5,.5)]",
        "--level",
        0.9,
    ]
    output = run("bands", higgs, "--observable", "pt*", "--order", "nlo", *options)
    assert [line for line in output.splitlines() if "[fb]" in line] == [
        "pt3 [fb] at NLO",
        "pt34 [fb] at NLO",
    ]
    assert "CH-bar (lam = 1) 90%" in output
    assert "3-point scale" in output


def test_paths_can_name_their_order(example_data):
    stem = example_data / "hnnlo_higgs" / "h"
    paths = [f"LO={stem}_lo_mur1_muf1.top", f"NLO={stem}_nlo_mur1_muf1.top"]
    paths += [f"NLO,{r},{r}={stem}_nlo_mur{r}_muf{r}.top" for r in (0.5, 2)]
    assert "3-point scale" in run("bands", *paths, "--scale", 125, "--born-power", 2)


def test_a_method_that_does_not_apply(formats):
    path = formats / "root/scalefactors_v4.root"
    output = run("bands", path, "--observable", "z012")
    assert "7-point scale" in output
    assert "Warning" in output
    assert "--alpha-s" in run("bands", path, "--method", "chbar", status=1)
    assert "CH-bar 68%" in run("bands", path, "--alpha-s", 0.118, "--born-power", 1)


def test_a_contradiction_is_a_warning(higgs):
    assert "Warning: y34: using alpha_s = 0.1180" in run("bands", higgs, "--alpha-s", 0.118)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--observable", "y43"], '"y34"'),
        (["--method", "best"], "one of: chbar"),
        (["--method", "chbar:lam=big"], "lam"),
        (["--order", "N3LO"], "There is no N3LO"),
        (["-o", "b.xlsx"], "no writer"),
        (["-o", "nowhere/b.csv"], "does not exist"),
        (["--plot", "b.doc"], "a plot is"),
        (["--option", "x=1"], "no option x"),
    ],
)
def test_errors_have_no_traceback(higgs, words, message):
    result = CliRunner().invoke(main, ["bands", str(higgs), *words], catch_exceptions=False)
    assert result.exit_code != 0
    assert message in result.stderr


def test_a_damaged_file_fails_the_command_and_writes_nothing(tmp_path):
    mcfm10(tmp_path)
    path = mcfm10(tmp_path, title="y")
    path.write_text(path.read_text().replace("2.0000000\t0.1", "NaN\t0.1"))
    output = run("bands", tmp_path, "--born-power", 0, "-o", tmp_path / "b.csv", status=1)
    assert f"{path}, line 7" in output
    assert not (tmp_path / "b.csv").exists()


def test_no_input_is_overwritten(higgs, tmp_path):
    mhou.open(higgs).save(tmp_path / "s.root")
    assert "is an input" in run("bands", tmp_path / "s.root", "-o", tmp_path / "s.root", status=1)


def test_hostile_titles_stay_out_of_file_names(tmp_path):
    text = mcfm10(tmp_path).read_text()
    (tmp_path / "in").mkdir()
    for i, title in enumerate([r"../$\frac$", "x"]):
        (tmp_path / f"in/lo_{i}.txt").write_text(text.replace("# pt", f"# {title}"))
    physics = ["--alpha-s", 0.1, "--born-power", 0]
    run("bands", tmp_path / "in", *physics, "--plot", tmp_path / "{observable}.png")
    run("bands", tmp_path / "in", *physics, "--plot", tmp_path / "all.png")
    assert {path.name for path in tmp_path.glob("*.png")} == {"frac.png", "x.png", "all.png"}


def test_ls_plugins_and_version(higgs):
    listing = run("ls", higgs, "--skipped")
    assert "y34          LO (7 points), NLO (7 points), NNLO (7 points)" in listing
    assert "taucutfit.txt: it is a copy, or a by-product" in listing
    assert "reader mcfm" in run("plugins")
    assert "broken" not in run("plugins")
    assert mhou.__version__ in run("--version")
