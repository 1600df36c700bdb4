"""The calibrated estimator and the scoreboard."""

from harness import measure, mhou_command, python_command  # isort: skip

import functools

import numpy as np
from bare_models import (
    TAIL,
    about,
    assert_agree,
    chbar_plateau,
    plateau_law,
    random_series,
    terms_of,
    unit_half_width,
)
from scipy import optimize, special

import mhou_hep as mhou
from mhou_hep import survey

Q, MODEL = 3 * 0.118, mhou.Calibrated()
GENERAL = (
    "The scoreboard makes whole bands with their flags, by any estimator, and keeps every trial's "
    "width and miss, which each score then weights by family. The floor keeps only the means."
)
FIXED_COST = (
    "With few bins the time is a fixed cost for each call: checking the options and orders, "
    "matching the scale points, and finding the bins that are empty or start late."
)


def clues(series, count, *, pool=True, scales=True):
    """From ``count`` orders: the step, the squared corrections, and the squared half envelope."""
    values = series.cumulative[:count]
    terms = terms_of(values)
    last = terms[-1] ** 2
    if pool and count > 1:
        size = np.abs(values).max(axis=0)
        last = (last + (size * (np.abs(terms[-1]).sum() / size.sum())) ** 2) / 2
    known = Q**2 * last + sum((Q ** (count - n) * terms[n]) ** 2 for n in range(1, count - 1))
    varied = [values[-1], *series.varied(series.orders[count - 1]).values()]
    if not scales or len(varied) == 1:
        return Q * terms[-1], known, known
    low, high = (functools.reduce(extreme, varied) for extreme in (np.minimum, np.maximum))
    return Q * terms[-1], known, (high - low) ** 2 / 4


def calibrated(series, count):
    """The median and the scale."""
    step, known, envelope = clues(series, count)
    floor = (MODEL.floor * Q**count * series.cumulative[0]) ** 2
    scale = np.sqrt(MODEL.spread**2 * known + MODEL.scale_weight**2 * envelope + floor)
    return series.cumulative[count - 1] + MODEL.drift * step, scale


def interval(series):
    median, scale = calibrated(series, len(series.orders))
    return about(median, -special.stdtrit(5, TAIL / 2) * scale)


def scores(families):
    """For CH-bar and "calibrated": the log score, and coverage and score at 68% and 95%."""
    tails, found = np.array([[TAIL], [0.05]]), []
    for series in families.values():
        for count in 2, 3:
            truth, (median, scale) = series.cumulative[count], calibrated(series, count)
            width = chbar_plateau(series.cumulative[:count], 0.118 / 0.6)
            shifts = np.abs([truth - series.cumulative[count - 1], truth - median])[:, None]
            halves = [unit_half_width(tails, count) * width, -special.stdtrit(5, tails / 2) * scale]
            missed = np.maximum(shifts - halves, 0)
            logs = np.log(
                [
                    plateau_law(shifts[0, 0], width, count)[1],
                    (1 + (shifts[1, 0] / scale) ** 2 / 5) ** -3 / scale,
                ]
            )
            losses = (halves + missed / tails) / halves[0][0]
            found.append(
                [*(missed == 0).mean(axis=2).flat, *losses.mean(axis=2).flat, *logs.mean(axis=1)]
            )
    return np.mean(found, axis=0)


def fit(families):
    """The drift of the fit to every trial in each of its views."""
    views = {(True, True): 1, (True, False): 0.5, (False, True): 0.25, (False, False): 0.25}
    columns = []
    for series in families.values():
        values = series.cumulative
        zero, one = 0 * values[0], 1 + 0 * values[0]
        for (pool, scales), share in views.items():
            for count in (1, 2, 3) if pool else (2, 3):
                step, known, envelope = clues(series, count, pool=pool, scales=scales)
                rows = [step, zero, known, zero, envelope, (Q**count * values[0]) ** 2]
                weight, df = share / 2 / zero.size, 5
                if count == 1:
                    rows, weight, df = (
                        [zero, 2.5 * step, zero, 9 * known, envelope, zero],
                        weight / 2,
                        3,
                    )
                columns.append([*rows, values[count] - values[count - 1], df * one, weight * one])
    table = np.hstack(columns)
    medians, variances, (following, df, weights) = table[:2], table[2:6], table[6:]

    def loss(x):
        residual, variance = following - x[:2] @ medians, x[2:] ** 2 @ variances
        value = weights @ (np.log(variance) + (df + 1) * np.log1p(residual**2 / (df * variance)))
        pull = (df + 1) * residual / (df * variance + residual**2)
        by_spread = x[2:] * (variances @ (weights * (1 - pull * residual) / variance))
        return value / 2, np.append(-medians @ (weights * pull), by_spread)

    return optimize.minimize(loss, [0.5] * 5 + [0.1], method="L-BFGS-B", jac=True).x[0]


