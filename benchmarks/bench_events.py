"""Events, each with 9 scale weights.

Rows that only fill start from checked `ScaleWeights`, which an analysis makes once for each chunk.
Hist and the numpy floors form 18 sums for each bin, and we form 27: also the errors of the shifts.
"""

import tempfile
from functools import partial
from pathlib import Path

from harness import measure, mhou_command, python_command

# isort: split
import awkward as ak
import boost_histogram as bh
import hist
import numpy as np
import pylhe
import uproot

import mhou_hep as mhou

POINTS = [(mur, muf) for mur in (0.5, 1.0, 2.0) for muf in (0.5, 1.0, 2.0)]
AXIS = hist.axis.Regular(50, 0, 250)
HIST = "Hist.fill per variation"
# The least that fills from files. The commands run it as a script, and the functions call it.
BARE_FILL = """
import numpy as np, uproot
def bare_fill(paths):
    sums = np.zeros((2, 9, 51))
    for path in paths:
        with uproot.open(path, array_cache=None) as file:
            tree = file["Events"]
            for start in range(0, tree.num_entries, 100_000):
                x, nominal, rows = (
                    tree[name].array(entry_start=start, entry_stop=start + 100_000)
                    for name in ("MET_pt", "genWeight", "LHEScaleWeight")
                )
                cells = np.minimum(x.to_numpy() / 5, 50).astype(int)
                for i, ratio in enumerate(rows.layout.content.data.reshape(-1, 9).T):
                    varied = nominal.to_numpy() * ratio
                    sums[:, i] += np.bincount(cells, varied, 51), np.bincount(cells, varied**2, 51)
    return sums
"""
BARE_MERGE = """
import glob, json, numpy as np
total = 0
for path in glob.glob({jobs!r}):
    layers = json.load(open(path))["predictions"][0]["layers"]
    total = total + np.array([x["data"] for x in layers]) ** [[1 + ("error" in x["kind"])] for x in layers]
json.dump(total.tolist(), open({out!r}, "w"))
"""  # noqa: E501


def events(size):
    rng = np.random.default_rng(1)
    ratios = rng.random((size, 9), dtype="f4") + 0.5
    ratios[:, 4] = 1
    return rng.exponential(50, size), rng.normal(1, 1, size), ratios


def per_variation(axes, columns, nominal, ratios):
    made = hist.Hist(hist.axis.StrCategory(list("012345678")), *axes, storage="weight")
    for i in range(9):
        made.fill(str(i), *columns, weight=nominal * ratios[:, i])
    return made


def beside_hist(job, axes, columns, nominal, ratios, chunk=None):
    """Fill in chunks, add them and read the result."""
    chunk = chunk or len(nominal)
    parts = [slice(start, start + chunk) for start in range(0, len(nominal), chunk)]
    chunks = [([column[part] for column in columns], nominal[part], ratios[part]) for part in parts]
    weighted = [(values, mhou.ScaleWeights(*rest, POINTS)) for values, *rest in chunks]
    found = {}

    def ours():
        fills = (mhou.fill(axes, *values, weights=w, order="LO") for values, w in weighted)
        found["ours"] = sum(fills, next(fills)).values(point=(2, 2))

    def theirs():
        fills = (per_variation(axes, *given) for given in chunks)
        found["theirs"] = sum(fills, next(fills)).values()[8]

    row = measure(job, ours, HIST, theirs)
    np.testing.assert_allclose(found["ours"], found["theirs"], atol=1e-6)
    return row


def multi_cell(cells, x, nominal, ratios, step=8000):
    made = bh.Histogram(bh.axis.Regular(50, 0, 250), storage=bh.storage.MultiCell(cells))
    block = np.empty((step, cells))
    for start in range(0, len(x), step):
        part = slice(start, start + step)
        varied = np.multiply(nominal[part, None], ratios[part], out=block[:, :9])
        np.square(varied, out=block[:, 9:18])
        if cells == 27:
            np.multiply(varied, varied[:, 4:5], out=block[:, 18:])
        made.fill(x[part], weight=block)


