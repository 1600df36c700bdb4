import numpy as np
import pytest

import mhou_hep as mhou
from plugins.damage import survives

HEADER = "##& xmin & xmax & central value & dy"
SMALL = f"""{HEADER} & delta_mu_min @aux & delta_mu_max @aux & muR=1.00 muF=1.00 \
& muR=2.00 muF=2.00 & muR=0.50 muF=0.50 & PDF= 244601

<histogram> 2 "|y|  cut |X_AXIS@LIN |TYPE@NLO|#1"
  0.0 1.0 12.0 0.5 11.0 14.0 12.0 11.0 14.0 99.0
  1.0 3.0 0.6D+01 0.2 5.0 8.0 6.0 5.0 8.0 99.0
<\\histogram>

<histogram> 2 "|y|  cut |X_AXIS@LIN |TYPE@LO|#1"
  0.0 1.0 10.0 0.1 8.0 13.0 10.0 8.0 13.0 99.0
  1.0 3.0 4.0 0.1 3.0 5.0 4.0 3.0 5.0 99.0
<\\histogram>

<histogram> 2 "|y|  cut LO|#1/NLO|#1 |X_AXIS@LIN |TYPE@AUX"
  0.0 1.0 NaN 0 0 0 0 0 0 0
  1.0 3.0 1.5 0 0 0 0 0 0 0
<\\histogram>
"""


@pytest.fixture
def opened(tmp_path):
    def open_text(text, name="a.HwU", **options):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text, encoding="utf-8")
        return mhou.open(tmp_path / name, **options)

    return open_text


def block(title, value=1):
    return f'<histogram> 1 "{title}"\n0 1 {value} 0.1\n<\\histogram>\n'


@pytest.fixture(scope="module")
def ttbar(formats):
    return mhou.open(formats / "hwu/ttbar_13tev", pattern="run_{order}/MADatNLO.HwU")


# The numbers as MadGraph printed them: central, dy, delta_mu_min, delta_mu_max.
@pytest.mark.parametrize(
    ("file", "name", "order", "binning", "i", "numbers"),
    [
        (
            "ttbar_13tev/run_LO",
            "y_t",
            None,
            (80, -4, 4),
            40,
            (14.380199, 0.43954586, 11.207294, 18.590794),
        ),
        (
            "ttbar_13tev/run_NLO",
            "y_t",
            None,
            (80, -4, 4),
            40,
            (19.519689, 1.0993235, 17.308555, 21.293245),
        ),
        (
            "w_lnu_mg5_v2",
            "lep pt",
            "NLO",
            (20, 0, 200),
            3,
            (3283.094, 470.66605, 3107.151, 3440.345),
        ),
        (
            "w_lnu_mg5_v2",
            "lep pt",
            "LO",
            (20, 0, 200),
            3,
            (3904.574, 16.689495, 3249.624, 4520.365),
        ),
        (
            "wplus_13tev_two_scales",
            "V y",
            "NLO",
            (78, -9, 9),
            39,
            (2816.3912, 86.668394, 2549.6577, 2934.2185),
        ),
    ],
)
def test_known_values(formats, file, name, order, binning, i, numbers):
    prediction = mhou.open(formats / "hwu" / file)[name]
    (axis,) = prediction.axes
    assert (axis.size, axis.edges[0], axis.edges[-1], prediction.unit) == (*binning, "pb")
    low, high = prediction.band("scale", points=9, order=order).interval()
    found = prediction.values(order), prediction.variances(order) ** 0.5, low, high
    assert [array[i] for array in found] == pytest.approx(numbers, rel=1e-8)


def test_totals_are_those_of_madgraphs_summary(ttbar):
    assert ttbar["y_t"].sum().cumulative == pytest.approx([456.917, 679.287], rel=2e-6)
    assert ttbar["tt pt"].values()[0] == pytest.approx(-995, abs=0.5)
    assert len(ttbar) == 40
    assert {"t pt zoomout", "tt log[pt] cuts"} <= set(ttbar)


def test_the_running_coupling_is_measured(ttbar):
    """The scale is half the sum of transverse masses, so the coupling falls with the mass."""
    prediction = ttbar["tt inv m"]
    alpha_s = prediction.alpha_s[prediction.values("LO") > 0]
    assert prediction.born_power == 2
    assert (alpha_s[0], alpha_s.min()) == pytest.approx((0.108, 0.100), abs=1e-3)
    assert np.isfinite(prediction.band("chbar").interval(0.68)).all()


def test_derived_ratios_are_left_out(formats):
    old = mhou.open(formats / "hwu/w_lnu_mg5_v2")
    assert len(old) == 8
    assert not any("K-factor" in name for name in old)
    assert old["cphi[l,vl]"].orders == ("LO", "NLO")


