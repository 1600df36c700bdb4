"""Files that end too soon are refused, and a fault is named by its line."""

import gzip
import shutil

import pytest

import mhou_hep as mhou
from plugins.samples import mcfm8

pytestmark = pytest.mark.filterwarnings("ignore::mhou_hep.MhouWarning")


def lines_of(formats, glob):
    source = min(formats.glob(glob))
    data = gzip.decompress(source.read_bytes()) if source.suffix == ".gz" else source.read_bytes()
    return source.name.removesuffix(".gz"), data.decode().splitlines(keepends=True)


def read(path, text):
    path.write_text(text, encoding="utf-8")
    return [record.bins for record in mhou.records(path)]


@pytest.mark.parametrize(
    ("glob", "mark"),
    [
        ("fewz/z_fiducial/NNLO*", "     1.30           31.67"),
        ("mcfm/v8_higgs_lo_nlo_nnlo/*_lo_*.dat", "HIST =  10"),
        ("mcfm/v8_higgs_lo_nlo_nnlo/*_lo_*.gnu", 'title "y(34): scale dd'),
        ("dynnlo/drell_yan_z_7tev/z_nlo_mur1_muf1.top", 'TITLE BOTTOM "y34'),
        ("yoda/*/rivet3_yoda1/LO.yoda.gz", "/MC_ZINC/Z_y[MUR2_MUF2"),
        ("yoda/*/rivet3_yoda1/LO.yoda.gz", "/RAW/MC_ZINC/Z_y"),
        ("yoda/*/rivet4_yoda2/LO.yoda.gz", "/MC_ZINC/Z_y"),
    ],
)
def test_a_file_that_ends_between_rows_or_blocks(tmp_path, formats, glob, mark):
    name, lines = lines_of(formats, glob)
    kept = "".join(lines[: next(i for i, line in enumerate(lines) if mark in line)])
    last = kept.rstrip().count("\n") + 1
    with pytest.raises(mhou.MhouError, match=rf"line {last}: the file is cut off|has no end"):
        read(tmp_path / name, kept)


@pytest.mark.parametrize("binning", ["", "binningtype = irregular\nedges = " + "0.:" * 60 + "9.\n"])
def test_matrix_2_must_fill_the_range_of_its_card(tmp_path, formats, binning):
    source = formats / "matrix/zz_2e2mu_13p6tev"
    card = (source / "input_of_run/distribution.dat").read_text()
    (tmp_path / "distribution.dat").write_text(card.replace("= absy_ZZ", f"= absy_ZZ\n{binning}"))
    (folder := tmp_path / "NNLO-run/distributions__LO").mkdir(parents=True)
    shutil.copyfile(
        source / "NNLO-run/distributions__LO/absy_ZZ__LO.dat", folder / "absy_ZZ__LO.dat"
    )
    lines = (path := folder / "absy_ZZ__LO.dat").read_text().splitlines(keepends=True)
    assert read(path, "".join(lines))[0].values.size == 60
    with pytest.raises(mhou.MhouError, match=r"line 60: the file is cut off.*distribution\.dat"):
        read(path, "".join(lines[:-1]))


def test_seven_of_nine_matrix_rates(tmp_path):
    rows = [f"{mur} {muf} 10 1\n" for mur in (0.5, 1, 2) for muf in (0.5, 1, 2)]
    header = "# muR muF cross_section num_err\n"
    assert len(read(tmp_path / "rate_LO.dat", header + "".join(rows))) == 9
    with pytest.raises(mhou.MhouError, match="line 8: the file is cut off"):
        read(tmp_path / "rate_LO.dat", header + "".join(rows[:7]))


def test_the_last_error_of_mcfm_10(tmp_path, formats):
    name, lines = lines_of(formats, "mcfm/v10_higgs_lo_nlo_nnlo/*_nlo_*pt3.txt")
    with pytest.raises(mhou.MhouError, match="line 12: the file is cut off"):
        read(tmp_path / name, "".join(lines).rstrip()[:-3])


@pytest.mark.parametrize(
    ("glob", "line"),
    [
        ("dyturbo/w_qt_orders/qt_NLL*", 9),
        ("dyturbo/z_2d/*", 250),
        ("fewz/z_fiducial/NNLO*", 95),
        ("matrix/ww_13tev/LO-run/distributions/pT_lep1__LO.dat", 7),
        ("matrix/zz_2e2mu_13p6tev/NNLO-run/*__LO/absy_ZZ__LO.dat", 30),
        ("mcfm/v10_zz/*m3456.txt", 11),
        ("nnlojet/drellyan_8tev/LO.*", 8),
        ("powheg/vbf_hh_14tev/run_lo_11/*.top", 20),
        ("yoda/vjets_13tev_flat/eej.dat", 20),
    ],
)
def test_a_repeated_row_is_named(tmp_path, formats, glob, line):
    name, lines = lines_of(formats, glob)
    with pytest.raises(mhou.MhouError, match=rf"line ({line}|{line + 1}):"):
        read(tmp_path / name, "".join([*lines[:line], *lines[line - 1 :]]))


@pytest.mark.parametrize(
    ("name", "text", "line"),
    [
        ("a.yoda", "# BEGIN HISTO1D a\né 1 5 1 1\n1 2 5 1 1\n# END HISTO1D\n", 2),
        ("a.top", "# a indx 0\n0 1 5 1\n\n\n# b index 1\n0 1 5 1\n\n\n", 2),
        ("a.C", mcfm8("C", [("pt", [1, 2])]).replace("SetBinContent", "SetBin", 1), 10),
        ("a.csv", "low,high,LO\n0,1,5\n\n# next\n2,3,4\n", 5),
        ("a.csv", "low,high,LO\n0,1,5\n1,2,5\n3,inf,4\n", 4),
        ("a.csv", "low,high,LO\n0,1,5\n1,--inf,4\n", 3),
    ],
    ids=["first row", "first title", "statement", "gap", "gap before the overflow", "two signs"],
)
def test_damage_that_would_lose_a_bin(tmp_path, name, text, line):
    with pytest.raises(mhou.MhouError, match=rf"line {line}[:,]"):
        read(tmp_path / name, text)


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("#qTcut xiR=1 xiF=1 xiR=1 xiF=1\n0 5 0.1 4 0.1\n1 5 0.1 4 0.1\n", 1),
        ("# muR muF cross_section num_err\n1 1 5 0.1\n1 1 4 0.1\n", 3),
    ],
)
def test_a_repeated_scale_point_of_a_rate_is_named(tmp_path, text, line):
    with pytest.raises(mhou.MhouError, match=rf"line {line}: .* twice"):
        read(tmp_path / "rate_LO.dat", text)
