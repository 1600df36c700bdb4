"""The HwU and YODA readers against numpy.loadtxt and the real YODA, and the writers.

YODA is run as an outside program, by the Python that MHOU_YODA_PYTHON names or by the one beside
``yodals`` on the PATH. conda-forge has it.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import Row, best, command, peak

# isort: split
import numpy as np

import mhou_hep as mhou

POINTS = [(r, f) for f in (1, 2, 0.5) for r in (1, 2, 0.5)]
SCALES = [f"MUR{r}_MUF{f}_PDF260000" for r, f in POINTS if r * f != 1 or r == 1]
READ_WITH_YODA = """
import sys, time, yoda
start = time.process_time()
assert yoda.read(sys.argv[1])
print(time.process_time() - start)
"""
RNG = np.random.default_rng(4)


def text_of(table, number="%.6e"):
    return ("\t".join([number] * table.shape[1]) + "\n") * len(table) % tuple(table.ravel())


def hwu(histograms, bins, members):
    """The file, and its rows alone."""
    labels = [f"dyn=3 muR= {r:.3f} muF= {f:.3f}" for r, f in POINTS]
    labels += [f"PDF= {260001 + i}" for i in range(members)]
    edges = np.arange(bins + 1.0)
    numbers = RNG.uniform(1, 2, (bins, 2 + len(labels)))
    rows = text_of(np.column_stack([edges[:-1], edges[1:], numbers]), "%+.7e")
    blocks = (
        f'<histogram> {bins} "h{i} |TYPE@NLO"\n{rows}<\\histogram>\n' for i in range(histograms)
    )
    header = " & ".join(["##& xmin", "xmax", "central value", "dy", *labels])
    return "\n".join([header, "", *blocks]), rows * histograms


def yoda(kind, histograms, bins, weights):
    """The file, and its rows alone."""
    edges = np.arange(bins + 1.0)
    above = f"Edges(A1): [{', '.join(f'{edge:.6e}' for edge in edges)}]\n"
    if kind == "HISTO1D_V2":
        rows = text_of(np.column_stack([edges[:-1], edges[1:], RNG.uniform(1, 2, (bins, 5))]))
        above = "".join(f"{x}\t{x}\t1\t1\t1\t1\t1\n" for x in ("Total", "Underflow", "Overflow"))
    elif kind == "HISTO1D_V3":
        rows = text_of(RNG.uniform(1, 2, (bins + 2, 5)))
    else:
        values, errors = RNG.uniform(1, 2, (2, bins + 2))
        rows = text_of(np.column_stack([values, -errors, errors]))
        above += 'ErrorLabels: ["stats"]\n'
    labels = [*SCALES, *(f"MUR1_MUF1_PDF{260001 + i}" for i in range(weights))]
    suffixes = ["", *(f"[{label}]" for label in labels)][:weights]
    name = kind[:-5].title() + "1D"
    paths = [f"/ANALYSIS/h{i}{suffix}" for suffix in suffixes for i in range(histograms)]
    blocks = (
        f"BEGIN YODA_{kind} {path}\nPath: {path}\nScaledBy: 1.0e-05\nTitle: \nType: {name}\n---\n"
        f"{above}# columns\n{rows}END YODA_{kind}\n\n"
        for path in paths
    )
    return "".join(blocks), rows * len(paths)


def against_loadtxt(job, folder, texts):
    path, rows = folder / "input", folder / "rows"
    path.write_text(texts[0])
    rows.write_text(texts[1])
    return Row(
        f"{job}, {len(texts[0]) / 1e6:.0f} MB",
        best(lambda: [record.bins for record in mhou.records(path)], repeat=3),
        "numpy.loadtxt",
        best(lambda: np.loadtxt(rows), repeat=3),
    )


def one_of_many(folder, kind, histograms):
    path = folder / "large.yoda"
    path.write_text(yoda(kind, histograms, 50, 100)[0])
    job = f"YODA {kind}: one histogram of {path.stat().st_size / 1e6:.0f} MB, 100 weights"
    yodals = shutil.which("yodals")
    python = os.environ.get("MHOU_YODA_PYTHON") or (yodals and Path(yodals).with_name("python3"))
    peer = peer_process = ()
    if python:
        reading = [python, "-c", READ_WITH_YODA, path]
        peer = "yoda.read", float(subprocess.check_output(reading))
        peer_process = "a process with yoda.read", command(*reading, repeat=1)

    def take():
        return mhou.open(path)["/ANALYSIS/h7"]

    yield Row(job, best(take, repeat=3), *peer, megabytes=peak(take))
    words = "bands", path, "--observable", "/ANALYSIS/h7", "--method", "scale"
    seconds = command(Path(sys.executable).with_name("mhou"), *words, repeat=2)
    yield Row(f"{job}, mhou bands", seconds, *peer_process)


def writers(folder):
    edges, born = np.arange(10_001.0), RNG.uniform(1, 2, 10_000)
    orders = {
        order: mhou.Bins.from_edges(edges, born * k, born / 100)
        for order, k in (("LO", 1), ("NLO", 1.5), ("NNLO", 1.6))
    }
    band = mhou.Prediction(orders, alpha_s=0.118, born_power=2, name="x").band("chbar")
    numbers = RNG.uniform(1, 2, (20_000, 5))
    bare = best(lambda: np.savetxt(folder / "rows", numbers, "%.9e"), repeat=3)
    for name, options in {"b.yoda": {}, "b.yaml": {"correlation": False}, "b.tex": {}}.items():
        seconds = best(lambda n=name, o=options: mhou.write(band, folder / n, **o), repeat=3)
        yield Row(f"write 1e4 bins at two levels to {name[1:]}", seconds, "numpy.savetxt", bare)


def run():
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        yield against_loadtxt("HwU: 20 x 5000 bins, 9 scales", folder, hwu(20, 5000, 0))
        yield against_loadtxt("HwU: 1000 x 100 bins, 9 scales", folder, hwu(1000, 100, 0))
        yield against_loadtxt("HwU: 200 x 50 bins, 109 weights", folder, hwu(200, 50, 100))
        for kind in ("HISTO1D_V2", "HISTO1D_V3", "ESTIMATE1D_V3"):
            for histograms, bins, weights in ((5, 5000, 8), (40, 50, 100), (300, 100, 8)):
                job = f"YODA {kind}: {histograms} x {bins} bins, {weights} weights"
                yield against_loadtxt(job, folder, yoda(kind, histograms, bins, weights))
        yield from one_of_many(folder, "HISTO1D_V2", 208)
        yield from one_of_many(folder, "ESTIMATE1D_V3", 334)
        yield from writers(folder)