def shape_scores(families):
    """For independent bins of CH-bar: the quantiles of the steps, and two energy scores."""
    rng, found = np.random.default_rng(0), []
    for series in families.values():
        central, width = series.cumulative[1], chbar_plateau(series.cumulative[:2], 0.118 / 0.6)
        q = rng.uniform(-1, 1, (1000, central.size))
        draws = np.copysign(unit_half_width(np.abs(q), 2), q) * width
        shifts = np.vstack([series.cumulative[2] - central, draws])
        found.append(np.quantile(np.diff(draws / central), [0.16, 0.84], axis=0))
        for rows in shifts, shifts - shifts.sum(axis=1, keepdims=True) * (central / central.sum()):
            rows = rows / width
            found += [
                np.linalg.norm(x, axis=1).mean() for x in (rows - rows[0], np.diff(rows, axis=0))
            ]
    return found


def run():
    small = [random_series(20 + i, scales=True) for i in range(10)] * 100
    for job, many, reason in (
        ("7 points, 1000 histograms of 25 bins", small, FIXED_COST),
        ("7 points, 1e6 bins", [random_series(1_000_000, scales=True)], ""),
        ("5 orders, 1e6 bins in 3D", [random_series((100, 100, 100), 5)], ""),
    ):

        def ours(many=many):
            return [series.band("calibrated").interval() for series in many]

        def theirs(many=many):
            return list(map(interval, many))

        assert_agree(ours()[0], theirs()[0], 1e-4)
        yield measure(f"calibrated, {job}", ours, "numpy", theirs, reason=reason)

    law, z = random_series(10_000).band("calibrated").distribution, np.linspace(-3, 3, 10_000)
    yield measure(
        "calibrated inside a fit, 1e4 bins",
        lambda: law.from_gaussian(z),
        "scipy's t quantile",
        lambda: law.median + law.centred.scale * special.stdtrit(5, special.ndtr(z)),
    )

    def board(families):
        found = survey.scoreboard(families, ["calibrated"])
        return [found.score(method, level) for method in found.methods for level in found.levels]

    families = {str(i): random_series(50_000 + i, scales=True) for i in range(10)}
    held = [score.coverage.value for score in board(families)]
    assert np.allclose(held, scores(families)[:4], atol=1e-3)
    job = "scoreboard of two methods, 1e6 trials"
    yield measure(job, lambda: board(families), "numpy", lambda: scores(families), reason=GENERAL)

    few = {str(i): random_series(5000 + i, scales=True) for i in range(10)}
    assert abs(survey.fit_calibrated(few).drift - fit(few)) < 1e-3
    job = "fit_calibrated, 1e5 trials"
    yield measure(job, lambda: survey.fit_calibrated(few), "scipy's L-BFGS", lambda: fit(few))

    shapes = {str(i): random_series(200 + i, 3) for i in range(10)}
    models = {"none": functools.partial(mhou.nuisances, correlation="none", positive=False)}
    yield measure(
        "scores of a correlation model, 10 histograms of 200 bins",
        lambda: survey.score_correlations(shapes, models),
        "numpy",
        lambda: shape_scores(shapes),
    )
    yield measure(
        "mhou scoreboard --paper all, 14 methods",
        mhou_command("scoreboard", "--paper", "all"),
        "import scipy",
        python_command("import scipy.linalg, scipy.special"),
    )
