import csv
from pathlib import Path

import numpy as np
import pytest

import mhou_hep as mhou
from plugins.damage import survives
from plugins.samples import mcfm8, mcfm10

# Numbers as they stand in the files, read without this library.
with (Path(__file__).parents[1] / "data" / "mcfm_dynnlo_known.csv").open() as table:
    KNOWN = list(csv.DictReader(table))
CLASSIC = ["dat", "top", "gnu", "C"]


@pytest.mark.parametrize("row", KNOWN, ids=lambda row: f"{row['file'][-30:]}-{row['histogram']}")
def test_known_values_of_mcfm_and_dynnlo(formats, row):
    name, _, label = row["histogram"].partition(": scale ")
    records = [r for r in mhou.records(formats / row["file"]) if r.name == name]
    h = next(r for r in records if not label or r.scale == (2, 2)).hist
    edges, i = h.axes[0].edges, int(row["bin"])
    width = 1 if row["file"].endswith(".txt") else edges[i + 1] - edges[i]
    expected = [float(row[key]) for key in ("bins", "low", "high", "left", "right")]
    assert [h.axes[0].size, edges[0], edges[-1], *edges[i : i + 2]] == pytest.approx(expected)
    assert h.values()[i] / width == pytest.approx(float(row["value"]), rel=1e-7)
    assert h.variances()[i] ** 0.5 / width == pytest.approx(float(row["error"]), rel=2e-7)
    assert h.values().sum() == pytest.approx(float(row["integral"]), rel=5e-6)


def test_the_higgs_run_opens_as_it_lies(example_data):
    run = mhou.open(example_data / "mcfm_higgs")
    assert set(run) == {"y34", "pt3", "pt34", "total cross"}
    assert len(run.skipped) == 12
    assert run["total_cross"].values() == 40123.896
    for prediction in run.values():
        assert (prediction.born_power, round(prediction.alpha_s, 4)) == (2, 0.1126)
        stored = np.array(list(prediction.unlabelled().values()))  # MCFM's own extremes
        central = prediction.values()
        low, high = prediction.band("scale", points=7).interval()
        assert low == pytest.approx(np.minimum(stored.min(0), central))
        assert high == pytest.approx(np.maximum(stored.max(0), central))
    assert run["y34"].values(point=(2, 2))[8] == pytest.approx(4837.4746 - 416.99928)
    assert run["pt34"].values(flow=True)[-1] == 132.0024


@pytest.mark.parametrize(("suffix", "digits"), [("dat", 6), ("gnu", 6), ("root", 6), ("top", 4)])
def test_five_formats_give_the_same_bands(formats, suffix, digits):
    folder = formats / "mcfm/v8_higgs_lo_nlo_nnlo"
    exact, other = mhou.open(folder / "*.C"), mhou.open(folder / f"*.{suffix}")
    assert set(other) == set(exact)
    for name, prediction in exact.items():
        assert other[name].axes[0].edges == pytest.approx(prediction.axes[0].edges)
        assert other[name].born_power == 2
        size = np.abs(list(prediction.layers().values())).max(axis=0)
        for method in ("chbar", "scale"):
            found, expected = (p.band(method).interval() for p in (other[name], prediction))
            assert np.all(np.abs(np.subtract(found, expected)) <= 2 * 10.0 ** (1 - digits) * size)


def test_one_run_in_several_formats_uses_the_most_precise(formats):
    folder = formats / "mcfm/v8_higgs_lo_nlo_nnlo"
    assert mhou.open(folder)["y(34)"] == mhou.open(folder / "*.C")["y(34)"]


def test_a_histogram_that_lo_leaves_out_starts_late(formats):
    run = mhou.open(formats / "mcfm/v8_higgs_lo_nlo_nnlo/*.dat")
    assert not run["pt(6)"].values("NLO").any()
    assert run["pt(6)"].alpha_s == pytest.approx(0.1126, abs=5e-5)
    band = run["pt(5)"].band()
    assert band.flagged(mhou.Flag.LATE_START | mhou.Flag.EMPTY).all()


def test_a_correction_is_added_to_the_order_below(formats):
    folder = formats / "mcfm/v10_z_lo_nlo_nlocoeff"
    full = mhou.open(folder)["y34"]
    joined = mhou.open([folder / "Z_only_lo_*", folder / "Z_only_nlocoeff_*"])["y34"]
    assert (full.born_power, full.alpha_s, len(joined.varied())) == (0, None, 8)
    pulls = (joined.values() - full.values()) / np.sqrt(joined.variances() + full.variances())
    assert 0 < np.abs(pulls).max() < 4
    with pytest.raises(mhou.MhouError, match="correction alone.*LO run .* is missing"):
        mhou.open(folder / "Z_only_nlocoeff_*")["y34"]


def test_top_files_of_version_10(formats):
    stem = formats / "mcfm/v10_z_lo_nlo_nlocoeff/Z_only_nlo_NNPDF31_nnlo_as_0118_1.00_1.00_Z13TeV"
    assert mhou.open(f"{stem}_y34.top")["y34"] == mhou.open(f"{stem}_y34.txt")["y34"]
    with pytest.raises(mhou.MhouError, match="not evenly spaced"):
        mhou.open(f"{stem}_pt3.top")


