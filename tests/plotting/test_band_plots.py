import hist
import matplotlib.pyplot as plt
import numpy as np
import pytest

import mhou_hep as mhou
from makers import PHYSICS, filled, random_axes, random_hists, simple
from mhou_hep import plotting


def heights(collection):
    return np.unique(collection.get_paths()[0].vertices[:, 1])


def test_the_drawn_band_is_the_band_on_the_users_axes(example_data):
    pt = mhou.open(example_data / "mcfm_higgs")["pt34"]
    bands, ax = [pt.band(), pt.band("scale")], plt.subplots()[1]
    assert plotting.plot_bands(bands, ax=ax) is ax
    drawn = {c.get_label(): heights(c) for c in ax.collections if c.get_label()[0] != "_"}
    widths = pt.axes[0].widths
    assert drawn["CH-bar 95%"] == pytest.approx(np.unique(bands[0].interval(0.95) / widths))
    assert drawn["7-point scale"] == pytest.approx(np.unique(bands[1].interval() / widths))
    marks = {line.get_label(): line.get_xdata() for line in ax.lines}
    assert marks["late start"] == pytest.approx(pt.axes[0].centers[1:])
    assert len(plt.get_fignums()) == 1


def test_the_ratio_is_to_the_highest_order():
    prediction = simple([1, 2], [2, 8])
    ax = plotting.plot_orders(prediction, ratio=True)
    expected = np.unique(prediction.band(order="LO").interval() / np.array([2, 8]))
    assert heights(ax.collections[0]) == pytest.approx(expected)
    assert ax.get_ylabel() == "ratio to NLO"


def test_a_map_shows_the_relative_width():
    rng = np.random.default_rng(0)
    prediction = mhou.Prediction(random_hists(rng, random_axes(rng, 2)), **PHYSICS)
    band = prediction.band()
    shown = plotting.plot_map(band).collections[0].get_array().T
    filled_bins = band.central != 0
    expected = (
        100 * (band.interval()[1] - band.central)[filled_bins] / abs(band.central[filled_bins])
    )
    assert shown.compressed() == pytest.approx(expected)
    assert len(plotting.plot(prediction).axes) == 4  # two maps with their colour bars


@pytest.mark.parametrize(
    "prediction",
    [
        simple([0, 0], [0, 0]),
        simple([-1, 2], [-3, 1], name=r"$\nonsense{$"),
        simple([1], [2]).sum(),
        simple([0, 1], [1, 2]) / simple([0, 1], [2, 3]),
        mhou.Prediction({"LO": filled([hist.axis.StrCategory(["$a", "b$"])], [1, 2])}, **PHYSICS),
    ],
    ids=["empty", "negative", "total", "infinite", "categories"],
)
def test_awkward_predictions_are_drawn(prediction):
    figure = plotting.plot([prediction.band()])
    figure.canvas.draw()
    assert all(np.abs(ax.get_ylim()).max() < 100 for ax in figure.axes)


def test_mplhep_takes_a_prediction_as_it_is():
    import mplhep

    (artists,) = mplhep.histplot(simple([1, 2], [3, 4]), yerr=False)
    assert artists.stairs.get_data().values.tolist() == [3, 4]


def test_a_density_has_the_unit_of_its_axis():
    prediction = simple([4, 2], [5, 3], unit="pb")
    prediction.axes[0].label = "pT [GeV]"
    assert plotting.plot_orders(prediction).get_ylabel().endswith("[pb/GeV]")
    assert plotting.plot_orders(prediction, density=False).get_ylabel().endswith("[pb]")


def test_a_map_names_its_categories():
    axes = [hist.axis.StrCategory(["ee", "$mm$"]), hist.axis.Regular(2, 0, 1)]
    prediction = mhou.Prediction({"LO": filled(axes, np.ones((2, 2)))}, **PHYSICS)
    ax = plotting.plot_map(prediction.band("chbar"))
    assert [label.get_text() for label in ax.get_xticklabels()] == ["ee", r"\$mm\$"]


def test_an_order_without_any_estimate_gets_no_band():
    ax = plotting.plot_orders(simple([4, 2, 0], [5, 3, 1]).normalised())
    assert ax.get_legend().get_texts()[0].get_text() == "LO (no band)"
