"""The options of CH-bar, against brute-force sampling of the models that define them."""

import itertools
import math
import pickle

import numpy as np
import pytest
from scipy.special import erf, ndtr

from mhou_hep import CHBar, Flag, MhouError, Series
from mhou_hep.core.estimators.chbar_options import _within
from mhou_hep.survey import paper_series

DRAWS = 300_000
LEVELS = (0.2, 0.68, 0.95, 0.99)
OPTIONS = [
    {"lam": lam, "remainder": remainder, "mc_errors": noisy}
    for lam, remainder, noisy in itertools.product(
        [0.6, (0.3, 1.2)], ["first", "sum"], [False, True]
    )
][1:]


def half(band, level=0.68):
    return band.interval(level)[1] - band.central


def unit(n, x):
    """The term of power n for a coefficient b_n = 1 (eq. 2.13), with x = alpha_s / lam."""
    return x**n * math.factorial(max(n - 1, 0))


def sample(terms, errors, alpha_s, first, lam, remainder, mc_errors):
    """Remainders, with weights, from eq. 2.13 and the priors of arXiv:1105.5152."""
    rng, powers = np.random.default_rng(5), range(first, first + len(terms))
    x = alpha_s / np.exp(rng.uniform(*np.log(np.broadcast_to(lam, 2)), DRAWS))
    units = np.array([unit(n, x) for n in powers])
    terms = np.array(terms, dtype=float)[:, None]
    # Each term is uniform within bound * unit, and the bound has a density 1 / bound.
    # With errors this is the approximation that the next test but one holds against the integral.
    noise = np.array(errors)[:, None]
    least = (np.maximum(np.abs(terms) - 1.5 * noise, 0) / units).max(axis=0)
    weights = 1 / np.maximum(least * units, math.sqrt(math.pi / 2) * noise).prod(axis=0)
    if mc_errors:
        terms = terms + np.array(errors)[:, None] * rng.normal(size=units.shape)
    bound = np.abs(terms / units).max(axis=0) * (1 + rng.pareto(len(terms), DRAWS))
    total, falling = 0, True
    for n in range(powers.stop, powers.stop + (6 if remainder == "sum" else 1)):
        total = total + falling * unit(n, x) * bound * rng.uniform(-1, 1, DRAWS)
        falling = falling & (unit(n + 1, x) < unit(n, x))
    return total, weights / weights.sum()


@pytest.mark.parametrize("options", OPTIONS, ids=str)
@pytest.mark.parametrize(
    ("values", "errors", "alpha_s", "first"),
    [
        ([5.6, 13.3, 18.37], [0.1, 0.8, 2.0], 0.115, 2),
        ([1.0, 1.1, 1.09, 1.092], [0, 0.001, 0.01, 0.02], 0.09, 0),
        ([2.0], [1.5], 0.118, 1),
    ],
)
def test_options_agree_with_sampling(values, errors, alpha_s, first, options):
    band = Series(values, errors=errors, alpha_s=alpha_s, born_power=first).band(**options)
    term_errors = np.hypot(errors, [0, *errors[:-1]])
    shifts, weights = sample(np.diff(values, prepend=0), term_errors, alpha_s, first, **options)
    for level in LEVELS:
        noise = math.sqrt(level * (1 - level) * np.sum(weights**2))
        found = weights[np.abs(shifts) < half(band, level)].sum()
        assert found == pytest.approx(level, abs=4 * noise + 0.01 * level * (1 - level))


