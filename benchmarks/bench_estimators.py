"""The published estimators: the band and its 68% interval.

Where a model has no closed form, the floor is the shortest numpy that comes near our result.
"""

from harness import EXAMPLES, measure, mhou_command, python_command  # isort: skip

import functools

import numpy as np
from bare_models import (
    TAIL,
    about,
    assert_agree,
    chbar_plateau,
    in_blocks,
    mixed_half_width,
    plateau_law,
    random_series,
    terms_of,
)
from scipy import linalg, optimize, special

import mhou_hep as mhou

Q, SIGMAS = 3 * 0.118, -special.ndtri(TAIL / 2)
FIXED_COST = (
    "With few bins the time is a fixed cost for each call: checking the options and orders, "
    "matching the scale points, and finding the bins that are empty or start late."
)


def student(series):
    values = series.cumulative
    count = len(values)
    squares = sum(((values[n] - values[n - 1]) / Q**n) ** 2 for n in range(1, count))
    unit = -special.stdtrit(count, TAIL / 2) * Q**count / np.sqrt(count * (1 - Q**2))
    return about(values[-1], unit * np.sqrt(values[0] ** 2 + squares))


def gaussian(central, modes):
    return about(central.ravel(), SIGMAS * np.sqrt(np.einsum("ij,ij->j", modes, modes)))


def tnp(series):
    values, basis = series.cumulative.reshape(len(series.orders), -1), []
    for edges in series.edges:
        x = ((edges[1:] + edges[:-1]) / 2 - edges[0]) / np.ptp(edges)
        basis.append(np.array([(1 - x) ** 2, 2 * x * (1 - x), x**2]))
    grown = np.diff(values, axis=0) * Q ** np.arange(len(values) - 1, 0, -1)[:, None]
    modes = grown[:, None] * functools.reduce(np.kron, basis)
    return gaussian(values[-1], modes.reshape(-1, values.shape[1]))


def prescription(series):
    modes = np.array(list(series.varied().values()))
    modes -= series.values()
    modes *= 3**-0.5
    return gaussian(series.values(), modes.reshape(6, -1))


def jet_bins(series):
    inclusive = np.cumsum([x[::-1] - series.values()[::-1] for x in series.varied().values()], 1)
    sizes = np.abs(inclusive).max(axis=0)[::-1]
    return gaussian(series.values(), np.diag(sizes) - np.diag(sizes[1:], -1))


def scale_model(series):
    values = series.cumulative
    varied = np.array([list(series.varied(order).values()) for order in series.orders])
    slopes = np.abs(varied / values[:, None] - 1).max(axis=1) / np.log(2)
    bound = (np.abs(np.diff(values, axis=0)) / slopes[:-1]).max(axis=0).clip(max=600)
    norm = special.expn(2, bound) / bound
    size = (1 - TAIL) * norm * bound**2 / special.expn(3, bound)
    beyond = np.flatnonzero(size > bound)
    for _ in range(4):
        u = size[beyond]
        third = special.expn(3, u)
        size[beyond] = (np.exp(-u) - 2 * third) / third - TAIL * norm[beyond] * u**2 / third
    return about(values[-1], size * slopes[-1])


def geometric(series, nodes=24):
    rates, steps = np.polynomial.legendre.leggauss(nodes)
    rates = (rates[:, None] + 1) / 2

    def half_width(terms):
        bound = functools.reduce(np.maximum, (term / rates**k for k, term in enumerate(terms)))
        weights = steps[:, None] * (1 - rates) / rates**6 * bound**-3.1
        return mixed_half_width(bound * rates**4, weights, 3.1)

    return about(series.values(), in_blocks(half_width, nodes, np.abs(terms_of(series.cumulative))))


def drawn(series, *, signed, whole, draws=2000):
    """abc if ``signed``, and else the geometric model, by weighted draws that all bins share."""
    rng, k = np.random.default_rng(0), np.arange(40 if whole else 1)[:, None]
    a = (np.arange(draws) + 0.5) / draws * (1 + signed) - signed
    spread = (a**k * rng.uniform(-1, 1, (k.size, draws))).sum(axis=0)
    v, place = rng.random(draws) ** (1 / (3.1 + signed)), rng.random(draws)
    prior, powers = (1 - abs(a)) / a**6, a ** -np.arange(4)[:, None, None]

    def limits(terms):
        scaled = terms[..., None] * powers
        top, bottom = scaled.max(axis=0), scaled.min(axis=0)
        least, length, offset = np.maximum(top, -bottom), 1, 0
        if signed:
            least = np.maximum((top - bottom) / 2, least / 3)
            low = np.maximum(top / least * v - 1, -2)
            length = np.minimum(1 + bottom / least * v, 2) - low
            offset = (low + length * place) / (1 - a * whole)
        shifts = least * (a**4 / v) * (offset + spread)
        order = shifts.argsort(axis=1)
        mass = np.take_along_axis(prior * length * least ** -(3.1 + signed), order, 1).cumsum(1)
        ends = np.transpose([(mass < q * mass[:, -1:]).sum(axis=1) for q in (0.16, 0.84)])
        return np.take_along_axis(shifts, np.take_along_axis(order, ends, 1), 1).T

    return series.values() + in_blocks(limits, draws, terms_of(series.cumulative))


