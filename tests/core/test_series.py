import pickle

import numpy as np
import pytest

import mhou_hep as mhou
from mhou_hep.core import parse_order

HIGGS = {"alpha_s": 0.115, "born_power": 2}


def test_coefficients_give_the_papers_central_values():
    series = mhou.Series.from_coefficients([424, 5072, 29097], alpha_s=0.11492, born_power=2)
    assert series.cumulative == pytest.approx([5.6, 13.3, 18.37], abs=0.006)  # arXiv:1409.5036


def test_a_series_owns_its_numbers_and_cannot_be_changed():
    values = np.array([[1.0, 2.0], [1.5, 2.5]])
    series = mhou.Series(values, **HIGGS)
    values[:] = 0
    assert series.values().tolist() == [1.5, 2.5]
    with pytest.raises(ValueError, match="read-only"):
        series.values()[0] = 7
    with pytest.raises(AttributeError):
        series.hadronic = False


def test_orders_can_have_different_points():
    series = mhou.Series([1, 2], scales={(2, 1): [None, 1.9], (0.5, 0.5): [1.2, 2.2]})
    assert list(series.varied("LO")) == [(0.5, 0.5)]
    assert series.values("nlo", (2, 1)) == 1.9
    with pytest.raises(mhou.MhouError, match=r"LO lacks .*\(2, 1\).* has \(1, 1\), \(0.5, 0.5\)"):
        series.values("LO", (2, 1))


@pytest.mark.parametrize(
    ("text", "order"),
    [("lo", "LO"), ("N2LO", "NNLO"), ("nnnnlo", "N4LO"), ("resnlo", "resNLO"), ("n3ll", "N3LL")],
)
def test_order_spellings(text, order):
    assert parse_order(text) == order


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"values": [1, np.nan]}, r"nan at index \[1\]"),
        ({"values": [[1, 2], [3, np.inf]]}, r"inf at index \[1, 1\]"),
        ({"values": [[1, 2], [3]]}, "one shape"),
        ({"values": 3}, "first axis must be the order"),
        ({"values": np.ones((50, 3))}, "first axis must be the order"),
        ({"values": [1, 2], "errors": [1]}, "shape"),
        ({"values": [1, 2], "errors": [1, -1]}, "negative"),
        ({"values": [1, 2], "alpha_s": 91.2}, "pass scale="),
        ({"values": [1, 2], "alpha_s": [0.1, 0.2]}, "one for each"),
        ({"values": [1, 2], "alpha_s": 0.1, "scale": 91}, "not both"),
        ({"values": [1, 2], "born_power": 1.5}, "whole number"),
        ({"values": [1, 2], "scales": {(2, 1): [1]}}, "None for an order"),
        ({"values": [1, 2], "scales": {(0, 1): [1, 2]}}, "positive factors"),
        ({"values": [1, 2], "scales": {(1, 1): [1, 3]}}, "differs from the central"),
        ({"values": [1, 2], "envelope": ([2, 3], [0, 1])}, "not distances"),
        ({"values": [1, 2], "orders": ["NLO", "LO"]}, "lowest first"),
        ({"values": [1, 2], "orders": ["LO", "best"]}, "not an order"),
    ],
)
def test_bad_input_is_refused(arguments, message):
    with pytest.raises(mhou.MhouError, match=message):
        mhou.Series(**arguments)


def test_unknown_methods_and_options_list_the_known_ones():
    series = mhou.Series([1, 2], **HIGGS)
    with pytest.raises(mhou.MhouError, match="one of: chbar, ch, scale"):
        series.band("cbhar")
    with pytest.raises(mhou.MhouError, match="no option lambda_. Its options are: lam"):
        series.band("chbar", lambda_=1)
    with pytest.raises(mhou.MhouError, match="no NNLO. The orders are LO, NLO"):
        series.band(order="NNLO")


def test_series_and_bands_pickle():
    series = mhou.Series([[1, 0], [2, 1]], errors=[[0.1, 0], [0.1, 2]], **HIGGS)
    band = pickle.loads(pickle.dumps(series.band()))
    assert band.series == series
    assert np.array_equal(band.interval(0.9), series.band().interval(0.9))
    assert np.array_equal(band.flags, series.band().flags)
