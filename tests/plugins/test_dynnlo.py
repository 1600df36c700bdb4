"""Known values are checked beside MCFM's, whose plotting package DYNNLO shares."""

import pytest

import mhou_hep as mhou
from plugins.damage import survives
from plugins.samples import dynnlo, topdrawer


def test_drell_yan_needs_no_options(example_data):
    run = mhou.open(example_data / "dynnlo_z")
    rapidity = run["y34"]
    assert (rapidity.born_power, rapidity.alpha_s) == (0, pytest.approx(0.118))
    assert [len(rapidity.varied(order)) for order in rapidity.orders] == [6, 6, 2]
    assert rapidity.band("scale").label == "3-point scale"
    assert rapidity.band("chbar").flagged(mhou.Flag.MC_NOISE).any()
    assert run["m34"].values("NLO", (2, 1))[12] == pytest.approx(2 * 102318)
    # The totals of the headers, which average the iterations differently.
    assert rapidity.sum().cumulative == pytest.approx([422426.096, 477547.844, 469996.244], 0.01)


def test_the_scales_of_the_headers_agree_with_the_names(example_data):
    named = mhou.open(example_data / "dynnlo_z", pattern="z_{order}_mur{mur}_muf{muf}.top")
    assert dict(named) == dict(mhou.open(example_data / "dynnlo_z"))


def test_a_single_row_gets_its_width_from_the_integral(example_data):
    pt = mhou.open(example_data / "dynnlo_z" / "z_lo_mur1_muf1.top")["pt34"]
    assert pt.axes[0].edges == pytest.approx(range(0, 201, 5))
    assert pt.values().tolist() == [pytest.approx(422456), *[0] * 39]


def test_hnnlo_needs_a_pattern(example_data):
    with pytest.raises(mhou.MhouError, match="neither states its order.*pattern="):
        mhou.open(example_data / "hnnlo_higgs")["yh"]
    run = mhou.open(example_data / "hnnlo_higgs", pattern="h_{order}_mur{mur}_muf{muf}.top")
    for prediction in run.values():
        assert (prediction.born_power, round(prediction.alpha_s, 4)) == (2, 0.1129)
        assert prediction.band("scale").label == "7-point scale"


def test_an_unfinished_run_is_refused(formats):
    with pytest.raises(mhou.MhouError, match="z_unfinished.top is from an unfinished run"):
        mhou.open(formats / "dynnlo/drell_yan_unfinished")


def test_omitted_bins_between_the_rows(tmp_path):
    path = dynnlo(tmp_path / "a.top", blocks=topdrawer("y", {1.5: 1, 4.5: 2}, high=6, width=1))
    assert mhou.open(path)["y"].values().tolist() == [0, 1, 0, 0, 2, 0]


def test_a_deleted_row_is_no_empty_bin(tmp_path):
    path = dynnlo(tmp_path / "a.top", blocks=topdrawer("y", {1: 1, 3: 0.1, 5: 1}))
    path.write_text(path.read_text().replace("  3.00000  0.10000  0.01\n", ""))
    with pytest.raises(mhou.MhouError, match="a.top.*line 21: .* INTGRL"):
        mhou.open(path)["y"]


def test_a_piece_is_refused(tmp_path):
    with pytest.raises(mhou.MhouError, match='piece "virt"'):
        mhou.open(dynnlo(tmp_path / "a.top", 1, part="virt"))["y"]


def test_as_people_save_it_and_damaged(tmp_path):
    path = dynnlo(tmp_path / "a.top")
    text, clean = path.read_text(), mhou.open(path)["y"]
    for variant in ("\ufeff" + text.replace("\n", " \r\n\r\n"), text.upper().replace('"Y', '"y')):
        path.write_bytes(variant.encode())
        assert mhou.open(path)["y"] == clean
    survives(path, text, seed=2)
