import gzip

import numpy as np
import pytest

import mhou_hep as mhou
from plugins.damage import survives

Z_Y = "/MC_ZINC/Z_y"


def histo(path, a=2, b=4):
    return f"""BEGIN YODA_HISTO1D_V2 {path}
Path: {path}
Title: the END of 3 jets
---
Total   	Total   	9	1	0	0	1
Underflow	Underflow	1	4	0	0	1
Overflow	Overflow	3	9	0	0	1
# xlow	 xhigh	 sumw	 sumw2	 sumwx	 sumwx2	 numEntries
0.0	1.0	{a}	0.25	0	0	1
1.0	3.0	{b}	0.04	0	0	1
END YODA_HISTO1D_V2

"""


def estimate(path, a=2, labels='"stats"', errors="-0.5 0.5"):
    blank = " ".join(["---"] * len(errors.split()))
    return f"""BEGIN YODA_ESTIMATE1D_V3 {path}
Path: {path}
---
Edges(A1): [0.0, 1.0, 3.0]
ErrorLabels: [{labels}]
# value errDn(1) errUp(1)
nan {blank}
{a} {errors}
2 {blank}
nan {blank}
END YODA_ESTIMATE1D_V3

"""


def scatter(path):
    return (
        f"BEGIN YODA_SCATTER2D {path}\n0.5 0.5 0.5 2 0.1 0.3\n2 1 1 2 0.2 0.5\nEND YODA_SCATTER2D\n"
    )


def flat(name, a=2):
    return f"# BEGIN HISTO1D {name}\n0 1 {a} 0.1 0.1\n1 3 2 0.1 0.1\n# END HISTO1D\n\n"


@pytest.fixture
def opened(tmp_path):
    def open_text(*texts, **options):
        (tmp_path / "a.yoda").write_text("".join(texts), encoding="utf-8")
        return mhou.open(tmp_path / "a.yoda", **options)

    return open_text


def sherpa(formats, version):
    return mhou.open(formats / "yoda/z_13tev_sherpa" / version, pattern="{order}.yoda.gz")


def test_known_values_of_yoda_1(formats):
    prediction = sherpa(formats, "rivet3_yoda1")[Z_Y]
    assert prediction.axes[0].edges == pytest.approx(np.linspace(-4, 4, 41), abs=1e-12)
    assert prediction.values("LO")[20] == 37.88101
    assert prediction.variances("LO")[20] == pytest.approx(2.413051)
    records = mhou.records(formats / "yoda/z_13tev_sherpa/rivet3_yoda1/LO.yoda.gz")
    (varied,) = (r.hist for r in records if (r.name, r.scale) == (Z_Y, (2, 2)))
    assert (varied[20].value, varied[20].variance) == pytest.approx((43.12581, 3.192329))


def test_known_values_of_yoda_2_are_densities(example_data):
    prediction = mhou.open(example_data / "sherpa_z", pattern="{order}.yoda.gz")[Z_Y]
    assert prediction.axes[0].edges == pytest.approx(np.linspace(-4, 4, 41), abs=1e-12)
    assert prediction.cumulative[:, 20] / 0.2 == pytest.approx([189.4050, 141.8970])
    assert prediction.errors[:, 20] / 0.2 == pytest.approx([7.766999, 46.48690])
    assert prediction.born_power == 0
    assert prediction.with_coupling(scale=91.2).band("chbar").order == "NLO"


@pytest.mark.parametrize("version", ["rivet3_yoda1", "rivet4_yoda2"])
def test_totals_and_mismatched_edges(formats, version):
    run = sherpa(formats, version)
    assert len(run) == 8
    assert (run["/_XSEC"].cumulative.ravel().tolist(), run["/_XSEC"].unit) == (
        [1666.806, 1921.641],
        "pb",
    )
    with pytest.raises(mhou.MhouError, match="NLO.yoda.gz.*different bins"):
        run["/MC_ZINC/Z_pT"]


def test_both_versions_agree_at_every_order_and_scale(formats):
    old, new = (sherpa(formats, v)[Z_Y] for v in ("rivet3_yoda1", "rivet4_yoda2"))
    assert len(new.varied()) == 6
    for layer, values in new.layers().items():
        if layer.kind == "value":
            assert values == pytest.approx(old.layers()[layer], rel=1e-5)


