"""CH-bar, operations on predictions, the MCFM reader, and the command line."""

import sys
import tempfile
from pathlib import Path

from harness import Row, best, command, peak

# isort: split
import hist
import numpy as np

import mhou_hep as mhou

MHOU = Path(sys.executable).with_name("mhou")
HIGGS = Path(__file__).parents[1] / "examples" / "data" / "mcfm_higgs"
SEVEN = [(2, 2), (0.5, 0.5), (2, 1), (0.5, 1), (1, 2), (1, 0.5)]
PHYSICS = {"alpha_s": 0.118, "born_power": 2}


def orders(count, shape, rng):
    terms = rng.uniform(0.5, 1, (count, *shape))
    return np.cumsum((terms.T * 0.4 ** np.arange(count)).T, axis=0)


def chbar(values):
    return mhou.Series(values, **PHYSICS).band("chbar").interval(0.68)


def bare_chbar(values):
    """The formula alone: no checks, no copy, no bins that start late."""
    count = len(values)
    factors = np.cumprod(0.118 / 0.6 * np.arange(count + 1, 1, -1))[::-1]
    terms = np.abs(np.diff(values, axis=0, prepend=0))
    half = (terms.T * factors).T.max(axis=0) * (count + 1) / count * 0.68
    return values[-1] - half, values[-1] + half


def tuned_chbar(values):
    """The same for three orders, written out by hand to need the fewest temporaries."""
    factors = np.cumprod(0.118 / 0.6 * np.arange(4, 1, -1))[::-1] * 4 / 3 * 0.68
    half = np.abs(values[0]) * factors[0]
    for n in (1, 2):
        np.maximum(half, np.abs(values[n] - values[n - 1]) * factors[n], out=half)
    return values[-1] - half, values[-1] + half


def bands(rng):
    large, five = orders(3, (1_000_000,), rng), orders(5, (100, 100, 100), rng)
    five[0, :30] = 0
    assert np.allclose(chbar(large), bare_chbar(large))
    assert np.allclose(chbar(large), tuned_chbar(large))
    ours, memory = best(lambda: chbar(large), repeat=20), peak(lambda: chbar(large))
    job = "CH-bar, 1e6 bins, 3 orders (24 MB)"
    yield Row(job, ours, "numpy expression", best(lambda: bare_chbar(large), repeat=20), memory)
    yield Row(job, ours, "numpy, tuned by hand", best(lambda: tuned_chbar(large), repeat=20))
    job = "CH-bar, 100^3 bins, 5 orders, 30% late"
    yield Row(job, best(lambda: chbar(five)), "numpy expression", best(lambda: bare_chbar(five)))
    one = best(lambda: chbar([5.6, 13.3, 18.37]), number=500)
    yield Row("CH-bar, one series", one, "gsum (quoted)", 0.76e-3)


def histograms(rng, folder):
    axes = [hist.axis.Variable(rng.uniform(1, 2, 101).cumsum(), name=name) for name in "xyz"]
    hists = {}
    for order, values in zip(["LO", "NLO", "NNLO"], orders(3, (100,) * 3, rng), strict=True):
        for key in [order, *((order, *point) for point in SEVEN)]:
            hists[key] = hist.Hist(*axes, data=values * rng.uniform(0.9, 1.1))
    arrays = [h.values(flow=True).copy() for h in hists.values()]
    made = mhou.Prediction(hists, **PHYSICS, name="cube")
    inner = (slice(1, -1),) * 3
    jobs = {
        "build": (lambda: mhou.Prediction(hists, **PHYSICS), lambda: [a.copy() for a in arrays]),
        "rebin": (
            lambda: made[::2j, :, ::5j],
            lambda: [a[inner].reshape(50, 2, 100, 20, 5).sum(1).sum(-1) for a in arrays],
        ),
        "project": (lambda: made.project("y"), lambda: [a.sum((0, 2)) for a in arrays]),
        "add": (lambda: made + made, lambda: [a + a for a in arrays]),
        "normalise": (made.normalised, lambda: [a / a.sum() for a in arrays]),
        "7-point band": (
            lambda: made.band("scale").interval(),
            lambda: (np.min(arrays[:7], axis=0), np.max(arrays[:7], axis=0)),
        ),
    }
    for name, (ours, floor) in jobs.items():
        job = f"Prediction of 100^3 bins and 21 histograms: {name}"
        yield Row(job, best(ours, repeat=3), "numpy", best(floor, repeat=3), peak(ours))
    small = {key: h[:20, 0, 0] for key, h in hists.items()}
    few = mhou.Prediction(small, **PHYSICS, name="line")
    yield Row(
        "Prediction of 20 bins and 21 histograms: rebin",
        best(lambda: few[::2j], number=20),
        "hist, one by one",
        best(lambda: [h[::2j] for h in small.values()], number=20),
    )
    plane = made.project("x", "y")

    def with_uproot():
        import uproot

        with uproot.recreate(folder / "plain.root") as file:
            file.update({str(i): h for i, h in enumerate(planes)})

    planes = list(plane.to_hists().values())
    saving = best(lambda: plane.save(folder / "saved.root"), repeat=3)
    yield Row("Save 100^2 bins and 21 histograms to ROOT", saving, "uproot", best(with_uproot))


def folders(folder):
    files = [path for path in HIGGS.glob("*y34*") if "taucut" not in path.name]
    for i in range(10_000 // len(files) + 1):
        for path in files:
            (folder / path.name.replace("y34", f"x{i}")).write_text(
                path.read_text().replace("y34", f"x{i}")
            )
    paths = list(folder.glob("*.txt"))
    floor = best(lambda: [np.loadtxt(path) for path in paths], repeat=1)
    jobs = {
        "list": lambda: repr(mhou.open(folder)),
        "one observable": lambda: mhou.open(folder)["x7"].band(),
        "every band": lambda: [p.band() for p in mhou.open(folder).values()],
    }
    for name, job in jobs.items():
        yield Row(f"1e4 MCFM files: {name}", best(job, repeat=2), "numpy.loadtxt of all", floor)


def commands():
    numpy = command(sys.executable, "-c", "import numpy", repeat=10)
    yield Row("mhou --help", command(MHOU, "--help", repeat=10), "import numpy", numpy)
    floor = command(sys.executable, "-c", "import hist")
    yield Row("mhou bands, the Higgs run", command(MHOU, "bands", HIGGS), "import hist", floor)


def run():
    rng = np.random.default_rng(1)
    yield from bands(rng)
    with tempfile.TemporaryDirectory() as folder:
        yield from histograms(rng, Path(folder))
    with tempfile.TemporaryDirectory() as folder:
        yield from folders(Path(folder))
    yield from commands()
