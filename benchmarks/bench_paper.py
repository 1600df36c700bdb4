"""The options of CH-bar, the rebuilt muR dependence, the Mellin method and the survey."""

from harness import EXAMPLES, measure, mhou_command, python_command  # isort: skip

import functools
import math

import numpy as np
from bare_models import (
    TAIL,
    about,
    assert_agree,
    chbar_plateau,
    grown,
    in_blocks,
    mixed_half_width,
    random_series,
    terms_of,
    unit_half_width,
)
from scipy import integrate, special

import mhou_hep as mhou
from mhou_hep import survey
from mhou_hep.core.running import beta_coefficients

BETA = beta_coefficients()
LEVELS, LAMS = np.arange(5, 96) / 100, np.arange(10, 201) / 100
FIXED_COST = (
    "With few bins the time is a fixed cost for each band: checking the options and orders, "
    "finding the bins that are empty or start late, and setting up the search for a quantile."
)
EVERY_LEVEL = (
    "A survey computes the flags, to leave out bins without an estimate, and the level that each "
    "trial needs, which serves all levels. The floor compares with one interval."
)
PER_SERIES = (
    "A survey makes a band and its flags for each series and order, by any estimator. "
    "The floor knows one formula, and takes all series of one length as one array."
)


def lam_nodes(terms, alpha_s, lams):
    """The half-width and the likelihood of three terms at each lam."""
    widths = functools.reduce(np.maximum, grown(np.abs(terms), alpha_s / lams[:, None]))
    return widths, lams[:, None] ** -6 / widths**3


def learnt(series):
    points, steps = np.polynomial.legendre.leggauss(8)

    def half_width(terms, alpha_s):
        widths, odds = lam_nodes(terms, alpha_s, 0.6 * 2**points)
        return mixed_half_width(widths, odds * steps[:, None], 3)

    terms = terms_of(series.cumulative)
    return about(series.values(), in_blocks(half_width, 8, terms, series.alpha_s))


def term_errors(series):
    variances = series.errors**2
    variances[1:] += series.errors[:-1] ** 2
    return np.sqrt(variances)


def noisy(series):
    def half_width(terms, errors, alpha_s):
        sizes, errors = (np.array(grown(np.abs(x), alpha_s / 0.6)) for x in (terms, errors))
        low, high = ((sizes + side * errors).max(axis=0).clip(0) for side in (-3, 3))
        edges = low + (high - low) * np.linspace(0, 1, 9)[:, None, None]
        below = special.ndtr((edges - sizes) / errors) - special.ndtr((-edges - sizes) / errors)
        return mixed_half_width(
            (edges[1:, 0] + edges[:-1, 0]) / 2, np.diff(below.prod(1), axis=0), 3
        )

    arrays = terms_of(series.cumulative), term_errors(series), series.alpha_s
    return about(series.values(), in_blocks(half_width, 27, *arrays))


def summed(series, *, everything=False, draws=300):
    """The summed remainder, and the other two options if ``everything``, by shared draws."""
    rng = np.random.default_rng(0)
    units = rng.uniform(-1, 1, (6, draws, 1)) / rng.random((draws, 1)) ** (1 / 3)
    noise, lams = rng.normal(size=(3, draws, 1)), 0.6 * 2 ** np.linspace(-1, 1, draws)

    def half_width(terms, errors, alpha_s):
        parameter = alpha_s / (lams[:, None] if everything else 0.6)
        seen = terms[:, None] + errors[:, None] * noise if everything else terms
        total, size = units[0], functools.reduce(np.maximum, grown(np.abs(seen), parameter))
        ratio = 1
        for power, unit in enumerate(units[1:], 5):
            ratio = ratio * np.where(power * parameter < 1, power * parameter, 0)
            total = total + ratio * unit
        shifts = np.abs(size * total).T.copy()
        if not everything:
            return np.partition(shifts, int((1 - TAIL) * draws))[:, int((1 - TAIL) * draws)]
        order = shifts.argsort()
        mass = np.take_along_axis(lam_nodes(terms, alpha_s, lams)[1].T, order, 1).cumsum(axis=1)
        bins = np.arange(len(mass))
        return shifts[bins, order[bins, (mass < (1 - TAIL) * mass[:, -1:]).sum(axis=1)]]

    arrays = terms_of(series.cumulative), term_errors(series), series.alpha_s
    return about(series.values(), in_blocks(half_width, draws, *arrays))


