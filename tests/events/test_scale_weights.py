"""Expected values: the notes and expected.json beside the reference files, or plain numpy."""

import contextlib
import gzip
import json

import awkward as ak
import hist
import numpy as np
import pytest
import uproot
from numpy.testing import assert_allclose

import mhou_hep as mhou
from event_makers import NINE, lhe, lhe_event, nanoaod, sample, write_tree
from mhou_hep.events import fill_files

ALL = hist.axis.Regular(1, -1, 1)
LABELS = {"a": "muR=2 muF=2", "b": "muR=0.5 muF=0.5", "c": "muR=1 muF=1"}
EVENT = lhe_event(2, {"a": 1.5, "b": 3, "c": 2})
WARNED = {"mg5_nlo_wbj.lhe": "dead", "powheg_directphoton.lhe": "99 of 100.*1.28"}


def total(weights):
    return mhou.fill(ALL, 0.0, weights=weights, order="NLO").sum()


def percent(prediction, points):
    sides = prediction.band("scale", points=points).interval()
    return 100 * (np.array(sides) / prediction.values() - 1)


def read(path):
    warning = WARNED.get(path.name)
    with pytest.warns(mhou.MhouWarning, match=warning) if warning else contextlib.nullcontext():
        return mhou.scale_weights(path)


@pytest.mark.parametrize("kind", ["lhe", "nanoaod"])
def test_every_reference_sum(formats, kind):
    for entry in json.loads((formats / kind / "expected.json").read_text())["files"]:
        path = formats / kind / entry["file"]
        if entry["n_events"] and not entry["sums"]:
            with pytest.raises(mhou.MhouError, match=f"{path.name}.*no scale weights"):
                read(path)
            continue
        weights = read(path)
        tally, layers = weights.totals.tally, total(weights).layers()
        assert len(weights) == entry["n_events"]
        assert tally.nominal == pytest.approx(entry.get("sum_xwgtup", entry.get("sum_genweight")))
        for row in entry["sums"]:
            point = row["muR"], row["muF"]
            assert weights.sums()[point] == pytest.approx(row["sumw"], rel=1e-12)
            if kind == "nanoaod":
                assert layers["error", "NLO", point] ** 2 == pytest.approx(row["sumw2"], rel=1e-12)
                assert ("assumed" in repr(weights)) != entry["labels_in_title"]


@pytest.mark.parametrize(
    ("name", "points", "expected", "digit"),
    [
        ("nanoaod/ttbar_2015_opendata.root", 7, (-8.2303, 7.2554), 1e-4),
        ("nanoaod/ttbar_2015_opendata.root", 9, (-11.97, 11.71), 1e-2),
        ("nanoaod/dy.root", 7, (-4.6565, 2.8150), 1e-4),
        ("nanoaod/dy_rntuple.root", 7, (-4.6565, 2.8150), 1e-4),
        ("nanoaod/ttbar_v12_untitled.root", 7, (-10.5372, 9.4988), 1e-4),
        ("lhe/mg5_lo_dijet.lhe.gz", 7, (-22.7, 34.4), 0.1),
        ("lhe/mg5_lo_dijet.lhe.gz", 9, (-34.3, 51.0), 0.1),
    ],
)
def test_reference_bands(formats, name, points, expected, digit):
    assert_allclose(percent(total(read(formats / name)), points), expected, atol=digit / 2)


def test_reference_lhe_envelopes_and_cross_section(formats):
    for name, expected in [
        ("mg5_nlo_wbj.lhe", (2570.424, 3239.434)),
        ("mg5_lo_dijet.lhe.gz", (540871748800, 940546880380)),
        ("powheg_directphoton.lhe", (3398128898.926448, 5389549563.623739)),
    ]:
        made = total(read(formats / "lhe" / name))
        assert_allclose(made.band("scale").interval(), expected, rtol=1e-12)
        if "dijet" in name:
            assert made.to_cross_section().values() == pytest.approx(6.9967067e8)
    with pytest.raises(mhou.MhouError, match="lacks"):
        made.band("scale", points=9)


