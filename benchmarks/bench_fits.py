"""Likelihoods: nuisances, fits, scans, limits and toys.

Our times include building the likelihood and the free fit. pyhf's model is built beforehand, and
it uses its default: numpy with scipy's minimiser.
"""

import tempfile
import warnings
from pathlib import Path

from harness import EXAMPLES, measure, mhou_command, python_command

# isort: split
import numpy as np
import yaml
from scipy import optimize, special

import mhou_hep as mhou
from mhou_hep import Sample, nuisances, read_measurement
from mhou_hep_plugins.pyhf import add_band

GRID = np.linspace(0, 2, 41)


def spectrum(bins, shape=-1):
    x = ((np.arange(bins) + 0.5) / bins).reshape(shape)
    events = max(2e5 / bins, 200)
    background = events * np.exp(-3 * x)
    signal = 0.015 * events * np.exp(-((x - 0.5) ** 2) / 0.02)
    orders = [background * (0.6 + 0.1 * x), background * (0.92 - 0.05 * x), background]
    band = mhou.Series(orders, alpha_s=0.118, born_power=1).band("chbar")
    observed = np.random.default_rng(1).poisson(1.02 * background + signal).astype(float)
    waves = [0.04 * x, 0.03 * np.sin(5 * x), 0.03 * np.cos(8 * x)]
    shapes = {
        f"s{i}": (background * (1 - w), background * (1 + 1.2 * w)) for i, w in enumerate(waves)
    }
    return observed, signal, band, shapes


def unit_shift(z, count):
    """The quantile at Phi(z) of a unit plateau (arXiv:1409.5036, eq. 2.8), and its slope."""
    tail = (count + 1) * special.erfc(np.abs(z) / np.sqrt(2))
    size = np.where(tail >= 1, (count + 1 - tail) / count, tail ** (-1 / count))
    slope = np.exp(-z * z / 2) * np.sqrt(2 / np.pi) * (count + 1) / count
    return np.copysign(size, z), slope * np.maximum(size / tail, 1)


def plateau(band):
    return band.distribution.width.ravel(), int(np.max(band.distribution.count))


def channel(signal, background, modifiers, name="c"):
    strength = [{"name": "mu", "type": "normfactor", "data": None}]
    samples = [
        {"name": "signal", "data": signal.tolist(), "modifiers": strength},
        {"name": "background", "data": background.tolist(), "modifiers": modifiers},
    ]
    return {"name": name, "samples": samples}


def templates(bins):
    """The data, a maker of our likelihood, the band, and pyhf's specification without the band."""
    observed, signal, band, shapes = spectrum(bins)
    modifiers = [{"name": "n", "type": "normsys", "data": {"lo": 0.95, "hi": 1.05}}] + [
        {"name": name, "type": "histosys", "data": {"lo_data": [*down], "hi_data": [*up]}}
        for name, (down, up) in shapes.items()
    ]

    def like(contents=band.central):
        sample = Sample(contents, norm={"n": (0.95, 1.05)}, shapes=shapes)
        return mhou.Poisson(observed, background=sample, signal=signal, correlation="full")

    return observed, like, band, {"channels": [channel(signal, band.central, modifiers)]}


def scans(pyhf, bins):
    observed, like, band, spec = templates(bins)
    workspace = spec | {
        "observations": [{"name": "c", "data": observed.tolist()}],
        "measurements": [{"name": "m", "config": {"poi": "mu", "parameters": []}}],
        "version": "1.0.0",
    }
    # pyhf gets the exact model through our modifier, and makes only its own, local search.
    exact = add_band(workspace, band, sample="background", correlation="full")
    for what, contents, peer, model in [
        ("", band.central, "pyhf", pyhf.Model(spec)),
        (" and CH-bar", band, "pyhf with our modifier", exact.model(search_tails=False)),
    ]:

        def ours(contents=contents):
            return like(contents).scan("mu", GRID)

        def theirs(grid=GRID, model=model):
            data, fit = [*observed, *model.config.auxdata], pyhf.infer.mle.fixed_poi_fit
            return [fit(mu, data, model, return_fitted_val=True)[1] for mu in grid]

        assert np.ptp(ours()[::10] - theirs(GRID[::10])) < 0.05
        yield measure(f"41-point scan, {bins} bins, 4 nuisances{what}", ours, peer, theirs)


