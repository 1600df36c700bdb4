"""CH and CH-bar against the formulae of arXiv:1409.5036, and in the bins that it does not meet."""

from math import factorial

import numpy as np
import pytest
from scipy.integrate import quad
from scipy.stats import kstest, norm

import mhou_hep as mhou
from mhou_hep import Flag


def paper(terms, alpha_s, first, lam, level, factorials=True):
    """Eqs. 2.14 and 2.19, for the counted terms from the power ``first`` on."""
    growth = (lambda n: factorial(max(n - 1, 0))) if factorials else (lambda n: 1)
    count, k = len(terms), first + len(terms) - 1
    largest = max(abs(t) * (lam / alpha_s) ** n / growth(n) for n, t in enumerate(terms, first))
    width = growth(k + 1) * (alpha_s / lam) ** (k + 1) * largest
    if level <= count / (count + 1):
        return width * (count + 1) / count * level
    return width * ((count + 1) * (1 - level)) ** (-1 / count)


def half(band, level=0.68):
    return band.interval(level)[1] - band.central


@pytest.mark.parametrize("seed", range(30))
def test_any_series_follows_the_paper(seed):
    rng = np.random.default_rng(seed)
    orders, power = rng.integers(2, 6), int(rng.integers(0, 4))
    terms = rng.uniform(0.1, 1, (orders, 2, 3)) * rng.choice([-1, 1], (orders, 2, 3))
    alpha_s, lam, level = rng.uniform(0.08, 0.2, (2, 3)), rng.uniform(0.4, 2), rng.uniform(0.1, 1)
    hadronic = bool(seed % 2)
    series = mhou.Series(terms.cumsum(0), alpha_s=alpha_s, born_power=power, hadronic=hadronic)
    skip = int(power == 0 and not hadronic)
    for i in np.ndindex(2, 3):
        counted = (terms[skip:, *i], alpha_s[i], power + skip)
        assert half(series.band(lam=lam), level)[i] == pytest.approx(paper(*counted, lam, level))
        assert half(series.band("ch"), level)[i] == pytest.approx(paper(*counted, 1, level, False))


def test_many_bins_give_what_each_gives_alone():
    rng = np.random.default_rng(1)
    values = rng.normal(size=(3, 40_000)) * (rng.random((3, 40_000)) > 0.1)
    alpha_s = rng.uniform(0.1, 0.2, 40_000)
    band = mhou.Series(values, alpha_s=alpha_s, born_power=1).band()
    for i in rng.integers(0, 40_000, 60):
        alone = mhou.Series(values[:, i], alpha_s=alpha_s[i], born_power=1).band()
        assert (half(band)[i], band.flags[i]) == (pytest.approx(half(alone)), alone.flags)


@pytest.mark.parametrize("orders", [1, 2, 3, 4])
def test_the_distribution_is_consistent(orders):
    band = mhou.Series([5, 8, 9, 9.5][:orders], alpha_s=0.12, born_power=2).band()
    centre, width = float(band.central), float(band.distribution.width)
    for x in (0.3 * width, 4 * width):
        mass = quad(band.pdf, centre, centre + x, points=[centre + min(x, width)])[0]
        assert band.cdf(centre + x) == pytest.approx(0.5 + mass)
    q = np.array([1e-6, 0.05, 0.3, 0.5, 0.8, 0.999])
    assert band.cdf(band.ppf(q)) == pytest.approx(q)
    assert band.ppf([0, 1]).tolist() == [-np.inf, np.inf]
    rng = np.random.default_rng(orders)
    model = centre + width * (1 + rng.pareto(orders, 4000)) * rng.uniform(-1, 1, 4000)
    assert kstest(model, band.cdf).pvalue > 0.01
    assert kstest(band.rvs(4000, rng=1), band.cdf).pvalue > 0.01


@pytest.mark.parametrize(
    ("orders", "ratios"),
    [(1, (6.97, 117.5)), (2, (2.64, 10.8)), (3, (1.94, 4.97)), (4, (1.7, 3.44))],
)
def test_tails_are_heavy(orders, ratios):
    band = mhou.Series([5, 8, 9, 9.5][:orders], alpha_s=0.12, born_power=2).band()
    one, two, three = (half(band, 2 * norm.cdf(z) - 1) for z in (1, 2, 3))
    assert (two / one, three / one) == pytest.approx(ratios, rel=5e-3)


def test_samples_are_shaped_and_seeded():
    band = mhou.Series(np.ones((2, 3, 4)).cumsum(0), alpha_s=0.12, born_power=2).band()
    assert band.rvs(5, rng=1).shape == (5, 3, 4)
    assert band.rvs().shape == (3, 4)
    assert np.array_equal(band.rvs((2, 2), rng=1), band.rvs((2, 2), rng=1))