def test_reference_met_bins(formats):
    files = [formats / "nanoaod" / f"{n}.root" for n in ("dy_no_events", "ttbar_2015_opendata")]
    axis = hist.axis.Variable([0, 30, 60, 100, 1e4])
    made = fill_files(files, {"met": (axis, "MET_pt")}, order="NLO", chunk_size=64)["met"]
    expected = [
        [16264132.539, 14682981.878, 1355313.357, 1129448.478],
        [14698147.998, 13568206.621, 1260414.812, 901150.127],
        [17670914.189, 15673081.295, 1421427.296, 1456581.671],
    ]
    assert_allclose([made.values(), *made.band("scale").interval()], expected, rtol=0, atol=1e-3)
    assert made.sum().variations["shift_error", "NLO", (2, 2)] == pytest.approx(578863, abs=1)


def test_runs_are_divided_by_their_central_entry(formats):
    sums = read(formats / "nanoaod/dy.root").totals.sums()
    assert sums[2, 2] == pytest.approx(15166686735.858717 * 43.66255813197371 / 43.000033744575134)


def test_rows_of_runs_are_weighted(tmp_path):
    rows = ak.Array([[1.2] + [1.0] * 8, [1.1] + [1.0] * 8])
    runs = {"genEventSumw": np.array([100.0, 300.0]), "LHEScaleSumw": rows}
    sums = read(write_tree(tmp_path / "a.root", nanoaod(20), runs)).totals.sums()
    assert (sums[0.5, 0.5], sums[1, 1]) == pytest.approx((450, 400))


def test_eight_weights():
    """https://github.com/columnflow/columnflow/pull/221"""
    _, nominal, ratios = sample(50)
    eight = mhou.scale_weights(np.delete(ratios, 4, axis=1), nominal)
    assert eight.sums() == pytest.approx(dict(zip(NINE, nominal @ ratios, strict=True)))


def test_interleaved_dynamic_scales_need_labels():
    """https://github.com/UHH2/UHH2/pull/1647"""
    _, nominal, ratios = sample(50)
    rows = np.stack([ratios * 0.87, ratios], axis=2).reshape(50, 18)
    with pytest.raises(mhou.MhouError, match="18 weights and no labels"):
        mhou.scale_weights(rows, nominal)
    labels = [f"MUF={f} MUR={r} {dyn}" for r, f in NINE for dyn in ("DYN_SCALE=1", "")]
    sums = mhou.scale_weights(rows, nominal, labels=labels).sums()
    assert_allclose(list(sums.values()), nominal @ ratios)


@pytest.mark.parametrize("width", [8, 9])
def test_factor_of_two(width):
    """https://github.com/cms-sw/genproductions/issues/1834"""
    _, nominal, ratios = sample(50)
    rows = (ratios if width == 9 else np.delete(ratios, 4, axis=1)) / 2
    with pytest.raises(mhou.MhouError, match="factor of two"):
        mhou.scale_weights(rows, nominal)
    sums = mhou.scale_weights(rows, nominal, offset=0.5).sums()
    assert_allclose(list(sums.values()), nominal @ ratios)


@pytest.mark.parametrize("row", [[], None, [1.0] * 9])
def test_empty_rows_need_a_policy(row):
    """https://github.com/TopEFT/topeft/issues/144"""
    _, nominal, ratios = sample(10)
    rows = ak.Array([row, *ratios[1:].tolist()])
    with pytest.raises(mhou.MhouError, match="1 of 10 events"):
        mhou.scale_weights(rows, nominal)
    kept = nominal[1:] @ ratios[1:, 0]
    for missing, expected in (("drop", kept), ("ones", kept + nominal[0])):
        sums = mhou.scale_weights(rows, nominal, missing=missing).sums()
        assert sums[0.5, 0.5] == pytest.approx(expected)


