"""Reading each format.

"read" recognises the format, checks the rows and builds every histogram. numpy gets the rows alone,
as one table. YODA is run as an outside program, by the Python that MHOU_YODA_PYTHON names or by the
one beside ``yodals`` on the PATH; conda-forge has it. Without it, numpy stands in.
"""

import os
import shutil
import tempfile
from functools import partial
from pathlib import Path

from harness import EXAMPLES, Command, measure, mhou_command, python_command

# isort: split
import hist
import numpy as np
import uproot

import mhou_hep as mhou

RNG = np.random.default_rng(1)
POINTS = [(r, f) for f in (1, 2, 0.5) for r in (1, 2, 0.5)]
FEWZ_HEADER = """ CMS collision Energy = 13000
 Factorization scale = 91.2
 Renormalization scale = 91.2
 NLO QCD Cross-Section
 Sigma (pb) = 650
 Integration Error (pb) = 0.5
  ----   Z/W pT   ----
"""
MCFM_HEADER = """ ( Cross-section is: 1 +/- 0.1)
 ( 1 [nproc]
 ( lo [part]
 ( 8000 [sqrts]
 ( 80 [scale]
 ( 80 [facscale]
"""
PER_HISTOGRAM = (
    "Finding a histogram in the text, checking it and making its record takes about 25 µs, and "
    "numpy needs 11 µs for its 100 rows of three numbers."
)
NINE_RECORDS = "Each histogram is nine records, and each is made, checked and tracked on its own."
STATEMENTS = "A bin of the macro is three C++ statements, which a regular expression must match."


def text(columns, form, delimiter=" "):
    table = np.column_stack(columns)
    row = delimiter.join([form] * table.shape[1] if form.count("%") == 1 else [form])
    return f"{row}\n" * len(table) % tuple(table.ravel().tolist())


def pairs(value, *factors):
    """Values at several scales, each with its error."""
    return [value * factor * share for factor in factors for share in (1, 0.01)]


def large(n):
    """Files of one histogram: the format, the file's name, its text, and the rows alone."""
    edges, value = np.arange(n + 1) * 0.5, RNG.lognormal(size=n)
    low, high = edges[:-1], edges[1:]

    x, y = np.divmod(np.arange(n), 200)
    columns = [x**2, (x + 1) ** 2, y, y + 1, *pairs(value, 1, 0.9, 1.1), 0 * x - 10, 0 * x + 10]
    rows = text(columns, "%14.8g " * 10 + "%9.2f%% %9.2f%%")
    header = "# left-edge1 right-edge1 left-edge2 right-edge2 scale-central\n"
    yield "MATRIX, uneven in 2D", "m__NLO_QCD.dat", header + rows, rows.replace("%", "")

    names = [f"tot_scale{i:02}{end}" for i in (1, 2, 3) for end in ("", "_Err")]
    names = ["pt_lower", "pt_center", "pt_upper", *names]
    header = "#labels: " + " ".join(f"{name}[{i}]" for i, name in enumerate(names, 1))
    rows = text([low, low + 0.25, high, *pairs(value, 1, 0.9, 1.1)], "%.11E")
    yield "NNLOJET, 3 scales", "NLO.pt.dat", f"{header}\n{rows}#nx: 3", rows

    rows = text([low, high, *pairs(value, 1)], "%15.8E")
    yield "POWHEG", "a.top", f"# pt index 0\n{rows.replace('E', 'D')}\n\n", rows
    total = f"0 {high[-1]} {value.sum()} 1\n"
    yield "DYTurbo", "results.txt", f"#qTlo qThi PDF0  uncertainty\n{rows}{total}", rows

    rows = text([low + 0.25, *pairs(value, 1), 0.02 * value], "%9.2f" + "%17.6g" * 3)
    yield "FEWZ", "NLO.z.dat", f"{FEWZ_HEADER}{rows}\n", rows

    rows = text([low, high, *(value * k for k in (1, 1.5, 1.6, 1.62, 1.63))], "%.10g")
    whole = f"low high LO NLO NNLO N3LO N4LO\n{rows}".replace(" ", ";").replace(".", ",")
    yield "CSV, five orders, decimal commas", "pt.csv", whole, rows