def test_old_style_names_renamed_files_and_the_powheg_table(formats):
    assert len(mhou.open(formats / "mcfm/v10_w_oldstyle")["W rapidity"].varied()) == 6
    renamed = mhou.open(formats / "mcfm/v10_cute_renamed")["y34"]
    assert renamed.orders == ("NNLO", "resLO", "resNLO", "resNNLO")
    table = mhou.open(formats / "mcfm/v8_z_pwg")["p34_m"]
    assert (table.orders, table.unit) == (("LO",), "pb")


@pytest.mark.parametrize(
    ("name", "order", "mu"),
    [
        ("ggfus0_lo_NNPDF31_nnlo_as_0118_125__125__125_run", "LO", (125, 125)),
        ("Z_only_nlo_PDF4LHC15_nnlo_100_62___250__run", "NLO", (62, 250)),
        ("W_only_tota_CT10nlo_80__80__Wp", "NLO", (80, 80)),
        ("tt_tot_nnlo_CT14nlo_0.50_1.00_1.0E-2_lo", "NNLO", (0.5, 1)),
        ("my_run_NNPDF31_nnlo_as_0118", None, None),
        ("nlo", "NLO", None),
    ],
)
def test_file_names(tmp_path, name, order, mu):
    (record,) = mhou.records(mcfm10(tmp_path).rename(tmp_path / f"{name}_pt.txt"))
    assert (record.order, record.mu) == (order, mu)


def test_pieces_are_no_predictions(tmp_path):
    for part in ("lo", "virt", "real"):
        mcfm10(tmp_path, part)
    with pytest.raises(mhou.MhouError, match='only the piece "real"'):
        mhou.open(tmp_path)["pt"]
    mcfm10(tmp_path, "nlo", (3, 4))
    assert mhou.open(tmp_path)["pt"].cumulative.tolist() == [[1, 2], [3, 4]]


def test_separate_runs_at_truncated_scales(tmp_path):
    for scales, value in (("62___62__", 3), ("125__125_", 2), ("250__250_", 1)):
        mcfm10(tmp_path, values=[value], scales=scales)
    prediction = mhou.open(tmp_path)["pt"]
    assert {p: v[0] for p, v in prediction.varied().items()} == {(0.5, 0.5): 3, (2, 2): 1}
    assert prediction.alpha_s == pytest.approx(0.1126, abs=1e-4)


def test_a_file_cut_at_any_place_is_refused(tmp_path):
    mcfm10(tmp_path)
    path = mcfm10(tmp_path, "nlo")
    text = path.read_text()
    for end in range(2, text.rindex("\t") + 1):
        path.write_text(text[:end])
        with pytest.raises(mhou.MhouError, match=path.name):
            mhou.open(tmp_path)["pt"]


@pytest.mark.parametrize("kind", CLASSIC)
def test_classic_layouts(tmp_path, kind):
    long = "a title that is so long that it is cut."
    blocks = [("y", [1, 0, 2]), ("y: scale uu", [3, 0, 4]), ("y", [0, 3, 0])]
    blocks += [(long, [1, 1, 1]), (f"{long}:", [2, 2, 2])]
    path = tmp_path / f"run.{kind}"
    path.write_text(mcfm8(kind, blocks))
    run = mhou.open(path)
    assert {name: p.values().tolist() for name, p in run.items()} == {
        "y": [2, 0, 4],
        "y #2": [0, 6, 0],
        long: [2, 2, 2],
    }
    assert run["y"].values(point=(2, 2)).tolist() == [6, 0, 8]
    assert run[long].values(point=(2, 2)).tolist() == [4, 4, 4]
    path.write_text(path.read_text()[:-40])
    with pytest.raises(mhou.MhouError, match="cut off"):
        mhou.open(path)


def test_a_macro_is_never_run_and_an_unfinished_run_is_refused(tmp_path):
    text = mcfm8("C", [("y", [1, 2])])
    (tmp_path / "a.C").write_text(text.replace("xbin, 2 )", "xbin, gSystem->Exit(1) )"))
    with pytest.raises(mhou.MhouError, match="a.C.*line 13: the statements"):
        mhou.open(tmp_path / "a.C")["y"]
    (tmp_path / "a.C").write_text(f"// Intermediate result for iteration 3\n{text}")
    with pytest.raises(mhou.MhouError, match="unfinished run"):
        mhou.open(tmp_path)


@pytest.mark.parametrize("kind", ["txt", *CLASSIC])
def test_as_people_save_it_and_damaged(tmp_path, kind):
    path = mcfm10(tmp_path) if kind == "txt" else tmp_path / f"läuft.{kind}"
    text = path.read_text() if kind == "txt" else mcfm8(kind, [("pt", [1, 0, 2, 3])])
    path.write_text(text)
    clean = mhou.open(path)["pt"]
    for variant in (
        "\ufeff" + text.replace("\n", "\r\n"),
        text.replace("\n", "  \n\n").rstrip(),
        text.replace("  ", "\t"),
        text.upper().replace("PT", "pt"),
    ):
        path.write_bytes(variant.encode())
        assert mhou.open(path)["pt"] == clean
    survives(path, text, seed=1)


def test_runs_with_different_names_get_a_note(tmp_path, example_data):
    assert not mhou.open(example_data / "mcfm_higgs")["y34"].notes
    mcfm10(tmp_path, "nlo", (3, 4))
    path = mcfm10(tmp_path)
    path.rename(path.with_name(path.name.replace("_run_", "_8TeV_")))
    assert "8TeV at LO, run at NLO" in mhou.open(tmp_path)["pt"].notes[0]
