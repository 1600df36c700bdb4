"""The estimator "calibrated" on small and large histograms, and the scoreboard."""

from harness import Row, best, command, peak  # isort: skip

import sys

import numpy as np
from bench_estimators import random_series, smooth_series

from mhou_hep.survey import fit_calibrated, scoreboard


def run():
    coupling = random_series(1).coupling
    for label, series in (
        ("7 points", random_series(100_000, scales=True)),
        ("7 points", random_series(1_000_000, scales=True)),
        ("MC errors", smooth_series(100_000, noise=0.003).evolve(coupling=coupling)),
        ("7 points", random_series(50, scales=True)),
    ):

        def job(series=series):
            band = series.band("calibrated")
            return band.interval(0.68), band.interval(0.95), band.flags

        title = f"calibrated, two intervals and flags, {label}, {series.shape[0]} bins"
        yield Row(title, best(job, repeat=3), megabytes=peak(job))
    for bins in (50, 100_000):
        law, z = random_series(bins).band("calibrated").distribution, np.linspace(-3, 3, bins)
        seconds = best(lambda law=law, z=z: law.from_gaussian(z), repeat=3)
        yield Row(f"calibrated inside a fit, {bins} bins", seconds)
    families = {name: random_series(10_000 + name, scales=True) for name in range(10)}
    seconds = best(lambda: scoreboard(families, ["calibrated", "scale"]), repeat=2)
    yield Row("scoreboard of three methods, 2e5 trials", seconds)
    yield Row("fit_calibrated, 3e5 trials", best(lambda: fit_calibrated(families), repeat=1))
    words = sys.executable, "-m", "mhou_hep", "scoreboard", "--paper", "all"
    yield Row("mhou scoreboard --paper all", command(*words, repeat=2))
