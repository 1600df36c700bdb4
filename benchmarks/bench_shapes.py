"""Morphing, Fisher information, evidences and posteriors."""

import itertools
from functools import partial

from harness import measure

# isort: split
import hist
import numpy as np
from scipy import integrate, optimize, special

import mhou_hep as mhou
from mhou_hep.inference import shapes

POINTS = [(0, 0), (1, 0), (-1, 0), (0, 1), (0, -1), (1, 1)]
NAMES = ("a", "b")
PLANE = [hist.axis.Regular(50, 0, 1, name=name) for name in "xy"]
CUBE = [hist.axis.Variable(np.linspace(0, 1, n + 1) ** 1.5) for n in (20, 10, 8)]


def monomials(a, b):
    return np.stack(np.broadcast_arrays(1.0, a, b, a * a, a * b, b * b), axis=-1)


def events(size, dimensions=2):
    rng = np.random.default_rng(0)
    values = rng.random((dimensions, size))
    a, b = values[0] + rng.normal(size=size), values[1] * rng.normal(size=size)
    return values, {(s, t): 1e4 / size * (1 + s * a + t * b) ** 2 for s, t in POINTS}


def sums(axes, values, weights):
    """The sums of each weight, and of each product of two, which their covariance needs."""
    indices = [axis.index(column) for axis, column in zip(axes, values, strict=True)]
    cells = np.ravel_multi_index(indices, [axis.size for axis in axes])
    pairs = itertools.combinations_with_replacement(weights.values(), 2)
    return [
        np.bincount(cells, w) for w in itertools.chain(weights.values(), (u * v for u, v in pairs))
    ]


def filling():
    for size, axes, bins in [(10**6, PLANE, "50 x 50"), (10**7, CUBE, "20 x 10 x 8 uneven")]:
        values, weights = events(size, len(axes))
        yield measure(
            f"morphing of {size:.0e} events at 6 points, {bins} bins".replace("e+0", "e"),
            partial(mhou.Morphing.from_events, axes, *values, weights=weights, names=NAMES),
            "hist's indices and 27 bincounts",
            partial(sums, axes, values, weights),
        )


def million_bins():
    amplitudes = np.random.default_rng(0).normal(size=(3, 100, 100, 100))
    samples = {p: np.tensordot([1, *p], amplitudes, 1) ** 2 + 1 for p in POINTS}

    def terms():
        table = np.linalg.inv(monomials(*np.transpose(POINTS))) @ np.reshape(
            [*samples.values()], (6, -1)
        )
        one, a, b, aa, ab, bb = table
        minor = one * aa - a * a / 4
        determinant = minor * bb - (one * ab * ab + aa * b * b - a * b * ab) / 4
        return table, (one < 0) | (minor < 0) | (determinant < 0)

    make = partial(mhou.Morphing, samples, names=NAMES)
    reason = "The samples are checked and copied, and each term is cleared of rounding errors."
    job = "morphing of 6 histograms, 1e6 bins"
    yield measure(job, make, "numpy: terms and their bound", terms, reason=reason)
    rate = make()
    like = mhou.Poisson(rate.at(), signal=rate)
    yield fisher(like, rate.table, "1e6")


def fisher(like, table, bins, reason=""):
    def by_hand():
        weights = np.array([monomials(0.1, 0), [0, 1, 0, 0.2, 0, 0], [0, 0, 1, 0, 0.1, 0]])
        expected, *slopes = weights @ table
        return np.divide(slopes, expected) @ np.transpose(slopes)

    assert np.allclose(like.fisher(a=0.1), by_hand())
    ours = partial(like.fisher, a=0.1)
    return measure(f"Fisher matrix, {bins} bins", ours, "numpy", by_hand, reason=reason)


