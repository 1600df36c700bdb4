"""Writing, saving, attaching and plotting, through the API and the command line."""

import io
import json
import sys
import tempfile
from pathlib import Path

from bench_core import HIGGS, MHOU, PHYSICS, orders
from harness import Row, best, command, peak

# isort: split
import hist
import numpy as np
import uproot

import mhou_hep as mhou


def large(folder):
    rng = np.random.default_rng(2)
    axes = [hist.axis.Variable(rng.uniform(1, 2, n + 1).cumsum()) for n in (200, 50, 100)]
    hists = [hist.Hist(*axes, data=values) for values in orders(3, (200, 50, 100), rng)]
    cube = mhou.Prediction(
        dict(zip(["LO", "NLO", "NNLO"], hists, strict=True)), **PHYSICS, name="x"
    )
    band = cube.band()
    columns = [band.central, *band.interval(0.68)]

    def with_uproot(count):
        with uproot.recreate(folder / "plain.root") as file:
            file.update({str(i): h for i, h in enumerate((hists * 2)[:count])})

    def write(suffix):
        return lambda: mhou.write(band, folder / f"bands.{suffix}", levels=[0.68])

    table = np.column_stack([column.ravel() for column in columns * 3])
    jobs = [
        ("write ROOT", write("root"), "uproot", lambda: with_uproot(4)),
        (
            "write JSON",
            write("json"),
            "json.dumps",
            lambda: json.dumps([c.tolist() for c in columns]),
        ),
        ("write CSV", write("csv"), "numpy.savetxt", lambda: np.savetxt(io.StringIO(), table)),
        ("save ROOT", lambda: cube.save(folder / "x.root"), "uproot", lambda: with_uproot(3)),
        (
            "open that again",
            lambda: mhou.open(folder / "x.root")["x"],
            "uproot",
            lambda: [h.values() for h in uproot.open(folder / "plain.root").values()],
        ),
        (
            "attach and band",
            lambda: mhou.attach(hists[1], cube, order="NLO").band().interval(),
            "the band alone",
            lambda: cube.band(order="NLO").interval(),
        ),
    ]
    for name, ours, peer, floor in jobs:
        times = [best(job, repeat=1) for job in (ours, floor)]
        memory = None if name in ("write JSON", "write CSV") else peak(ours)  # too slow to trace
        yield Row(f"1e6 uneven bins in 3D: {name}", times[0], peer, times[1], memory)
    start = command(sys.executable, "-c", "import hist, uproot", repeat=2)
    seconds = command(MHOU, "bands", folder / "x.root", "--method", "chbar", repeat=2)
    yield Row("mhou bands, 1e6 saved bins", seconds, "import hist, uproot", start)


def small(folder):
    start = command(sys.executable, "-c", "import hist", repeat=3)
    for words in (["ls"], ["compare", "--observable", "y34"], ["survey"]):
        seconds = command(MHOU, words[0], HIGGS, *words[1:], repeat=2)
        yield Row(f"mhou {words[0]}, the Higgs run", seconds, "import hist", start)
    draw = (
        "import matplotlib.pyplot as p, mplhep, io\n"
        "for _ in range(4): p.subplots(3, layout='constrained')[0].savefig(io.BytesIO())"
    )
    floor = command(sys.executable, "-c", draw, repeat=2)
    for words in (["bands", "--plot", folder / "x.pdf"], ["report", "-o", folder / "x.html"]):
        seconds = command(MHOU, words[0], HIGGS, *words[1:], repeat=2)
        yield Row(f"mhou {words[0]}, with 4 figures", seconds, "4 empty figures", floor)


def run():
    with tempfile.TemporaryDirectory() as folder:
        yield from large(Path(folder))
        yield from small(Path(folder))