def many(count, size):
    """Files of ``count`` histograms, which take turns among 20 binnings."""
    value, files = RNG.lognormal(size=size), {}
    for width in np.arange(1, 21) / 4:
        for key, parts in blocks(np.arange(size + 1) * width, value).items():
            files.setdefault(key, []).append(parts)
    for (job, name, start, end), parts in files.items():
        body = "".join(parts[i % 20][0].replace("{n}", str(i)) for i in range(count))
        yield job, name, start + body + end, "".join(parts[i % 20][1] for i in range(count))


def blocks(edges, value):
    """By format (with the file's name, start and end): one histogram, and its rows alone."""
    low, high, size, found = edges[:-1], edges[1:], value.size, {}
    rows = text([low, high, *pairs(value, 1)], "%15.8E")
    found["POWHEG", "a.top", "", ""] = f"# h{{n}} index 0\n{rows}\n\n", rows

    labels = [f"dyn=3 muR= {r:.3f} muF= {f:.3f}" for r, f in POINTS]
    header = " & ".join(["##& xmin", "xmax", "central value", "dy", *labels]) + "\n\n"
    rows = text([low, high, *pairs(value, 1), *(value / r**0.1 for r, _ in POINTS)], "%+.7e")
    block = f'<histogram> {size} "h{{n}} |TYPE@NLO"\n{rows}<\\histogram>\n'
    found["HwU, 9 scales", "a.HwU", header, ""] = block, rows

    for job, kind in [("YODA 1", "HISTO1D_V2"), ("YODA 2", "ESTIMATE1D_V3")]:
        found[job, "a.yoda", "", ""] = yoda(kind, edges, value)

    columns, total = [(low + high) / 2, *pairs(value, 1)], value @ (high - low)
    rows = text(columns, "%15.6G")
    block = f" HIST = {{n}}\n h{{n}}\n{rows}\n AVG = 0  RMS = 0 INTEGRAL = {total:.4E}\n"
    found["MCFM 8 .dat", "run.dat", MCFM_HEADER, ""] = block, rows
    block = (
        f'  SET SYMBOL 5O SIZE 1.8\n  TITLE BOTTOM "h{{n}}"\n  SET LIMITS X 0.0 {high[-1]}\n'
        f'  SET ORDER X Y DY\n{rows}   PLOT\n  TITLE 2.8 1.2 "INTGRL = {total:.4E} "\n   NEW PLOT\n'
    )
    found["MCFM 8 or DYNNLO .top", "run.top", MCFM_HEADER, ""] = block, rows
    fill = "  xbin = id->FindBin(%22.17G);\n  id -> SetBinContent( xbin, %22.17G);\n"
    block = f'TH1F *hist = new TH1F( "id{{n}}", "h{{n}}", {size}, 0, {high[-1]});\n'
    block += text(columns, fill + "  id -> SetBinError( xbin, %22.17G);")
    header = MCFM_HEADER.replace(" (", "//") + "{\n"
    found["MCFM 8 .C", "run.C", header, "}\n"] = block, text(columns, "%22.17G")
    return found


def yoda(kind, edges, value):
    """One object, whose path ends in ``{n}``, and its rows alone."""
    if kind == "HISTO1D_V2":
        rows = text([edges[:-1], edges[1:], *pairs(value, 1, 2), value], "%.6e", "\t")
        above = "".join(f"{x}\t{x}\t1\t1\t1\t1\t1\n" for x in ("Total", "Underflow", "Overflow"))
    else:
        rows = text([np.pad(value, 1) * k for k in (1, -0.01, 0.01)], "%.6e", "\t")
        above = f'Edges(A1): [{", ".join(f"{e:.6e}" for e in edges)}]\nErrorLabels: ["stats"]\n'
    about = f"Path: /A/h{{n}}\nScaledBy: 1.0e-05\nTitle: \nType: {kind[:-5].title()}1D\n---\n"
    return f"BEGIN YODA_{kind} /A/h{{n}}\n{about}{above}# columns\n{rows}END YODA_{kind}\n\n", rows