@pytest.mark.parametrize("relative", [True, False])
@pytest.mark.parametrize("centre", [True, False])
def test_flat_trees(tmp_path, relative, centre):
    _, nominal, ratios = sample(50)
    nominal *= 300
    table = ratios if relative else ratios * nominal[:, None]
    branches = {
        f"w_muR{r}_muF{f}".replace(".", "p"): table[:, i].copy()
        for i, (r, f) in enumerate(NINE)
        if centre or i != 4
    }
    path = write_tree(tmp_path / "flat.root", {"weight": nominal, **branches})
    assert_allclose(list(read(path).sums().values()), nominal @ ratios)


def test_sample_of_rntuple_and_ttree_agree(formats):
    events = uproot.open(formats / "nanoaod/dy.root")["Events"]
    arrays = events.arrays(filter_name=["genWeight", "LHEScaleWeight"])
    assert mhou.scale_weights(arrays).sums() == read(formats / "nanoaod/dy_rntuple.root").sums()


@pytest.mark.parametrize(
    "text",
    [
        # Weights outside any group: https://github.com/scikit-hep/pylhe/issues/366
        lhe(LABELS, [EVENT] * 2),
        # The centre outside the group: https://github.com/cms-sw/cmssw/pull/46573
        lhe(LABELS, [EVENT] * 2)
        .replace("<weight id='a'", "<weightgroup name='scale'><weight id='a'")
        .replace("<weight id='c'", "</weightgroup><weight id='c'"),
        # <weights> beside <rwgt>: https://github.com/scikit-hep/pylhe/issues/230
        lhe(LABELS, [EVENT.replace("</event>", "<weights> 7 8 9 </weights></event>")] * 2),
        lhe(LABELS, [EVENT, lhe_event(2, {}, "<weights>\n1.5 0.3D+01\n2</weights>")]),
        lhe(LABELS, [EVENT, lhe_event(2, {"c": 2, "b": 3, "a": 1.5})]),
        lhe(LABELS, [EVENT, f"<!-- {EVENT} -->", EVENT.replace("'", '"')]),
        "\ufeff" + lhe(LABELS, [EVENT] * 2).replace("\n", "\r\n") + "#Random numbers: 1 2\n",
    ],
    ids=["no group", "centre apart", "both", "list", "reordered", "comment", "windows"],
)
def test_lhe_layouts(tmp_path, text):
    (tmp_path / "a.lhe.gz").write_bytes(gzip.compress(text.encode()))
    assert read(tmp_path / "a.lhe.gz").sums() == {(0.5, 0.5): 6, (1, 1): 4, (2, 2): 3}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (lhe(LABELS, [EVENT] * 2)[:-60], "line 31: .*cut off"),
        (lhe(LABELS, [EVENT, EVENT[:50], EVENT]), "cut off"),
        (lhe(LABELS, [EVENT, lhe_event(2, {"a": 1, "c": 2})]), "Event 2 lacks the weight 'b'"),
        (lhe(LABELS, [EVENT, lhe_event(2, {"a": np.nan, "b": 1, "c": 2})]), "Event 2.*finite"),
        (lhe(LABELS, [lhe_event(2, {"a": 3, "b": 6, "c": 4})]), "factor of two"),
        (lhe(LABELS, [EVENT]) * 2, "line 34: .*joined"),
        (lhe(LABELS, [EVENT, EVENT.replace(" 2 1 ", " 1e15 1 ")]), "line 25: .*1e.15 particles"),
        (lhe(LABELS, ["<event>" + EVENT.partition("0.118")[2]]), "line 15: .*13 numbers"),
        (lhe(LABELS, [EVENT.replace("id='c'", "id='a'")]), "line 21: .*two weights 'a'"),
        (lhe(LABELS, [EVENT]).replace("-4 1", "-4 1e15"), "line 10: .*incomplete"),
        (lhe(LABELS, [EVENT, "<event>" + "1 " * 5_000_000]), "line 23: .*limit"),
        ("", "empty"),
    ],
    ids=[
        "end",
        "middle",
        "lacking",
        "nan",
        "doubled",
        "joined",
        "size",
        "first",
        "twice",
        "init",
        "long",
        "empty",
    ],
)
def test_bad_lhe(tmp_path, text, message):
    (tmp_path / "a.lhe").write_text(text)
    with pytest.raises(mhou.MhouError, match=f"a.lhe.*{message}"):
        read(tmp_path / "a.lhe")


