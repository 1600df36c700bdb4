"""The scoreboard against figures worked by hand, and the fit against a known truth."""

import runpy
from dataclasses import replace
from functools import partial
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose
from scipy import stats

from mhou_hep.cli import main
from mhou_hep.core import MhouError, Series, as_estimator
from mhou_hep.core.estimators.calibrated import DRIFTS, SPREADS, Calibrated
from mhou_hep.inference import nuisances
from mhou_hep.plotting.scores import plot_scoreboard
from mhou_hep.survey import Fitted, fit_calibrated, paper_families, score_correlations, scoreboard

ONE_SIGMA = stats.norm.cdf(1) - stats.norm.cdf(-1)


def toy(*shifts, errors=None, **physics):
    """NLO is 10 with an envelope of +-1, and NNLO lies ``shifts`` from it."""
    ones = np.ones(len(shifts))
    return Series(
        [8 * ones, 10 * ones, 10 + np.array(shifts)],
        envelope=([None, 9 * ones, None], [None, 11 * ones, None]),
        errors=None if errors is None else [0 * ones, 0 * ones, errors],
        **physics,
    )


def envelope_board(families, methods=(), **options):
    return scoreboard(families, methods, reference="scale", levels=[ONE_SIGMA], **options)


def test_families_count_equally_and_so_do_their_histograms():
    families = {"a": [toy(*[0] * 99, 5), toy(5)], "b": toy(0, 0, 0, 5)}
    score = envelope_board(families).score("scale", ONE_SIGMA)
    assert score.by_family == pytest.approx({"a": 0.495, "b": 0.75})
    assert (score.trials, score.coverage.value) == (105, pytest.approx(0.6225))
    # The mean of two draws from two values has the deviation |a - b| / sqrt(8).
    assert score.coverage.error == pytest.approx(0.255 / np.sqrt(8), rel=0.05)


def test_scores_of_two_gaussians():
    wide = as_estimator("templates", shifts=[[2.0, 2.0]])
    board = envelope_board({"a": toy(0.5, -3)}, [wide])
    score, penalty = board.score(board.methods[1], ONE_SIGMA), 2 / (1 - ONE_SIGMA)
    logs = stats.norm.logpdf([0.5, -3]) - stats.norm.logpdf([0.5, -3], scale=2)
    assert_allclose(score.width.value, 2)
    assert_allclose(score.interval_score.value, (8 + penalty) / (4 + 2 * penalty))
    assert_allclose(score.log_score.value, logs.mean())
    assert score.coverage == (0.5, None)


def test_monte_carlo_errors_cut_or_widen():
    families = {"a": toy(0, 1.2, errors=[0.1, 1])}
    found = [
        envelope_board(families, **options).score("scale", ONE_SIGMA)
        for options in ({}, {"max_error": None}, {"max_error": None, "add_errors": True})
    ]
    assert [(s.trials, s.coverage.value) for s in found] == [(1, 1), (2, 0.5), (2, 1)]


def test_a_method_is_compared_on_the_trials_that_it_has():
    families = {"a": toy(0, 9, alpha_s=0.1, born_power=0), "b": toy(0, 0, 0)}
    board = envelope_board(families, ["chbar", "scale-model"])
    assert board.score("chbar", ONE_SIGMA).by_family == {"a": 0.5}
    assert board.score("scale", ONE_SIGMA, against="chbar").trials == 2
    assert "Left out scale-model" in repr(board)
    with pytest.raises(MhouError, match="share no trial"):
        board.score("chbar", ONE_SIGMA, family="b")
    with pytest.raises(MhouError, match="no level 0.5"):
        board.score("chbar", 0.5)


def test_a_fit_never_sees_the_family_that_it_is_scored_on():
    def fit(others):
        return as_estimator(
            "templates", shifts=[[{"bc": 1.0, "ac": 2.0, "ab": 3.0}["".join(others)]]]
        )

    board = envelope_board({name: toy(0) for name in "abc"}, [Fitted("mine", fit)])
    widths = [board.score("mine", ONE_SIGMA, family=name).width.value for name in "abc"]
    assert_allclose(widths, [1, 2, 3])


@pytest.mark.parametrize(
    ("families", "options", "message"),
    [
        ([toy(0)], {}, "by name"),
        ({"a": toy(0)}, {}, "coupling.*reference="),
        ({"a": toy(0, errors=[1])}, {"reference": "scale"}, "max_error="),
        ({"a": toy(0)}, {"reference": "scale", "levels": [68]}, "between 0 and 1"),
    ],
)
def test_bad_input_is_refused(families, options, message):
    with pytest.raises(MhouError, match=message):
        scoreboard(families, **options)