def questions(pyhf):
    observed, like, _, spec = templates(20)
    model, mle = pyhf.Model(spec), pyhf.infer.mle
    data = [*observed, *model.config.auxdata]

    def limit():
        return pyhf.infer.intervals.upper_limits.upper_limit(data, model, np.linspace(0.2, 4, 12))

    job = "CLs limit with the expected ones, 20 bins, 4 nuisances"
    yield measure(job, lambda: like().upper_limit(), "pyhf, 12 points", limit)

    def toys():
        drawn = model.make_pdf(np.array(model.config.suggested_init())).sample((100,))
        return [mle.fit(toy, model) for toy in drawn]

    yield measure("100 toys, fitted", lambda: like().toys(100, rng=1).chi2, "pyhf", toys)

    def impacts():
        best = mle.fit(data, model)
        for at in set(range(best.size)) - {model.config.poi_index}:
            held = np.arange(best.size) == at
            for shift in (-1, -0.5, 0.5, 1):
                mle.fit(data, model, list(best + shift * held), fixed_params=held.tolist())

    yield measure("impacts of 4 nuisances", lambda: like().impacts(), "pyhf's refits", impacts)


def channels(pyhf):
    observed, signal, band, _ = spectrum(1000, (200, 5))
    norms = [f"n{i % 4}" for i in range(200)]

    def ours():
        samples = [Sample(b, norm={n: 0.05}) for b, n in zip(band.central, norms, strict=True)]
        data, *roles = ({f"c{i}": x for i, x in enumerate(a)} for a in (observed, samples, signal))
        return mhou.Poisson(data, background=roles[0], signal=roles[1]).fit()

    factors = {"type": "normsys", "data": {"lo": 1 / 1.05, "hi": 1.05}}
    spec = [
        channel(s, b, [{"name": n, **factors}], f"c{i:03}")
        for i, (s, b, n) in enumerate(zip(signal, band.central, norms, strict=True))
    ]

    def theirs():
        model = pyhf.Model({"channels": spec})
        return pyhf.infer.mle.fit([*observed.ravel(), *model.config.auxdata], model)

    yield measure("build and fit 200 channels of 5 bins", ours, "pyhf", theirs)


def per_bin(pyhf):
    observed, signal, band, _ = spectrum(200)
    errors = nuisances(band, correlation="none").sigma
    modifiers = [{"name": "mc", "type": "staterror", "data": errors.tolist()}]
    model = pyhf.Model({"channels": [channel(signal, band.central, modifiers)]})

    def ours():
        sample = Sample(band.central, mc_errors=errors)
        return mhou.Poisson(observed, background=sample, signal=signal).fit()

    def theirs():
        return pyhf.infer.mle.fit([*observed, *model.config.auxdata], model)

    yield measure("fit, 200 bins, a Gaussian nuisance per bin", ours, "pyhf", theirs)


def large_fit(shape, correlation):
    observed, signal, band, _ = spectrum(np.prod(shape), shape)
    (width, count), n, s, b = plateau(band), observed.ravel(), signal.ravel(), band.central.ravel()

    def ours():
        return mhou.Poisson(observed, background=band, signal=signal, correlation=correlation).fit()

    def cost(x):
        shift, slope = unit_shift(x[1:], count)
        expected = x[0] * s + b + width * shift
        force = 1 - n / expected
        pulled = force * width * slope
        gradient = np.append(force @ s, x[1:] + (pulled if x.size > 2 else pulled.sum()))
        return special.kl_div(n, expected).sum() + x[1:] @ x[1:] / 2, gradient

    def theirs():
        start = np.append(1, np.zeros(n.size if correlation == "none" else 1))
        return optimize.minimize(cost, start, jac=True, method="L-BFGS-B", tol=1e-11)

    assert ours().chi2 < 2 * theirs().fun + 0.01
    job = f'global fit with errors, {" x ".join(map(str, shape))} bins, CH-bar "{correlation}"'
    reason = (
        "Nine tenths of the time go to the search for lower minima, which restarts each pulled "
        "bin in its tail and the signal strength at two distant values."
    )
    peer = "scipy's L-BFGS-B with a gradient: local, no errors"
    return measure(job, ours, peer, theirs, reason=reason * (correlation == "none"))


