import copy
import pickle

import boost_histogram as bh
import hist
import numpy as np
import pytest
import uproot

import mhou_hep as mhou
from makers import PHYSICS, filled, line, random_axes, random_hists, simple

OPERATIONS = [
    (1, np.s_[2:5]),
    (1, np.s_[::2j]),
    (1, np.s_[1:6:2j]),
    (1, np.s_[: hist.loc(1.2)]),
    (2, np.s_[1:4, ::3j]),
    (2, np.s_[::sum, 1:]),
    (2, np.s_[2:5:sum, :]),
    (2, np.s_[..., 3]),
    (2, {"y": np.s_[::2j], 0: np.s_[:4]}),
    (3, np.s_[::2j, ::sum, 1:5]),
    (3, ("z", "x")),
    (3, ("y",)),
    (4, ("w", "x", "z")),
]


def apply(h, operation):
    projects = isinstance(operation, tuple) and isinstance(operation[0], str)
    return h.project(*operation) if projects else h[operation]


def assert_same_bands(first, second):
    for method, level in (("chbar", 0.95), ("scale", None)):
        bands = [prediction.band(method) for prediction in (first, second)]
        for mine, theirs in zip(*(band.to_hists(level) for band in bands), strict=True):
            assert mine.values(flow=True) == pytest.approx(theirs.values(flow=True), abs=1e-12)
        assert np.array_equal(bands[0].flags, bands[1].flags)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("ndim", "operation"), OPERATIONS)
def test_rebinning_commutes_with_estimating(seed, ndim, operation):
    rng = np.random.default_rng(seed)
    hists = random_hists(rng, random_axes(rng, ndim))
    after = apply(mhou.Prediction(hists, **PHYSICS), operation)
    before = mhou.Prediction({key: apply(h, operation) for key, h in hists.items()}, **PHYSICS)
    assert after.axes == before.axes
    assert after.variances(flow=True) == pytest.approx(before.variances(flow=True))
    assert_same_bands(after, before)


@pytest.mark.parametrize("factor", [3.5, -2, 1e-9])
def test_scaling_commutes_with_bands(factor):
    rng = np.random.default_rng(4)
    prediction = mhou.Prediction(random_hists(rng, random_axes(rng, 2)), **PHYSICS)
    for method in ("chbar", "ch", "scale"):
        expected = np.sort(factor * np.array(prediction.band(method).interval()), axis=0)
        assert np.array((factor * prediction).band(method).interval()) == pytest.approx(expected)
    assert (prediction / factor).variances() == pytest.approx(prediction.variances() / factor**2)


def test_factors_for_the_visible_bins_leave_no_unscaled_flow():
    prediction = mhou.Prediction({"LO": filled(line([0, 0]).axes, [5, 1, 2, 7])}, **PHYSICS)
    assert (np.array([2, 3]) * prediction).values(flow=True).tolist() == [2, 6]


def test_rebinning_to_edges():
    prediction = mhou.Prediction({"LO": filled(line([0] * 5).axes, [9, 1, 2, 3, 4, 5, 8])})
    assert prediction.rebin([1, 2, 4]).values(flow=True).tolist() == [10, 2, 7, 13]
    assert prediction.rebin(2).values(flow=True).tolist() == [9, 3, 7, 13]
    with pytest.raises(mhou.MhouError, match="2.4 is not an edge.*nearest is 2"):
        prediction.rebin([0, 2.4])


def test_sums_and_cumulative_sums():
    axes = line([0] * 3).axes
    prediction = mhou.Prediction({"LO": filled(axes, [9, 1, 2, 3, 8], [1, 4, 4, 4, 1])}, **PHYSICS)
    assert (prediction.sum().values(), prediction.sum(flow=True).values()) == (6, 23)
    assert prediction.cumsum().values().tolist() == [10, 12, 15]
    assert prediction.cumsum(flow=False).values().tolist() == [1, 3, 6]
    assert prediction.cumsum(reverse=True).values().tolist() == [14, 13, 11]
    assert prediction.cumsum().variances() == pytest.approx([5, 9, 13])


def test_the_envelope_is_taken_after_the_sum():
    hists = {"LO": line([10, 10]), ("LO", 2, 2): line([9, 11]), ("LO", 0.5, 0.5): line([12, 9])}
    assert mhou.Prediction(hists).sum().band("scale").interval() == (20, 21)


def test_a_rebinned_envelope_is_conservative_and_says_so():
    hists = {"LO": line([10, 10]), ("LO", "min"): line([9, 9]), ("LO", "max"): line([12, 11])}
    prediction = mhou.Prediction(hists)
    assert not prediction[1:].band("scale").notes
    band = prediction[::2j].band("scale")
    assert np.ravel(band.interval()).tolist() == [18, 23]
    assert "conservative" in repr(band)
    assert np.ravel((-1 * prediction)[:1].band("scale").interval()).tolist() == [-12, -9]