def logarithms(count):
    """The quickest way to take them: in blocks that stay in the cache."""
    block = np.random.default_rng(0).uniform(0.5, 2, 25000)
    out = np.empty_like(block)
    for _ in range(count // block.size):
        np.log(block, out=out)


def likelihood(table, data, a, b=0.0):
    """Over that of a perfect fit."""
    ratio = monomials(a, b) @ table / data
    return np.exp((np.log(ratio) - ratio + 1) @ data)


def evidences(rate):
    like = mhou.Poisson(rate.at(a=0.1), signal=rate)
    own = partial(likelihood, rate.table, like.observed.ravel())
    yield fisher(
        like, rate.table, "50 x 50", "Some 0.1 ms of Python go to any model, whatever its size."
    )
    grids = {"a": np.linspace(0.05, 0.15, 200), "b": np.linspace(-0.4, 0.4, 200)}
    yield measure(
        "posterior on 200 x 200 points, 50 x 50 bins",
        partial(shapes.posterior, like, **grids),
        "numpy, its 1e8 logarithms",
        partial(logarithms, 200 * 200 * 50 * 50),
    )
    one = partial(like.log_evidence, a=(-1, 1), b=0)
    quad = partial(integrate.quad, own, -1, 1, points=[0.05, 0.1, 0.15])
    assert abs(one() - like.perfect - np.log(quad()[0] / 2)) < 1e-3
    yield measure(
        "evidence in one coefficient, 50 x 50 bins", one, "scipy's quad, told the peak", quad
    )

    def grid():
        return sum(own(a, np.linspace(-1, 1, 81)).sum() for a in np.linspace(-1, 1, 201)) / 200 / 80

    two = partial(like.log_evidence, a=(-1, 1), b=(-1, 1))
    assert abs(two() - like.perfect - np.log(grid())) < 0.02
    yield measure("evidence in two coefficients", two, "numpy, on a grid just fine enough", grid)

    def forecast():
        first, null = shapes.Hypothesis(like, a=(-1, 1), b=0), shapes.Hypothesis(like, a=0, b=0)
        return shapes.Forecast(first, null, truth={"a": 0.1}).sample_size()

    def root():
        def excess(size):
            scaled = partial(likelihood, size * rate.table, size * like.observed.ravel())
            return np.log(integrate.quad(scaled, -1, 1, points=[0.1])[0] / 2 / scaled(0.0)) - 5

        return optimize.brentq(excess, 0.01, 1, rtol=1e-6)

    assert np.isclose(forecast(), root(), rtol=1e-3)
    yield measure("sample size for strong evidence", forecast, "scipy's brentq and quad", root)


def marginalised(rate, correlation):
    like = mhou.Poisson(rate.at(a=0.1), signal=rate.band("chbar", correlation=correlation))
    theory, data = like.theory["signal"], like.observed.ravel()

    def draws():
        """At LO all terms have one relative band. The error is about 0.03, as ours is."""
        rng, total = np.random.default_rng(0), 0.0
        for _ in range(100):
            rates = monomials(rng.uniform(-1, 1, 4000), 0.0) @ rate.table
            ratio = rates * theory.rvs(4000, rng).reshape(4000, -1) / (rate.table[0] * data)
            total += np.exp((special.xlogy(data, ratio) + data * (1 - ratio)).sum(axis=1)).mean()
        return np.log(total / 100)

    ours = partial(like.log_evidence, a=(-1, 1), b=0)
    reason = (
        "Each of 3000 samples at a point is fitted to follow the valleys of nine heavy tails. "
        "Draws from the priors are enough only for so few events."
    )
    assert abs(ours() - like.perfect - draws()) < 0.15
    return measure(
        f'evidence with CH-bar "{correlation}" marginalised, 3 x 3 bins, 100 events',
        ours,
        "numpy, 4e5 draws from the priors",
        draws,
        reason=reason * (correlation == "smooth"),
    )


def ranking():
    values, weights = events(10**5, 4)

    def fills():
        axes = [
            hist.axis.Variable(np.quantile(v, np.linspace(0, 1, 7)) * [0, 1, 1, 1, 1, 1, 2])
            for v in values
        ]
        for chosen in (*itertools.combinations(range(4), 1), *itertools.combinations(range(4), 2)):
            sums([axes[i] for i in chosen], [values[i] for i in chosen], weights)

    variables = dict(zip("wxyz", values, strict=True))
    return measure(
        "ranking of 4 variables and their pairs, 1e5 events",
        partial(shapes.rank_variables, variables, weights=weights, names=NAMES, parameter="a"),
        "hist's indices and bincounts",
        fills,
    )


def run():
    yield from filling()
    yield from million_bins()
    values, weights = events(10**6)
    make = partial(mhou.Morphing.from_events, weights=weights, names=NAMES)
    yield from evidences(make(PLANE, *values))
    axes = [hist.axis.Regular(3, 0, 1)] * 2
    coarse = 0.01 * make(axes, *values, order="LO", alpha_s=0.118, born_power=0)
    for correlation in ("full", "none", "smooth"):
        yield marginalised(coarse, correlation)
    yield ranking()
