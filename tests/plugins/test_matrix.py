"""Known values are those that stand in the files, as listed in formats/matrix/README.md."""

import numpy as np
import pytest

import mhou_hep as mhou
from plugins.damage import survives

ZZ = "zz_2e2mu_13p6tev/NNLO-run"


def lines(rows, end=""):
    return "".join("".join(f"{x:15.8g}" for x in row) + f"{end}\n" for row in rows)


def low_edges(size=1.0, header="# pT central num_err min (scale) num_err max (scale) num_err\n"):
    numbers = size * np.array([[4, 0.1, 3, 0.1, 5, 0.1], [2, 0.1, 1, 0.1, 3, 0.1]])
    return header + lines(np.column_stack([[0, 10, 30], numbers[[0, 1, 1]]]))


def both_edges(bounds=((0, 10), (10, 30)), size=1.0):
    axes = ["1", "2"] if len(bounds[0]) == 4 else [""]
    header = " ".join(f"left-edge{i} right-edge{i}" for i in axes) + " scale-central ...\n"
    rows = [
        [*b, *(size * n * np.array([1, 0.1, 0.5, 0.1, 2, 0.1]))] for n, b in enumerate(bounds, 1)
    ]
    return f"# {header}" + lines(rows, "   -50.00%   100.00%")


SQUARE = [(0, 1, 0, 2), (0, 1, 2, 6), (1, 4, 0, 2), (1, 4, 2, 6)]
POINTS = [(0.5, 0.5), (0.5, 1), (2, 1), (1, 1), (1, 2), (1, 0.5), (2, 2)]
RATE_ROWS = "# muR muF cross_section num_err\n" + lines((r, f, 9 + f, 0.1) for r, f in POINTS)
RATE_COLUMNS = "#qTcut xiR=0.5 xiF=1 xiR=1 xiF=1 µR=xiR*91GeV\n0 5 0.1 4 0.1\n1 5 0.1 4 0.1\n"


def write(folder, name, text):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_text(text, encoding="utf-8")
    return folder / name


@pytest.mark.parametrize(
    ("file", "binning", "index", "expected"),
    [
        (
            "ww_13tev/LO-run/distributions/pT_lep1__LO.dat",
            (20, 0, 200),
            4,
            (4.7248102, 0.036896639, 4.3328884, 5.0682669),
        ),
        (
            "ww_13tev/NNLO-run/distributions/pT_lep1__NNLO_QCD.dat",
            (20, 0, 200),
            4,
            (8.3953489, 0.21505822, 8.1302839, 8.7185963),
        ),
        (
            f"{ZZ}/distributions__NLO_QCD/absy_ZZ__NLO_QCD.dat",
            (60, 0, 9),
            0,
            (94.819796, 0.794404, 90.928541, 96.599295),
        ),
        (
            f"{ZZ}/distributions__NNLO_QCD/absy_ZZ__NNLO_QCD.dat",
            (60, 0, 9),
            0,
            (98.470372, 1.99748, 97.430801, 98.888755),
        ),
        (
            "ttbar_13tev/HT_4/plot.pT_t1..NNLO.QCD.dat",
            (13, 0, 6500),
            2,
            (4.9307688, 0.026245528, 4.7352805, 4.9891002),
        ),
    ],
)
def test_known_values(formats, file, binning, index, expected):
    (prediction,) = mhou.open(formats / "matrix" / file).values()
    edges = prediction.axes[0].edges
    assert (edges.size - 1, edges[0], edges[-1]) == binning
    found = [
        prediction.values(),
        prediction.variances() ** 0.5,
        *prediction.band("scale").interval(),
    ]
    assert np.array(found)[:, index] / np.diff(edges)[index] == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize(
    ("file", "value", "error", "finite_cut"),
    [
        ("ww_13tev/NNLO-run/rate_NNLO_QCD.dat", 437.37793, 3.5133632, True),
        (f"{ZZ}/rate_NNLO_QCD.dat", 347.23085, 2.2896540, False),
        (f"{ZZ}/rate_rcut0.0015_NNLO_QCD.dat", 347.89633, 1.3969586, True),
    ],
)
def test_known_rates(formats, file, value, error, finite_cut):
    rate = mhou.open(formats / "matrix" / file)["rate"]
    assert (rate.values()[0], rate.variances()[0] ** 0.5) == pytest.approx((value, error))
    assert ("finite r_cut" in " ".join(rate.full.notes)) == finite_cut


def test_version_1_folder(formats):
    run = mhou.open(formats / "matrix/ww_13tev")
    # result_summary.dat: the NNLO run's own orders, the extrapolated NNLO rate and its +2.9% -2.7%
    rate = run["rate"]
    assert rate.full.cumulative.ravel() == pytest.approx([240.3, 382.4, 430.5], abs=0.05)
    assert np.ravel(rate.band("scale").interval()) / 430.53 == pytest.approx(
        [0.973, 1.029], abs=5e-4
    )
    assert not rate.full.notes
    assert run["total_rate"].full.cumulative.ravel() == pytest.approx([216, 374.9, 437.4], abs=0.05)
    spectrum = run["pT.Wm"]
    assert "different runs (LO-run at LO" in spectrum.full.notes[0]
    assert "NNPDF30_lo_as_0118_nf_4 at LO" in spectrum.full.notes[1]
    assert (spectrum.unit, spectrum.born_power) == ("fb", 0)
    assert spectrum.alpha_s == pytest.approx(0.1203, abs=2e-4)  # 0.118 run to 80.385 GeV
    assert sum("not an order of the QCD" in reason for reason in run.skipped.values()) == 12


