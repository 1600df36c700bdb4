import pytest

from mhou_hep import MhouError
from mhou_hep.io import choose_scales, parse_scale, scale_label


@pytest.mark.parametrize(
    "label",
    [
        "muR=0.20000E+01 muF=0.50000E+00",
        "dyn=  -1 muR=0.20000E+01 muF=0.50000E+00",
        'MUF="0.5" MUR="2.0" PDF="247000"',
        "lhapdf=306000 renscfact=2d0 facscfact=0.5d0",
        "muR=2 muF=0.5 hdamp=mt=272.7225",
        " muR = 2.00, muF = 0.50 ",
        "MUR2_MUF0.5_PDF261000_PSMUR2_PSMUF0.5",
        "MUR=2__MUF=0.5__LHAPDF=-1",
        "MUF=0.5_MUR=2.0_PDF=10770_MERGING=0.000",
        "AUX_MUR2.0_MUF0.5",
        "MUR2_MUF05_PDF303200",
        "_muR020000E+01_muF050000E+00_",
        scale_label((2.0, 0.5)),
    ],
)
def test_spellings(label):
    assert parse_scale(label).point == (2, 0.5)
    labels = ["NTrials", "AUX_1010", label, "12", "HH", "PDF= 244601", "default"]
    assert choose_scales(labels).positions == {(2, 0.5): 2, (1, 1): 6}


@pytest.mark.parametrize(
    "rival",
    [
        "ME_ONLY_MUR2_MUF1_PDF7_PSMUR2_PSMUF1",
        "ME.MUR=2__MUF=1__LHAPDF=7",
        "MUR2_MUF1_PDF7_PSMUR0.5_PSMUF1",
        "MUR2_MUF1_SHOWER_HARD",
        "MUR=2 MUF=1 DYN_SCALE=3 PDF=7",
        "MUR=2 MUF=1 ALPSFACT=2 PDF=7",
        "MUR1_MUF1_PDF8",
    ],
)
def test_other_weights_lose_although_they_come_first(rival):
    labels = [rival, "MUR2_MUF1_PDF7", "MUR1_MUF1_PDF7"]
    assert choose_scales(labels).positions == {(2, 1): 1, (1, 1): 2}


def test_dynamic_scales():
    labels = [f"dyn={dyn} muR={mur} muF=1" for dyn in (3, 2) for mur in (1, 2)]
    assert choose_scales(labels).positions == {(1, 1): 0, (2, 1): 1}
    assert choose_scales(labels, dynamic_scale=2).positions == {(1, 1): 2, (2, 1): 3}
    with pytest.raises(MhouError, match="3, 2"):
        choose_scales(labels, dynamic_scale=4)


def test_equal_families_need_a_choice_and_duplicates_are_noted():
    labels = ["MUR=2_MUF=1_MERGING=30", "MUR=2_MUF=1_MERGING=45"]
    with pytest.raises(MhouError, match="family="):
        choose_scales(labels)
    assert choose_scales(labels, family="=45").positions == {(2, 1): 1}
    assert "first of several" in choose_scales(["muR=2", "muR=2.0"]).notes[0]


@pytest.mark.parametrize(
    "odd", ["dyn=" + "9" * 5000, "dyn=x", "muR" + " " * 50_000, "1" * 50_000 + "x"], ids=len
)
def test_odd_labels_beside_the_scales_do_no_harm(odd):
    choice = choose_scales(["nominal", "MUR2_MUF2", "MUR0.5_MUF0.5", f"MUR1_MUF1 {odd}"])
    assert choice.positions[2, 2] == 1


@pytest.mark.parametrize("label", ["muR= NaN muF= 2.0", "muR=2 muF=*****", "MUR=0_MUF=2"])
def test_a_factor_that_cannot_be_read_is_not_taken_for_one(label):
    assert parse_scale(label) is None
