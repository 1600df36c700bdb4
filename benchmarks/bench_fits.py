"""Fits and scans beside pyhf on the same model.

Our times include building the likelihood and the free fit. pyhf's model is built beforehand, and
it uses its default: numpy with scipy's minimiser.
"""

import sys
import tempfile
import warnings
from pathlib import Path

from harness import Row, best, command, peak

# isort: split
import numpy as np
import yaml

import mhou_hep as mhou
from mhou_hep import Sample, nuisances, read_measurement
from mhou_hep_plugins.pyhf import add_band

DATA = Path(__file__).resolve().parents[1] / "examples" / "data"
GRID = np.linspace(0, 2, 41)


def spectrum(bins, seed=1):
    x = (np.arange(bins) + 0.5) / bins
    background = 2e5 / bins * np.exp(-3 * x)
    signal = 3e3 / bins * np.exp(-((x - 0.5) ** 2) / 0.02)
    orders = [background * (0.6 + 0.1 * x), background * (0.92 - 0.05 * x), background]
    band = mhou.Series(orders, alpha_s=0.118, born_power=1).band("chbar")
    observed = np.random.default_rng(seed).poisson(1.02 * background + signal).astype(float)
    waves = [0.04 * x, 0.03 * np.sin(5 * x), 0.03 * np.cos(8 * x)]
    shapes = {
        f"s{i}": (background * (1 - w), background * (1 + 1.2 * w)) for i, w in enumerate(waves)
    }
    return observed, signal, band, shapes


def specification(signal, background, modifiers):
    strength = [{"name": "mu", "type": "normfactor", "data": None}]
    samples = [
        {"name": "signal", "data": signal.tolist(), "modifiers": strength},
        {"name": "background", "data": background.tolist(), "modifiers": modifiers},
    ]
    return {"channels": [{"name": "c", "samples": samples}]}


def scans(pyhf, bins):
    observed, signal, band, shapes = spectrum(bins)
    modifiers = [{"name": "n", "type": "normsys", "data": {"lo": 0.95, "hi": 1.05}}] + [
        {"name": name, "type": "histosys", "data": {"lo_data": [*down], "hi_data": [*up]}}
        for name, (down, up) in shapes.items()
    ]
    model = pyhf.Model(specification(signal, band.central, modifiers))
    data = [*observed, *model.config.auxdata]

    def ours(contents=band.central):
        sample = Sample(contents, norm={"n": (0.95, 1.05)}, shapes=shapes)
        like = mhou.Poisson(observed, background=sample, signal=signal, correlation="full")
        return like.scan("mu", GRID)

    def theirs():
        fit = pyhf.infer.mle.fixed_poi_fit
        return [fit(mu, data, model, return_fitted_val=True)[1] for mu in GRID]

    assert np.ptp(ours() - theirs()) < 0.05
    job = f"41-point scan, {bins} bins, 3 templates and a normalisation"
    yield Row(job, best(ours, repeat=9), "pyhf", best(theirs, repeat=2))

    # pyhf gets the exact model through our modifier, and keeps its own, local optimizer.
    workspace = specification(signal, band.central, modifiers) | {
        "observations": [{"name": "c", "data": observed.tolist()}],
        "measurements": [{"name": "m", "config": {"poi": "mu", "parameters": []}}],
        "version": "1.0.0",
    }
    exact = add_band(workspace, band, sample="background", correlation="full")
    model = exact.model(search_tails=False)
    data = [*observed, *model.config.auxdata]
    assert np.ptp(ours(band) - theirs()) < 0.05
    mine, peer = best(lambda: ours(band), repeat=9), best(theirs, repeat=2)
    yield Row("  the same with a CH-bar nuisance added", mine, "pyhf with our modifier", peer)


def per_bin(pyhf):
    observed, signal, band, _ = spectrum(200)
    errors = nuisances(band, correlation="none").sigma
    modifiers = [{"name": "mc", "type": "staterror", "data": errors.tolist()}]
    model = pyhf.Model(specification(signal, band.central, modifiers))
    data = [*observed, *model.config.auxdata]

    def ours():
        sample = Sample(band.central, mc_errors=errors)
        return mhou.Poisson(observed, background=sample, signal=signal).fit()

    peer = best(lambda: pyhf.infer.mle.fit(data, model), repeat=2)
    yield Row("fit with errors, 200 bins, a Gaussian nuisance per bin", best(ours), "pyhf", peer)
    for bins in (200, 10_000):
        given = spectrum(bins)

        def heavy(observed=given[0], signal=given[1], band=given[2]):
            return mhou.Poisson(observed, background=band, signal=signal, correlation="none").fit()

        job = f"fit with errors, {bins} bins, a CH-bar nuisance per bin"
        yield Row(job, best(heavy, repeat=3), megabytes=peak(heavy))


def measurements():
    bins, errors = 200, "".join(f"    - {{label: e{i}, symerror: 0.{i + 1}%}}\n" for i in range(50))
    text = "independent_variables:\n- header: {name: x}\n  values:\n"
    text += "".join(f"  - {{low: {i}, high: {i + 1}}}\n" for i in range(bins))
    text += "dependent_variables:\n- header: {name: SIG, units: pb}\n  values:\n"
    text += "".join(f"  - value: {i + 1}.5\n    errors:\n{errors}" for i in range(bins))
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder) / "table.yaml").write_text(text)
        ours = best(lambda: read_measurement(path, correlated="*").covariance())
    peer = best(lambda: yaml.load(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)))
    yield Row("HEPData table to a covariance, 200 bins, 50 errors", ours, "PyYAML's C loader", peer)
    words = [
        "--observable=y34",
        "--correlated=*",
        "--correlation=smooth",
        "--order=NLO",
        "--order=NNLO",
    ]
    data = f"--data={DATA / 'toy_measurement' / 'rapidity.yaml'}"
    program = Path(sys.executable).with_name("mhou")
    yield Row(
        "mhou fit, two orders", command(program, "fit", DATA / "mcfm_higgs", data, *words, repeat=2)
    )


def run():
    yield from measurements()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)
        import pyhf

        for bins in (20, 200, 2000):
            yield from scans(pyhf, bins)
        yield from per_bin(pyhf)