def test_merged_bins_take_the_weighted_mean_coupling():
    prediction = simple([9, 9, 0, 0], [1, -3, 0, 0], alpha_s=[0.10, 0.14, 0.10, 0.12])
    assert prediction[::2j].alpha_s == pytest.approx([0.13, 0.11])


def test_a_scale_can_be_a_function_of_the_bin_centres():
    prediction = simple([1, 1], alpha_s=None, scale=lambda x: 250 * x)
    assert prediction.alpha_s == pytest.approx(mhou.running_coupling([125, 375]))


def test_flow_bins_get_their_own_band():
    axes = line([0]).axes
    hists = {"LO": filled(axes, [0, 1, 10]), "NLO": filled(axes, [0, 2, 20])}
    central, low, high = mhou.Prediction(hists, **PHYSICS).band().to_hists(0.68)
    assert type(central) is hist.Hist
    assert high[hist.overflow] == pytest.approx(10 * high[0])
    assert low[hist.underflow] == 0


def test_flow_that_one_order_lacks_is_not_taken_for_zero():
    hists = {"LO": line([1, 2], flow=False), "NLO": filled(line([0, 0]).axes, [5, 2, 3, 5])}
    assert mhou.Prediction(hists).values(flow=True).tolist() == [2, 3]


def test_categories_that_are_sliced_away_stay_away():
    axis = hist.axis.StrCategory(["a", "b", "c"], name="channel")
    prediction = mhou.Prediction({"LO": filled([axis], [1, 2, 4])})
    assert prediction[1:].sum(flow=True).values() == 6
    assert prediction["c"].values() == 4


def test_to_mappings_and_category_axes_and_back():
    rng = np.random.default_rng(2)
    hists = random_hists(rng, random_axes(rng, 2))
    del hists["NNLO", 2, 1]
    prediction = mhou.Prediction(hists, **PHYSICS)
    assert prediction.to_hists().keys() == hists.keys()
    assert (prediction.to_hists()["NLO", 2, 1] + hists["LO"]).sum().value != 0  # same axes
    assert mhou.Prediction(prediction.to_hists(), **PHYSICS) == prediction
    assert mhou.Prediction(prediction.to_hist(), **PHYSICS) == prediction
    assert pickle.loads(pickle.dumps(prediction)) == copy.deepcopy(prediction) == prediction
    assert prediction != 2 * prediction


def test_an_analysis_histogram_with_other_systematics():
    labels = ["nominal", "muRUp", "muRDown", "JESUp", "muFUp"]
    h = hist.Hist.new.Reg(1, 0, 1, name="x").StrCat(labels, name="systematic").Weight()
    h.fill(x=0.5, systematic=labels[:4], weight=[10, 9, 12, 50])
    prediction = mhou.Prediction.from_hist(h, order="NLO")
    assert np.ravel(prediction.band("scale").interval()).tolist() == [9, 12]  # muFUp was not filled
    assert "JESUp" in prediction.notes[0]
    h.fill(x=0.5, systematic="muFDwon")
    with pytest.raises(mhou.MhouError, match="overflow .* is filled"):
        mhou.Prediction.from_hist(h, order="NLO")


def test_any_uhi_histogram(tmp_path):
    class Plain:
        kind = "COUNT"
        axes = (bh.axis.Variable([0, 1, 3]),)

        def values(self):
            return np.array([1.0, 2.0])

        def variances(self):
            return None

    with uproot.recreate(tmp_path / "h.root") as file:
        file["h"] = filled([hist.axis.Variable([0, 1, 3])], [3.5, 4], [0.25, 1])
        boost = bh.Histogram(bh.axis.Variable([0, 1, 3])).fill([0.5, 2, 2])
        prediction = mhou.Prediction({"LO": Plain(), "NLO": boost, "NNLO": file["h"]})
        file["ours"] = prediction
        assert file["ours"].values().tolist() == [3.5, 4]
    assert prediction.cumulative.tolist() == [[1, 2], [1, 2], [3.5, 4]]
    assert prediction.errors.tolist() == [[0, 0], [0, 0], [0.5, 1]]


def test_densities_become_contents():
    h = filled([hist.axis.Variable([0, 1, 3])], [5, 5])
    assert mhou.Prediction({"LO": h}, density=True).values().tolist() == [5, 10]