def scale_average(series, *, marginal=False):
    points = [(1, 1), *series.varied()]
    prior = np.array([2.0 ** ((r == 1) + (f == 1)) for r, f in points])[:, None]
    couplings = np.array([[COUPLINGS[r]] for r, _ in points])
    values = np.array([[series.values(order, p) for p in points] for order in series.orders])

    def limits(values):
        widths, centres = chbar_plateau(values, couplings / 0.6), values[-1]
        weights = prior * (couplings**10 * (values[0] / widths) ** 4 if marginal else 1)
        weights = weights / weights.sum(axis=0)
        x = (weights * (centres + np.array([-0.85, 0.85])[:, None, None] * widths)).sum(axis=1)
        for _ in range(3):
            shift = x[:, None] - centres
            tail, density = plateau_law(np.abs(shift), widths, 4)
            below = (weights * np.copysign(1 - tail, shift)).sum(axis=1)
            x -= (below - [[TAIL - 1], [1 - TAIL]]) / (weights * density).sum(axis=1)
        return x

    return in_blocks(limits, 28, values)


COUPLINGS = {r: float(mhou.running_coupling(91.1876 * r)) for r in (0.5, 1, 2)}


def smooth_series(bins):
    """A falling spectrum with smooth corrections."""
    x = np.linspace(0, 1, bins)
    terms = [np.exp(-4 * x) * 0.3**n * np.cos(n * (3 * x + 1)) for n in range(4)]
    return mhou.Series(np.cumsum(terms, axis=0), alpha_s=0.118, edges=[np.linspace(0, 1, bins + 1)])


def gp(series):
    terms, (edges,) = terms_of(series.cumulative), series.edges
    rows = (terms[1:] / terms[0]).T / Q ** np.arange(1, 4)
    gaps = -(np.subtract.outer(edges[1:], edges[1:]) ** 2) / 2

    def kernel(log):
        return np.exp(np.maximum(gaps * np.exp(-2 * log), -80))

    def loss(log):
        root = linalg.cholesky(kernel(log) + 1e-4 * np.eye(len(rows)), True, check_finite=False)
        squares = np.sum(linalg.solve_triangular(root, rows, lower=True, check_finite=False) ** 2)
        return 3 * np.log(root.diagonal()).sum() + (1 + rows.size) / 2 * np.log(1 + squares)

    bounds = np.log([edges[1] / 2, 3])
    best = optimize.minimize_scalar(loss, bounds=bounds, options={"xatol": 0.03}).x
    count = 3 / np.mean(kernel(best) ** 2)
    scale = np.sqrt((1 + count * np.mean(rows**2)) / (1 + count) / (1 - Q**2)) * Q**4
    return about(series.values(), -special.stdtrit(1 + count, TAIL / 2) * scale * terms[0])


def row(job, series, method, floor, other="numpy", tolerance=1e-9, reason="", **options):
    """``series`` is one, or a list of many small ones."""
    many = series if isinstance(series, list) else [series]

    def ours():
        return [one.band(method, **options).interval() for one in many]

    def theirs():
        return [floor(one) for one in many]

    assert_agree(ours()[0], theirs()[0], tolerance)
    return measure(job, ours, other, theirs, reason=reason)


