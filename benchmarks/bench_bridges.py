"""The exact pyhf modifier against pyhf's own histosys, and the writing of datacards and HS3."""

import tempfile
from functools import partial
from pathlib import Path

from harness import Row, best

# isort: split
import numpy as np
import pyhf

import mhou_hep as mhou
from mhou_hep_plugins import combine, hs3
from mhou_hep_plugins.pyhf import add_band

PEER = "pyhf histosys"


def search(bins):
    """A falling background with its band, a bump, and data."""
    x = np.linspace(0, 1, bins)
    lo = 2e4 * np.exp(-3 * x)
    orders = [lo, lo * (1.3 + 0.2 * x), lo * (1.35 + 0.25 * x)]
    band = mhou.Series(orders, alpha_s=0.118, born_power=1).band("chbar")
    signal = 600 * np.exp(-(((x - 0.6) / 0.1) ** 2))
    return band, signal, np.random.default_rng(1).poisson(1.02 * band.central + signal)


def workspace(band, signal, observed):
    mu = {"name": "mu", "type": "normfactor", "data": None}
    samples = [
        {"name": "signal", "data": signal.tolist(), "modifiers": [mu]},
        {"name": "background", "data": band.central.tolist(), "modifiers": []},
    ]
    return {
        "channels": [{"name": "sr", "samples": samples}],
        "observations": [{"name": "sr", "data": observed.tolist()}],
        "measurements": [{"name": "search", "config": {"poi": "mu", "parameters": []}}],
        "version": "1.0.0",
    }


def jobs(spec, fit):
    model, batched = spec.model(), spec.model(batch_size=100)
    data, pars = np.array(spec.data(model)), np.add(model.config.suggested_init(), 0.3)
    yield "build the model", best(spec.model, repeat=2)
    yield "logpdf", best(partial(model.logpdf, pars, data), number=20)
    yield "100 points in a batch", best(partial(batched.expected_data, np.tile(pars, (100, 1))))
    if fit:
        yield "fit", best(partial(pyhf.infer.mle.fit, data, model), repeat=2)


def run():
    for bins, correlation in [(20, "full"), (2000, "full"), (200, "smooth"), (100, "none")]:
        band, *rest = search(bins)
        exact = add_band(workspace(band, *rest), band, sample="background", correlation=correlation)
        both = (jobs(spec, fit=bins < 2000) for spec in (exact, exact.portable().workspace))
        for (job, ours), (_, theirs) in zip(*both, strict=True):
            yield Row(f'pyhf exact, {bins} bins, "{correlation}": {job}', ours, PEER, theirs)
    band, signal, observed = search(200)
    like = mhou.Poisson(observed, background=band, signal=signal, correlation="smooth")
    with tempfile.TemporaryDirectory() as folder:
        for job, write in [
            ("exact datacard", combine.write),
            ("portable datacard", partial(combine.write, exact=False)),
            ("HS3", hs3.write),
        ]:
            seconds = best(partial(write, like, Path(folder) / "model.txt"), repeat=2)
            yield Row(f'write {job}, 200 bins, "smooth"', seconds)
