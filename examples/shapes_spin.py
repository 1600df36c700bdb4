"""Case II of arXiv:1702.05106: the spin of a resonance in four leptons, and missing orders."""

from pathlib import Path

import hist
import numpy as np

import mhou_hep as mhou
from mhou_hep.inference import nuisances, shapes
from mhou_hep.plotting import plot_forecast

DATA = Path(__file__).parent / "data" / "shapes" / "zz.npz"
EVENTS = 100


def prediction(spin, *names):
    """The LO yields of one spin at nine scales, normalised at the central one."""
    with np.load(DATA) as file:
        axes = [hist.axis.Variable(file[f"edges {n}"], name=n, flow=False) for n in names]
        key = " ".join([f"spin{spin}", *names])
        hists = {
            ("LO", *scale): mhou.Bins(axes, values).to_hist()
            for scale, values in zip(file["scales"].tolist(), file[f"sums {key}"], strict=True)
        }
        errors = np.sqrt(file[f"squares {key}"])
    hists["LO", 1, 1] = mhou.Bins(axes, hists["LO", 1, 1].values(), errors).to_hist()
    found = mhou.Prediction(hists, alpha_s=0.089642)
    return found * (EVENTS / found.values().sum())


def forecast(true, rival, **options):
    """Two hypotheses without free parameters. Each sample gives its own likelihood's data."""
    first, second = (
        shapes.Hypothesis(mhou.Poisson(sample, background={name: sample}))
        for name, sample in (true, rival)
    )
    return shapes.Forecast(first, second, size=EVENTS, unit="events", **options)


def samples(angle):
    return [(f"spin {spin}", prediction(spin, "pt_l1", angle)) for spin in (2, 0)]


def uncertain(pair, method, **correlation):
    """Each spin gets nuisances of its own."""
    return [(name, nuisances(p.band(method), **correlation)) for name, p in pair]


if __name__ == "__main__":
    for angle in ("dphi_ll", "dphi_l1l2"):
        two, zero = samples(angle)
        tests = {"spin-2": forecast(two, zero), "spin-0": forecast(zero, two)}
        print("observable        ln B20 / N  Monte Carlo              events for 5  ln B02 / N")
        for view in tests["spin-2"].views[1:]:
            forward, back = (test.log_bayes(view) / EVENTS for test in tests.values())
            noise = tests["spin-2"].noise(lambda test, view=view: test.log_bayes(view) / EVENTS)
            needed = tests["spin-2"].sample_size(view)
            print(f"{view:17} {forward:10.4f}  {noise!s:26} {needed:10.1f} {back:11.4f}")
        for data, test in tests.items():
            error, bias = test.noise(shapes.Forecast.gain)
            print(f"gain on {data} data: {test.gain():.0%} +- {error:.0%}, bias {bias:+.1%}")
        print()

    pair = samples("dphi_ll")
    print(f"With the theory uncertainty of LO, profiled: ln B20 for {EVENTS} events")
    print("band    length / axis     pt_l1   dphi_ll      both")
    for method in ("chbar", "scale"):
        for share in (0.3, 1, 3, 10):
            lengths = share * np.array([400, np.pi])
            banded = uncertain(pair, method, correlation="smooth", length=lengths)
            test = forecast(*banded, nuisances="profile")
            print(f"{method:7} {share:13}", *(f"{test.log_bayes(v):9.2f}" for v in test.views[1:]))

    banded = forecast(*uncertain(pair, "scale", correlation="smooth"), nuisances="profile")
    print(f"gain with the scale weights, at a quarter of each axis: {banded.gain():.0%}")
    sizes, views = np.geomspace(0.5, 200, 25), banded.views[1:]
    ax = plot_forecast(forecast(*pair), sizes, views=views)
    plot_forecast(banded, sizes, views=views, ax=ax, linestyle="--", label=None)
    ax.set_title("spin 2 against spin 0; dashed: with smooth scale variations")
    ax.legend(loc="upper right", frameon=False)
    ax.figure.savefig("shapes_spin.png", dpi=90)
