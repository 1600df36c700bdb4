"""Flow bins that are moved into the end bins."""

import hist
import numpy as np
import pytest

import mhou_hep as mhou
from makers import PHYSICS, filled, line, random_axes, random_hists

CELLS = {"LO": [1, 40, 20, 10, 5], ("LO", 2, 2): [1, 38, 19, 9, 2], ("LO", 0.5, 0.5): [1] * 5}
AXIS = hist.axis.Regular(3, 0, 3, name="x")
P = mhou.Prediction({key: filled([AXIS], cells) for key, cells in CELLS.items()}, **PHYSICS)


def test_fold():
    assert P.fold().values(flow=True).tolist() == [0, 41, 20, 15, 0]
    assert P.fold(underflow=False).values("LO", (2, 2), flow=True).tolist() == [1, 38, 19, 11, 0]
    assert P.fold(overflow=False).values(flow=True).tolist() == [0, 41, 20, 10, 5]
    assert P[1:2].fold().values(flow=True).tolist() == [0, 76, 0]


@pytest.mark.parametrize("seed", range(5))
def test_folding_keeps_the_total_and_its_error(seed):
    rng = np.random.default_rng(seed)
    hists = random_hists(rng, random_axes(rng, 3))
    folded, total = mhou.Prediction(hists, **PHYSICS).fold(), hists["NNLO"].sum(flow=True)
    assert folded.values().sum() == pytest.approx(total.value)
    assert folded.variances().sum() == pytest.approx(total.variance)


@pytest.mark.parametrize(
    ("edges", "cells"),
    [
        ([0, 2, np.inf], [1, 60, 15, 0]),
        ([-np.inf, 1, 3, np.inf], [0, 41, 30, 5, 0]),
        (np.array([-np.inf, 2]), [0, 61, 15]),
    ],
)
def test_an_infinite_edge_takes_in_the_flow_bin(edges, cells):
    merged = P.rebin(edges)
    assert merged.values(flow=True).tolist() == cells
    assert merged.axes[0].edges.tolist() == list(edges)
    assert merged.rebin(edges) == merged


@pytest.mark.parametrize(
    "edges", [[0, np.inf, 3], [np.inf], [2, 1, np.inf], [0, np.nan], "x", [], [np.arange(2), 3]]
)
def test_other_edges_are_refused(edges):
    with pytest.raises(mhou.MhouError):
        P.rebin(edges)


def test_no_bin_reaches_into_what_is_unknown():
    with pytest.raises(mhou.MhouError, match="is not known"):
        P.without_flow().rebin([0, np.inf])


@pytest.mark.parametrize(
    ("contents", "high"),
    [([40, 20, 15], 11 / 15), ([41, 20, 15], 11 / 15), ([40, 20, 10], 0.9), ([30, 20, 15], 0.9)],
)
def test_attach_sees_a_folded_histogram(contents, high):
    sample = mhou.attach(3 * line(contents), P, order="LO").prediction
    assert sample.values("LO", (2, 2))[-1] == pytest.approx(3 * contents[-1] * high)
