"""The counts come from an independent program, run on tables 5 and 6 of arXiv:1409.5036."""

import numpy as np
import pytest
from scipy import stats

from mhou_hep import MhouError, Series
from mhou_hep.core.estimators.rebuilt import RebuiltMuR
from mhou_hep.survey import compare, paper_series, paper_set, scan_lam, scan_r
from mhou_hep.survey.coverage import credible_rate

LEVELS = [0.5, 0.68, 0.8, 0.95]


@pytest.mark.parametrize(
    ("name", "options", "trials", "successes"),
    [
        ("non-hadronic", {}, 37, [18, 23, 30, 37]),
        ("hadronic", {}, 25, [10, 16, 21, 23]),
        ("hadronic", {"lam": 1}, 25, [8, 9, 15, 23]),
    ],
)
def test_counts_of_the_paper(name, options, trials, successes):
    survey = compare(paper_set(name), "chbar", **options)
    assert (survey.trials, survey.successes(LEVELS).tolist()) == (trials, successes)
    assert survey.rate() == successes[1] / trials
    assert sum(survey.at(order).successes(0.8) for order in survey.orders) == successes[2]
    assert not survey.refused


@pytest.mark.parametrize(
    ("name", "low", "high"), [("non-hadronic", 0.9, 1.1), ("hadronic", 0.5, 0.6)]
)
def test_the_scan_prefers_the_lam_of_the_paper(name, low, high):
    scan = scan_lam(paper_set(name))
    assert low <= scan.best <= high
    assert low <= np.median(scan.best_by_level) <= high
    assert f"{scan.best:.2f}" in repr(scan)


def test_heuristic_confidence_of_figure_3_1():
    ends = scan_r(paper_set("non-hadronic"), RebuiltMuR(), r=[2, 4]).surveys
    scanned = scan_r(paper_set("non-hadronic").values(), RebuiltMuR(), r=[5], recipe="scan")
    parts = ends[2].at("LO"), ends[4].at("LO"), ends[2].at("NLO"), scanned.surveys[5].at("NLO")
    assert [(p.successes(), p.trials) for p in parts] == [(8, 18), (13, 18), (10, 16), (16, 16)]
    assert np.array_equal(scanned.curve("NLO"), [[5], [1]])


def test_credible_rate_is_the_beta_interval():
    assert np.allclose(credible_rate(3, 10, credibility=0.9), stats.beta(4, 8).interval(0.9))
    assert credible_rate(0, 0, credibility=0.5) == pytest.approx((0.25, 0.75))
    with pytest.raises(MhouError, match="between 0 and"):
        credible_rate(11, 10)


@pytest.fixture(scope="module")
def drawn():
    """Series from the model itself with lam = 0.8, of two lengths, some starting late."""
    rng, found = np.random.default_rng(7), {}
    for name, growth in ("short", [1, 1, 2]), ("long", [1, 1, 2, 6]):
        alpha_s = rng.uniform(0.08, 0.13, (30, 40))
        terms = [g * (alpha_s / 0.8) ** n for n, g in enumerate(growth, 1)]
        terms = np.array(terms) * rng.uniform(-1, 1, np.shape(terms))
        terms[0, :2] = 0
        found[name] = Series(np.cumsum(terms, axis=0), alpha_s=alpha_s, born_power=1)
    return found


def test_the_scan_recovers_lam_and_equals_single_surveys(drawn):
    scan = scan_lam(drawn)
    assert scan.best == pytest.approx(0.8, abs=0.04)
    for lam in 0.3, 1.7:
        assert scan.rate(lam, LEVELS) == pytest.approx(compare(drawn, lam=lam).rate(LEVELS))


@pytest.mark.parametrize("method", ["chbar", "ch", "geometric", RebuiltMuR()], ids=str)
def test_successes_are_the_bins_inside_the_interval(drawn, method):
    survey = compare(drawn["short"].rearranged(lambda a: a[..., :4, :]), method)
    level = 0.7 if survey.probabilistic else None
    low, high = (survey.gather(lambda c, side=side: c.limits(level)[side]) for side in (0, 1))
    truth = survey.gather(lambda c: c.truth)
    assert survey.successes(level) == np.sum((low <= truth) & (truth <= high)) > 0


def test_bins_without_a_band_are_counted_apart():
    # Filled; always empty; filled from NLO on; noisy; a constant that its band holds exactly.
    values = [[1, 0, 0, 1, 1], [1.1, 0, 1, 1.1, 1], [1.1, 0, 1.1, 1.1, 1]]
    errors = np.zeros((3, 5))
    errors[2, 3] = 0.5
    series = Series(values, errors=errors, alpha_s=0.1, born_power=0)
    survey = compare(series, max_error=0.02)
    assert survey.trials == survey.successes(0.95) == 6
    assert survey.left_out() == {
        "empty at both orders": 2,
        "first filled at the next order": 1,
        "too noisy": 1,
    }
    assert "1 too noisy" in repr(survey)

    shape = compare(series.evolve(derived="shape"))
    assert [what for what, _ in shape.refused] == []
    assert shape.left_out()["without an estimate"] == 3
    assert (shape.orders, shape.successes(0.01), shape.trials) == (["NLO"], 3, 4)


def test_what_cannot_be_compared_is_named():
    collection = {"H": paper_series("pp_H"), "lone": Series([1]), "bare": Series([1, 2])}
    survey = compare(collection)
    assert survey.trials == 2
    assert [what for what, _ in survey.refused] == ["lone", "bare"]
    assert "Pass alpha_s=" in repr(survey)


def test_a_scan_of_stored_points_skips_the_factors_that_were_not_run():
    series = Series([1, 1.3], scales={(2, 2): [0.8, None], (0.5, 0.5): [1.4, None]})
    scan = scan_r(iter([series]))
    assert np.array_equal(scan.curve(), [[2], [1]])
    assert "No band at r = 1.5, 2.5" in repr(scan)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: compare([]), "empty"),
        (lambda: compare([[1, 2]]), "is a list"),
        (lambda: compare(Series([1, 2], orders=["LO", "NNLO"])), "add the next order"),
        (lambda: compare(paper_set(), "scale"), "no scale variations"),
        (lambda: compare(paper_set(), max_error=-1), "positive"),
        (lambda: compare(paper_set()).rate(68), "between 0 and 1"),
        (lambda: compare(paper_set()).at("N4LO"), "LO, NLO, NNLO"),
        (lambda: compare(paper_set(), RebuiltMuR()).rate(0.68), "no probability"),
        (lambda: scan_r(paper_set(), "chbar"), "no option r"),
        (lambda: scan_lam(paper_set(), lams=[0, 1]), "positive"),
    ],
)
def test_refusals(call, words):
    with pytest.raises(MhouError, match=words):
        call()
