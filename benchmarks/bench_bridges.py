"""pyhf, Combine and HS3."""

import json
import tempfile
from functools import partial
from pathlib import Path

from harness import measure

# isort: split
import numpy as np
import pyhf
import uproot

import mhou_hep as mhou
from mhou_hep_plugins import combine, hs3
from mhou_hep_plugins.pyhf import add_band

PEER = "pyhf histosys"
SEARCH = "Beside pyhf's local fit, two native fits search the tails for a lower minimum."


def search(bins):
    """A falling background with its band, a bump, and data."""
    x = np.linspace(0, 1, bins)
    lo = 2e4 * np.exp(-3 * x)
    orders = [lo, lo * (1.3 + 0.2 * x), lo * (1.35 + 0.25 * x)]
    band = mhou.Series(orders, alpha_s=0.118, born_power=1).band("chbar")
    signal = 600 * np.exp(-(((x - 0.6) / 0.1) ** 2))
    return band, signal, np.random.default_rng(1).poisson(1.02 * band.central + signal)


def workspace(band, signal, observed, modifiers=()):
    mu = {"name": "mu", "type": "normfactor", "data": None}
    samples = [
        {"name": "signal", "data": signal.tolist(), "modifiers": [mu]},
        {"name": "background", "data": band.central.tolist(), "modifiers": [*modifiers]},
    ]
    return {
        "channels": [{"name": "sr", "samples": samples}],
        "observations": [{"name": "sr", "data": observed.tolist()}],
        "measurements": [{"name": "search", "config": {"poi": "mu", "parameters": []}}],
        "version": "1.0.0",
    }


def jobs(spec):
    model, batched = spec.model(), spec.model(batch_size=100)
    data, pars = np.array(spec.data(model)), np.add(model.config.suggested_init(), 0.3)
    return {
        "build the model": spec.model,
        "logpdf": partial(model.logpdf, pars, data),
        "100 points in a batch": partial(batched.expected_data, np.tile(pars, (100, 1))),
        "global fit": partial(pyhf.infer.mle.fit, data, model),
    }


def beside_histosys():
    lumi = {"name": "lumi_scale", "type": "normsys", "data": {"lo": 0.98, "hi": 1.02}}
    for bins, correlation, others, chosen in [
        (20, "full", [], ["build the model", "logpdf", "global fit"]),
        (20, "full", [lumi], ["global fit"]),
        (2000, "full", [], ["logpdf", "100 points in a batch", "global fit"]),
        (200, "smooth", [lumi], ["logpdf", "global fit"]),
        (100, "none", [], ["build the model", "global fit"]),
    ]:
        band, *rest = search(bins)
        spec = workspace(band, *rest, others)
        exact = add_band(spec, band, sample="background", correlation=correlation)
        ours, theirs = jobs(exact), jobs(exact.portable().workspace)
        title = f'pyhf exact, {bins} bins, "{correlation}"' + " and a normsys" * len(others)
        for job in chosen:
            reason = SEARCH * (job == "global fit" and bool(others))
            yield measure(f"{title}: {job}", ours[job], PEER, theirs[job], reason=reason)


def writing(folder):
    band, signal, observed = search(200)
    like = mhou.Poisson(observed, background=band, signal=signal, correlation="smooth")
    for form, exact in (("exact", True), ("portable", False)):
        write = partial(combine.write, like, folder / "card.txt", exact=exact)
        with uproot.open(write().shapes) as file:
            shapes = {
                key: h.to_hist() for key, h in file.items(cycle=False, filter_classname="TH1D")
            }

        def plain(shapes=shapes):
            with uproot.recreate(folder / "plain.root") as file:
                file.update(shapes)

        yield measure(
            f'{form} datacard, 200 bins, "smooth"', write, "uproot, its histograms", plain
        )
    document = hs3.document(like)
    yield measure(
        'HS3 file, 200 bins, "smooth"',
        partial(hs3.write, like, folder / "model.json"),
        "json, given the document",
        lambda: (folder / "plain.json").write_text(json.dumps(document, indent=1)),
    )


def run():
    yield from beside_histosys()
    with tempfile.TemporaryDirectory() as folder:
        yield from writing(Path(folder))
