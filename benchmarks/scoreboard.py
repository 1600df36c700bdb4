"""Score every estimator on the corpus, and refit "calibrated": the tables of the manual.

Usage: python benchmarks/scoreboard.py [REFERENCE_FOLDER] [--plot FILE]
"""

import argparse
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import corpus

import mhou_hep as mhou
from mhou_hep.core import Summary, point_set
from mhou_hep.core.estimators import general_methods
from mhou_hep.core.estimators.calibrated import Calibrated
from mhou_hep.inference import nuisances
from mhou_hep.survey import Fitted, fit_calibrated, score_correlations, scoreboard

LEFT_OUT = "calibrated, family left out"
CORRELATIONS = ("full", "smooth", "migration", "none")


def fit_lam(families):
    """CH-bar with the lam that has the best interval score at 68%."""
    lams = [mhou.CHBar(lam=lam) for lam in (0.4, 0.5, 0.7, 0.8, 1.0, 1.2)]
    board = scoreboard(families, lams, levels=[0.68])
    scores = [board.score(method).interval_score.value for method in board.methods]
    return [mhou.CHBar(), *lams][scores.index(min(scores))]


def three_points(series):
    """Only the points at which both scales change together."""
    kept = {layer: a for layer, a in series.variations.items() if layer.point in point_set(3)}
    return series.evolve(variations=kept or series.variations)


def seeing(change, estimator):
    """The estimator on a poorer input. The reference still sees everything."""

    class Seeing(Calibrated):
        def __call__(self, series):
            return estimator(change(series))

    return Seeing()


def condition(title, families, method, **options):
    """A row of figures for a method that is called "calibrated"."""
    board = scoreboard(families, [method], **options)
    scores = [board.score("calibrated", level) for level in board.levels]
    cells = [f"{x.value:.2f}" for s in scores for x in (s.coverage, s.width, s.interval_score)]
    held = [f"{board.score('chbar', level).coverage.value:.2f}" for level in board.levels]
    return [title, str(scores[0].trials), *cells, ", ".join(held)]


def head_to_head(board):
    rows = [
        [
            method,
            *(str(board.score(LEFT_OUT, x, against=method).interval_score) for x in board.levels),
            "",
        ]
        for method in board.methods
        if not method.startswith("calibrated")
    ]
    title = "The interval score of calibrated over each method's, on their common trials"
    return Summary(title, (), ["method", "68%", "95%", ""], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "folder", nargs="?", type=Path, default=Path(__file__).parents[2] / "shared"
    )
    parser.add_argument("--plot", metavar="FILE")
    arguments = parser.parse_args()
    if not (arguments.folder / "methods/series.json").exists():
        parser.error(f"{arguments.folder} is not the folder of reference files.")
    hadronic, other = corpus.read(arguments.folder)

    @cache
    def fits(left_out):
        return fit_calibrated({name: x for name, x in hadronic.items() if name not in left_out})

    def refit(given):
        return fits(frozenset(hadronic.keys() - given.keys()))

    def refit_without_relatives(given):
        (name,) = hadronic.keys() - given.keys()
        group = corpus.RELATIVES.get(name, name)
        return fits(frozenset(x for x in hadronic if corpus.RELATIVES.get(x, x) == group))

    print(f"Fitted to all hadronic families: {fits(frozenset())}")
    methods = [method for method in general_methods() if method.name != "calibrated"]
    fitted = [Fitted(LEFT_OUT, refit), Fitted("chbar, lam refitted", fit_lam)]
    board = scoreboard(hadronic, [*methods, *fitted])
    conditions = [
        ("as read", refit, {}),
        ("relatives left out too", refit_without_relatives, {}),
        ("fitted to all families", lambda given: Calibrated(), {}),
        ("3 points", lambda given: seeing(three_points, refit(given)), {}),
        ("no scale variations", lambda given: replace(refit(given), scales=False), {}),
        ("each bin alone", lambda given: replace(refit(given), pool=False), {}),
        ("both of these", lambda given: replace(refit(given), pool=False, scales=False), {}),
        *((f"bands at {order}", refit, {"orders": [order]}) for order in ("LO", "NLO", "NNLO")),
        ("MC errors under 0.5%", refit, {"max_error": 0.005}),
        ("MC errors under 10%", refit, {"max_error": 0.1}),
        ("MC errors added", refit, {"add_errors": True}),
    ]
    rows = [
        condition(title, hadronic, Fitted("calibrated", fit), **how)
        for title, fit, how in conditions
    ]
    rows.append(condition("non-hadronic", other, "calibrated"))
    header = [f"{name} {level}" for level in (68, 95) for name in ("holds", "width", "score")]
    models = {name: partial(nuisances, correlation=name, positive=False) for name in CORRELATIONS}
    tables = [
        *board.summaries(),
        *(
            board.by_family(method, level)
            for method in ("chbar", LEFT_OUT)
            for level in board.levels
        ),
        head_to_head(board),
        Summary("calibrated in other conditions", (), ["", "trials", *header, "chbar holds"], rows),
        *(score_correlations(hadronic, models, x).summary() for x in ("chbar", "calibrated")),
        *(replace(x, title=f"Non-hadronic: {x.title}") for x in scoreboard(other).summaries()),
    ]
    for table in tables:
        print(f"\n{table.text()}")
    if arguments.plot:
        from mhou_hep.plotting import scores, style

        style.save_figures([scores.plot_scoreboard(board)], arguments.plot)


if __name__ == "__main__":
    main()
