"""Known values are those that stand in the files, as listed in formats/powheg/README.md."""

import re

import numpy as np
import pytest

import mhou_hep as mhou
from plugins.damage import survives


def top(size=1, name="pt(j1, *)"):
    return (
        f"# {name} index   0\n"
        f" -.50000000E+01 0.00000000E+00 0.{size}0000000E+01 0.10000000E+00\n"
        f" 0.00000000E+00 0.10000000D+02 0.{size}0000000D+02 0.10000000-100\n\n\n"
        "# total index***\n 0.00000000E+00 0.10000000E+01 0.30000000E+01 0.10000000E+00\n\n\n"
    )


def folder(path, files):
    for name, text in files.items():
        (path / name).parent.mkdir(exist_ok=True)
        (path / name).write_text(text if isinstance(text, str) else top(text, "pt"))
    return path


@pytest.fixture(scope="module")
def vbf(formats):
    return mhou.open(formats / "powheg/vbf_hh_14tev", pattern="run_{order}_{mur}{muf}/pwg-LO.top")


@pytest.mark.parametrize(
    ("order", "total", "value", "error"),
    [
        ("LO", 2.0782607e-3, 2.1145134e-5, 1.0510882e-8),
        ("NLO", 2.0649258e-3, 2.0925822e-5, 1.0456690e-8),
        ("NNLO", 2.0551563e-3, 2.0812630e-5, 1.0409987e-8),
        ("N3LO", 2.0544204e-3, 2.0805183e-5, 1.0405334e-8),
    ],
)
def test_known_values_up_to_n3lo(vbf, order, total, value, error):
    ptj1 = vbf["ptj1"]
    assert (len(vbf), len(ptj1.full.varied(order))) == (37, 6)
    assert ptj1.axes[0].edges == pytest.approx(np.linspace(0, 300, 16))
    found = vbf["sig incl cuts"].values(order)[0], ptj1.values(order)[2], ptj1.variances(order)[2]
    assert found == pytest.approx((total, 20 * value, (20 * error) ** 2), rel=1e-9, abs=0)


def test_disorder_states_its_order_and_envelope(formats):
    run = mhou.open(formats / "powheg/dis_eic")
    ptj1 = run["ptj1"]
    assert ptj1.axes[0].edges == pytest.approx(np.arange(5, 31))
    assert ptj1.full.cumulative[:, 2] == pytest.approx([1485.7292, 1416.2522, 1438.2903])
    assert ptj1.variances()[2] == pytest.approx(3.5421232**2)
    assert ptj1.band("scale", order="NLO").interval()[1][2] == pytest.approx(1445.2703)
    assert run["sigcut"].full.cumulative.ravel() == pytest.approx([11567, -155744, 6461006], abs=1)


def test_a_pattern_can_repeat_what_the_files_say(formats):
    path = formats / "powheg/dis_eic"
    assert mhou.open(path, pattern="*_{order}_{scale}.dat")["ptj1"] == mhou.open(path)["ptj1"]


def test_a_real_envelope(formats):
    band = mhou.open(formats / "powheg/vbf_h_envelope")["sig incl cuts"].band("scale")
    assert band.interval()[0] == pytest.approx([3.8327568])


def test_a_seed_beside_its_grid(formats):
    run = mhou.open(formats / "powheg/z2jet")
    assert "one seed" in run["Z-y-inc"].full.notes[0]
    assert ["integration grid" in reason for reason in run.skipped.values()] == [True]


def test_the_layout(tmp_path):
    first, total = mhou.records(folder(tmp_path, {"pwg-LO.top": top()}))
    assert (first.name, first.order, first.unit, total.name) == ("pt(j1, *)", None, "a.u.", "total")
    assert first.hist.axes[0].edges.tolist() == [-5, 0, 10]
    assert first.hist.values().tolist() == [5, 100]


def test_a_repeated_name_loses_no_histogram(tmp_path):
    assert list(mhou.open(folder(tmp_path, {"a.top": top(name="total")}))) == [
        "total",
        "total #2",
    ]


@pytest.mark.parametrize(
    ("files", "options"),
    [
        ({"h-central.top": 2, "h-min.top": 1, "h-max.top": 3}, {}),
        ({"h_mur1_muf1.top": 2, "h_mur2_muf2.top": 1, "h_mur0p5_muf0p5.top": 3}, {}),
        (
            {"pwg-W1.top": 2, "pwg-W2.top": 1, "pwg-W3.top": 9, "pwg-W4.top": 3, "pwg-W5.top": 9},
            {"scales": [(1, 1), (2, 2), None, (0.5, 0.5)]},
        ),
        (
            {"a/pwg-NLO.top": 2, "b/pwg-NLO.top": 1, "c/pwg-NLO.top": 3}
            | {
                "a/powheg.input": "ncall1 5\n#renscfact 2\n",
                "b/powheg.input": "renscfact 2d0 ! muR\nfacscfact 2d0\n",
                "c/powheg.input": "renscfact 0.5d0\nfacscfact 0.5d0\n",
            },
            {},
        ),
    ],
    ids=["envelope", "names", "weights", "cards"],
)
def test_ways_to_keep_scale_variations(tmp_path, files, options):
    band = mhou.open(folder(tmp_path, files), **options)["pt"].band("scale")
    assert np.array([band.central, *band.interval()])[:, 0].tolist() == [10, 5, 15]


def test_min_alone_names_a_cut(tmp_path):
    assert mhou.records(folder(tmp_path, {"pt_min_20.top": 1}))[0].scale is None


@pytest.mark.parametrize(
    ("files", "advice"),
    [
        ({"pwg-W1.top": 1, "pwg-W2.top": 2}, "does not name its weights"),
        ({"pwg-0001-NLO.top": 1, "pwg-0002-NLO.top": 2}, "mergedata"),
    ],
)
def test_files_that_are_no_variations_by_themselves(tmp_path, files, advice):
    with pytest.raises(mhou.MhouError, match=advice):
        mhou.open(folder(tmp_path, files))["pt"]


def test_the_merged_file_replaces_its_seeds(tmp_path):
    folder(tmp_path, {"pwg-0001-NLO.top": 1, "pwg-0002-NLO.top": 3, "pwg-NLO.top": 2})
    assert mhou.open(tmp_path)["pt"].values()[0] == 10


def test_every_cut_within_a_block_is_refused(tmp_path):
    for size in range(1, len(top())):
        if top()[size] == "\n" and re.search(r"[ED][+-]\d\d\Z", top()[:size]):
            # After a whole row, a cut looks like a file saved without its final newline.
            run = mhou.open(folder(tmp_path, {"a.top": top()[:size]}) / "a.top")
            assert all("no final newline" in p.notes[0] for p in run.values())
        elif not top()[:size].endswith("\n\n"):
            with pytest.raises(mhou.MhouError, match="a.top"):
                dict(mhou.open(folder(tmp_path, {"a.top": top()[:size]}) / "a.top"))


def test_a_script_need_not_end_its_blocks(tmp_path):
    folder(tmp_path, {"a.top": "# pt index 0\n0 2 1.5 0.1"})
    assert mhou.open(tmp_path)["pt"].values().tolist() == [3]


def test_damaged_files(tmp_path):
    survives(tmp_path / "a.top", top(), seed=3)