def test_the_fit_finds_the_model_that_made_the_data():
    rng, families = np.random.default_rng(1), {}
    truth = Calibrated(drift=1.1, spread=0.3, scale_weight=0.9, pool=False)
    for name in range(20):
        values = np.cumsum([np.ones(300), rng.choice([-1, 1], 300) * 0.3], axis=0)
        half = rng.uniform(0.01, 0.15, 300)
        sides = [None, values[1] - half], [None, values[1] + half]
        physics = {"alpha_s": 0.1, "born_power": 1}
        following = Series(values, envelope=sides, **physics).band(truth).rvs(rng=rng)
        envelope = tuple([*side, None] for side in sides)
        families[name] = Series([*values, following], envelope=envelope, **physics)
    found = fit_calibrated(families)
    assert found.drift == pytest.approx(1.1, abs=0.05)
    score = scoreboard(families, [], reference=found)
    assert score.score(score.reference).coverage.value == pytest.approx(0.68 * 21 / 20, abs=1e-3)
    with pytest.raises(MhouError, match="at least 3 families"):
        fit_calibrated({"a": families[0]})


MODELS = {x: partial(nuisances, correlation=x, positive=False) for x in ("full", "smooth", "none")}


@pytest.mark.parametrize("true", MODELS)
def test_the_true_correlation_model_wins(true):
    physics = {"alpha_s": 0.1, "born_power": 1}
    known = np.outer([1, 1.3], np.linspace(2, 1, 12))
    draws = MODELS[true](Series(known, **physics).band("calibrated")).rvs(60, rng=2)
    families = {"a": [Series([*known, draw], **physics) for draw in draws]}
    found = score_correlations(families, MODELS, "calibrated").scores
    assert min(found, key=lambda name: found[name]["energy score"].value) == true
    assert found[true]["total"].value == pytest.approx(0.68, abs=0.15)


def test_totals_have_no_shape():
    with pytest.raises(MhouError, match="No histogram has a shape"):
        score_correlations(paper_families(), MODELS)


@pytest.fixture(scope="module")
def corpus(shared):
    script = Path(__file__).parents[2] / "benchmarks/corpus.py"
    return runpy.run_path(str(script))["read"](shared)[0]


def test_the_defaults_are_the_fit_to_the_corpus(corpus):
    found, names = fit_calibrated(corpus), (*DRIFTS, *SPREADS)
    assert_allclose(*([getattr(x, n) for n in names] for x in (found, Calibrated())), rtol=5e-3)


def test_calibrated_keeps_its_promises_with_each_family_left_out(corpus):
    rivals = ["geometric", "tnp", "scale", "scale-model"]
    board = scoreboard(corpus, [Fitted("new", fit_calibrated), *rivals])
    assert len(board.trials.families) == 11
    for level, tolerance in (0.68, 0.05), (0.95, 0.03):
        score = board.score("new", level)
        assert score.coverage.value == pytest.approx(level, abs=tolerance)
        assert score.width.value <= 0.75
        for rival in ("chbar", *rivals):
            assert board.score("new", level, against=rival).interval_score.value <= 0.85


def test_the_plot_shows_the_figures():
    board = scoreboard(paper_families("hadronic"), ["geometric", replace(Calibrated(), pool=False)])
    figure, axes = plt.subplots(1, 3)
    assert plot_scoreboard(board, 0.95, axes=axes) is figure
    labels = [label.get_text() for label in axes[0].get_yticklabels()]
    assert set(labels) == {"chbar", "geometric", "calibrated:pool=False"}
    drawn = [bars.lines[0].get_xdata()[0] for bars in axes[2].containers]
    assert drawn == sorted(drawn) == [board.score(x, 0.95).interval_score.value for x in labels]
    plt.close(figure)


def test_the_command(example_data, tmp_path):
    def run(*words):
        return CliRunner().invoke(main, ["scoreboard", *map(str, words)])

    higgs, plot = example_data / "mcfm_higgs", tmp_path / "board.png"
    words = "--paper", "hadronic", "--method", "scale", "--refit", "--by-family", "--correlations"
    result = run("--family", "gluon fusion", higgs, *words, "--plot", plot)
    assert result.exit_code == 0, result.output
    for text in ("Families: 4.", "calibrated, family left out", "migration", "Scoreboard at 95%"):
        assert text in result.output
    assert plot.stat().st_size > 5000
    assert "One family" in run(higgs, "--method", "calibrated").output
    assert "Give paths" in run().output
    assert "No bin can be scored" in run(higgs, "--order", "NNLO").output


def test_an_infinite_envelope_is_no_trial():
    series = Series([[1, 0], [1.4, 1], [1.5, 1.3]], alpha_s=0.1, born_power=2, edges=[range(3)])
    board = scoreboard({"a": series}, [as_estimator("tnp", prior="envelope")])
    assert [board.score(method).trials for method in board.methods] == [2, 1]
