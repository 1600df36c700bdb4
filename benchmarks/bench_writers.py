"""Writing bands.

numpy.savetxt writes the same numbers with as many digits, and nothing else.
"""

import json
import tempfile
from functools import partial
from pathlib import Path

from harness import EXAMPLES, measure, mhou_command, python_command

# isort: split
import numpy as np
import uproot

import mhou_hep as mhou

RNG = np.random.default_rng(4)
#: By ending: the digits of its numbers, and its options.
TEXT = {
    ".csv": (17, {}),
    ".yoda": (10, {}),
    ".yaml": (9, {"correlation": False}),
    ".tex": (4, {}),
}
DESCRIBED = "Each band is described in words, with its settings, flags and papers."


def band(*sizes, name="x"):
    """Of five orders, on uneven bins."""
    edges = [np.geomspace(1, 1e3, size + 1) for size in sizes]
    born = RNG.lognormal(size=sizes)
    factors = {"LO": 1, "NLO": 1.5, "NNLO": 1.6, "N3LO": 1.62, "N4LO": 1.625}
    orders = {
        order: mhou.Bins.from_edges(edges if len(sizes) > 1 else edges[0], born * k, born / 100)
        for order, k in factors.items()
    }
    return mhou.Prediction(orders, alpha_s=0.118, born_power=2, name=name).band("chbar")


def table(band):
    """The value, its error and the limits at one level."""
    columns = [band.central, band.series.errors[-1], *band.interval(0.68)]
    return np.column_stack([np.ravel(column) for column in columns])


def with_savetxt(bands, path, digits):
    with path.open("w") as file:
        for one in bands:
            np.savetxt(file, table(one), f"%.{digits}g")


def with_json(bands, path):
    path.write_text(json.dumps([table(one).T.tolist() for one in bands]))


def with_uproot(bands, path):
    with uproot.recreate(path) as file:
        for i, one in enumerate(bands):
            arrays = [one.central, *one.interval(0.68), one.flags.astype(float)]
            edges = [axis.edges for axis in one.axes]
            file.update({f"h{i}/{j}": (array, *edges) for j, array in enumerate(arrays)})


def writers(folder, what, bands, endings, reason=""):
    for end in endings:
        digits, options = TEXT.get(end, (0, {}))
        ours = partial(mhou.write, bands, folder / f"b{end}", levels=[0.68], **options)
        other, floor = {
            ".json": ("json.dumps", partial(with_json, bands, folder / "bare")),
            ".root": ("uproot", partial(with_uproot, bands, folder / "bare.root")),
        }.get(end, ("numpy.savetxt", partial(with_savetxt, bands, folder / "bare", digits)))
        yield measure(f"write {what} to {end}", ours, other, floor, reason=reason)


def run():
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        large = [band(100, 100, 100)]
        yield from writers(folder, "1e6 uneven bins in 3D", large, [".csv", ".root"])
        large = [band(400, 250)]
        yield from writers(folder, "1e5 bins in 2D", large, [".json", ".yoda", ".yaml", ".tex"])
        many = [band(100, name=f"h{i}") for i in range(200)]
        endings = [*TEXT, ".json", ".root"]
        yield from writers(folder, "200 bands of 100 bins", many, endings, DESCRIBED)
        files = str(EXAMPLES / "mcfm_higgs")
        script = (
            f"import glob, numpy\nfor name in glob.glob({files!r} + '/*y34*'):\n"
            f"    numpy.savetxt({str(folder / 'bare')!r}, numpy.loadtxt(name))"
        )
        words = "bands", files, "--observable", "y34", "-o", folder / "b.zip"
        yield measure(
            "`mhou bands`, 16 bins to a HEPData archive with correlations",
            mhou_command(*words, "--write-option", "correlation=smooth"),
            "a script with loadtxt and savetxt",
            python_command(script),
            reason="Importing hist, scipy and PyYAML takes most of the time.",
        )
