"""Runs, saved files, plots and their commands."""

import io
import json
import tempfile
from functools import partial
from pathlib import Path

from harness import EXAMPLES, measure, mhou_command, python_command

# isort: split
import matplotlib.pyplot as plt
import numpy as np
import uproot
from samples import uneven_axes, varied_hists

import mhou_hep as mhou
from mhou_hep import plotting

HIGGS = EXAMPLES / "mcfm_higgs"
SMALL_FILES = (
    "A file of 16 bins is opened twice: to be listed with every reader asked, and for its numbers, "
    "which are checked. Each 27 files then become a prediction, with its coupling measured."
)
SMALL_SAVING = "The file is written in a scratch folder, synced to disk and moved into place."
SMALL_SAVED = "The floor builds no axis and checks nothing, which for 20 bins is most of the work."


def opened(path):
    return mhou.open(path)["x"]


def saved(folder, shape, size):
    rng = np.random.default_rng(2)
    hists = varied_hists(uneven_axes(shape, rng), rng)
    hists = hists if len(shape) == 1 else {order: hists[order] for order in ("LO", "NLO", "NNLO")}
    made = mhou.Prediction(hists, name="x", scale=125, born_power=2)
    plain = {suffix: folder / f"plain.{suffix}" for suffix in ("root", "json")}

    def write_root():
        with uproot.recreate(plain["root"]) as file:
            file.update({str(i): h for i, h in enumerate(hists.values())})

    def write_json():
        lists = [h.values(flow=True).ravel().tolist() for h in hists.values()]
        plain["json"].write_text(json.dumps(lists))

    def read_root():
        with uproot.open(plain["root"]) as file:
            return [h.values() for h in file.values()]

    floors = {
        "root": ("uproot", write_root, read_root),
        "json": ("json", write_json, lambda: np.array(json.loads(plain["json"].read_text()))),
    }
    for suffix, (other, write, read) in floors.items():
        path, what = folder / f"x.{suffix}", f"{len(hists)} histograms of {size}, .{suffix}"
        reason = SMALL_SAVING if len(shape) == 1 else ""
        yield measure(f"save {what}", partial(made.save, path), other, write, reason=reason)
        reason = SMALL_SAVED if len(shape) == 1 else ""
        yield measure(f"open {what}", partial(opened, path), other, read, reason=reason)
    if len(shape) > 1:
        read = f"import uproot; [h.to_hist() for h in uproot.open({str(plain['root'])!r}).values()]"
        ours = mhou_command("bands", folder / "x.root", "--method", "chbar")
        yield measure(f"mhou bands, {size} from .root", ours, "uproot", python_command(read))


def many_files(folder):
    files = [path for path in HIGGS.glob("*y34*") if "taucut" not in path.name]
    for i in range(10_000 // len(files) + 1):
        for path in files:
            text = path.read_text().replace("y34", f"x{i}")
            (folder / path.name.replace("y34", f"x{i}")).write_text(text)
    jobs = {
        "one observable": lambda: mhou.open(folder)["x7"].band(),
        "every band": lambda: [p.band() for p in mhou.open(folder).values()],
    }
    for name, job in jobs.items():
        yield measure(
            f"1e4 MCFM files: {name}",
            job,
            "numpy.loadtxt of all",
            lambda: list(map(np.loadtxt, folder.iterdir())),
            reason=SMALL_FILES,
        )
    yield from commands(folder, "1e4 MCFM files")


def commands(folder, name):
    load = f"import glob, hist, numpy; [numpy.loadtxt(p) for p in glob.glob({f'{folder}/*'!r})]"
    for word in ("ls", "bands"):
        ours, floor = mhou_command(word, folder), python_command(load)
        other = "import hist, loadtxt of all"
        yield measure(f"mhou {word}, {name}", ours, other, floor, reason=SMALL_FILES)


def drawn(figure):
    figure.savefig(io.BytesIO())
    plt.close(figure)


def bare_figure(prediction):
    """Three panels with three lines and three bands each; or two maps."""
    edges, values = [axis.edges for axis in prediction.axes], prediction.cumulative
    figure, panels = plt.subplots(4 - len(edges), layout="constrained", figsize=(6, 6.6))
    for ax in panels:
        if len(edges) == 2:
            figure.colorbar(ax.pcolormesh(*edges, values[-1].T))
            continue
        for order in values:
            ax.stairs(order, *edges, label="order")
            ax.fill_between(edges[0][1:], 0.9 * order, 1.1 * order, step="pre")
        ax.legend(loc="upper right")
    return figure


def plots(folder):
    plt.switch_backend("agg")
    rng = np.random.default_rng(3)
    for name, shape in {
        "20 bins": (20,),
        "1e4 bins": (10_000,),
        "1000^2 bins": (1000, 1000),
    }.items():
        made = mhou.Prediction(varied_hists(uneven_axes(shape, rng), rng))
        yield measure(
            f"plot, {name}",
            lambda made=made: drawn(plotting.plot(made)),
            "matplotlib",
            lambda made=made: drawn(bare_figure(made)),
        )
    floor = python_command(
        "import matplotlib.pyplot as p, mplhep, io\n"
        "for _ in range(4): p.subplots(3, layout='constrained')[0].savefig(io.BytesIO())"
    )
    for words in (["bands", "--plot", folder / "x.pdf"], ["report", "-o", folder / "x.html"]):
        ours = mhou_command(words[0], HIGGS, *words[1:])
        job, reason = f"mhou {words[0]}, with 4 figures", "Ours have bands, labels and legends."
        yield measure(job, ours, "4 empty figures", floor, reason=reason)


def run():
    yield measure(
        "mhou --help", mhou_command("--help"), "import numpy", python_command("import numpy")
    )
    yield measure(
        "mhou plugins", mhou_command("plugins"), "import hist", python_command("import hist")
    )
    yield from commands(HIGGS, "the Higgs run")
    with tempfile.TemporaryDirectory() as folder:
        yield from many_files(Path(folder))
    with tempfile.TemporaryDirectory() as folder:
        yield from saved(Path(folder), (20,), "20 bins")
        yield from saved(Path(folder), (200, 50, 100), "1e6 uneven bins in 3D")
        yield from plots(Path(folder))