def test_six_spellings_of_weights(formats):
    """At LO, Drell-Yan does not depend on muR, and grows with muF."""
    total = mhou.open(formats / "yoda/weight_spellings.yoda.gz")[Z_Y].sum()
    varied = {point: value / total.values() for point, value in total.varied().items()}
    assert set(varied) == {(0.5, 0.5), (0.5, 1), (1, 0.5), (1, 2), (2, 1), (2, 2)}
    assert varied[2, 1] == varied[0.5, 1] == 1
    assert varied[0.5, 0.5] == varied[1, 0.5] < 1 < varied[1, 2] == varied[2, 2]
    assert "Left out 4 of 11 weights." in total.notes


@pytest.mark.parametrize("process", ["eej", "evj"])
def test_flat_files_give_three_orders(formats, process):
    run = mhou.open(formats / f"yoda/vjets_13tev_flat/{process}.dat", alpha_s=0.118, born_power=1)
    assert list(run) == [f"{process}_pTV", f"{process}_pTV_gammaind"]
    prediction = run[f"{process}_pTV"]
    assert (prediction.orders, prediction.unit) == (("LO", "NLO", "NNLO"), "pb")
    assert "126 K-factors" in prediction.band("chbar").notes[0]


def test_known_value_of_a_flat_file(formats):
    prediction = mhou.open(formats / "yoda/vjets_13tev_flat/eej.dat")["eej_pTV"]
    assert prediction.axes[0].edges[[0, 7, 8, 42]].tolist() == [30, 100, 110, 6500]
    assert prediction.values()[7] / 10 == pytest.approx(0.7653243)
    assert prediction.errors[-1, 7] / 10 == pytest.approx(0.004617027)


def test_rivet_2_and_its_scatters(formats):
    folder, name = formats / "yoda/vbs_rivet2", "/MC_VBSCAN_MCComparison/m_ll"
    sums = mhou.open(folder / "run_PY8_10M_mush1.yoda")[name]
    assert sums.axes[0].edges[:2].tolist() == [0, 100]
    assert (sums.values()[0], sums.variances()[0]) == pytest.approx((0.5693092, 4.980256e-06))
    path = folder / "run_PY8_10M_mush1_error_scale.yoda"
    points = mhou.open(path)[name]
    assert points.values() == pytest.approx(sums.values(), rel=1e-6)
    assert points.errors is None
    assert "graph_errors" in points.notes[0]
    low, high = mhou.open(path, graph_errors="envelope")[name].band("scale").interval()
    assert (low[0], high[0]) == pytest.approx((0.5693092 - 9.0889e-3, 0.5693092 + 6.2521e-3))


def test_two_axes_keep_their_flow_bins(formats):
    (prediction,) = mhou.open(formats / "yoda/histo2d_v3.yoda").values()
    values = prediction.values(flow=True)
    assert (values.shape, values.sum()) == ((12, 12), 19306)  # The file's "Integral".
    assert values[:4, 0].tolist() == [34, 59, 87, 115]


# YODA 2.1.4 wrote these files, with its present, its legacy and its flat writer. "h" was filled
# at -1, 0.5, 2, 2 and 7 with weight 2, "h2" at (0.5, 1), (2, 3) and (2, 7) with weights 1, 2 and 3,
# and the others were made from them. "m" has its middle bin masked.
ONE, TWO = [2, 4], [[1, 0, 0], [0, 2, 3]]
WRITTEN = {
    "yoda2_types.yoda.gz": {
        **dict.fromkeys(["h", "e", "s"], ONE),
        **dict.fromkeys(["h2", "e2", "s3"], TWO),
        **dict.fromkeys(["m", "em"], (1, 0, 1)),
        **dict.fromkeys(["d", "de"], (0, 3, 0)),
        **dict.fromkeys(["ds", "dse"], (3, 0)),
    },
    "yoda1_types.yoda.gz": {"h": ONE, "s": ONE, "h2": TWO, "s3": TWO},
}


@pytest.mark.parametrize("file", WRITTEN)
def test_what_yoda_itself_writes(test_data, file):
    with pytest.warns(mhou.MhouWarning, match=r"left out /A/p \(profiles"):
        run = mhou.open(test_data / file)
    for name, values in WRITTEN[file].items():
        assert run[f"/A/{name}"].values() == pytest.approx(np.array(values), rel=1e-6), name
    assert run["/A/h"].variances(flow=True) == pytest.approx([4, 4, 8, 4])
    assert run["/A/s"].variances() == pytest.approx([4, 8], rel=1e-6)
    if "/A/ds" in run:
        assert (list(run["/A/ds"].axes[0]), list(run["/A/de"].axes[0])) == (["a", "b c"], [1, 2, 5])