def test_learning_lam_is_calibrated_on_series_drawn_from_the_prior():
    # This uses no likelihood of ours: whole series are generated, and the next term is counted.
    rng, size = np.random.default_rng(1), 40_000
    lam = np.exp(rng.uniform(np.log(0.2), np.log(3), size))
    terms = np.array([unit(n, 0.118 / lam) * rng.uniform(-1, 1, size) for n in range(1, 6)])
    series = Series(np.cumsum(terms, axis=0), alpha_s=0.118, born_power=1)
    band = series.band(lam=(0.2, 3), order="N3LO")
    for level in LEVELS:
        inside = np.abs(terms[-1]) < half(band, level)
        assert inside.mean() == pytest.approx(level, abs=0.008)
    learnt = CHBar(lam=(0.2, 3)).learnt_lam(series)
    assert np.mean(np.log(learnt / lam)) == pytest.approx(0, abs=0.02)
    assert np.std(np.log(learnt / lam)) < 0.5 * np.std(np.log(lam))


@pytest.mark.parametrize("noise", [0.003, 0.03, 0.1])
def test_noise_does_not_bias_lam(noise):
    # The exact likelihood: each uniform term is smeared by its error, and the bound is summed over.
    rng, grid = np.random.default_rng(0), np.geomspace(0.3, 1.2, 25)
    errors = noise * np.array([0.01, 0.1, 0.5, 1])[:, None] * np.ones(100)
    parameter = 0.118 / rng.choice(grid, 100)
    true = np.array([unit(n, parameter) for n in range(4)])
    terms = true * rng.uniform(-1, 1, true.shape) + errors * rng.normal(size=true.shape)
    terms[0] += np.sign(terms[0]) * 0.05  # so that no bin starts late
    units = np.array([unit(n, 0.118 / grid) for n in range(4)])[..., None]
    size, error = np.abs(terms)[:, None], errors[:, None]
    exact = sum(
        ((ndtr((c * units - size) / error) - ndtr((-c * units - size) / error)) / c / units).prod(0)
        for c in np.geomspace(1e-2, 1e2, 200)
    )
    of_orders = errors.copy()
    for order in range(1, 4):
        of_orders[order] = np.sqrt(errors[order] ** 2 - of_orders[order - 1] ** 2)
    series = Series(np.cumsum(terms, axis=0), errors=of_orders, alpha_s=0.118, born_power=0)
    miss = np.log(CHBar(lam="learn").learnt_lam(series)) - np.log(grid) @ exact / exact.sum(axis=0)
    assert abs(miss.mean()) < 0.1
    assert miss.std() < 0.2


def test_noise_is_flagged_if_it_sets_the_width_at_any_lam_of_the_prior():
    series = Series([1, 1.2, 1.2001], errors=[0.001, 0.01, 0.15], alpha_s=0.118, born_power=2)
    assert not series.band().flagged(Flag.MC_NOISE)
    assert series.band(lam="learn").flagged(Flag.MC_NOISE)


def test_one_term_leaves_the_prior_of_lam_as_it_is():
    series = Series([3.0], alpha_s=0.118, born_power=2)
    assert CHBar(lam="learn").learnt_lam(series) == pytest.approx(0.6)
    assert series.band(lam="learn").settings["lam"] == (0.3, 1.2)


@pytest.mark.parametrize(
    ("name", "ratios"), [("R_ee_hadrons", (1.10, 1.23)), ("pp_H", (1.29, 1.44))]
)
def test_summed_remainder_widens_as_an_independent_program_found(name, ratios):
    series = paper_series(name)
    found = [half(series.band(remainder="sum"), p) / half(series.band(), p) for p in (0.68, 0.95)]
    assert found == pytest.approx(ratios, abs=0.01)


@pytest.mark.parametrize(
    "options", [{"lam": (0.5999, 0.6001)}, {"mc_errors": True}, {"remainder": "sum"}], ids=str
)
def test_each_option_has_the_paper_as_a_limit(options):
    # With this coupling the first missing term is already the smallest.
    series = Series([5.6, 13.3, 18.37], errors=[0, 1e-9, 0], alpha_s=0.125, born_power=2)
    x = np.linspace(0, 40, 9)
    assert series.band(**options).pdf(x) == pytest.approx(series.band().pdf(x), rel=1e-4)
    assert half(series.band(**options), 0.999) == pytest.approx(half(series.band(), 0.999), 1e-4)