SPELLINGS = {
    "upper": str.upper,
    "lower": str.lower,
    "tabs": lambda text: text.replace(" ", "\t"),
    "trailing": lambda text: text.replace("\n", "  \n").rstrip(),
    "blank lines": lambda text: text.replace("\n", "\n\n \n"),
    "returns": lambda text: text.replace("\n", "\r"),
    "loose tags": lambda text: text.replace(">", " >").replace("<rwgt", "<event_info/><rwgt"),
    "remarks": lambda text: text.replace("0.118", "0.118 # a b").replace(" 9.\n", " 9. # c\n"),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_lhe_reads_the_same_however_it_is_spelt(tmp_path, spelling):
    events = [EVENT, lhe_event(2, {}, "<weights> 1.5 3 2 </weights>\n")]
    path = tmp_path / "événements μ.LHE"
    path.write_text(
        SPELLINGS[spelling](lhe(LABELS, events, norm="sum", cross_section=4)), newline=""
    )
    made = fill_files(tmp_path, {"pt": (hist.axis.Regular(3, 0, 120), "pt")})["pt"]
    assert_allclose(made.to_cross_section().values(point=(2, 2)), [0, 3, 3])


def test_a_particle_that_lacks_a_number_shifts_no_column(tmp_path):
    short = EVENT.replace(" 11 1 0 0", " 11 1 0").replace("<rwgt>", "# 1 2 3\n<rwgt>")
    (tmp_path / "a.lhe").write_text(lhe(LABELS, [EVENT] * 5000 + [short]))
    with pytest.raises(mhou.MhouError, match=r"a.lhe, line 50016: Event 5001 .* 13 numbers"):
        fill_files(tmp_path, {"pt": (ALL, "pt")})


def test_basket_of_absurd_stated_size(tmp_path):
    path = write_tree(tmp_path / "a.root", nanoaod(500))
    with uproot.open(path) as file:
        place = int(file["Events/genWeight"].member("fBasketSeek")[0]) + 6  # the key's fObjlen
    data = bytearray(path.read_bytes())
    data[place : place + 4] = (2**31 - 1).to_bytes(4, "big")
    path.write_bytes(data)
    with pytest.raises(mhou.MhouError, match=r"a.root.*genWeight.*limit"):
        read(path)


def test_lhe_of_several_blocks(tmp_path):
    (tmp_path / "a.lhe").write_text(lhe(LABELS, [EVENT] * 20_000))
    assert read(tmp_path / "a.lhe").sums()[2, 2] == 30_000
    with pytest.raises(mhou.MhouError, match="mhou fill"):
        mhou.open(tmp_path / "a.lhe")


@pytest.mark.parametrize(("norm", "expected"), [("average", 2), ("sum", 10)])
def test_sum_and_average_conventions(tmp_path, norm, expected):
    """https://github.com/madminer-tool/madminer/issues/182"""
    for name in "ab":
        text = lhe(LABELS, [EVENT] * 5, norm=norm, cross_section=expected)
        (tmp_path / f"{name}.lhe").write_text(text)
    made = fill_files(tmp_path, {"pt": (hist.axis.Regular(3, 0, 120), "pt[id == 11]")})["pt"]
    assert_allclose(made.to_cross_section().values(), [0, expected, 0])