def marginal_scan():
    observed, signal, band, _ = spectrum(200)
    width, count = plateau(band)

    def ours():
        like = mhou.Poisson(observed, background=band, signal=signal, correlation="full")
        return like.marginal_scan("mu", GRID).values

    def theirs():
        z = np.linspace(-0.5, 1, 129)
        yields = band.central + np.outer(unit_shift(z, count)[0], width)
        costs = [
            y.sum(axis=1) - np.log(y) @ observed for y in (yields + mu * signal for mu in GRID)
        ]
        return -2 * special.logsumexp(-np.array(costs) - z * z / 2, axis=1)

    assert np.ptp(ours() - theirs()) < 0.01
    return measure(
        "41-point marginalised scan, 200 bins",
        ours,
        "numpy, on a grid that is told the peak",
        theirs,
        reason="We find the peak, cover both tails with twice the nodes, and search for the "
        "maximum off the grid. The floor also reuses one table of yields for all points.",
    )


def draws():
    band = spectrum(10**6)[2]
    (width, count), mixing = plateau(band), nuisances(band, correlation="smooth").columns

    def theirs():
        z = np.random.default_rng(1).standard_normal((10, mixing.shape[1])) @ mixing.T
        tail = (count + 1) * special.erfc(np.abs(z) / np.sqrt(2))
        size = np.where(tail >= 1, (count + 1 - tail) / count, tail ** (-1 / count))
        return band.central + width * np.copysign(size, z)

    return measure(
        '"smooth" modes and 10 draws, 1e6 bins',
        lambda: nuisances(band, correlation="smooth").rvs(10, rng=1),
        "numpy, given the modes",
        theirs,
    )


def gaussian():
    observed, signal, band, _ = spectrum(1000)
    b = band.central
    covariance = np.diag(b) + 1e-4 * np.outer(b, b)

    def ours():
        return mhou.Gaussian(observed, prediction=b, signal=signal, covariance=covariance).fit()

    def theirs():
        weights = np.linalg.solve(covariance, signal)
        return weights @ (observed - b) / (weights @ signal)

    assert np.isclose(ours().values["mu"], theirs())
    return measure("Gaussian fit, 1000 correlated bins", ours, "numpy's solve", theirs)


def measurements():
    bins, errors = 200, "".join(f"    - {{label: e{i}, symerror: 0.{i + 1}%}}\n" for i in range(50))
    text = "independent_variables:\n- header: {name: x}\n  values:\n"
    text += "".join(f"  - {{low: {i}, high: {i + 1}}}\n" for i in range(bins))
    text += "dependent_variables:\n- header: {name: SIG, units: pb}\n  values:\n"
    text += "".join(f"  - value: {i + 1}.5\n    errors:\n{errors}" for i in range(bins))
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder) / "table.yaml").write_text(text)
        yield measure(
            "HEPData table to a covariance, 200 bins, 50 errors",
            lambda: read_measurement(path, correlated="*").covariance(),
            "PyYAML's C loader",
            lambda: yaml.load(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)),
        )
    words = ["--observable=y34", "--correlated=*", "--correlation=smooth", "--order=NLO"]
    data = f"--data={EXAMPLES / 'toy_measurement' / 'rapidity.yaml'}"
    yield measure(
        "`mhou fit`, two orders",
        mhou_command("fit", EXAMPLES / "mcfm_higgs", data, *words, "--order=NNLO"),
        "importing hist, yaml and scipy.special",
        python_command("import hist, yaml, scipy.special"),
        reason="Half of the time goes to eight fits and four intervals, of which those with "
        "seven heavy-tailed modes search for the global minimum.",
    )


def run():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)
        import pyhf

        for bins in (20, 200, 2000):
            yield from scans(pyhf, bins)
        for rows in (questions, channels, per_bin):
            yield from rows(pyhf)
    yield large_fit((10_000,), "none")
    yield large_fit((100, 100, 100), "full")
    yield marginal_scan()
    yield draws()
    yield gaussian()
    yield from measurements()
