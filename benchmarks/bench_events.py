"""Filling from events, reading LHE weights, and memory on files."""

import tempfile
from pathlib import Path

from harness import Row, best, peak

POINTS = [(mur, muf) for mur in (0.5, 1.0, 2.0) for muf in (0.5, 1.0, 2.0)]


def events(size):
    import numpy as np

    rng = np.random.default_rng(1)
    ratios = rng.random((size, 9), dtype="f4") + 0.5
    ratios[:, 4] = 1
    return rng.exponential(50, size), rng.normal(1, 1, size), ratios


def filling():
    import boost_histogram as bh
    import hist
    import numpy as np

    import mhou_hep as mhou

    x, nominal, ratios = events(10**7)
    weights = mhou.ScaleWeights(nominal, ratios, POINTS)
    regular = hist.axis.Regular(50, 0, 250)

    def per_variation(axis):
        made = hist.Hist(hist.axis.StrCategory(list("012345678")), axis, storage="weight")
        for i in range(9):
            made.fill(str(i), x, weight=nominal * ratios[:, i])

    def multi_cell(cells, step=8000):
        made = bh.Histogram(bh.axis.Regular(50, 0, 250), storage=bh.storage.MultiCell(cells))
        block = np.empty((step, cells))
        for start in range(0, len(x), step):
            part = slice(start, start + step)
            varied = np.multiply(nominal[part, None], ratios[part], out=block[:, :9])
            np.square(varied, out=block[:, 9:18])
            if cells == 27:
                np.multiply(varied, varied[:, 4:5], out=block[:, 18:])
            made.fill(x[part], weight=block)

    job, ours = "fill 1e7 events x 9 weights", best(lambda: mhou.fill(regular, x, weights=weights))
    for peer, function in [
        ("Hist.fill per variation, no errors of shifts", lambda: per_variation(regular)),
        ("MultiCell(18), no errors of shifts", lambda: multi_cell(18)),
        ("MultiCell(27), the same sums", lambda: multi_cell(27)),
    ]:
        yield Row(f"{job}, regular axis", ours, peer, best(function, repeat=3))
    variable = hist.axis.Variable(np.geomspace(1, 250, 51))
    ours = best(lambda: mhou.fill(variable, x, weights=weights))
    theirs = best(lambda: per_variation(variable), repeat=1)
    yield Row(f"{job}, variable axis", ours, "Hist.fill per variation", theirs)


def streamed():
    import hist
    import numpy as np

    import mhou_hep as mhou

    x, nominal, ratios = events(10**6)
    axis = hist.axis.Regular(50, 0, 250)

    def ours():
        chunks = (mhou.ScaleWeights(nominal, ratios, POINTS) for _ in range(100))
        return sum(mhou.fill(axis, x, weights=weights, order="NLO") for weights in chunks)

    def bare():
        for _ in range(100):
            cells = np.minimum(x / 5, 50).astype(int)
            for varied in (nominal * column for column in ratios.T):
                np.bincount(cells, varied), np.bincount(cells, varied**2)

    times = [best(job, repeat=1) for job in (ours, bare)]
    yield Row("fill 1e8 events in 100 chunks", times[0], "numpy.bincount", times[1], peak(ours))


def lhe(folder, size=30_000):
    import pylhe

    import mhou_hep as mhou

    path, particle = (
        folder / "events.lhe",
        " 21 1 1 2 501 502" + " +1.2345678901e+02" * 5 + " 0. 9.\n",
    )
    with path.open("w") as file:
        file.write(
            '<LesHouchesEvents version="3.0">\n<header>\n<initrwgt>\n<weightgroup name="s">\n'
        )
        for i, (mur, muf) in enumerate(POINTS):
            file.write(f'<weight id="{i}"> muR={mur} muF={muf} </weight>\n')
        file.write("</weightgroup>\n</initrwgt>\n</header>\n<init>\n")
        file.write("2212 2212 6500 6500 0 0 1 1 -4 1\n2.0 0.1 1.0 1\n</init>\n")
        for _, nominal, ratios in zip(*events(size), strict=True):
            tags = (f"<wgt id='{i}'> {nominal * r:+.7e} </wgt>\n" for i, r in enumerate(ratios))
            file.write(f"<event>\n 6 1 {nominal:+.7e} 91.2 0.0078 0.118\n{particle * 6}")
            file.write(f"<rwgt>\n{''.join(tags)}</rwgt>\n</event>\n")
        file.write("</LesHouchesEvents>\n")
    theirs = best(lambda: [e.weights for e in pylhe.LHEFile.fromfile(path).events], repeat=2)
    yield Row(
        "read LHE weights, 3e4 events", best(lambda: mhou.scale_weights(path)), "pylhe", theirs
    )


def on_disk(folder):
    import awkward as ak
    import hist
    import uproot

    from mhou_hep.events import fill_files

    x, nominal, ratios = events(10**5)
    arrays = {"MET_pt": x, "genWeight": nominal, "LHEScaleWeight": ak.from_regular(ratios)}
    path = folder / "events.root"

    def job():
        fill_files(path, {"met": (hist.axis.Regular(50, 0, 250), "MET_pt")}, progress=False)

    for power in (6, 7):
        with uproot.recreate(path, compression=None) as file:
            tree = file.mktree("Events", {k: ak.Array(a).type.content for k, a in arrays.items()})
            for _ in range(10 ** (power - 5)):
                tree.extend(arrays)
        yield Row(f"fill 1e{power} events from disk", best(job, repeat=2), megabytes=peak(job))


def run():
    yield from filling()
    yield from streamed()
    with tempfile.TemporaryDirectory() as folder:
        yield from lhe(Path(folder))
        yield from on_disk(Path(folder))
