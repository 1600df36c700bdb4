"""Made-up series for the benchmarks of estimators, and pieces of their bare-numpy floors."""

import numpy as np

from mhou_hep.core import Series, point_set

TAIL = 0.32
#: The floors work on this many values at a time, which suits the cache.
BLOCK = 32768


def random_series(shape, orders=4, *, scales=False, errors=0.0, running=False):
    """Terms of random signs that fall at a different rate in each of some uneven bins."""
    rng, shape = np.random.default_rng(shape), np.atleast_1d(shape)
    steps = np.arange(orders).reshape(-1, *[1] * shape.size)
    terms = rng.normal(size=(orders, *shape)) * rng.uniform(0.1, 0.7, shape) ** steps
    terms[0] = 1
    values = np.cumsum(terms, axis=0)
    series = Series(
        values,
        errors=errors * rng.uniform(0.5, 1, values.shape) if errors else None,
        alpha_s=rng.uniform(0.09, 0.13, shape) if running else 0.118,
        born_power=2,
        edges=[rng.uniform(1, 2, size + 1).cumsum() for size in shape],
    )
    points = point_set(7) if scales else []
    varied = {(r, f): values * (f**0.05 * r**-0.2) ** 0.5**steps for r, f in points}
    return series.evolve(variations=Series(values, scales=varied).variations)


def terms_of(values):
    terms = values.copy()
    terms[1:] -= values[:-1]
    return terms


def grown(terms, parameter):
    """CH-bar's terms, each grown to the first missing order, for a Born power of 2."""
    factorials = np.cumprod(np.arange(len(terms) + 1, 1, -1))[::-1]
    return [
        t * (f * parameter ** (len(terms) - n))
        for n, (t, f) in enumerate(zip(terms, factorials, strict=True))
    ]


def chbar_plateau(values, parameter):
    return np.max(grown(np.abs(terms_of(values)), parameter), axis=0)


def unit_half_width(tail, count):
    """Of a plateau of half-width one."""
    beyond = tail * (count + 1)
    return np.where(beyond >= 1, (1 - tail) * (count + 1) / count, beyond ** (-1 / count))


def plateau_law(size, widths, count):
    """The probability of a larger absolute shift, and its density."""
    ratio = size / widths
    far = np.maximum(ratio, 1)
    falling = far**-count
    tail = (falling + count * (far - ratio)) / (count + 1)
    return tail, count / (count + 1) * falling / (far * widths)


def mixed_half_width(widths, weights, count):
    """At 68%, by three of Newton's steps, for plateaus whose nodes are shaped (nodes, bins)."""
    weights = weights / weights.sum(axis=0)
    size = np.exp((weights * np.log(widths)).sum(axis=0))
    for _ in range(3):
        tail, density = (
            np.einsum("kb,kb->b", weights, x) for x in plateau_law(size, widths, count)
        )
        size *= np.exp(np.clip(np.log(tail / TAIL) * tail / (size * density), -1, 1))
    return size


def in_blocks(function, nodes, *arrays):
    """``function`` of a few bins at a time, which are the last axis."""
    step = max(BLOCK // nodes, 1)
    starts = range(0, arrays[0].shape[-1], step)
    return np.hstack([function(*(a[..., i : i + step] for a in arrays)) for i in starts])


def about(central, half):
    return central - half, central + half


def assert_agree(ours, theirs, tolerance):
    """Nine intervals in ten must agree to ``tolerance`` of their half-width."""
    ours, theirs = np.reshape(ours, (2, -1)), np.reshape(theirs, (2, -1))
    missed = np.quantile(np.abs(ours - theirs).max(axis=0) / (np.ptp(ours, axis=0) / 2), 0.9)
    assert missed <= tolerance, missed
