import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose

import mhou_hep as mhou
from mhou_hep.inference import Sample, shapes
from mhou_hep.plotting.shapes import plot_forecast, plot_rates, plot_regions


def test_rates_are_densities_on_one_scale():
    h = mhou.Bins.from_edges([[0, 1, 3], [0, 1, 2]], [[1, 2], [6, 8]]).to_hist()
    first, second = (ax.collections[0] for ax in plot_rates({"a$": h, "b": 2 * h}))
    assert_allclose(first.get_array().ravel(), [1, 3, 2, 4])
    assert first.get_clim() == second.get_clim() == (1, 8)
    with pytest.raises(mhou.MhouError, match="two axes"):
        plot_rates({"a": h.project(0)})


def test_contours_lie_where_a_gaussian_has_them():
    signals = [Sample([1e3, 0], factor="a"), Sample([0, 1e3], factor="b")]
    like = mhou.Poisson([1e6, 1e6], background=[1e6, 1e6], signal=signals)
    found, own = shapes.posterior(like, a=(-9, 9), b=(-9, 9)), plt.subplots()[1]
    assert plot_regions({"both": found}, levels=[1 - np.exp(-2)], ax=own) is own
    assert_allclose(np.hypot(*own.collections[-1].get_paths()[0].vertices.T), 2, 0.01)
    line = plot_regions(found.marginal("a")).lines[0]
    assert line.get_ydata().max() == pytest.approx((2 * np.pi) ** -0.5, rel=0.01)
    with pytest.raises(mhou.MhouError, match="same parameters"):
        plot_regions({"a": found, "b": found.marginal("a")})


def test_a_forecast_ends_at_twice_the_strong_evidence():
    first, second = (
        shapes.Hypothesis(mhou.Poisson([1, 1], background=b)) for b in ([8, 2], [5, 5])
    )
    ax = plot_forecast(shapes.Forecast(first, second, unit="/fb"))
    assert ax.lines[1].get_ydata()[-1] == pytest.approx(10, rel=1e-4)
    assert [line.get_ydata()[0] for line in ax.lines[2:]] == [1, 2.5, 5]
    assert ax.get_xlabel() == "sample size [/fb]"
