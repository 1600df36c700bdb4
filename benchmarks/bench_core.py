"""Series and predictions."""

from harness import measure

# isort: split
import hist
import numpy as np
from samples import PHYSICS, SEVEN, orders, uneven_axes, varied_hists

import mhou_hep as mhou


def chbar(values):
    return mhou.Series(values, **PHYSICS).band("chbar").interval(0.68)


def bare_chbar(values):
    """The formula alone: no checks, no copy, no bins that start late."""
    count = len(values)
    factors = np.cumprod(0.118 / 0.6 * np.arange(count + 1, 1, -1))[::-1]
    terms = np.abs(np.diff(values, axis=0, prepend=0))
    half = (terms.T * factors).T.max(axis=0) * (count + 1) / count * 0.68
    return values[-1] - half, values[-1] + half


def bands(rng):
    large, five = orders(3, (1_000_000,), rng), orders(5, (100, 100, 100), rng)
    five[0, :30] = 0
    assert np.allclose(chbar(large), bare_chbar(large))
    inputs = {
        "one series": np.array([5.6, 13.3, 18.37]),
        "1e6 bins": large,
        "100^3 bins, 5 orders, 30% late": five,
    }
    for name, values in inputs.items():
        yield measure(
            f"CH-bar, {name}",
            lambda values=values: chbar(values),
            "numpy",
            lambda values=values: bare_chbar(values),
            reason="A single call costs some 30 µs of Python for its checks, its coupling and its "
            "result objects, whatever the number of bins." * (values.ndim == 1),
        )


def large_prediction(rng):
    hists = varied_hists(uneven_axes((100, 100, 100), rng), rng)
    arrays = [np.ascontiguousarray(h.values(flow=True)) for h in hists.values()]
    made, sample = mhou.Prediction(hists), hists["NLO"] * 7
    assert made.born_power == 2
    inner = (slice(1, -1),) * 3
    jobs = {
        "build, and measure the coupling": (
            lambda: mhou.Prediction(hists),
            lambda: [np.isfinite(h.values(flow=True).copy()).all() for h in hists.values()],
        ),
        "rebin two axes": (
            lambda: made[::2j, :, ::5j],
            lambda: [a[inner].reshape(50, 2, 100, 20, 5).sum(1).sum(-1) for a in arrays],
        ),
        "project": (lambda: made.project("y"), lambda: [a.sum((0, 2)) for a in arrays]),
        "add": (lambda: made + made, lambda: [a + a for a in arrays]),
        "normalise": (made.normalised, lambda: [a / a.sum() for a in arrays]),
        "ratio": (lambda: made / made, lambda: [a[inner] / a[inner] for a in arrays]),
        "7-point band": (
            lambda: made.band("scale").interval(),
            lambda: (np.min(arrays[-7:], axis=0), np.max(arrays[-7:], axis=0)),
        ),
        "attach, and a band": (
            lambda: mhou.attach(sample, made, order="NLO").band().interval(),
            lambda: bare_attach(sample, arrays[: 2 * (1 + len(SEVEN))]),
        ),
    }
    for name, (ours, floor) in jobs.items():
        yield measure(f"21 histograms of 100^3 uneven bins: {name}", ours, "numpy", floor)


def bare_attach(sample, arrays):
    with np.errstate(invalid="ignore"):
        factor = sample.copy().values(flow=True) / arrays[7]
    scaled = [array * factor for array in arrays]
    return bare_chbar(np.array(scaled[::7]))


def small_prediction(rng):
    hists = varied_hists(uneven_axes((20,), rng), rng)
    made = mhou.Prediction(hists)
    jobs = {
        "build, and measure the coupling": (lambda: mhou.Prediction(hists), hist.Hist.copy),
        "rebin": (lambda: made[::2j], lambda h: h[::2j]),
        "add": (lambda: made + made, lambda h: h + h),
        "normalise": (made.normalised, lambda h: h / h.sum()),
        "attach, and a band": (
            lambda: mhou.attach(hists["NNLO"], made).band().interval(),
            lambda h: h * hists["LO"].values(),
        ),
    }
    for name, (ours, each) in jobs.items():
        yield measure(
            f"21 histograms of 20 bins: {name}",
            ours,
            "hist, one by one",
            lambda each=each: list(map(each, hists.values())),
        )


def run():
    rng = np.random.default_rng(1)
    yield from bands(rng)
    yield from large_prediction(rng)
    yield from small_prediction(rng)
