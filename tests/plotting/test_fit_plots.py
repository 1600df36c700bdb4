import numpy as np
import pytest

import mhou_hep as mhou
from fit_models import ONE_SIGMA, spectrum
from mhou_hep.inference import Poisson, Sample
from mhou_hep.plotting import fits

plt = pytest.importorskip("matplotlib.pyplot")
_, BACKGROUND, SIGNAL, SERIES = spectrum(6)
SAMPLE = Sample(SERIES.band(), norm={"$lumi^$": 0.05})
LIKE = Poisson(np.round(BACKGROUND + SIGNAL), background=SAMPLE, signal=SIGNAL, correlation="full")


def test_the_band_is_that_of_the_theory():
    figure, axes = plt.subplots(2)
    assert fits.plot_fit(LIKE, axes=tuple(axes)) is figure
    heights = axes[0].collections[0].get_paths()[0].vertices[:, 1]
    low, high = SERIES.band().interval(ONE_SIGMA) + SIGNAL
    assert (heights.min(), heights.max()) == pytest.approx((low.min(), high.max()), rel=1e-3)


def test_scans_pulls_and_correlations_show_the_results():
    grid, fit = np.linspace(0, 2, 9), LIKE.fit()
    profiled, marginalised = fits.plot_scan(LIKE, "mu", grid, marginalise=True).lines[:2]
    assert profiled.get_ydata() == pytest.approx(LIKE.scan("mu", grid))
    assert marginalised.get_ydata() == pytest.approx(LIKE.marginal_scan("mu", grid).values)
    for result in (fit, LIKE.impacts()):
        ax = fits.plot_pulls(result)
        assert ax.lines[0].get_xdata()[0] == fit.values["mhou_background"]
        ax.figure.canvas.draw()  # A name that is not valid mathematics stays text.
    assert np.array_equal(
        fits.plot_correlation(fit).images[0].get_array(), fit.correlation_matrix()
    )


def test_a_channel_must_be_chosen():
    like = Poisson({"a": [1], "b": [2]}, background={"a": [1], "b": [2]})
    with pytest.raises(mhou.MhouError, match="channel=: a, b"):
        fits.plot_fit(like)
    assert fits.plot_fit(like, channel="b").axes[0].get_ylabel() == "events"


def test_data_in_an_array_are_drawn_on_the_axis_of_the_band(example_data):
    band = mhou.open(example_data / "mcfm_higgs")["y34"].to_events(luminosity=1).band()
    like = Poisson(band.central.round(), background=band, correlation="full")
    assert fits.plot_fit(like).axes[0].get_xlim() == (-4, 4)