def read(path):
    return [record.bins for record in mhou.records(path)]


def against_loadtxt(folder, what, files, reason=""):
    for job, name, whole, rows in files:
        (path := folder / name).write_text(whole)
        (bare := folder / "rows").write_text(rows)
        why = {"run.C": STATEMENTS, "a.HwU": NINE_RECORDS}.get(name, reason)
        ours, floor = partial(read, path), partial(np.loadtxt, bare)
        yield measure(f"read {what}: {job}", ours, "numpy.loadtxt", floor, reason=why)
        if name == "m__NLO_QCD.dat":
            floor = python_command(f"import numpy; numpy.loadtxt({str(bare)!r})")
            ours = mhou_command("bands", path, "--method", "scale")
            yield measure(f"`mhou bands`, {what}: {job}", ours, "a script with loadtxt", floor)


def small():
    path = min((EXAMPLES / "mcfm_higgs").glob("*_lo_*y34.txt"))
    ours, floor = partial(read, path), partial(np.loadtxt, path)
    reason = "The path is resolved, and each reader is asked whether the file is its own."
    yield measure("read one MCFM 10 file of 16 bins", ours, "numpy.loadtxt", floor, reason=reason)


def one_of_many(folder):
    labels = [f"MUR{r}_MUF{f}_PDF260000" for r, f in POINTS if r * f != 1 or r == 1]
    labels += [f"MUR1_MUF1_PDF{260001 + i}" for i in range(92)]
    block, rows = yoda("ESTIMATE1D_V3", np.arange(51.0), RNG.lognormal(size=50))
    ends = [f"{i}{weight}" for weight in ["", *(f"[{x}]" for x in labels)] for i in range(325)]
    (path := folder / "large.yoda").write_text("".join(block.replace("{n}", end) for end in ends))
    yodals = shutil.which("yodals")
    if python := os.environ.get("MHOU_YODA_PYTHON") or (
        yodals and Path(yodals).with_name("python")
    ):
        peer = "yoda.read", Command(python, "-c", f"import yoda; assert yoda.read({str(path)!r})")
    else:
        (bare := folder / "rows").write_text(rows * len(ends))
        peer = (
            "a script with loadtxt",
            python_command(f"import numpy; numpy.loadtxt({str(bare)!r})"),
        )
    what = f"a YODA file of {path.stat().st_size / 1e6:.0f} MB, 100 weights"
    yield measure(f"one histogram of {what}", lambda: mhou.open(path)["/A/h7"], *peer)
    yield measure(f"`mhou ls`, {what}", mhou_command("ls", path), *peer)
    words = "bands", path, "--observable", "/A/h7", "--method", "scale"
    yield measure(f"`mhou bands`, one histogram of {what}", mhou_command(*words), *peer)


def root(folder):
    def filled(*axes):
        made = hist.Hist(*axes, storage=hist.storage.Weight())
        made.view().value = made.view().variance = RNG.integers(1, 99, made.shape)
        return made

    def with_uproot():
        with uproot.open(path) as file:
            found = file.values(filter_classname="TH*")
            return [(h.values(flow=True), h.errors(flow=True), h.axis(0).edges()) for h in found]

    uneven = hist.axis.Variable(np.geomspace(1, 1e3, 101))
    files = {
        "1e6 uneven bins in 3D": {"m_NLO": filled(uneven, uneven, uneven)},
        "500 histograms of 100 bins in a folder": {f"NLO/h{i}": filled(uneven) for i in range(500)},
    }
    for what, objects in files.items():
        with uproot.recreate(path := folder / "a.root") as file:
            file.update(objects)
        yield measure(f"read {what}: ROOT", partial(read, path), "uproot", with_uproot)


def run():
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        yield from small()
        yield from against_loadtxt(folder, "1e6 bins", large(1_000_000))
        files = many(2000, 100)
        yield from against_loadtxt(folder, "2000 histograms of 100 bins", files, PER_HISTOGRAM)
        yield from one_of_many(folder)
        yield from root(folder)
