"""The 68% interval of four-term series, by each estimator.

The peers' times are not from this run. They were measured once, on a similar machine: MiHO at
3 ms per series for geometric and 250 ms for abc; gsum 0.3 at 1.08 s per 1e5 bins for Student-t,
and 0.87 s for a fitted Gaussian process on 1000 bins.
"""

from harness import Row, best, peak  # isort: skip

import numpy as np

from mhou_hep.core import Series, point_set


def random_series(bins, *, scales=False):
    """Terms of random signs that fall at a different rate in each bin."""
    rng, orders = np.random.default_rng(bins), np.arange(4)[:, None]
    terms = rng.normal(size=(4, bins)) * rng.uniform(0.05, 0.9, bins) ** orders
    terms[0] = 1
    values = np.cumsum(terms, axis=0)
    points = point_set(7) if scales else []
    varied = {(r, f): values * (f**0.05 * r**-0.2) ** 0.5**orders for r, f in points}
    series = Series(values, alpha_s=0.118, born_power=2, edges=[np.arange(bins + 1)])
    return series.evolve(variations=Series(values, scales=varied).variations)


def smooth_series(bins, *, noise=0.0):
    """A falling spectrum with smooth corrections."""
    x, rng = np.linspace(0, 1, bins), np.random.default_rng(1)
    terms = [np.exp(-4 * x) * 0.3**n * np.cos(n * (3 * x + 1)) for n in range(4)]
    errors = noise * terms[0] * np.arange(1, 5)[:, None]
    return Series(
        np.cumsum(terms, axis=0) + errors * rng.normal(size=errors.shape),
        errors=errors if noise else None,
        alpha_s=0.118,
        edges=[np.linspace(0, 1, bins + 1)],
    )


def interval(label, series, method, peer="", peer_seconds=None, **options):
    def job():
        return series.band(method, **options).interval(0.68)

    megabytes = peak(job)
    bins = series.shape[0]
    return Row(f"{label}, {bins} bins", best(job, repeat=3), peer, peer_seconds, megabytes)


def run():
    large, medium = random_series(100_000, scales=True), random_series(10_000, scales=True)
    yield interval("geometric", large, "geometric", "MiHO (quoted)", 3e-3 * 100_000)
    yield interval("abc", medium, "abc", "MiHO (quoted)", 0.25 * 10_000)
    yield interval("Student-t", large, "student-t", "gsum (quoted)", 1.08)
    yield interval("fitted GP", smooth_series(1000), "gp", "gsum (quoted)", 0.87)
    yield interval("fitted GP with MC errors", smooth_series(1000, noise=0.003), "gp")
    yield interval("scale model", large, "scale-model")
    yield interval("TNP", large, "tnp")
    yield interval("7-point covariance", large, "point-prescription")
    yield interval("CH-bar, 7-point scale average", large, "scale-average")
    yield interval("geometric, 7-point marginal", medium, "scale-marginal", model="geometric")
    yield interval("geometric, whole sum", random_series(1000), "geometric", remainder="sum")
    yield interval("abc, whole sum", random_series(100), "abc", remainder="sum")
    huge = random_series(1_000_000, scales=True)
    for method in ("geometric", "student-t", "scale-model", "tnp", "point-prescription"):
        yield interval(method, huge, method)
    for method in ("geometric", "abc"):
        law, z = random_series(50).band(method).distribution, np.linspace(-3, 3, 50)
        seconds = best(lambda law=law, z=z: law.from_gaussian(z), number=100)
        yield Row(f"{method} inside a fit, 50 bins", seconds)
