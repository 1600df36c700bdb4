import json

import hist
import numpy as np
import pytest
import uproot

import mhou_hep as mhou
from makers import filled, line, simple
from mhou_hep_plugins import root

KFACTOR = "Kfactor_Collected_ggHZZ_2l2l_NNLO_NNPDF_NarrowWidth_13TeV.root"


def write(path, objects):
    with uproot.recreate(path) as file:
        file.update({k: line([v]) if np.isscalar(v) else v for k, v in objects.items()})
    return path


@pytest.mark.parametrize(
    ("file", "key", "shape", "limits", "index", "value", "error"),
    [
        ("scalefactors_v4", "zlo/zlo_nominal", 9, (100, 1000), 0, 1.6097148, 0.00119536),
        ("scalefactors_v4", "znlo012/znlo012_nominal", 9, (100, 1000), 0, 2.712371, 0.00715592),
        ("scalefactors_v4", "znlo012/znlo012_scale2010", 9, (100, 1000), 0, 2.5432349, 0.00623818),
        (
            "uncertainties_EWK_24bins",
            "ZJets_012j_NLO/nominal",
            24,
            (150, 1250),
            0,
            0.6500273,
            0.0132207,
        ),
        (
            "uncertainties_EWK_24bins",
            "ZJets_012j_NLO/ren_up",
            24,
            (150, 1250),
            0,
            0.6118524,
            0.0111586,
        ),
        (
            "2Dkfactor_VBF_znn",
            "kfactors_shape/kfactor_vbf",
            (14, 5),
            (0, 1100),
            (1, 1),
            0.833538,
            0.0448325,
        ),
        ("eej", "eej_pTV_K_NLO", 42, (30, 6500), 0, 1.359552, None),
    ],
)
def test_known_values(formats, file, key, shape, limits, index, value, error):
    bins = next(
        r for r in mhou.records(formats / f"root/{file}.root") if r.key == key
    ).bins.visible()
    assert bins.values.shape == np.empty(shape).shape
    assert tuple(bins.axes[0].edges[[0, -1]]) == limits
    assert bins.values[index] == pytest.approx(value, rel=1e-6)
    assert (
        (bins.errors is None) if error is None else bins.errors[index] == pytest.approx(error, 1e-5)
    )


def test_graphs_without_edges(formats):
    with pytest.raises(mhou.MhouError, match="points without bin edges"):
        mhou.open(formats / "root" / KFACTOR)
    kfactor = mhou.open(formats / "root" / KFACTOR, graph_edges="midpoints")["kfactor"]
    assert (kfactor.orders, kfactor.shape) == (("NNLO",), (462,))
    assert kfactor[hist.loc(103)].values() == kfactor.values()[10] == pytest.approx(2.3199749)
    assert len(kfactor.unlabelled()) == 4  # the scales, but neither alpha_s nor the PDF replicas


def test_scale_factors(formats):
    path = formats / "root/scalefactors_v4.root"
    z = mhou.open(path, density=True)["z012"]
    assert (z.orders, len(z.varied("LO")), len(z.varied())) == (("LO", "NLO"), 8, 8)
    assert z.sum().values() == pytest.approx(188.2805)
    assert z.values(point=(2, 1))[0] == pytest.approx(50 * 2.5432349)
    assert z.band("scale").interval()[0][0] <= z.values(point=(2, 1))[0]
    with pytest.raises(mhou.MhouError, match="whole power of alpha_s.*Pass alpha_s="):
        z.band("chbar")
    physics = {"alpha_s": 0.118, "born_power": 1}
    (given,) = mhou.open(
        path, pattern=["z{order}/*_{scale}", "z{order}012/*_{scale}"], **physics
    ).values()
    expected = mhou.Series([1.6097148, 2.712371], **physics).band().interval()[1]
    assert given.band().interval()[1][0] == pytest.approx(expected)