def rebuilt(series, steps=1):
    """The envelope of three orders, with the coupling moved in midpoint steps."""
    a = series.alpha_s
    c2, c3, c4 = (term / a**n for n, term in enumerate(terms_of(series.cumulative), 2))
    low = high = series.values()
    for h in np.log([4, 1 / 4]) / steps:
        inverse = 1 / a
        for log in h * np.arange(1, steps + 1):
            middle = inverse + h / 2 * np.polyval(BETA[::-1], 1 / inverse)
            inverse = inverse + h * np.polyval(BETA[::-1], 1 / middle)
            b0, b1 = BETA[0] * log, BETA[1] * log
            last = c4 + 3 * b0 * c3 + (2 * b1 + 3 * b0**2) * c2
            value = ((last / inverse + c3 + 2 * b0 * c2) / inverse + c2) / inverse**2
            low, high = np.minimum(low, value), np.maximum(high, value)
    return low, high


def row(job, series, method, floor, other, tolerance, reason=""):
    def ours():
        return series.band(method).interval()

    assert_agree(ours(), floor(series), tolerance)
    return measure(job, ours, other, lambda: floor(series), reason=reason)


def bands():
    small, large, huge = (
        random_series(n, 3, errors=0.01, running=True) for n in (50, 10**5, 10**6)
    )
    learn, rough = mhou.CHBar(lam="learn"), "numpy, 8 nodes (to 3%)"
    exact = [series.evolve(errors=None) for series in (small, large)]
    yield row("CH-bar, lam learnt, 50 bins", exact[0], learn, learnt, rough, 0.03, FIXED_COST)
    yield row("CH-bar, lam learnt, 1e5 bins", exact[1], learn, learnt, rough, 0.03, NODES)
    yield row("CH-bar, MC errors, 1e5 bins", large, mhou.CHBar(mc_errors=True), noisy, rough, 0.03)
    rough = "numpy, 300 draws (to 20%)"
    yield row("CH-bar, summed, 1e5 bins", large, mhou.CHBar(remainder="sum"), summed, rough, 0.2)
    method = mhou.CHBar(lam="learn", remainder="sum", mc_errors=True)
    floor = functools.partial(summed, everything=True)
    yield row("CH-bar, all three options, 1e5 bins", large, method, floor, rough, 0.2)

    yield row("rebuilt muR, 50 bins", small, "rebuilt-mur", rebuilt, "numpy", 0.01, RUNNING)
    yield row("rebuilt muR, 1e6 bins", huge, "rebuilt-mur", rebuilt, "numpy", 0.01)
    method, floor = mhou.RebuiltMuR(recipe="scan"), functools.partial(rebuilt, steps=16)
    yield row("rebuilt muR, scan of 33 points, 1e5 bins", large, method, floor, "numpy", 0.01)

    def mellin(series):
        terms = np.array([c * series.alpha_s**n for n, c in enumerate([1, 12.12, 71.19])])
        relative = np.max(grown(terms, series.alpha_s / 0.6), axis=0) / terms.sum(axis=0)
        return about(series.values(), unit_half_width(TAIL, 3) * relative * abs(series.values()))

    method = mhou.Mellin(moments=[1, 12.12, 71.19])
    yield row("Mellin method, 1e6 bins", huge, method, mellin, "numpy", 1e-9, MOMENTS)


MOMENTS = "The moments become a checked series of their own, so that the options of CH-bar apply."
NODES = "We take 48 values of lam, for 0.2% where the floor's 8 give 3%."
RUNNING = "The coupling runs in 7 Runge-Kutta steps to 1e-7, and in the floor in one midpoint step."


