"""Known values are those that stand in the files, as listed in formats/fewz/README.md."""

import numpy as np
import pytest

import mhou_hep as mhou
from plugins.damage import survives


def result(edges=(0, 4, 8, 12, 16), order="NLO QCD", mu=91.0, size=1.0, position=0.5, more=""):
    x = edges[:-1] + position * np.diff(edges)
    rows = "".join(f"{c:9.2f}{size * i:18g}{0.125:18g}\n" for i, c in enumerate(x, 1))
    return (
        " CMS collision Energy = 13000.0\n Collider type = pp\n"
        f" Factorization scale = {mu}\n Renormalization scale = {mu}\n {order} Cross-Section\n"
        f" Strong coupling = 0.117\n Sigma (pb) = {10 * size}\n Integration Error (pb) = 0.5\n"
        f"  ----   Z/W pT         ----\n\n{rows}\n{more}"
    )


def write(folder, text, name="NLO.z.dat"):
    (folder / name).write_text(text)
    return folder / name


@pytest.mark.parametrize(
    ("file", "name", "binning", "index", "expected"),
    [
        ("z_peak/NLO*", "Q_ll Invaria", (72, 106, 21), 11, (246.576, 0.407379, 652.857, 652.791)),
        ("z_peak/NNLO*", "Q_ll Invaria", (72, 106, 21), 11, (250.733, 0.416195, 666.43, 666.498)),
        ("z_fiducial", "Z/W pT", (0, 100, 26), 0, (-124.221, 1.15725, 755.688, 772.611)),
    ],
)
def test_known_values(formats, file, name, binning, index, expected):
    run = mhou.open(formats / "fewz" / file)
    values, errors = run[name].values(), run[name].variances() ** 0.5
    assert run[name].axes[0].edges == pytest.approx(np.linspace(*binning))
    found = values[index], errors[index], values.sum(), run["total"].values()[0]
    assert found == pytest.approx(expected, rel=2e-6)


def test_known_uneven_bins(formats):
    run = mhou.open(formats / "fewz/z_peak")
    pt = run["Z/W pT"]
    assert pt.axes[0].edges.tolist() == [0, 10, 15, 20, 25, 30, 50, 70, 90, 1000]
    assert run["Z/W rapidity"].axes[0].edges.tolist() == [0, 1.2, 1.8, 2.4, 100]
    assert (pt.values("NLO")[0], pt.variances("NLO")[0]) == pytest.approx((337.931, 0.54591**2))
    assert (pt.orders, pt.unit, round(pt.alpha_s, 6)) == (("NLO", "NNLO"), "pb", 0.118004)
    assert "different PDF sets" in pt.full.notes[0]
    assert "NNLO includes NLO EW" in pt.full.notes[1]


def test_edges_are_right_or_refused(tmp_path):
    rng, read = np.random.default_rng(5), 0
    for _ in range(100):
        edges = np.cumsum(rng.choice([1, 2, 10], size=rng.integers(2, 12), p=[0.8, 0.15, 0.05]))
        run = mhou.open(write(tmp_path, result(edges)), x_is="centre")
        widths = np.diff(edges)
        if any(
            a == c != b == d for a, b, c, d in zip(*(widths[i:] for i in range(4)), strict=False)
        ):
            continue  # Alternating widths have the centres of even bins.
        try:
            found = run["Z/W pT"].axes[0].edges
        except mhou.MhouError:
            found = (
                mhou.open(tmp_path, edges={"Z/W pT": edges[0]}, x_is="centre")["Z/W pT"]
                .axes[0]
                .edges
            )
        else:
            read += 1
        assert found == pytest.approx(edges)
    assert 20 < read < 90


@pytest.mark.parametrize("edges", [np.linspace(-2.5, 2.5, 41), np.linspace(0, 1, 31)])
def test_centres_that_were_rounded(tmp_path, edges):
    found = mhou.open(write(tmp_path, result(edges)))["Z/W pT"]
    assert found.axes[0].edges == pytest.approx(edges)


@pytest.mark.parametrize(("side", "position"), [("lower", 0), ("upper", 1)])
def test_x_can_be_an_edge(tmp_path, side, position):
    path = write(tmp_path, result(position=position))
    with pytest.raises(mhou.MhouError, match=f'x_is="{side}"'):
        mhou.open(path)["Z/W pT"]
    assert mhou.open(path, x_is=side)["Z/W pT"].axes[0].edges.tolist() == [0, 4, 8, 12, 16]


@pytest.mark.parametrize("edges", [[0, 5, 8, 12, 16], [0, 4], 3, "x"])
def test_given_edges_are_checked(tmp_path, edges):
    with pytest.raises(mhou.MhouError, match="edges= does not fit"):
        mhou.open(write(tmp_path, result()), edges={"Z/W pT": edges})["Z/W pT"]


def test_runs_at_several_scales_and_orders(tmp_path):
    write(tmp_path, result(order="LO QCD", size=0.8), "LO.z.dat")
    for mu, size in [(45.5, 1.1), (91, 1), (182, 0.95)]:
        write(tmp_path, result(mu=mu, size=size), f"NLO.z{mu}.dat")
    write(tmp_path, result(size=7), "NLO.z.pdf.dat")
    write(tmp_path, result(order="NNLO QCD"), "NNLO.z.sect3.dat")
    total = mhou.open(tmp_path)["total"]
    assert (total.orders, total.alpha_s) == (("LO", "NLO"), 0.117)
    assert np.ravel(total.band("scale").interval()).tolist() == [9.5, 11]


def test_electroweak_corrections_are_no_qcd_term(tmp_path):
    write(tmp_path, result(order="LO QCD"), "LO.z.dat")
    write(tmp_path, result(order="NLO QCD + NLO EW"))
    with pytest.raises(mhou.MhouError, match="includes NLO EW"):
        mhou.open(tmp_path)["total"]
    assert mhou.open(tmp_path, electroweak=True)["total"].orders == ("LO", "NLO")


def test_ratios_are_left_out(tmp_path):
    rows = result().partition("----\n")[2]
    names = ["A_FB vs Q_ll", "A0", "Z/W pT (cuml)"]
    more = "".join(f"  ----   {name}   ----\n{rows}" for name in names)
    run = mhou.open(write(tmp_path, result(more=more)))
    assert list(run) == ["total", "Z/W pT", "Z/W pT (cuml)"]
    assert "A_FB vs Q_ll, A0" in run["total"].full.notes[0]


@pytest.mark.parametrize("size", [-3, -21, -47, 150])
def test_cut_off_files(tmp_path, size):
    with pytest.raises(mhou.MhouError, match="NLO.z.dat.*cut off"):
        dict(mhou.open(write(tmp_path, result()[:size])))


def test_damaged_files(tmp_path):
    survives(tmp_path / "NLO.z.dat", result(), seed=6)