@pytest.mark.parametrize("leading", [0, 1e-12, 0.009])
def test_a_bin_that_starts_late_has_a_shorter_series(leading):
    band = mhou.Series([[1, leading], [2, 1], [2.5, 1.6]], alpha_s=0.118, born_power=0).band()
    assert half(band, 0.95)[0] == pytest.approx(paper([1, 1, 0.5], 0.118, 0, 0.6, 0.95))
    assert half(band, 0.95)[1] == pytest.approx(paper([1, 0.6], 0.118, 1, 0.6, 0.95))
    assert band.flagged(Flag.LATE_START).tolist() == [False, True]


def test_a_leading_order_above_one_per_cent_counts():
    band = mhou.Series([0.011, 1], alpha_s=0.118, born_power=0).band()
    assert half(band) == pytest.approx(paper([0.011, 0.989], 0.118, 0, 0.6, 0.68))
    assert band.flags == Flag.GROWING


def test_two_absent_orders():
    band = mhou.Series([1e-9, 2e-9, 3], alpha_s=0.118, born_power=1).band()
    assert half(band) == pytest.approx(paper([3], 0.118, 3, 0.6, 0.68))


def test_an_empty_bin_is_zero_and_flagged():
    band = mhou.Series([[0, 1], [0, 1.2]], alpha_s=0.118, born_power=0, hadronic=False).band()
    assert [side[0] for side in band.interval(0.99)] == [0, 0]
    assert band.flags.tolist() == [Flag.EMPTY, 0]
    assert band.cdf(np.array([[-1], [0], [1]]))[:, 0].tolist() == [0, 1, 1]
    assert not np.isnan([band.pdf(0), band.pdf(1), band.ppf(0), band.ppf(0.5)]).any()
    assert not band.rvs(9, rng=0)[:, 0].any()


def test_a_negative_bin_mirrors_a_positive_one():
    band = mhou.Series([[2, -2], [3, -3]], alpha_s=0.118, born_power=1).band()
    low, high = band.interval(0.68)
    assert (low[1], high[1]) == (-high[0], -low[0])
    assert band.flags.tolist() == [0, Flag.NEGATIVE]


def test_without_a_counted_term_there_is_no_estimate():
    with pytest.raises(mhou.MhouError, match="No estimate exists"):
        mhou.Series([1.0], alpha_s=0.118, born_power=0, hadronic=False).band()


def test_noise_is_flagged_only_where_it_sets_the_width():
    values = [[100, 100, 100], [130, 130, 130], [150, 150, 130.1]]
    errors = [[0.1] * 3, [0.1] * 3, [1, 25, 1]]
    band = mhou.Series(values, errors=errors, alpha_s=0.118, born_power=0).band()
    assert band.flagged(Flag.MC_NOISE).tolist() == [False, True, False]
    assert band.flag_summary() == "MC noise in 1 of 3 bins"
    assert "MC noise in 1 of 3 bins" in repr(band)
    assert "MC noise in 1 of 3 bins" in band._repr_html_()


def test_growing_corrections_are_flagged():
    band = mhou.Series([[10, 10], [11, 14], [14, 15]], alpha_s=0.118, born_power=0).band()
    assert band.flags.tolist() == [Flag.GROWING, 0]


def test_a_lower_order_ignores_the_higher_ones():
    options = {"alpha_s": 0.118, "born_power": 2}
    band = mhou.Series([1, 2, 900], **options).band(order="NLO")
    assert band.interval() == mhou.Series([1, 2], **options).band().interval()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"orders": ["NLO", "NNLO"], "alpha_s": 0.1, "born_power": 0}, "LO is missing"),
        ({"orders": ["LO", "NNLO"], "alpha_s": 0.1, "born_power": 0}, "NLO is missing"),
        ({"orders": ["NLL", "NNLL"], "alpha_s": 0.1, "born_power": 0}, "NLL is resummed"),
        ({"born_power": 0}, "Pass alpha_s="),
        ({"alpha_s": 0.1}, "Pass born_power="),
    ],
)
def test_physics_is_never_guessed(options, message):
    with pytest.raises(mhou.MhouError, match=message):
        mhou.Series([1, 2], **options).band("chbar")


@pytest.mark.parametrize("level", [0, 1, 68, -0.5, np.nan])
def test_a_level_is_a_probability(level):
    with pytest.raises(mhou.MhouError, match="between 0 and 1"):
        mhou.Series([1, 2], alpha_s=0.1, born_power=0).band().interval(level)