def test_the_flat_format_of_yoda_2(test_data):
    run = mhou.open(test_data / "yoda_flat.dat.gz")
    assert run["/A/h2"].values() == pytest.approx(np.array(TWO), rel=1e-6)


@pytest.mark.parametrize("make", [histo, estimate])
def test_weights(opened, make):
    weights = {"": 2, "[MUR2_MUF2]": 3, "[ muF=0.5 muR=0.5 ]": 1, "[PDF=7]": 9, "[NTrials]": 99}
    text = "".join(make(f"/A:CUT=1 2/h{suffix}", a) for suffix, a in weights.items())
    (prediction,) = opened("\ufeffA title\n", text.replace("\n", "\r\n")).values()
    assert (prediction.name, prediction.unit) == ("/A:CUT=1 2/h", "a.u.")
    assert (prediction.values().tolist(), prediction.variances()[0]) == ([2, 4], 0.25)
    assert {p: v[0] for p, v in prediction.varied().items()} == {(2, 2): 3, (0.5, 0.5): 1}


def test_shower_variations_are_no_scale_band(opened):
    run = opened(histo("/h"), histo("/h[MUR2_MUF1_SHOWER_HARD]", 3), histo("/h[AUX_1010]", 3))
    assert not run["/h"].varied()
    assert "Left out 2 weights" in run["/h"].notes[-1]


def test_every_object_has_a_suffix(opened):
    assert opened(histo("/h[MUR2_MUF2]", 3), histo("/h[Weight]", 5))["/h"].values()[0] == 5
    texts = histo("/h[MUR2_MUF2]", 3), histo("/h[1001]", 5)
    with pytest.raises(mhou.MhouError, match="a.yoda.*nominal="):
        opened(*texts)
    assert opened(*texts, nominal=1001)["/h"].values()[0] == 5


@pytest.mark.parametrize(("total", "centre"), [(100, 2), (101, 2), (110, 2.2)])
def test_the_centre_is_the_nominal_weight_unless_its_total_is_another(opened, total, centre):
    xsec = "BEGIN YODA_SCATTER1D_V2 /_XSEC{}\n{} 1 1\nEND YODA_SCATTER1D_V2\n".format
    texts = histo("/h"), histo("/h[MUR1_MUF1_PDF7]", 2.2), histo("/h[MUR2_MUF2_PDF7]", 3)
    prediction = opened(*texts, xsec("", 100), xsec("[MUR1_MUF1_PDF7]", total))["/h"]
    assert prediction.values()[0] == centre
    assert any("differs from the nominal" in note for note in prediction.notes) == (total != 100)


def test_only_predictions_are_taken_and_the_rest_is_named(opened):
    profile = histo("/RAW/A/mean").replace("HISTO", "PROFILE"), estimate("/A/mean")
    other = "BEGIN YODA_NEW_V9 /A/new\nEND YODA_NEW_V9\n"
    with pytest.warns(mhou.MhouWarning, match="/A/mean .*/REF/A/h .*/A/new "):
        run = opened(histo("/A/h"), histo("/RAW/A/h"), *profile, estimate("/REF/A/h"), other)
    assert list(run) == ["/A/h"]
    with pytest.raises(mhou.MhouError, match="no predictions, only /REF/A/h .measured data"):
        opened(estimate("/REF/A/h"))


def test_heights_that_are_no_densities(opened):
    ratio = opened(estimate("/A/r"), estimate("/RAW/A/r"))["/A/r"]
    assert (ratio.values().tolist(), ratio.unit) == ([2, 2], None)
    assert opened(estimate("/h"), per_bin=True)["/h"].values().tolist() == [2, 2]


def test_errors_of_estimates_and_scatters(opened):
    both = estimate("/h", labels='"scale", "stats"', errors="-0.3 0.4 -0.1 0.1")
    with pytest.warns(mhou.MhouWarning, match="other than statistical"):
        assert opened(both)["/h"].errors[0, 0] == 0.1
    for text, limits in [(both, [[1.7, 4], [2.4, 4]]), (scatter("/h"), [[1.9, 3.6], [2.3, 5]])]:
        band = opened(text, graph_errors="envelope")["/h"].band("scale")
        assert np.array(band.interval()) == pytest.approx(np.array(limits))


