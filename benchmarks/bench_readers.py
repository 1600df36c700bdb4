"""Text readers against numpy.loadtxt on the same rows.

"read" recognises the format, checks the edges and builds the histograms. "open" also makes
predictions of them. numpy gets the rows alone, in a file that it can parse.
"""

import io
import tempfile
from functools import partial
from pathlib import Path

from harness import Row, best

# isort: split
import numpy as np

import mhou_hep as mhou

ROWS = 200_000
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


def text(columns, form, delimiter=" "):
    out = io.StringIO()
    np.savetxt(out, np.column_stack(columns), fmt=form, delimiter=delimiter)
    return out.getvalue()


def samples(rng, n):
    """The job, the file's name, its text, the rows alone, and their delimiter."""
    low, high = np.arange(n) * 0.5, np.arange(1, n + 1) * 0.5
    value = rng.lognormal(size=n)

    def pairs(*factors):
        return [value * factor * share for factor in factors for share in (1, 0.01)]

    rows = text(
        [np.append(low, high[-1]), *(np.append(c, c[-1]) for c in pairs(1, 0.9, 1.1))], "%15.8g"
    )
    yield "MATRIX 1", "plot.pT..NLO.QCD.dat", rows, rows, None

    x, y = np.divmod(np.arange(n), 200)
    columns = [x, x + 1, y, y + 1, *pairs(1, 0.9, 1.1), -10 + 0 * x, 10 + 0 * x]
    rows = text(columns, ["%14.8g"] * 10 + ["%9.2f%%"] * 2)
    header = "# left-edge1 right-edge1 left-edge2 right-edge2 scale-central\n"
    yield "MATRIX 2, two axes", "m__NLO_QCD.dat", header + rows, rows.replace("%", ""), None

    names = [f"tot_scale{i:02}{end}" for i in range(1, 8) for end in ("", "_Err")]
    names = ["pt_lower", "pt_center", "pt_upper", *names]
    header = "#labels: " + " ".join(f"{name}[{i}]" for i, name in enumerate(names, 1))
    rows = text([low, low + 0.25, high, *pairs(1, 0.9, 1.1, 0.8, 1.2, 0.95, 1.05)], "%.11E")
    yield "NNLOJET, 7 scales", "NLO.pt.dat", f"{header}\n{rows}#nx: 3", rows, None

    rows = text([low, high, *pairs(1)], "%15.8E")
    yield "POWHEG", "a.top", f"# pt index 0\n{rows}\n\n", rows, None
    yield "POWHEG, D exponents", "d.top", f"# pt index 0\n{rows.replace('E', 'D')}\n\n", rows, None
    lines = rows.splitlines(keepends=True)
    for size in (100, 1000, 10_000):
        blocks = ("".join(lines[i : i + size]) for i in range(0, n, size))
        whole = "".join(f"# h{i} index {i}\n{block}\n\n" for i, block in enumerate(blocks))
        yield f"POWHEG in histograms of {size} bins", "many.top", whole, rows, None
    block = "".join(lines[:100])
    whole = "".join(f"# h{i} index {i}\n{block}\n\n" for i in range(n // 100))
    yield "POWHEG in histograms of the same 100 bins", "many.top", whole, block * (n // 100), None

    for size in (100, 10_000):
        yield from classic(value[:size], n // size)

    rows = text([low, high, *pairs(1)], "%.16g")
    whole = f"#qTlo qThi PDF0  uncertainty\n{rows}0 {high[-1]} {value.sum()} 1\n"
    yield "DYTurbo", "results.txt", whole, rows, None

    rows = text([low + 0.25, *pairs(1), 0.02 * value], ["%9.2f", "%17.6g", "%17.6g", "%17.6g"])
    yield "FEWZ", "NLO.z.dat", FEWZ_HEADER + rows, rows, None

    header = "low,high,LO,LO_err,NLO,NLO_err,NLO_muR2_muF2,err\n"
    rows = text([low, high, *pairs(1, 1.3, 1.2)], "%.10g", ",")
    yield "CSV", "pt.csv", header + rows, rows, ","
    whole = (header + rows).replace(",", ";").replace(".", ",")
    yield "CSV with decimal commas", "pt.csv", whole, rows, ","
    whole = "".join('"' + line.replace(",", '","') + '"\n' for line in (header + rows).split())
    yield "CSV with quotes", "pt.csv", whole, rows, ","
    whole = "".join(f"region,{line}\n" for line in (header + rows).split())
    yield "CSV with a column of text", "pt.csv", whole, rows, ","


def classic(values, count):
    """The files of MCFM 6 to 8 and DYNNLO, each with ``count`` histograms of these values."""
    size, total = len(values), values.sum()
    columns = [np.arange(size) + 0.5, values, values / 100]
    rows = text(columns, "%15.6G")
    fill = "  xbin = id->FindBin(%12.5f);\n  id -> SetBinContent( xbin, %15.8G);\n"
    statements = text(columns, fill + "  id -> SetBinError( xbin, %15.8G);")
    top = (
        f'  SET SYMBOL 5O SIZE 1.8\n  TITLE BOTTOM "h@"\n  SET LIMITS X 0.0 {size}.0\n'
        f'  SET ORDER X Y DY\n{rows}   PLOT\n  TITLE 2.8 1.2 "INTGRL = {total:.4E} "\n   NEW PLOT\n'
    )
    dat = f" HIST = @\n h@\n{rows}\n AVG = 0  RMS = 0 INTEGRAL = {total:.4E}\n"
    macro = f'TH1F *hist = new TH1F( "id@", "h@", {size}, 0, {size});\n{statements}'
    files = {
        "MCFM 8 .dat": (MCFM_HEADER, dat, ""),
        "MCFM 8 .top": (MCFM_HEADER, top, ""),
        "MCFM 8 .C": (MCFM_HEADER.replace(" (", "//") + "{\n", macro, "}\n"),
        "DYNNLO .top": (" (order= 0\n (mur= 91\n (muf= 91\n (runstring=run\n", top, ""),
    }
    for job, (start, block, end) in files.items():
        whole = start + "".join(block.replace("@", str(i)) for i in range(count)) + end
        name = f"run{job.split()[-1]}"
        yield f"{job} in histograms of {size} bins", name, whole, rows * count, None


def read(path):
    return [record.bins for record in mhou.records(path)]


def predictions(path):
    return dict(mhou.open(path))


def run():
    with tempfile.TemporaryDirectory() as folder:
        for job, name, whole, rows, delimiter in samples(np.random.default_rng(1), ROWS):
            path, bare = Path(folder, name), Path(folder, "rows")
            path.write_text(whole)
            bare.write_text(rows)
            floor = best(partial(np.loadtxt, bare, delimiter=delimiter), repeat=3)
            for verb, function in {"read": read, "open": predictions}.items():
                seconds = best(partial(function, path), repeat=3)
                yield Row(f"{verb} {ROWS} rows of {job}", seconds, "numpy.loadtxt", floor)