def test_units():
    assert simple([2], unit="pb").to_events(luminosity=3).values() == 6000
    assert simple([2], unit="fb").to_events(luminosity=3).unit == "events"
    assert simple([2], unit="PB").to_unit("fb").values() == 2000
    with pytest.raises(mhou.MhouError, match='State it .* unit="pb"'):
        simple([2]).to_events(3)
    with pytest.raises(mhou.MhouError, match="This is a yield"):
        simple([2], unit="fb").to_events(3).to_events(3)


@pytest.mark.parametrize(
    ("hists", "message"),
    [
        ({}, "no histograms"),
        ({"LO": [1, 2]}, "LO: A list is not a histogram"),
        ({"LO": line([1, 2]), "NLO": line([1, 2, 3])}, "NLO and LO .* 3 bins .* against 2 bins"),
        ({"LO": line([1]), ("NLO", 2, 1): line([1])}, "no central value"),
        ({"LO": line([1]), ("lo", 1, 1): line([1])}, "Two keys"),
        ({"LO": line([1]), ("LO", "max"): line([1])}, "only the"),
        ({"LO": line([np.nan])}, "LO: the content is nan"),
        ({"LO": hist.Hist.new.Reg(1, 0, 1).Mean()}, "profile"),
        (line([1]), "no category axis"),
    ],
)
def test_bad_input_is_refused(hists, message):
    with pytest.raises(mhou.MhouError, match=message):
        mhou.Prediction(hists)


def test_representations():
    prediction = simple([10, 0], [15, 2], name="<b>pt</b>", unit="fb")
    assert repr(prediction.band()).splitlines() == [
        "<b>pt</b> [fb]: CH-bar band at NLO",
        "  alpha_s = 0.1180, Born power 2 (given)",
        "  bin     NLO  CH-bar 68%  CH-bar 95%  flags",
        "  [0, 1)   15     +-3.011     +-7.617",
        "  [1, 2)    2     +-1.844      +-11.8  late start",
        "  CH-bar flags: late start in 1 of 2 bins",
    ]
    for thing in (prediction, prediction.band()):
        assert "&lt;b&gt;pt" in thing._repr_html_()
        assert "<b>" not in thing._repr_html_()
    assert "and 970 more bins" in repr(simple(np.ones(1000)))


def test_jet_bins_refuse_a_filled_overflow():
    hists = {"LO": [0, 5, 3, 1], ("LO", 2, 2): [0, 5, 2, 1], ("LO", 0.5, 0.5): [0, 4, 4, 2]}
    prediction = mhou.Prediction({key: filled(line([0, 0]).axes, v) for key, v in hists.items()})
    with pytest.raises(mhou.MhouError, match="overflow is filled"):
        prediction.band("stewart-tackmann")


@pytest.mark.parametrize("index", [np.array([True, False]), np.array([0, 1]), [0, 1], 7, (0, 0)])
def test_indices_that_mean_nothing_are_refused(index):
    with pytest.raises(mhou.MhouError):
        simple([1, 2])[index]


def test_unfilled_orders_and_channels_are_not_zeros():
    h = hist.Hist(
        hist.axis.StrCategory(["LO", "NLO", "NNLO"], name="order"),
        hist.axis.StrCategory(["nominal", "muRUp"], name="variation"),
        hist.axis.StrCategory(["ee", "mm"], name="channel"),
    )
    h.fill(["LO", "NLO"], "nominal", "mm")
    assert mhou.Prediction(h).orders == ("LO", "NLO")
    h.fill("NLO", ["nominal", "muRUp"], "ee")
    with pytest.raises(mhou.MhouError, match='not filled for "mm"'):
        mhou.Prediction(h)


def test_a_logarithmic_axis(tmp_path):
    h = filled([hist.axis.Regular(2, 1, 100, transform=hist.axis.transform.log)], [1, 2])
    prediction = mhou.Prediction({"LO": h}, **PHYSICS)
    assert (prediction * [2, 3]).cumsum().values().tolist() == [2, 8]
    assert (prediction / prediction).axes[0].edges == pytest.approx([1, 10, 100])
    assert mhou.attach(h, prediction)[::2j].band().central == 3
    mhou.write(prediction.band(), tmp_path / "b.root")


def test_large_histograms_rebin_as_in_hist():
    axes = [hist.axis.Regular(size, 0, size) for size in (12, 40, 200)]
    h = filled(axes, np.random.default_rng(3).random((14, 42, 202)))
    prediction = mhou.Prediction({"LO": h})
    for index in np.s_[::2j, :, :], np.s_[2:11:3j, 4::5j, ::7j], np.s_[:, ::40j, ::sum]:
        assert np.allclose(prediction[index].values(flow=True), h[index].values(flow=True))
    uneven = prediction.rebin([1, 2, 5, 8, 12]).values(flow=True)
    assert np.allclose(uneven[:-1], np.add.reduceat(h.values(flow=True)[:-1], [0, 2, 3, 6, 9]))