def large_fills():
    x, nominal, ratios = events(10**7)
    weights = mhou.ScaleWeights(nominal, ratios, POINTS)
    yield beside_hist("fill 1e7 events, regular axis", [AXIS], [x], nominal, ratios)
    for cells, peer in [(27, "MultiCell, the same sums"), (18, "MultiCell, no errors of shifts")]:
        yield measure(
            "fill 1e7 events, regular axis",
            lambda: mhou.fill(AXIS, x, weights=weights).values(),
            peer,
            partial(multi_cell, cells, x, nominal, ratios),
        )
    for job, axis in {
        "variable axis": hist.axis.Variable(np.geomspace(1, 250, 51)),
        "1e5 bins": hist.axis.Regular(10**5, 0, 250),
        "1e6 bins": hist.axis.Regular(10**6, 0, 250),
    }.items():
        yield beside_hist(f"fill 1e7 events, {job}", [axis], [x], nominal, ratios)


def other_fills():
    x, nominal, ratios = events(10**6)
    axes = [hist.axis.Variable(np.geomspace(2, 300, size)) for size in (31, 18, 8)]
    columns = [x, np.roll(x, 1), np.roll(x, 2)]
    yield beside_hist("fill 1e6 events, 3 uneven axes", axes, columns, nominal, ratios)
    yield beside_hist("fill and add 1000 chunks of 1000 events", [AXIS], [x], nominal, ratios, 1000)

    few = x[:20_000], nominal[:20_000], ratios[:20_000]
    small = [hist.axis.Regular(10 + i % 30, 0, 100 + i) for i in range(200)]
    chunk = mhou.ScaleWeights(*few[1:], POINTS)
    yield measure(
        "fill 200 small histograms from 2e4 events",
        lambda: [mhou.fill(axis, few[0], weights=chunk).values() for axis in small],
        HIST,
        lambda: [per_variation([axis], few[:1], *few[1:]) for axis in small],
    )

    weights = mhou.ScaleWeights(nominal, ratios, POINTS)
    counts = np.random.default_rng(2).poisson(3, len(x))
    jets = ak.unflatten(np.resize(x, counts.sum()), counts)
    hard = jets > 30

    def flattened():
        kept = jets[hard]
        owners = np.repeat(np.arange(len(x)), ak.num(kept).to_numpy())
        per_variation([AXIS], [ak.flatten(kept).to_numpy()], nominal[owners], ratios[owners])

    yield measure(
        "fill the selected jets of 1e6 events",
        lambda: mhou.fill(AXIS, jets, weights=weights, mask=hard).values(),
        HIST,
        flattened,
    )

    def streamed():
        chunks = (mhou.ScaleWeights(nominal, ratios, POINTS) for _ in range(100))
        sum(mhou.fill(AXIS, x, weights=weights, order="NLO") for weights in chunks).values()

    yield measure(
        "check, fill and add 1e8 events in 100 chunks",
        streamed,
        HIST,
        lambda: sum(per_variation([AXIS], [x], nominal, ratios) for _ in range(100)),
    )

    made = mhou.fill(hist.axis.Regular(10**5, 0, 250), x, weights=weights)
    layers, totals = made.full.layers(), weights.sums()

    def divided():
        found, b = {}, 1 / totals[1, 1]
        centre = layers["error", made.orders[0], (1, 1)] ** 2
        for (kind, order, point), array in layers.items():
            a = 1 / totals[point]
            if kind == "shift_error":
                apart = (a - b) * (a * layers["error", order, point] ** 2 - b * centre)
                found[kind, order, point] = np.sqrt(np.maximum(apart + a * b * array**2, 0))
            else:
                found[kind, order, point] = a * array
        return found

    yield measure("acceptance on 1e5 bins", made.acceptance, "the formula in numpy", divided)


def write_nanoaod(path, size, times=1, compression=None):
    x, nominal, ratios = events(size)
    arrays = {"MET_pt": x, "genWeight": nominal, "LHEScaleWeight": ak.from_regular(ratios)}
    with uproot.recreate(path, compression=compression) as file:
        tree = file.mktree("Events", {k: ak.Array(a).type.content for k, a in arrays.items()})
        for _ in range(times):
            tree.extend(arrays)
    return path


def copies(path, count):
    folder = path.with_suffix("")
    folder.mkdir()
    for i in range(count):
        (folder / f"{i}{path.suffix}").hardlink_to(path)
    return folder


