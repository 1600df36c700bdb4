"""What is drawn is read back from the axes."""

import numpy as np
import pytest

from mhou_hep import MhouError, Series
from mhou_hep.core.estimators.rebuilt import RebuiltMuR
from mhou_hep.plotting.coverage import plot_best_lam, plot_coverage, plot_scale_confidence
from mhou_hep.plotting.intervals import plot_intervals, plot_posterior
from mhou_hep.survey import compare, paper_series, paper_set, scan_lam, scan_r


@pytest.fixture
def ax():
    return pytest.importorskip("matplotlib.figure").Figure().add_subplot()


def drawn(ax):
    handles, labels = ax.get_legend_handles_labels()
    return dict(zip(labels, handles, strict=True))


def test_intervals_are_those_of_table_3(ax):
    assert plot_intervals(paper_series("R_ee_hadrons"), ["chbar", RebuiltMuR()], ax=ax) is ax
    assert [label.get_text() for label in ax.get_xticklabels()] == ["NLO", "NNLO", "N3LO"]
    lengths = {
        label: [np.ptp(segment[:, 1]) for segment in bars.get_segments()]
        for label, bars in drawn(ax).items()
    }
    assert lengths["CH-bar 68%"] == pytest.approx([0.01386, 0.00214, 0.00068], rel=0.02)
    assert lengths["CH-bar 95%"][1:] == pytest.approx([0.0054, 0.00126], rel=0.01)
    assert [line.get_marker() for line in ax.lines if len(line.get_xdata())] == ["v", "^"]
    assert lengths["rebuilt muR scale"][0] == pytest.approx(0.0079, rel=0.01)


@pytest.mark.parametrize("shape", [(), (1,)])
@pytest.mark.parametrize("options", [{}, {"lam": "learn"}])
def test_the_shaded_regions_hold_their_probability(ax, options, shape):
    series = paper_series("pp_H").rearranged(lambda a: a.reshape(3, *shape))
    plot_posterior(series.band(**options), scale=series.band(RebuiltMuR()), ax=ax)
    for label, level in ("68%", 0.68), ("95%", 0.95):
        x, y = drawn(ax)[label].get_paths()[0].vertices.T
        assert abs(np.trapezoid(y, x)) == pytest.approx(level, abs=1e-3)


def test_coverage_curves(ax):
    scan = scan_lam(paper_set("hadronic"))
    plot_coverage(scan, lams=[1], ax=ax)
    plot_coverage([compare(paper_set("hadronic"))], ax=ax)
    at_68 = [np.interp(0.68, *drawn(ax)[x].get_data()) for x in (r"$\lambda$ = 1", "CH-bar")]
    assert at_68 == pytest.approx([9 / 25, 16 / 25])


def test_each_level_enters_the_histogram_once(ax):
    plot_best_lam(scan_lam(paper_set("non-hadronic")), ax=ax)
    assert sum(bar.get_height() for bar in ax.containers[0]) == 91


def test_confidence_against_r(ax):
    plot_scale_confidence(scan_r(paper_set("non-hadronic"), RebuiltMuR(), r=[2, 4]), ax=ax)
    assert drawn(ax)["LO (18 trials)"].get_ydata() == pytest.approx([8 / 18, 13 / 18])


def test_refusals(ax):
    with pytest.raises(MhouError, match="one number"):
        plot_intervals(Series(np.ones((2, 3)), alpha_s=0.1, born_power=0), ax=ax)
    with pytest.raises(MhouError, match="no density"):
        plot_posterior(Series([0, 0], alpha_s=0.1, born_power=0).band(), ax=ax)
    with pytest.raises(MhouError, match="no probability"):
        plot_posterior(paper_series("pp_H").band(RebuiltMuR()), ax=ax)


def test_a_band_without_an_estimate_does_not_set_the_range(ax):
    plot_intervals(paper_series("pp_H"), ["chbar", "geometric"], ax=ax)
    assert np.abs(ax.get_ylim()).max() < 100