@pytest.fixture(scope="module")
def mixed():
    """Random bins of which the first is empty, the second starts late, the last is tiny."""
    rng = np.random.default_rng(2)
    values = np.cumsum(rng.normal(1, 1, (3, 2, 4)) * np.array([1, 0.3, 0.1])[:, None, None], 0)
    errors = rng.uniform(0, 0.1, values.shape)
    values[:, 0, 0] = errors[:, 0, 0] = values[0, 0, 1] = 0
    values[:, -1, -1] *= 1e-150
    errors[:, -1, -1] *= 1e-150
    return Series(values, errors=errors, alpha_s=rng.uniform(0.08, 0.15, (2, 4)), born_power=1)


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_bins_are_independent_and_the_law_is_consistent(mixed, options):
    band = pickle.loads(pickle.dumps(mixed.band(**options)))
    alone = [half(mixed.rearranged(lambda a, i=i: a[..., 0, i]).band(**options)) for i in range(4)]
    assert half(band)[0] == pytest.approx(alone)
    assert half(band)[0, 0] == 0
    assert band.flags[0, 0] == Flag.EMPTY

    q, filled = np.array([1e-7, 0.02, 0.3, 0.5, 0.9])[:, None, None], half(band) > 0
    x, step = band.ppf(q), 1e-6 * np.where(filled, half(band), 1)
    assert np.allclose((band.cdf(x) / q)[:, filled], 1, rtol=1e-7)
    slope = (band.cdf(x + step) - band.cdf(x - step)) / (2 * step)
    assert np.allclose(slope[1:, filled], band.pdf(x)[1:, filled], rtol=1e-4)
    assert np.all(band.ppf(1.0)[filled] == np.inf)
    assert np.all(band.cdf(np.inf) == 1)
    assert band.rvs(5, rng=1).shape == (5, 2, 4)


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_a_bin_without_an_estimate_stays_without_one(options):
    series = Series([[1, 0], [1.1, 0]], errors=np.ones((2, 2)), alpha_s=0.1, born_power=0)
    ratio = series.evolve(derived="ratio", power_shift=np.array([-1.0, 0.0]))
    band = ratio.band(**options)
    assert half(band)[0] == np.inf
    assert band.flagged(Flag.NO_ESTIMATE)[0]


def test_errors_widen_a_band_that_noise_hides():
    series = Series([10, 11, 11], errors=[0, 0, 2], alpha_s=0.118, born_power=0)
    # The far tail is E[W^3] / (4 x^3), with W the error times |z|, grown by 2 alpha_s / lam.
    expected = 2 * (2 * 0.118 / 0.6) * (math.sqrt(8 / math.pi) / 4e-4) ** (1 / 3)
    assert half(series.band(mc_errors=True), 1 - 1e-4) == pytest.approx(expected, rel=0.005)
    assert series.band(mc_errors=True).label == "CH-bar (MC errors)"


@pytest.mark.parametrize(
    "options",
    [
        *({"lam": x} for x in (0, -1, np.nan, "best", (1, 0.5), (0, 1), (1, 2, 3), ("a", "b"), 1j)),
        {"remainder": "all"},
        {"mc_errors": "yes"},
        {"mc_errors": [0.1, 0.2]},
        {"mc_errors": True},
    ],
    ids=str,
)
def test_bad_options_are_refused(options):
    with pytest.raises(MhouError, match=next(iter(options))):
        paper_series("pp_H").band(**options)


def test_a_fixed_lam_is_not_learnt():
    with pytest.raises(MhouError, match="fixed at 0.6"):
        CHBar().learnt_lam(paper_series("pp_H"))


def test_the_quick_error_function_is_as_accurate_as_it_says():
    z = np.append(np.linspace(-6, 8, 2001), 1e6)
    assert np.abs(_within(z.astype(np.float32)) - erf(z / np.sqrt(2))).max() < 4e-5