def root_files(folder):
    exec(BARE_FILL, scope := {})
    bare_fill, floor = scope["bare_fill"], "uproot and numpy.bincount"
    small = write_nanoaod(folder / "small.root", 1000, compression=uproot.ZLIB(1))
    packed = write_nanoaod(folder / "packed.root", 10**5, 10, uproot.ZLIB(1))
    large = write_nanoaod(folder / "large.root", 10**5, 100)

    def bare_weights():
        with uproot.open(packed) as file:
            nominal, rows = (file["Events"][key].array() for key in ("genWeight", "LHEScaleWeight"))
        return nominal.to_numpy() @ rows.layout.content.data.reshape(-1, 9)

    job = "read NanoAOD weights, 1e6 events"
    yield measure(job, lambda: mhou.scale_weights(packed).sums(), "uproot and numpy", bare_weights)

    def ours(paths):
        return mhou.fill_files(paths, {"met": (AXIS, "MET_pt")}, progress=False)["met"]

    np.testing.assert_allclose(ours(small).values(), bare_fill([small])[0, 4, :50])
    for job, paths in {
        "1e6 events": [write_nanoaod(folder / "medium.root", 10**5, 10)],
        "1e7 events": [large],
        "200 files of 1000 events": sorted(copies(small, 200).iterdir()),
    }.items():
        yield measure(f"fill_files, {job}", partial(ours, paths), floor, partial(bare_fill, paths))
    for job, path in {"1000 events": small, "1e7 events": large}.items():
        yield measure(
            f"`mhou fill`, {job}",
            mhou_command("fill", path, "--hist", "MET_pt", "50:0:250", "-o", folder / "out.json"),
            f"a script of {floor}",
            python_command(f"{BARE_FILL}bare_fill([{str(path)!r}])"),
        )


def write_lhe(path, size):
    particle = " 21 1 1 2 501 502" + " +1.2345678901e+02" * 5 + " 0. 9.\n"
    with path.open("w") as file:
        file.write('<LesHouchesEvents version="3.0">\n<header>\n<initrwgt>\n')
        file.write('<weightgroup name="scales">\n')
        for i, (mur, muf) in enumerate(POINTS):
            file.write(f'<weight id="{i}"> muR={mur} muF={muf} </weight>\n')
        file.write("</weightgroup>\n</initrwgt>\n</header>\n<init>\n")
        file.write("2212 2212 6500 6500 0 0 1 1 -4 1\n2.0 0.1 1.0 1\n</init>\n")
        for _, nominal, ratios in zip(*events(size), strict=True):
            tags = (f"<wgt id='{i}'> {nominal * r:+.7e} </wgt>\n" for i, r in enumerate(ratios))
            file.write(f"<event>\n 6 1 {nominal:+.7e} 91.2 0.0078 0.118\n{particle * 6}")
            file.write(f"<rwgt>\n{''.join(tags)}</rwgt>\n</event>\n")
        file.write("</LesHouchesEvents>\n")
    return path


def lhe_files(folder):
    def theirs(*paths):
        return [event.weights for path in paths for event in pylhe.LHEFile.fromfile(path).events]

    path = write_lhe(folder / "events.lhe", 30_000)
    job = "read LHE weights, 3e4 events"
    yield measure(job, lambda: mhou.scale_weights(path), "pylhe", lambda: theirs(path))
    paths = sorted(copies(write_lhe(folder / "few.lhe", 20), 500).iterdir())
    yield measure(
        "fill_files, 500 LHE files of 20 events",
        lambda: mhou.fill_files(paths, {"scale": (AXIS, "scale")}, progress=False),
        "pylhe, reading only",
        lambda: theirs(*paths),
    )


def merging(folder):
    x, nominal, ratios = events(100)
    weights = mhou.ScaleWeights(nominal, ratios, POINTS)
    mhou.fill(AXIS, x, weights=weights, order="NLO", name="met").save(folder / "job.json")
    text, (key,) = (folder / "job.json").read_text(), weights.totals.parts
    for count, reason in {
        10: "Most of the time goes into importing hist and finding the plugins.",
        10_000: "Each file is opened as a whole prediction, with its axes built and all its "
        "arrays and totals checked. The script only parses and adds.",
    }.items():
        (jobs := folder / f"jobs{count}").mkdir()
        for i in range(count):  # Each key stands for other events.
            (jobs / f"{i}.json").write_text(text.replace(key, f"{i:032x}"))
        out = folder / "out.json"
        yield measure(
            f"`mhou merge`, {count} jobs",
            mhou_command("merge", jobs, "--cross-section", 1, "-o", out),
            "a script of json and numpy",
            python_command(BARE_MERGE.format(jobs=f"{jobs}/*", out=str(out))),
            reason=reason,
        )


def run():
    yield from large_fills()
    yield from other_fills()
    with tempfile.TemporaryDirectory() as folder:
        for rows in (root_files, lhe_files, merging):
            yield from rows(Path(folder))