def test_old_labels_are_read_and_not_assumed(formats):
    """muF varies fastest there. The numbers are the first row of the file."""
    prediction = mhou.open(formats / "hwu/w_lnu_mg5_v2")["cphi[l,vl]"]
    assert prediction.values("NLO", (1, 2))[0] == 7.5220670e04
    assert prediction.values("NLO", (2, 1))[0] == 5.6135490e04


def test_dynamic_scales(example_data):
    """The total and the envelopes are those of MadGraph's summary.txt."""
    total = mhou.open(example_data / "madgraph_w")["V y"].sum().values()
    assert total == pytest.approx(9.987e4, abs=5)
    for choice, down, up in [(None, -9.4, 5.2), (2, -6.2, 2.7)]:
        run = mhou.open(example_data / "madgraph_w", dynamic_scale=choice)
        assert list(run) == ["V pt", "V log pt", "V y", "V eta", "mV"]
        band = run["V y"].sum().band("scale", points=9)
        assert 100 * (band.interval() / band.central - 1) == pytest.approx([down, up], abs=0.15)
    assert run["V pt"].values()[0] == -2.1646564e04  # delta_mu_cen 2
    with pytest.raises(mhou.MhouError, match="MADatNLO.*3, 2"):
        mhou.open(example_data / "madgraph_w", dynamic_scale=1)


def test_one_channel_says_what_it_is(formats):
    prediction = mhou.open(formats / "hwu/wplus_13tev_two_scales/one_channel_raw.HwU")["V pt"]
    assert prediction.values("NLO")[0] == -0.1466214e05
    assert "not a full prediction" in prediction.notes[0]


def test_channels_in_a_process_folder_are_passed_over(opened, tmp_path):
    opened(SMALL, "Events/run_01/MADatNLO.HwU")
    raw = f"{HEADER}\n\n" + block(" V |T@NLO ").replace("> 1", "> 0001")
    with pytest.raises(mhou.MhouError, match="one integration channel"):
        opened(raw, "SubProcesses/P0_udx_wp/all_G1/MADatNLO.HwU")
    assert list(mhou.open(tmp_path)) == ["|y| cut"]


@pytest.mark.parametrize(
    "text", [SMALL, "\ufeff" + SMALL.replace("\n", "\r\n"), "My run\n" + SMALL]
)
def test_a_small_file(opened, text):
    (prediction,) = opened(text).values()
    assert prediction.name == "|y| cut"
    assert prediction.cumulative.tolist() == [[10, 4], [12, 6]]
    assert {p: v.tolist() for p, v in prediction.varied().items()} == {
        (2, 2): [11, 5],
        (0.5, 0.5): [14, 8],
    }


def test_an_envelope_without_points(opened):
    text = f"{HEADER} & delta_mu_min @aux & delta_mu_max @aux\n" + block("a", "5 0.1 4 7 #")
    assert np.ravel(opened(text)["a"].band("scale").interval()).tolist() == [4, 7]


def test_titles_that_repeat_or_have_other_tags_stay_apart(opened):
    titles = ["a", "a", "a |TYPE@#2", "b |T@LO2", "c |JETSAMPLE@1"]
    run = opened(f"{HEADER}\n" + "".join(block(title, i) for i, title in enumerate(titles)))
    assert sorted(float(p.values()[0]) for p in run.values()) == [0, 1, 2, 3, 4]
    assert run["b LO2"].orders == ("unstated",)


def test_a_born_run_that_books_both_orders_is_lo(opened):
    run = opened(f"{HEADER}\n" + block("a |T@NLO") + block("a |T@LO"))
    assert run["a"].orders == ("LO",)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (SMALL[: SMALL.index("0.6D")], "line 3: a histogram has no"),
        (SMALL[: SMALL.rindex("<histogram>") + 5], "line 13: a histogram must open"),
        (SMALL.replace("<\\histogram>", "", 1), "line 3: a histogram has no"),
        (SMALL.replace("> 2", "> 3", 1), "announces 3 rows, but has 2"),
        (SMALL.replace("12.0 0.5", "NaN 0.5"), 'line 4: "NaN" is not finite'),
        (SMALL.replace(" & PDF= 244601", ""), "10 numbers stand where 9"),
        (SMALL.replace("central value", "value"), "the header must start"),
        (SMALL.partition("<")[0], "no histograms"),
    ],
)
def test_damage_is_named(opened, text, message):
    with pytest.raises(mhou.MhouError, match=f"a.HwU.*{message}"):
        dict(opened(text))


def test_listing_reads_no_numbers(opened):
    assert "LO (3 points), NLO (3 points)" in repr(opened(SMALL.replace("12.0", "what")))


def test_mutations(tmp_path):
    survives(tmp_path / "a.HwU", SMALL, seed=11)
