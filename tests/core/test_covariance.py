"""Theory covariances, jet bins and templates."""

import hist
import numpy as np
import pytest
from numpy.testing import assert_allclose

from mhou_hep.core import Flag, MhouError, Series, point_set
from mhou_hep.core.covariance import TheoryCovariance


def random_series(rng, bins=12):
    return Series(
        np.full((1, bins), 10.0), scales={p: rng.normal(10, 1, (1, bins)) for p in point_set(9)}
    )


# The ranks of the matrices that the functions of NNPDF give for four processes.
@pytest.mark.parametrize(
    ("points", "rank"), [(3, 5), ("3f", 2), ("3r", 5), (5, 7), ("5bar", 10), (7, 12), (9, 23)]
)
def test_there_are_no_more_nuisances_than_the_rank(points, rank):
    rng = np.random.default_rng(1)
    found = TheoryCovariance({name: random_series(rng) for name in "abcd"}, points=points)
    assert len(found.modes) == np.linalg.matrix_rank(found.matrix()) == rank


def test_series_of_one_process_share_their_scales():
    rng = np.random.default_rng(2)
    a, b, c = (random_series(rng, n) for n in (2, 3, 4))
    found = TheoryCovariance({"other": c, "one": [a, b]})
    own = [series.band("point-prescription").modes for series in (a, b)]
    assert_allclose(found.band("one").modes.T @ found.band("one", 1).modes, own[0].T @ own[1])
    assert "one" in repr(found)
    with pytest.raises(MhouError, match="other"):
        found.band("two")


def test_against_a_known_next_order():
    # Relative to NLO the covariance is diag(0.1, 0.2, 0)^2, and the shift (0.3, 0.4, 0.5).
    nlo, step = np.array([10.0, 20, 40]), np.sqrt(2) * np.diag([1, 4, 0])
    scales = {(2, 2): [None, nlo + step[0], None], (0.5, 0.5): [None, nlo + step[1], None]}
    series = Series([nlo / 2, nlo, nlo * [1.3, 1.4, 1.5]], scales=scales)
    covariance = TheoryCovariance(series, points=3, order="NLO")
    for result in (covariance.test(), covariance.test(series)):
        assert_allclose([result.angle, result.chi2], [45, 6.5])
        assert_allclose([result.sizes, np.abs(result.pulls)], [[0.2, 0.1], [2, 3]])
        assert "45.0 degrees" in repr(result)
    with pytest.raises(MhouError, match="needs the next order"):
        TheoryCovariance(series.up_to("NLO"), points=3).test()


def test_a_missing_point_names_its_process():
    with pytest.raises(MhouError, match=r"top: .*\(2, 1\)"):
        TheoryCovariance({"top": Series([1.0], scales={(2, 2): [0.9], (0.5, 0.5): [1.1]})})


def test_jet_bins():
    # The inclusive rates 10, 4, 1 move by at most 1, 0.8, 0.3, while the zero-jet bin barely does.
    scales = {(0.5, 0.5): [[6.2, 3.5, 1.3]], (2, 2): [[5.9, 2.6, 0.8]]}
    modes = Series([[6, 3, 1]], scales=scales).band("stewart-tackmann").modes
    expected = [[1.64, -0.64, 0], [-0.64, 0.73, -0.09], [0, -0.09, 0.09]]
    assert_allclose(modes.T @ modes, expected, atol=1e-12)
    assert_allclose(modes.sum(axis=1), [1, 0, 0], atol=1e-12)


def test_jet_bins_from_a_probabilistic_model():
    series = Series([[5, 0, 0], [8, 4, 0], [9, 5, 2]], alpha_s=[0.11] * 3, born_power=2)
    band = series.band("stewart-tackmann", model="chbar")
    total = Series([5, 12, 16], alpha_s=0.11, born_power=2).band("chbar")
    assert_allclose(band.modes[0, 0], total.interval(0.682689492)[1] - 16)


def test_jet_bins_refuse_an_envelope():
    with pytest.raises(MhouError, match="envelope"):
        Series([[6, 3]], envelope=([[5, 2]], [[7, 4]])).band("stewart-tackmann")


def test_templates():
    series = Series([[10, 20, 5], [12, 25, 6]], edges=[[0, 1, 2, 3]], alpha_s=0.1)
    slope = hist.Hist.new.Reg(3, 0, 3).Double().fill([0.5, 1.5], weight=[-1, 2])
    band = series.band("templates", shifts={"slope": slope})
    assert_allclose(band.modes, [[-1, 2, 0]])
    assert list(band.flags) == [0, 0, Flag.ZERO_WIDTH]
    both = series.band("templates", shifts=[0.1], relative=True, plus="tnp")
    assert_allclose(both.modes, [[1.2, 2.5, 0.6], *series.band("tnp").modes])
    with pytest.raises(MhouError, match="edges"):
        series.band("templates", shifts=[hist.Hist.new.Reg(3, 0, 6).Double()])
