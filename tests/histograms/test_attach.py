import copy
import pickle

import hist
import numpy as np
import pytest

import mhou_hep as mhou
from makers import PHYSICS, filled, line, simple

PREDICTION = simple([4, 3, 2, 1], [6, 5, 3, 2], [7, 6, 4, 2.2], unit="fb")


def relative(band):
    return band.interval(0.68)[1] / band.central


def test_the_relative_band_of_the_order_is_carried_over():
    sample = line([100, 90, 10, 3])
    attached = mhou.attach(sample, PREDICTION, order="NLO")
    assert isinstance(attached, hist.Hist)
    assert attached.band().central == pytest.approx(sample.values())
    assert relative(attached.band()) == pytest.approx(relative(PREDICTION.band(order="NLO")))
    assert attached.band().unit is None


def test_the_order_is_found_only_if_the_histogram_is_proportional():
    assert mhou.attach(line([8, 6, 4, 2]), PREDICTION).band().order == "LO"
    with pytest.raises(mhou.MhouError, match="none of the orders"):
        mhou.attach(line([8, 6, 4, 2.1]), PREDICTION)
    with pytest.raises(mhou.MhouError, match="several of the orders"):
        mhou.attach(line([5]), simple([1], [2]))


@pytest.mark.parametrize(
    "operation",
    [
        lambda h: h[1:3],
        lambda h: h[::2j],
        lambda h: h[{"x": np.s_[1::3j]}],
        lambda h: h.project("x"),
        lambda h: 2.5 * h,
        lambda h: h / 4,
        lambda h: h + h * 2,
        lambda h: sum([h, h]),
        copy.copy,
        copy.deepcopy,
        lambda h: pickle.loads(pickle.dumps(h)),
    ],
)
def test_operations_carry_the_orders_along(operation):
    attached = mhou.attach(line([7, 6, 4, 2.2]), PREDICTION)
    expected = operation(PREDICTION).band().interval(0.9)
    assert np.array(operation(attached).band().interval(0.9)) == pytest.approx(np.array(expected))


def test_in_place_operations_and_projections():
    axes = [hist.axis.Regular(2, 0, 1, name=name) for name in "xy"]
    rng = np.random.default_rng(0)
    hists = {order: filled(axes, rng.uniform(1, 2, (4, 4))) for order in ("LO", "NLO")}
    prediction = mhou.Prediction(hists, **PHYSICS)
    attached = mhou.attach(hists["NLO"], prediction)
    attached *= 3
    attached += attached
    attached /= 2
    expected = (3 * prediction).project("y").band().interval()[1]
    assert attached.project("y").band().interval()[1] == pytest.approx(expected)
    assert np.array_equal(hists["NLO"].values(), prediction.values())  # the user's is untouched


@pytest.mark.parametrize(
    "change",
    [
        lambda h: h.fill([0.5]),
        lambda h: h.fill([99]),
        lambda h: h.__setitem__(0, 1),
        lambda h: h.view().__imul__(2),
        lambda h: h.reset(),
    ],
)
def test_any_other_change_is_noticed(change):
    attached = mhou.attach(line([7, 6, 4, 2.2]), PREDICTION)
    change(attached)
    for stale in (attached, 2 * attached, attached[::2j]):
        with pytest.raises(mhou.MhouError, match=r"attach\(\) again"):
            stale.band()


def test_an_attached_plus_a_plain_histogram_is_plain():
    attached, plain = mhou.attach(line([7, 6, 4, 2.2]), PREDICTION), line([1, 1, 1, 1])
    for total in (attached + plain, plain + attached):
        assert type(total) is hist.Hist
        assert total.values().tolist() == [8, 7, 5, 3.2]


@pytest.mark.parametrize("bad", [0, -1])
def test_a_filled_bin_without_a_prediction_has_no_band(bad):
    attached = mhou.attach(line([5, 5]), simple([1, bad], [2, bad]), order="NLO")
    assert attached.missing.tolist() == [False, False, True, False]
    for h in (attached, attached[::2j]):
        with pytest.raises(mhou.MhouError, match="no band for 1 of the bins"):
            h.band()
    assert attached[:1].band().central == 5


def test_a_negative_bin_of_the_order_itself_keeps_its_band():
    prediction = simple([1, -1], [2, -3])
    attached = mhou.attach(line([2, -3]), prediction)
    assert np.array_equal(attached.band().interval(), prediction.band().interval())


def test_unknown_flow_bins_refuse_a_sum_that_includes_them():
    axes = [hist.axis.Regular(2, 0, 1, name=name) for name in "xy"]
    bare = [hist.axis.Regular(2, 0, 1, name=name, flow=False) for name in "xy"]
    prediction = mhou.Prediction({"LO": filled(bare, np.ones((2, 2)))}, **PHYSICS)
    attached = mhou.attach(filled(axes, np.ones((4, 4))), prediction)
    assert attached.band().to_hists()[0].values(flow=True).shape == (2, 2)
    assert attached[:, 0:len:sum].band().central.tolist() == [2, 2]
    with pytest.raises(mhou.MhouError, match="no band for 2 of the bins"):
        attached.project("x").band()


def test_bins_must_agree():
    with pytest.raises(mhou.MhouError, match="2 bins from 0 to 2 against 4 bins"):
        mhou.attach(line([1, 2]), PREDICTION, order="LO")


def test_results_share_no_memory_with_the_attached_histogram():
    attached = mhou.attach(line([3, 4]), simple([1, 2], [2, 3]), order="NLO")
    for result in attached[:], attached.project(0), attached * 1, attached.plain():
        assert not np.shares_memory(result.view(flow=True), attached.view(flow=True))


@pytest.mark.parametrize(
    ("kind", "labels"), [(hist.axis.StrCategory, "abc"), (hist.axis.IntCategory, (2, 0, 1))]
)
def test_categories_are_matched_by_label(kind, labels):
    a, b, c = labels
    axis = kind([a, b, c])
    orders = {"LO": filled([axis], [1, 1, 1]), "NLO": filled([axis], [2, 4, 5])}
    prediction = mhou.Prediction(orders, **PHYSICS)
    sample = mhou.attach(filled([kind([c, a])], [10, 10]), prediction, order="NLO")
    assert sample.prediction.values("LO") == pytest.approx([2, 5])
    with pytest.raises(mhou.MhouError, match=f"lacks the category {b!r}"):
        mhou.attach(filled([axis], [1, 1, 1]), sample.prediction, order="NLO")
