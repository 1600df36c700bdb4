"""Known values are those that stand in the files, as listed in formats/nnlojet/README.md."""

import numpy as np
import pytest

import mhou_hep as mhou
from plugins.damage import survives

DOKAN = [(1, 1), (2, 2), (0.5, 0.5), (2, 1), (1, 2), (0.5, 1), (1, 0.5)]
DRELL_YAN = [(1, 1), (0.5, 0.5), (2, 2), (1, 0.5), (1, 2), (0.5, 1), (2, 1)]
THREE = [(1, 1), (0.5, 1), (2, 1)]


def table(values=(4, 5, 3), x=("0 5 10", "10 20 30"), channels=("tot",), overflow=True):
    count = len(x[0].split())
    names = {3: ["pt_lower", "pt_center", "pt_upper"], 1: ["pt"], 0: []}[count]
    numbers = ""
    for share, channel in enumerate(channels, 1):
        for i, value in enumerate(values, 1):
            names += [f"{channel}_scale{i:02}", f"{channel}_scale{i:02}_Err"]
            numbers += f" {value / share:.11E} {0.1:.11E}"
    labels = " ".join(f"{name}[{i}]" for i, name in enumerate(names, 1))
    outside = f"#overflow:lower center upper{numbers} \n" if overflow and count == 3 else ""
    rows = "".join(f"{edges}{numbers} \n" for edges in x)
    return f"#labels: {labels}\n#neval: 100\n{outside}{rows}#nx: {count}"


def card(*scales):
    return "PROCESS Z\nEND_PROCESS\nSCALES ! comment\n" + "\n".join(scales) + "\nEND_SCALES\n"


def folder(path, **files):
    for name, text in files.items():
        (path / ("Z.run" if name == "card" else f"{name}.pt.dat")).write_text(text)
    return path


@pytest.mark.parametrize(
    ("file", "binning", "index", "expected"),
    [
        ("w*/LO.ptw_var.dat", (16, 800), 1, (6124.41852355, 0.418571729118, 6476.64925757)),
        ("w*/NLO.ptw_var.dat", (16, 800), 1, (6567.22527819, 9.91727486275, 6637.29042476)),
        ("w*/NNLO.ptw_var.dat", (16, 800), 1, (6095.29726894, 55.8945274735, 5944.31654717)),
        ("d*/LO.abs_yz.dat", (9, 3.6), 0, (306981.538917, 11.4960210608, 273870.977739)),
        ("d*/NNLO.abs_yz.dat", (9, 3.6), 0, (352096.480032, 22.0069261028, 351463.520496)),
    ],
)
def test_known_values(formats, file, binning, index, expected):
    first, second, *_ = (record.hist for record in mhou.records(formats / "nnlojet" / file))
    edges = first.axes[0].edges
    assert (edges[0], edges.size - 1, edges[-1]) == (0, *binning)
    found = np.array([first.values(), first.variances() ** 0.5, second.values()]) / np.diff(edges)
    assert found[:, index] == pytest.approx(expected, rel=1e-11)


def test_a_folder_with_its_card(formats):
    run = mhou.open(formats / "nnlojet/wplusjet_8tev")
    ptw, total = run["ptw_var"], run["cross"]
    assert (ptw.orders, ptw.unit) == (("LO", "NLO", "NNLO"), "fb")
    assert set(ptw.full.varied()) == {(0.5, 0.5), (2, 2)}
    assert ptw.alpha_s == pytest.approx(0.1203, abs=2e-4)  # 0.118 run to 80.385 GeV
    assert ptw.values(flow=True)[-1] == pytest.approx(1.76283014769)
    assert ptw.values().sum() == pytest.approx(355777, abs=1)
    assert ptw.values("LO")[0] == 0
    assert (total.values()[0], total.variances()[0] ** 0.5) == pytest.approx(
        (353151.884457, 2116.28456725)
    )
    sizes = [run[f"{name}_var"].axes[0].size for name in ("ht_full", "ptj1", "abs_yj1")]
    assert sizes == [21, 22, 41]


def test_corrections_add_up_to_the_cumulative_file(formats):
    files = [formats / f"nnlojet/wplusjet_8tev/{o}.ptw_var.dat" for o in ("LO", "NLO_only", "NLO")]
    added, whole = mhou.open(files[:2])["ptw_var"], mhou.open(files[2])["ptw_var"]
    for point in [(1, 1), (2, 2)]:
        assert added.full.values("NLO", point) == pytest.approx(whole.full.values("NLO", point))