def test_folders_joined_by_a_mapping(formats):
    path = formats / "root/uncertainties_EWK_24bins.root"
    run = mhou.open({"LO": f"{path}:ZJets_LO", "NLO": f"{path}:ZJets_012j_NLO"})
    assert run["ZJets_012j"].orders == ("LO", "NLO")
    assert run["ZJets_012j"].values(point=(2, 1))[0] == pytest.approx(0.6118524)
    map_ = mhou.open(formats / "root/2Dkfactor_VBF_znn.root")["kfactors_shape/kfactor_vbf"]
    assert map_.band("scale").label == "5-point scale"


@pytest.mark.parametrize(
    "names",
    [
        ("LO/pt", "NLO/pt", "NLO/pt_muR2_muF1", "NLO/pt_muR0p5_muF1"),
        ("pt_lo", "pt_nlo", "pt_nlo_muRUp", "pt_nlo_muRDown"),
        ("pt/LO/nominal", "pt/NLO/nominal", "pt/NLO/ren_up", "pt/NLO/ren_down"),
        ("LO_pt", "NLO_QCD_pt", "NLO_QCD_pt_QCDscale_renUp", "NLO_QCD_pt_QCDscale_renDown"),
    ],
)
def test_common_names(tmp_path, names):
    run = mhou.open(write(tmp_path / "a.root", dict(zip(names, (1, 2, 1.8, 2.3), strict=True))))
    assert list(run) == ["pt"]
    assert run["pt"].cumulative.ravel().tolist() == [1, 2]
    assert {p: v[0] for p, v in run["pt"].varied().items()} == {(0.5, 1): 2.3, (2, 1): 1.8}


def test_combine_shapes(tmp_path):
    shapes = {"tt": 10, "tt_QCDscaleUp": 9, "tt_QCDscaleDown": 12, "tt_JESUp": 20, "tt_pdfDown": 1}
    shapes |= {"tt_CMS_scale_jUp": 30, "tt_scale_tUp": 30, "tt_jet_scale_up": 30}
    run = mhou.open(write(tmp_path / "shapes.root", shapes))
    assert list(run) == ["tt"]
    assert np.ravel(run["tt"].band("scale").interval()).tolist() == [9, 12]
    with pytest.raises(mhou.MhouError, match="does not state them"):
        run["tt"].band("chbar")


def test_electroweak_orders_and_corrections_are_no_qcd_orders(tmp_path):
    objects = {"pt_LO": 1, "pt_NLO_EW": 2, "pt_NLO_only": 3, "pt_NNPDF31_nnlo": 4}
    assert {n: p.orders for n, p in mhou.open(write(tmp_path / "a.root", objects)).items()} == {
        "pt": ("LO",)
    }


def test_a_pattern_and_three_dimensions(tmp_path):
    axes = [hist.axis.Regular(2, 0, 4)] * 3
    names = {"LO/m_t_t": 1, "LO/m_t_t_up": 2, "LO/m_t_t_mur2_muf2": 3, "NLO/m_t_t_central": 4}
    path = write(
        tmp_path / "a.root", {k: filled(axes, np.full((2, 2, 2), v)) for k, v in names.items()}
    )
    run = mhou.open(path, pattern="{order}/{observable}_{scale}", density=True, unit="pb")
    assert list(run) == ["m_t_t"]
    assert run["m_t_t"].sum().cumulative.tolist() == [64, 256]
    assert run["m_t_t"].sum().values("LO", (2, 2)) == 192
    assert run["m_t_t"].to_events(1).values()[0, 0, 0] == 32000


def test_one_file_for_each_order(tmp_path):
    write(tmp_path / "theory_LO.root", {"pt": 1})
    write(tmp_path / "theory_NLO.root", {"pt": 2})
    assert mhou.open(tmp_path)["pt"].orders == ("LO", "NLO")