def functions():
    moments = np.linspace(2, 20, 100)

    def regular(z):
        return math.log(z) * math.log1p(-z)

    def ours():
        return mhou.CoefficientFunction(regular=regular).moment(moments)

    def theirs():
        return [integrate.quad(lambda z, n=n: z ** (n - 1) * regular(z), 0, 1)[0] for n in moments]

    assert np.allclose(ours(), theirs())
    yield measure("100 Mellin moments of a function", ours, "scipy's quad", theirs)

    scales = np.geomspace(10, 1000, 1000)

    def solved():
        logs = 2 * np.log(scales / 91.1876)
        slope = np.append(beta_coefficients(loops=5)[::-1], [0, 0])
        sides = [
            integrate.odeint(lambda a, _: -np.polyval(slope, a), 0.118, [0, *side])[1:, 0]
            for side in (logs[logs < 0][::-1], logs[logs >= 0])
        ]
        return np.append(sides[0][::-1], sides[1])

    ours = functools.partial(mhou.running_coupling, scales, loops=5)
    assert np.allclose(ours(), solved(), rtol=1e-5)
    yield measure("5-loop coupling at 1000 scales", ours, "scipy's odeint", solved)


def trials(collection):
    """For each number of known terms: the known values, the couplings, and the next order."""
    found = {}
    for series in collection:
        values = series.cumulative.reshape(len(series.orders), -1)
        for n in range(1, len(values)):
            coupling = np.broadcast_to(series.alpha_s, values.shape[1])
            found.setdefault(n, []).append(np.vstack([values[: n + 1], coupling]))
    return [(x[:-2], x[-1], np.abs(x[-2] - x[-3])) for x in map(np.hstack, found.values())]


def rate(groups):
    held = [
        shift <= chbar_plateau(known, a / 0.6) * unit_half_width(TAIL, len(known))
        for known, a, shift in groups
    ]
    return np.hstack(held).mean()


def best_lam(groups):
    held = np.zeros((LAMS.size, LEVELS.size))
    for known, a, shift in groups:
        reach = shift / np.array(grown(np.abs(terms_of(known)), a))
        steps, limits = (
            np.arange(len(known), 0, -1)[:, None],
            unit_half_width(1 - LEVELS, len(known)),
        )
        for counts, lam in zip(held, LAMS, strict=True):
            counts += np.searchsorted(np.sort((reach * lam**steps).min(axis=0)), limits)
    rates = held / sum(shift.size for *_, shift in groups)
    return LAMS[((rates - LEVELS) ** 2).sum(axis=1).argmin()]


def surveys():
    many = [random_series(20 + i % 10, 3) for i in range(1000)]
    for name, collection, reason in (
        ("1000 histograms of 25 bins", many, PER_SERIES),
        ("1e6 bins in 3D, 5 orders", [random_series((100, 100, 100), 5)], EVERY_LEVEL),
    ):
        ours, groups = functools.partial(survey.compare, collection), trials(collection)
        assert abs(ours().rate() - rate(groups)) < 1e-4

        def floor(collection=collection, groups=groups):
            return rate(trials(collection) if len(collection) > 1 else groups)

        yield measure(
            f"survey of CH-bar, {name}", lambda f=ours: f().rate(), "numpy", floor, reason=reason
        )
    for name, collection, reason in (
        ("17 totals", [random_series(1, 3)] * 17, PER_SERIES),
        ("1e5 bins", [random_series(100_000, 3)], ""),
    ):
        ours, groups = functools.partial(survey.scan_lam, collection), trials(collection)
        assert len(collection) > 1 or abs(ours().best - best_lam(groups)) < 0.011
        job, floor = f"scan of 191 lam and 91 levels, {name}", functools.partial(best_lam, groups)
        yield measure(job, lambda f=ours: f().best, "numpy", floor, reason=reason)


def run():
    yield from bands()
    yield from functions()
    yield from surveys()
    folder = EXAMPLES / "mcfm_higgs"
    read = f"[p.read_bytes() for p in pathlib.Path({str(folder)!r}).rglob('*') if p.is_file()]"
    for words, other, code in (
        (["series", "--paper", "pp_H"], "import numpy", "import numpy"),
        (["survey", "--paper", "all", "--scan", "lam"], "import numpy", "import numpy"),
        (
            ["survey", folder],
            "import hist and scipy, read the files",
            f"import pathlib, hist, scipy.special\n{read}",
        ),
    ):
        job = " ".join(["mhou", *map(str, words)]).replace(str(folder), "of an MCFM run")
        yield measure(job, mhou_command(*words), other, python_command(code))