def test_a_gap_is_an_empty_bin(opened):
    with pytest.warns(mhou.MhouWarning, match="no bin from 1 to 2"):
        prediction = opened(histo("/h").replace("1.0\t3.0", "2.0\t3.0"))["/h"]
    assert prediction.values(flow=True).tolist() == [1, 2, 0, 4, 3]


RIVET = histo("/h"), histo("/RAW/_XSEC"), histo("/h[MUR2_MUF2]")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (histo("/h")[:-30], 'line 1: "/h" has no line "END'),
        (histo("/h").replace("END Y", "Y") + histo("/g"), 'line 1: "/h" has no line "END'),
        (histo("/h") + "BEG", "line 13: this line is outside"),
        (flat("a") + flat("b").replace("BEGIN", "B"), "line 7: this line is outside"),
        ("".join(RIVET), "cut off: it ends within"),
        (histo("/h") * 2, '"/h" twice'),
        (histo("/g") + estimate("/h", "x"), 'line 20: "x" is not a number'),
        (estimate("/h", "nan"), "line 8: a visible bin holds nan"),
        (histo("/h", "inf"), "not finite"),
        (histo("/h").replace("0.25", "-1"), "negative"),
        (estimate("/h").replace("0.0, ", ""), "4 rows, but its edges need 3"),
        (estimate("/h").replace("3.0]", "0.5]"), "do not increase"),
        (estimate("/h").replace("3.0]", "NaN]"), "edges"),
        (estimate("/h").replace("3.0]", "9" * 400 + "]"), "too large"),
        (scatter("/h").replace("2 1 1", "2 0 0"), "no width"),
    ],
)
def test_damage_is_named(opened, text, message):
    with pytest.raises(mhou.MhouError, match=f"a.yoda.*{message}"):
        dict(opened(text))


def test_edges_without_rows_take_no_memory(opened):
    edges = "".join(f"Edges(A{i}): {list(range(3000))}\n" for i in (1, 2, 3))
    with pytest.raises(mhou.MhouError, match="more rows than the file has"):
        opened(f"BEGIN YODA_ESTIMATE3D_V3 /h\n{edges}1\nEND YODA_ESTIMATE3D_V3\n")["/h"]


def test_a_cut_archive(tmp_path):
    (tmp_path / "a.yoda.gz").write_bytes(gzip.compress(histo("/h").encode())[:-12])
    with pytest.raises(mhou.MhouError, match="a.yoda.gz: it cannot be read"):
        mhou.open(tmp_path / "a.yoda.gz")


def test_only_the_numbers_asked_for_are_read(opened):
    run = opened(histo("/h"), histo("/h[PDF=1]", "x"), histo("/g", "x"))
    assert "/g" in repr(run)
    assert run["/h"].values()[0] == 2


@pytest.mark.filterwarnings("ignore::mhou_hep.MhouWarning")
@pytest.mark.parametrize(
    "text",
    [
        histo("/h") + histo("/h[MUR2_MUF2]", 3) + scatter("/s"),
        estimate("/h") + estimate("/h[MUR2_MUF2]", 3),
        "# BEGIN DATA\nUnit=pb/GeV\n# END DATA\n" + flat("a_LO") + flat("a_NLO", 3),
        None,
    ],
    ids=["yoda1", "yoda2", "flat", "all types"],
)
def test_mutations(tmp_path, test_data, text):
    if text is None:
        text = gzip.decompress((test_data / "yoda2_types.yoda.gz").read_bytes()).decode()
        text = text.replace("/A/pe", "/TMP/pe")
    survives(tmp_path / "a.yoda", text, seed=12)


def test_a_filtered_file_may_keep_only_the_nominal_total(opened):
    total = "BEGIN YODA_SCATTER1D /_XSEC\n6 0.1 0.1\nEND YODA_SCATTER1D\n"
    varied = [histo("/A/x[MUR2_MUF2]", 1.5), histo("/A/x[MUR0.5_MUF0.5]", 2.5)]
    low, high = opened(histo("/A/x"), total, *varied)["/A/x"].band("scale").interval()
    assert (low[0], high[0]) == (1.5, 2.5)
