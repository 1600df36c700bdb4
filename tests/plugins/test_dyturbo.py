"""Known values are those that stand in the files, as listed in formats/dyturbo/README.md."""

import hist
import numpy as np
import pytest
import uproot

import mhou_hep as mhou
from plugins.damage import survives

CONTENT = np.array([[2.0, 8.0], [18.0, 48.0]])
LINE = "#qTlo qThi PDF0 PDF1  uncertainty\n0 2 10 11 1\n2 6 20 21 2\n0 6 30 2.2\n"


def plane(y_width=False, qt_width=False):
    values = CONTENT / np.outer([1, 3] if y_width else 1, [2, 4] if qt_width else 1)
    bounds = ["0 1 0 2", "0 1 2 6", "1 4 0 2", "1 4 2 6"]
    rows = "".join(f"{b} {v} {v / 10}\n" for b, v in zip(bounds, values.ravel(), strict=True))
    return f"#ylo yhi qTlo qThi PDF0  uncertainty\n{rows}0 4 0 6 76 1\n"


def write(folder, text, name="results.txt"):
    (folder / name).write_text(text)
    return folder / name


@pytest.mark.parametrize(
    ("order", "value", "error", "integral"),
    [
        ("NLL", 199974.022925, 310.963473151, 1.80402e06),
        ("NNLL", 204686.336126, 2711.84642561, 1.81514e06),
        ("N3LL", 194646.176778, 3667.71663092, 1.82479e06),
    ],
)
def test_known_values(formats, order, value, error, integral):
    qt = mhou.open(formats / "dyturbo/w_qt_orders")["qT"]
    assert qt.axes[0].edges == pytest.approx(np.linspace(0, 100, 51))
    assert (qt.values(order)[2], qt.variances(order)[2] ** 0.5) == pytest.approx((value, error))
    assert qt.values(order).sum() == pytest.approx(integral, rel=5e-6)
    with pytest.raises(mhou.MhouError, match="NLL"):
        qt.with_coupling(alpha_s=0.118, born_power=0).band("chbar")


def test_known_plane(formats):
    found = mhou.open(formats / "dyturbo/z_2d")["y_qT"]
    assert (found.values().shape, found.unit, found.orders) == ((40, 100), "fb", ("unstated",))
    assert [axis.bin(0) for axis in found.axes] == [(-5, -4.75), (0.1, 1)]
    assert found.values()[0, 0] == 22.23598568925891
    assert found.values().sum() == pytest.approx(2320012.365356709)


@pytest.mark.parametrize("y_width", [False, True])
@pytest.mark.parametrize("qt_width", [False, True])
def test_the_total_tells_densities(tmp_path, y_width, qt_width):
    found = mhou.open(write(tmp_path, plane(y_width, qt_width)))["y_qT"]
    assert found.values() == pytest.approx(CONTENT)
    assert found.variances() == pytest.approx(CONTENT**2 / 100)


def test_pdf_members_are_not_the_error(tmp_path):
    found = mhou.open(write(tmp_path, LINE))["qT"]
    assert (found.values().tolist(), found.variances().tolist()) == ([10, 20], [1, 4])


def test_a_single_bin(tmp_path):
    path = write(tmp_path, "#PDF0  uncertainty\n0.5 0.01\n25 0.5\n")
    assert mhou.open(path)["total"].values().tolist() == [25]


def test_scales_from_names(tmp_path):
    for label, value in [("mur1-muf1", 5), ("mur0p5-muf0p5", 6), ("muR2.0_muF2.0", 3)]:
        write(tmp_path, f"#PDF0 uncertainty\n{value} 0.1\n", f"z_{label}.txt")
    assert np.ravel(mhou.open(tmp_path)["total"].band("scale").interval()).tolist() == [3, 6]


@pytest.mark.parametrize(
    ("card", "order", "piece"),
    [
        ("order = 2\nfixedorder_only = true", "NNLO", None),
        ("order = 2\nfixedorder_only = false", "NNLL", None),
        ("order = 1\nfixedorder_only = true\ndoVJ = false", "NLO", "without doVJ"),
        ("order = 2", None, None),
    ],
)
def test_the_input_card(tmp_path, card, order, piece):
    write(tmp_path, f"{card}\nkmuren = 2\nkmufac = 0.5\noutput_filename = results\n", "z.in")
    (record,) = mhou.records(write(tmp_path, LINE))
    assert (record.order, record.piece, record.mu) == (order, piece, (2, 0.5))
    assert mhou.records(write(tmp_path, LINE, "other.txt"))[0].mu is None


def test_the_root_file(tmp_path):
    h = hist.Hist.new.Variable([0, 2, 6]).Weight().fill([1, 3], weight=[10, 20])
    with uproot.recreate(tmp_path / "z_NNLL.root") as file:
        file.update({"s_qt": h, "s_y": h, "s_m": h, "s_qt_pdf1": h * 2, "a0_qt": h})
    run = mhou.open(tmp_path)
    assert sorted(run) == ["s_m", "s_qt", "s_y"]
    assert (run["s_qt"].unit, run["s_qt"].orders) == ("fb", ("NNLL",))
    assert run["s_qt"].values(flow=True).tolist() == [10, 20]


def test_bins_that_miss_the_total(tmp_path):
    with pytest.raises(mhou.MhouError, match="add up to 30 and not to the total of 1500"):
        mhou.open(write(tmp_path, LINE.replace("30", "1500")))["qT"]


def test_every_cut_before_the_last_number_is_refused(tmp_path):
    for size in range(1, len(plane()) - 2):
        with pytest.raises(mhou.MhouError, match="results.txt"):
            dict(mhou.open(write(tmp_path, plane()[:size])))


@pytest.mark.parametrize("text", [LINE, plane()], ids=["line", "plane"])
def test_damaged_files(tmp_path, text):
    survives(tmp_path / "results.txt", text, seed=4)