def test_version_2_folder(formats):
    run = mhou.open(formats / "matrix/zz_2e2mu_13p6tev")
    assert run["absy_ZZ"].orders == ("LO", "NLO", "NNLO")
    assert run["absy_ZZ"].values().sum() == pytest.approx(347.886, abs=5e-4)
    assert run["n_jets"].values() == pytest.approx([-7765, -58936, 67049], abs=0.5)
    assert run["rate"].values() == pytest.approx([347.23085])
    assert not run["absy_ZZ"].full.notes
    plane = run["2D_m_Z1-m_Z2"].values()
    assert plane.shape == (100, 100)
    assert plane[99, 98] == pytest.approx(4 * 3.7662172e-08)


def test_the_coupling_of_envelopes_comes_from_the_rate(formats):
    spectrum = mhou.open(formats / "matrix/ttbar_13tev/run_HT2")["pT_t"]
    assert spectrum.born_power == 2
    assert 0.10 < spectrum.alpha_s < 0.11  # at a scale near the top mass
    assert "mean of the run" in str(spectrum)


@pytest.mark.parametrize(
    ("name", "text", "unit"),
    [
        ("pT.W__NLO_QCD.dat", low_edges(), "fb"),
        ("plot.pT.W..NLO.QCD.dat", low_edges(header=""), "a.u."),
        ("1dd.plot.pT.W..NLO.QCD.QT.dat", low_edges(header=""), "a.u."),
    ],
)
def test_layout_of_low_edges(tmp_path, name, text, unit):
    prediction = mhou.open(write(tmp_path, name, text))["pT.W"]
    assert (prediction.orders, prediction.unit) == (("NLO",), unit)
    assert prediction.values().tolist() == [40, 40]
    assert np.array(prediction.band("scale").interval()).tolist() == [[30, 20], [50, 60]]


def test_a_renamed_file_is_known_by_its_content(tmp_path):
    path = write(tmp_path, "mine.txt", low_edges(header=""))
    assert mhou.open({"NLO": path})["mine"].values().tolist() == [40, 40]


def test_two_dimensions(tmp_path):
    path = write(tmp_path, "2D__LO.dat", both_edges(SQUARE))
    assert mhou.open(path)["2D"].values().tolist() == [[2, 8], [18, 48]]


def test_nan_per_cent_in_an_empty_bin(tmp_path):
    path = write(tmp_path, "pT__LO.dat", both_edges().replace("-50.00%", "-nan%"))
    assert mhou.open(path)["pT"].values().tolist() == [10, 40]


def test_one_run_is_preferred(tmp_path):
    for run, order, size in [("LO", "LO", 1), ("NLO", "LO", 2), ("NLO", "NLO_QCD", 3)]:
        write(tmp_path, f"{run}-run/distributions__{order}/pT__{order}.dat", both_edges(size=size))
    prediction = mhou.open(tmp_path)["pT"]
    assert prediction.full.cumulative[:, 0].tolist() == [20, 30]
    assert not prediction.full.notes
    (tmp_path / "NLO-run/distributions__LO/pT__LO.dat").unlink()
    assert "PDF sets can differ" in mhou.open(tmp_path)["pT"].full.notes[0]


def test_one_observable_parses_no_other_distribution(tmp_path):
    write(tmp_path, "LO-run/rate_LO.dat", RATE_ROWS)
    write(tmp_path, "LO-run/distributions/pT__LO.dat", low_edges())
    write(tmp_path, "LO-run/distributions/y__LO.dat", low_edges() + "rubbish\n")
    run = mhou.open(tmp_path)
    assert run["pT"].born_power == 0
    assert not any("bins" in vars(record) for record in run._records["y"])


@pytest.mark.parametrize(
    "tag",
    [
        *("NLO_EW", "NNLO_QCD+NLO_EW", "NNLO_QCDxNLO_EW", "LOqq", "LOa", "loop-induced_QCD"),
        *("NLO_plus_loop_QCD", "NLO_prime_plus_loop_QCD"),
    ],
)
def test_other_tags_are_never_qcd_orders(tmp_path, tag):
    path = write(tmp_path, f"pT__{tag}.dat", low_edges())
    with pytest.raises(mhou.MhouError, match="not an order of the QCD series"):
        mhou.open(path)
    assert mhou.open(path, other_tags=True)[f"pT__{tag}"].orders == ("unstated",)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("pT__LO.dat", low_edges().rsplit("\n", 2)[0]),
        ("pT__LO.dat", low_edges()[:-3]),
        ("pT__LO.dat", both_edges()[:-3]),
        ("pT__LO.dat", both_edges(SQUARE[:3])),
        ("rate_LO.dat", RATE_ROWS.rsplit("\n", 2)[0]),
        ("rate_LO.dat", RATE_ROWS[:-2]),
        ("rate_LO.dat", RATE_COLUMNS[:-2]),
    ],
)
def test_cut_off_files(tmp_path, name, text):
    with pytest.raises(mhou.MhouError, match=f"{name}.*cut off"):
        dict(mhou.open(write(tmp_path, name, text)))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("pT__LO.dat", low_edges()),
        ("pT__LO.dat", both_edges(SQUARE)),
        ("rate_LO.dat", RATE_ROWS),
        ("rate_LO.dat", RATE_COLUMNS),
    ],
    ids=["low edges", "plane", "rate rows", "rate columns"],
)
def test_damaged_files(tmp_path, name, text):
    survives(tmp_path / name, text, seed=1)
