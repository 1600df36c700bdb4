"""Real runs after they were renamed, packed, mixed or damaged."""

import gzip
import shutil

import numpy as np
import pytest

import mhou_hep as mhou


@pytest.fixture
def copied(formats, tmp_path):
    def copy(folder, pattern="*"):
        for file in (formats / folder).glob(pattern):
            shutil.copyfile(file, tmp_path / file.name)
        return tmp_path

    return copy


@pytest.mark.parametrize("name", ["{}.gz", "Z.{}"])
def test_a_wrong_nnlojet_card_is_caught_under_other_names(copied, name):
    folder = copied("nnlojet/drellyan_8tev")
    for file in list(folder.glob("*.dat")):
        data = gzip.compress(file.read_bytes()) if name.endswith("gz") else file.read_bytes()
        file.unlink()
        file.with_name(name.format(file.name)).write_bytes(data)
    found = mhou.open(folder, pattern="*{order}.abs_yz.dat*")["abs_yz"]
    assert not found.varied()
    assert "does not fit the numbers" in found.notes[0]


def test_a_card_that_cannot_be_checked_says_so(copied):
    folder = copied("nnlojet/drellyan_8tev", "[NZ]*")
    assert "not checked" in mhou.open(folder)["abs_yz"].notes[0]


def test_factors_that_overrule_the_card(formats):
    run = mhou.open(formats / "nnlojet/wplusjet_8tev", scales=[(1, 1), (2, 2), (0.5, 0.5)])
    assert "differs from the run card" in run["ptw_var"].notes[0]


def test_a_renamed_correction_is_no_whole_order(copied):
    folder = copied("nnlojet/wplusjet_8tev", "*LO*.ptw_var.dat")
    renamed = (folder / "NLO_only.ptw_var.dat").rename(folder / "ptw_NLO_only.dat")
    (found,) = mhou.open({"LO": folder / "LO.ptw_var.dat", "NLO": renamed}).values()
    assert found.values()[1] == pytest.approx(25 * 6567.22527819, rel=1e-6)


@pytest.mark.parametrize("data", [b"#labels: abs", bytes(3000), "#labels".encode("utf-16")])
def test_a_damaged_highest_order_is_not_passed_over(copied, data):
    folder = copied("nnlojet/drellyan_8tev")
    (folder / "NNLO.abs_yz.log").write_text("done\n")
    assert mhou.open(folder)["abs_yz"].orders[-1] == "NNLO"
    (folder / "NNLO.abs_yz.dat").write_bytes(data)
    with pytest.raises(mhou.MhouError, match=r"NNLO\.abs_yz\.dat looks like a part of this run"):
        mhou.open(folder)


def test_a_file_that_ends_between_histograms(formats, tmp_path):
    whole = formats / "powheg/vbf_hh_14tev/run_lo_11/pwg-LO.top"
    text = (formats / "powheg/vbf_hh_14tev/run_nlo_11/pwg-LO.top").read_text()
    (tmp_path / "cut.top").write_text(text.partition("\n\n")[0] + "\n\n\n")
    run = mhou.open({"LO": whole, "NLO": tmp_path / "cut.top"})
    assert not run["sig incl cuts"].notes
    assert "cut.top has earlier histograms, but not this one" in run["ptj1"].notes[0]


def test_one_run_as_two_orders(formats, copied):
    file = formats / "hwu/ttbar_13tev/run_LO/MADatNLO.HwU"
    with pytest.raises(mhou.MhouError, match="given as LO and as NLO"):
        mhou.open({"LO": file, "NLO": file})
    run = mhou.open({"LO": file, "NLO": copied("hwu/ttbar_13tev/run_LO")})
    assert any("LO and NLO have the same numbers" in note for note in run["y_t"].notes)


def test_another_dynamic_scale_beside_a_channel(formats):
    run = mhou.open(formats / "hwu/wplus_13tev_two_scales", dynamic_scale=2)
    assert run["V y"].notes[0].startswith("Dynamic scale: 2")


def test_matrix_orders_of_different_runs(formats, copied):
    top = formats / "matrix/ttbar_13tev"
    run = mhou.open([top / "HT_2/plot.pT_t1..LO.dat", top / "HT_4/plot.pT_t1..NLO.QCD.dat"])
    assert "different runs (HT_2 at LO, HT_4 at NLO)" in run["pT_t1"].notes[0]
    folder = copied("matrix/ww_13tev", "*/distributions/pT_lep1*")
    assert "different runs (LO-run at LO" in mhou.open(folder)["pT_lep1"].notes[0]


def test_matrix_orders_of_two_result_folders(formats, tmp_path):
    source = formats / "matrix/zz_2e2mu_13p6tev/NNLO-run"
    for result, tag in (("run_1", "LO"), ("run_2", "NLO_QCD")):
        (folder := tmp_path / result / "NNLO-run").mkdir(parents=True)
        shutil.copy(source / f"distributions__{tag}/absy_ZZ__{tag}.dat", folder)
    assert "different runs" in mhou.open(tmp_path)["absy_ZZ"].notes[0]


def test_a_renamed_matrix_file_is_not_electroweak(formats, tmp_path):
    source = formats / "matrix/ww_13tev/LO-run/distributions/pT_lep1__LO.dat"
    found = mhou.open({"LO": shutil.copy(source, tmp_path / "pT__mine.dat")})["pT"]
    assert found.values() == pytest.approx(10 * np.loadtxt(source)[:-1, 1])


def test_predictions_do_not_share_the_labels_of_their_axes(formats):
    run = mhou.open(formats / "matrix/ww_13tev")
    run["pT_lep1"].axes[0].label = "mine"
    assert run["pT_lep2"].axes[0].label != "mine"


def test_two_hwu_files_in_one(formats, tmp_path):
    text = (formats / "hwu/wplus_13tev_two_scales/MADatNLO.HwU").read_text()
    (tmp_path / "both.HwU").write_text(text + text.replace("muR= 2.000", "muR= 4.000"))
    with pytest.raises(mhou.MhouError, match="two files in one"):
        mhou.open(tmp_path)


@pytest.mark.parametrize("annotation", ['Title: "W and\n  2 jets"', "Variations:\n  - a\n  - b"])
def test_yoda_annotations_of_several_lines(tmp_path, annotation):
    (tmp_path / "a.yoda").write_text(
        f"BEGIN YODA_SCATTER2D_V2 /A/x\n{annotation}\n---\n1 1 1 5 0.1 0.1\nEND YODA_SCATTER2D_V2\n"
    )
    assert mhou.open(tmp_path)["/A/x"].values().tolist() == [10]


def test_each_flat_histogram_has_the_unit_above_it(tmp_path):
    block = "# BEGIN DATA\nUnit={0}\n# END DATA\n# BEGIN HISTO1D {0}\n0 2 5 1 1\n# END HISTO1D\n"
    (tmp_path / "a.dat").write_text(block.format("pb") + block.format("fb"))
    assert [found.unit for found in mhou.open(tmp_path).values()] == ["pb", "fb"]
