import numpy as np
import pytest

from mhou_hep.core import MhouError, Series, as_estimator
from mhou_hep.core.comparison import compare_methods

HIGGS = Series([5.6, 13.3, 18.37], alpha_s=0.115, born_power=2)


def test_methods_that_do_not_apply_are_left_out_with_a_reason():
    found = compare_methods(HIGGS)
    assert {"CH-bar", "geometric", "abc", "Student-t", "TNP"} <= set(found)
    assert "no scale variations" in found.skipped["scale"]
    assert not {"templates", "stewart-tackmann"} & set(found.skipped)
    percent = 100 * (HIGGS.band("chbar").interval()[1] / 18.37 - 1)
    assert found.summary().rows[0][:2] == ["CH-bar", f"-{percent:.1f} +{percent:.1f}"]


def test_a_method_that_was_asked_for_must_apply():
    with pytest.raises(MhouError, match="no scale variations"):
        compare_methods(HIGGS, ["chbar", "scale"])
    with pytest.raises(MhouError, match="empty"):
        compare_methods(HIGGS, [])


def test_one_method_with_two_sets_of_options():
    found = compare_methods(HIGGS, ["abc", as_estimator("abc", xi=1)])
    assert [band.settings["xi"] for band in found.values()] == [2, 1]
    assert list(found) == ["abc", "abc (2)"]


def test_the_next_order_is_held_against_bands_that_have_an_estimate():
    values = np.array([[1, 1, 0, 0], [1.3, 1.3, 1, 0], [1.31, 9, 1.1, 0]])
    found = compare_methods(Series(values), ["geometric"], order="NLO")
    assert found.summary().rows[0][3] == "1, 1 of 2"
    assert len(found.by_bin().rows) == 4
    assert "no estimate" in repr(compare_methods(HIGGS, "geometric", order="LO"))