def test_a_card_of_another_run_is_not_believed(formats):
    path = formats / "nnlojet/drellyan_8tev"
    plain, right = (mhou.open(path, **o)["abs_yz"] for o in ({}, {"scales": DRELL_YAN}))
    assert "Z.run does not fit the numbers" in plain.full.notes[0]
    assert not plain.full.varied()
    assert not mhou.open(path / "NNLO.abs_yz.dat")["abs_yz"].full.varied()
    assert np.array_equal(plain.band("scale").interval(), right.band("scale", points=7).interval())
    assert right.born_power == 0
    with pytest.raises(mhou.MhouError, match="Z.run does not fit"):
        mhou.open(path, runcard=path / "Z.run")


@pytest.mark.parametrize("wrong", [DOKAN, [*DRELL_YAN[:5], (2, 1), (0.5, 1)], THREE])
def test_wrong_factors_are_refused(formats, wrong):
    with pytest.raises(mhou.MhouError, match="scales= does not fit the numbers"):
        mhou.open(formats / "nnlojet/drellyan_8tev", scales=wrong)


def test_without_factors_the_envelope_works(tmp_path):
    prediction = mhou.open(folder(tmp_path, lo=table(), nlo_only=table((1, -2, 4))))["pt"]
    assert prediction.values(flow=True).tolist() == [50, 100, 5]
    assert np.array(prediction.band("scale").interval()).tolist() == [[30, 60], [70, 140]]
    with pytest.raises(mhou.MhouError, match="not known"):
        prediction.band("scale", points=3)


@pytest.mark.parametrize(
    ("lines", "fixed"),
    [
        (["mur = 80 muf = 80", "muf = 80  mur = 0.5 * 80", "MUR = 160 MUF = 8d1"], True),
        (["mur = 0.5*ht muf = ht", "mur = ht/4 muf = ht", "! a", "mur = ht muf = 1 * ht"], False),
    ],
)
def test_spellings_of_the_card(tmp_path, lines, fixed):
    records = mhou.records(folder(tmp_path, LO=table(), card=card(*lines)))
    assert [record.scale for record in records] == THREE
    assert records[0].mu == ((80, 80) if fixed else None)


def test_another_central_scale_is_no_variation(tmp_path):
    lines = ["mur = ht muf = ht", "mur = 0.5 * ht muf = ht", "mur = mll muf = mll"]
    prediction = mhou.open(folder(tmp_path, LO=table(), card=card(*lines)))["pt"]
    assert list(prediction.full.varied()) == [(0.5, 1)]
    assert "left out" in prediction.full.notes[0]


def test_lo_must_fall_with_mur(tmp_path):
    assert mhou.open(folder(tmp_path, LO=table()), scales=["central", "muR0.5", (2, 1)])["pt"]
    with pytest.raises(mhou.MhouError, match="fall with muR"):
        mhou.open(tmp_path, scales=[(1, 1), (2, 1), (0.5, 1)])


@pytest.mark.parametrize("scales", [3, "11", [(1, 1), (1, 1), (2, 2)], [(2, 2)], [(1, 1), (0, 1)]])
def test_bad_lists_of_factors(tmp_path, scales):
    with pytest.raises(mhou.MhouError, match="must list different factors"):
        mhou.open(folder(tmp_path, LO=table()), scales=scales)


def test_channels_are_picked_by_name(tmp_path):
    folder(tmp_path, LO=table(channels=("gg", "tot")))
    assert mhou.open(tmp_path)["pt"].values().tolist() == [20, 40]
    assert mhou.open(tmp_path, channel="gg")["pt"].values().tolist() == [40, 80]
    with pytest.raises(mhou.MhouError, match="only gg, tot"):
        mhou.open(tmp_path, channel="qq")


@pytest.mark.parametrize(
    ("text", "values", "note"),
    [
        (table((4,), x=[""]), [4], ""),
        (table((4,), x=["0", "10"]), [4, 4], "cumulative"),
        (table((4,), x=["20 25 30"]), [40, 4], "below it too"),
        (table((4,), overflow=False), [40, 80], ""),
    ],
)
def test_kinds_of_table(tmp_path, text, values, note):
    prediction = mhou.open(folder(tmp_path, LO=text))["pt"]
    assert prediction.values(flow=True).tolist() == values
    assert [note in found for found in prediction.full.notes] == ([True] if note else [])


@pytest.mark.parametrize("piece", ["R", "V", "RRa", "RV", "VV"])
def test_pieces_are_no_orders(tmp_path, piece):
    with pytest.raises(mhou.MhouError, match=f'only the piece "{piece}"'):
        mhou.open(folder(tmp_path, LO=table(), **{piece: table()}))["pt"]


def test_every_cut_is_refused(tmp_path):
    for size in range(1, len(table()), 3):
        with pytest.raises(mhou.MhouError, match="LO.pt.dat"):
            dict(mhou.open(folder(tmp_path, LO=table()[:size]) / "LO.pt.dat"))


def test_damaged_files(tmp_path):
    survives(tmp_path / "LO.pt.dat", table(), seed=2, scales=THREE)