def closed_forms():
    small = [random_series(20 + i, scales=True) for i in range(10)] * 100
    for label, method, floor in (
        ("Student-t", "student-t", student),
        ("TNP", "tnp", tnp),
        ("7-point covariance", "point-prescription", prescription),
    ):
        yield row(f"{label}, 1000 histograms of 25 bins", small, method, floor, reason=FIXED_COST)
    jets = random_series(4, scales=True)
    yield row("Stewart-Tackmann, 4 bins", jets, "stewart-tackmann", jet_bins, reason=FIXED_COST)
    cube = random_series((100, 100, 100), 5, scales=True)
    yield row("Student-t, 5 orders, 1e6 bins in 3D", cube, "student-t", student, reason=ANY_BIN)
    yield row("7-point covariance, 1e6 bins in 3D", cube, "point-prescription", prescription)
    yield row("TNP, 9 modes, 1e6 uneven bins", random_series(1_000_000), "tnp", tnp)
    yield row("TNP, 108 modes, 1e5 bins in 3D", random_series((40, 50, 50), 5), "tnp", tnp)

    shifts = np.random.default_rng(0).normal(size=(5, *cube.shape))
    yield row(
        "5 templates, 1e6 bins",
        cube,
        "templates",
        lambda series: gaussian(series.values(), np.array(shifts).reshape(5, -1)),
        shifts=shifts,
    )
    processes = {str(i): random_series(100_000 + i, scales=True) for i in range(10)}
    shared, private = mhou.PointPrescription().factors()

    def covariance():
        modes, end = np.zeros((len(shared) + 10 * len(private), 1_000_045)), 0
        for i, series in enumerate(processes.values()):
            shifts = np.array(list(series.varied().values())) - series.values()
            bins, row = slice(end, end := end + shifts.shape[1]), len(shared) + i * len(private)
            np.matmul(shared, shifts, out=modes[: len(shared), bins])
            np.matmul(private, shifts, out=modes[row : row + len(private), bins])

    job = "theory covariance of 10 processes, 1e6 bins"
    yield measure(job, lambda: mhou.TheoryCovariance(processes), "numpy", covariance)


def searched():
    small, large = random_series(50, scales=True), random_series(100_000, scales=True)
    huge, medium = random_series(1_000_000), random_series(10_000)
    rough = {"other": "numpy, 24 rates (to 10%)", "tolerance": 0.1}
    yield row("geometric, 50 bins", small, "geometric", geometric, reason=SEARCH, **rough)
    yield row("geometric, 1e6 bins", huge, "geometric", geometric, **rough)
    rough = {"other": "numpy, 2000 draws (to 25%)", "tolerance": 0.25}
    for job, series, method, remainder in (
        ("abc, 1e4 bins", medium, "abc", "first"),
        ("geometric, whole sum, 1e4 bins", medium, "geometric", "sum"),
        ("abc, whole sum, 50 bins", small, "abc", "sum"),
    ):
        floor = functools.partial(drawn, signed=method == "abc", whole=remainder == "sum")
        yield row(job, series, method, floor, remainder=remainder, reason=EXACT, **rough)
    yield row("scale model, 1e5 bins", large, "scale-model", scale_model, "scipy", 1e-3)
    job, floor = "CH-bar, 7-point scale", functools.partial(scale_average, marginal=True)
    yield row(
        f"{job} average, 50 bins", small, "scale-average", scale_average, "numpy", 1e-3, SEARCH
    )
    yield row(f"{job} average, 1e5 bins", large, "scale-average", scale_average, "numpy", 1e-3)
    yield row(f"{job} marginal, 1e5 bins", large, "scale-marginal", floor, "numpy", 1e-3, SEARCH)
    yield row("fitted GP, 1000 bins", smooth_series(1000), "gp", gp, "scipy", 0.02)

    law, grid = small.band("abc").distribution, np.linspace(-9, 9, 1001)
    table, z = law.from_gaussian(grid[:, None]), np.linspace(-3, 3, 50)

    def interpolated():
        place, part = np.divmod((z + 9) / 18 * 1000, 1)
        rows, bins = place.astype(int), np.arange(50)
        return table[rows, bins] * (1 - part) + table[rows + 1, bins] * part

    job, other = "abc inside a fit, 50 bins", "linear table"
    yield measure(job, lambda: law.from_gaussian(z), other, interpolated, reason=TABLE)


SEARCH = (
    "The search for a quantile is bracketed and runs to 1e-7, where the floor takes three "
    "unguarded steps. On 50 bins its time is the fixed cost of its numpy calls."
)
EXACT = "The floor is a rough sample. We integrate each bin to 1e-3, at every step of the search."
ANY_BIN = "We also find the bins that are empty or start late, and scale each by its first term."
TABLE = "The table is refined on demand to the model's accuracy, so a look-up walks its levels."


def run():
    yield from closed_forms()
    yield from searched()
    folder = EXAMPLES / "mcfm_higgs"
    floor = (
        "import pathlib, hist, numpy, scipy.linalg, scipy.special\n"
        f"[p.read_bytes() for p in pathlib.Path({str(folder)!r}).rglob('*') if p.is_file()]"
    )
    yield measure(
        "mhou compare, 14 methods on 4 histograms",
        mhou_command("compare", folder),
        "import hist and scipy, read the files",
        python_command(floor),
    )