@pytest.mark.parametrize(
    ("classname", "members", "options", "errors", "envelope"),
    [
        ("TGraphErrors", {"fEX": [1, 2], "fEY": [0.1, 0.2]}, {}, [[0.1, 0.2]], None),
        ("TGraphAsymmErrors", {"fEYlow": [1, 2], "fEYhigh": [3, 4]}, {}, None, None),
        (
            "TGraphAsymmErrors",
            {"fEYlow": [1, 2], "fEYhigh": [3, 4]},
            {"graph_errors": "envelope"},
            None,
            [[4, 4], [8, 10]],
        ),
    ],
)
def test_graphs_with_edges(tmp_path, monkeypatch, classname, members, options, errors, envelope):
    """uproot cannot write these classes, so an object with their members stands in."""
    sides = {} if "fEX" in members else {"fEXlow": [1, 2], "fEXhigh": [1, 2]}
    members = {"fNpoints": 2, "fX": [1, 4], "fY": [5, 6]} | sides | members

    class Graph:
        has_member, member = members.__contains__, members.__getitem__

    class File(dict):
        def classnames(self, cycle):
            return {"pt_NLO": classname}

    monkeypatch.setattr(root, "open_root", lambda path: File(pt_NLO=Graph()))
    pt = mhou.open(write(tmp_path / "a.root", {"x": 1}), **options)["pt"]
    assert (pt.axes[0].edges.tolist(), pt.values().tolist()) == ([0, 2, 6], [5, 6])
    assert (None if pt.errors is None else pt.errors.tolist()) == errors
    assert (np.array(pt.band("scale").interval()).tolist() if pt.unlabelled() else None) == envelope


def test_a_cut_off_file_is_refused(tmp_path):
    path = write(tmp_path / "a.root", {"pt_LO": 1})
    data = path.read_bytes()
    for end in (20, 300, 1500):
        path.write_bytes(data[:end])
        with pytest.raises(mhou.MhouError, match="a.root.*cut off"):
            mhou.open(path)["pt"]


def test_bands_as_root_histograms(tmp_path):
    band = simple([10, 0], [15, 2], name="p/T").band(lam=0.5)
    mhou.write(band, tmp_path / "b.root", levels=[0.68, 0.999])
    with uproot.open(tmp_path / "b.root") as file:
        assert np.array_equal(file["p_T/chbar_NLO/high99p9"].values(), band.interval(0.999)[1])
        assert file["p_T/chbar_NLO/flags"].values().tolist() == [0, mhou.Flag.LATE_START]
        (about,) = json.loads(file["mhou_hep"])["bands"]
    assert (about["observable"], about["method"], about["settings"]["lam"]) == ("p/T", "chbar", 0.5)


def test_names_that_could_mislead(tmp_path):
    objects = {"pt": 10, "pt_hi": 11, "pt_lo": 9, "tt": 5, "tt_muRUp": 4, "tt_muRDown": 6}
    objects |= {"tt_scaleUp": 3, "tt_scaleDown": 5.5, "w": 7, "w_MUR2_MUF2_PDF260000": 6}
    objects |= {"ggH": 2, "ggH_QCDscale_ren_ggHUp": 1.5, "ggH_QCDscale_fac_ggHDown": 1.8}
    run = mhou.open(write(tmp_path / "a.root", objects))
    assert run["pt"].values() == 10
    assert np.ravel(run["tt"].band("scale").interval()).tolist() == [3, 6]
    assert list(run["w"].varied()) == [(2, 2)]
    assert list(run["ggH"].varied()) == [(1, 0.5), (2, 1)]
    objects = {f"h_pt{order}": 1 for order in ("LO", "NLO", "NNLO", "N3LO")} | {"h_NLO_only": 1}
    run = mhou.open(write(tmp_path / "b.root", objects))
    assert (len(run["h_pt"].orders), run.aside) == (4, [f"{tmp_path}/b.root:h_NLO_only"])
