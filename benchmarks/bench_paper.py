"""The options of CH-bar, the rebuilt muR dependence, the survey and their commands."""

import sys
from functools import partial
from pathlib import Path

from harness import Row, best, command, peak

# isort: split
import numpy as np

import mhou_hep as mhou
from mhou_hep.core.estimators.rebuilt import RebuiltMuR
from mhou_hep.survey import compare, paper_set, scan_lam, scan_r

MHOU = Path(sys.executable).with_name("mhou")
OPTIONS = {
    "lam learnt": {"lam": "learn"},
    "summed remainder": {"remainder": "sum"},
    "MC errors": {"mc_errors": True},
    "all three options": {"lam": "learn", "remainder": "sum", "mc_errors": True},
}


def histogram(bins):
    rng = np.random.default_rng(0)
    terms = rng.normal(1, 1, (3, bins)) * np.array([[1], [0.4], [0.1]])
    return mhou.Series(
        np.cumsum(terms, axis=0),
        errors=rng.uniform(0, 0.1, terms.shape),
        alpha_s=rng.uniform(0.09, 0.13, bins),
        born_power=2,
    )


def intervals(series, method="chbar", **options):
    return series.band(method, **options).intervals()


def run():
    for name, bins, repeat in ("50", 50, 20), ("1e5", 100_000, 2):
        series = histogram(bins)
        for label, options in OPTIONS.items():
            job = partial(intervals, series, **options)
            yield Row(
                f"CH-bar with {label}, {name} bins", best(job, repeat=repeat), megabytes=peak(job)
            )
        for recipe in "envelope", "scan":
            job = partial(intervals, series, RebuiltMuR(recipe=recipe))
            yield Row(f"rebuilt muR {recipe}, {name} bins", best(job), megabytes=peak(job))

    factors = np.geomspace(0.5, 2, 1000)
    ours = best(lambda: mhou.running_coupling(91.1876 * factors, loops=5))
    try:
        from rundec import CRunDec
    except ImportError:
        yield Row("5-loop coupling at 1000 scales", ours)
    else:
        exact = CRunDec().AlphasExact
        theirs = best(lambda: [exact(0.118, 91.1876, 91.1876 * x, 5, 5) for x in factors])
        yield Row("5-loop coupling at 1000 scales", ours, "rundec", theirs)

    paper, large = paper_set("non-hadronic"), histogram(100_000)
    yield Row("scan of 191 lam x 91 levels, the paper's set", best(lambda: scan_lam(paper).best))
    yield Row("scan of lam, 1e5 bins", best(lambda: scan_lam(large).best, repeat=1))
    yield Row("scan of 8 r, the paper's set", best(lambda: scan_r(paper, RebuiltMuR()).curve()))
    yield Row("survey of CH-bar, 1e5 bins", best(lambda: compare(large).rate()))
    yield Row("mhou series --paper pp_H", command(MHOU, "series", "--paper", "pp_H"))
    yield Row(
        "mhou survey --paper all --scan lam",
        command(MHOU, "survey", "--paper", "all", "--scan", "lam"),
    )
