import numpy as np
import pytest

from mhou_hep.core import MhouError, Series
from mhou_hep.core.comparison import compare_methods
from mhou_hep.plotting.compare import plot_comparison

plt = pytest.importorskip("matplotlib.pyplot")


def test_bars_span_the_intervals_on_the_users_axes():
    found, (_, ax) = (
        compare_methods(Series([5.6, 13.3, 18.37]), ["geometric", "abc"]),
        plt.subplots(),
    )
    assert plot_comparison(found, levels=[0.68], ax=ax) is ax.figure
    spans = [(bar.get_x(), bar.get_x() + bar.get_width()) for bar in ax.patches]
    np.testing.assert_allclose(spans, [band.interval(0.68) for band in found.values()])


@pytest.mark.parametrize("shape", [(4,), (2, 2)])
def test_panels_show_ratios_and_survive_awkward_bins(shape):
    values = np.reshape([[1, 0, 0, -1], [1.3, 1, 0, -1.2], [1.4, 2, 0, -1.1]], (3, *shape))
    found = compare_methods(Series(values), ["geometric", "abc"], order="NLO")
    figure = plot_comparison(found)
    assert [ax.get_title() for ax in figure.axes] == ["geometric", "abc"]
    top = figure.axes[0].collections[0].get_paths()[0].vertices[:, 1].max()
    np.testing.assert_allclose(top, found["geometric"].interval()[1].flat[0] / 1.3)
    with pytest.raises(MhouError, match="each of the 2"):
        plot_comparison(found, ax=figure.axes[0])
