"""Case I of arXiv:1702.05106: two operators in vector-boson fusion, and missing higher orders."""

from pathlib import Path

import hist
import matplotlib.pyplot as plt
import numpy as np

import mhou_hep as mhou
from mhou_hep.inference import shapes
from mhou_hep.plotting import plot_forecast, plot_rates, plot_regions

DATA = Path(__file__).parent / "data"
LUMINOSITY, TRUTH, FLAT = 3000, {"cHW": -0.01}, (-1, 1)


def morphing(*names):
    """The yields in these variables, from LO histograms at six points and nine scales."""
    with np.load(DATA / "shapes" / "vbf.npz") as file:
        axes = [hist.axis.Variable(file[f"edges {n}"], name=n, flow=False) for n in names]
        key, samples = " ".join(names), {}
        for point, sums in zip(file["points"], file[f"sums {key}"], strict=True):
            hists = {
                ("LO", *scale): hist.Hist(*axes, data=values)
                for scale, values in zip(file["scales"].tolist(), sums, strict=True)
            }
            samples[tuple(point)] = mhou.Prediction(hists, unit="pb", alpha_s=0.11264)
        rate = mhou.Morphing(samples, names=("cHW", "tcHW"), covariance=file[f"covariance {key}"])
    return rate.to_events(LUMINOSITY)


def forecast(rate, rival=0, **options):
    """A free cHW against the SM or, with a prior for `rival`, against a free tcHW."""
    like = mhou.Poisson(rate.at(), signal=rate)
    first = shapes.Hypothesis(like, cHW=FLAT, tcHW=0)
    second = shapes.Hypothesis(like, cHW=0, tcHW=rival)
    return shapes.Forecast(first, second, truth=TRUTH, size=LUMINOSITY, unit="/fb", **options)


def information(rate, **options):
    return shapes.Information(mhou.Poisson(rate.at(), signal=rate), **options)


def without_theory(rates):
    print("observable      I(cHW)  ln B at 300  at 3000  /fb for 5 |  CP ln B   /fb |   raw   /fb")
    gains = []
    for names, rate in rates.items():
        # Only the signed angle between the jets can see the terms that are odd in tcHW.
        even = rate if names == ("dphi_jj",) else rate.even_in("tcHW")
        tests = {"discovery": forecast(rate, replicas=0), "CP": forecast(even, FLAT, replicas=16)}
        tests["raw CP"] = forecast(rate, FLAT, replicas=16)
        fisher, (found, *cp) = information(rate), tests.values()
        for view in found.views if "dphi_aa" in names else found.views[1:]:
            low, high = found.log_bayes(view, [300, 3000])
            line = f"{view:14} {fisher.matrix(view)[0, 0]:9.4g} {low:8.2f} {high:8.2f}"
            line += f" {found.sample_size(view):8.0f}"
            print(line, *(f"| {t.log_bayes(view):6.2f} {t.sample_size(view):6.0f}" for t in cp))
        gains += [(", ".join(names), *pair) for pair in tests.items() if len(names) == 2]
    for names, label, test in gains:
        noise = test.noise(shapes.Forecast.gain)
        beside = f" +- {noise.error:.0%}, bias {noise.bias:+.0%}" if noise else ""
        print(f"gain in ({names}), {label}: {test.gain():.1%}{beside}")


def with_theory(rate):
    print("\nWith the theory uncertainty of LO, profiled")
    print("band    correlation  observable     I(cHW) kept  discovery ln B  CP ln B")
    for method in ("chbar", "scale"):
        for correlation in ("full", "none"):
            banded = rate.even_in("tcHW").band(method, correlation=correlation)
            fisher = information(banded)
            tests = [forecast(banded, rival, nuisances="profile") for rival in (0, FLAT)]
            for view in fisher.views if correlation == "full" else fisher.views[-1:]:
                logs = " ".join(f"{test.log_bayes(view):11.2f}" for test in tests)
                print(
                    f"{method:7} {correlation:12} {view:14} {fisher.kept('cHW', view):9.1%}", logs
                )
            if correlation == "full":
                print(f"{'':20} gain in sample size for a discovery: {tests[0].gain():.1%}")
    print("\npt_a1 alone       I(cHW) kept  as a Gaussian  marginalised  ln B, marginalised")
    for method in ("chbar", "scale"):
        for correlation in ("full", "smooth", "none"):
            banded = rate.project("pt_a1").band(method, correlation=correlation)
            ways = ("profile", "gaussian", "marginalise")
            kept = " ".join(f"{information(banded, nuisances=w).kept('cHW'):13.1%}" for w in ways)
            print(f"{method:7} {correlation:6} {kept} {forecast(banded).log_bayes():13.2f}")


def three_orders():
    """The Higgs pT spectrum at NNLO, with a contact term that grows with pT as an illustration."""
    spectrum = mhou.open(DATA / "mcfm_higgs")["pt34"].without_flow().to_events(300) * 2.27e-3
    growth = (spectrum.axes[0].centers / 200) ** 2
    print("\nHiggs pT at 300 /fb, diphotons: I(c) kept under CH-bar, and ln B for c = 0.1")
    for order in ("NLO", "NNLO"):
        samples = {c: spectrum.up_to(order) * (1 + c * growth) ** 2 for c in (-0.1, 0, 0.1)}
        rate = mhou.Morphing(samples, names="c")
        for correlation in ("full", "migration", "none"):
            banded = rate.band("chbar", correlation=correlation)
            like = mhou.Poisson(rate.at(c=0.1), signal=banded)
            kept = shapes.Information(like).kept()
            logs = [shapes.discovery(like, c=FLAT, nuisances=n).log for n in ("fixed", "profile")]
            print(f"{order:5} {correlation:10} {kept:6.1%}  {logs[0]:.1f} -> {logs[1]:.1f}")


def draw_kept(rate, ax):
    lengths = np.geomspace(10, 1e5, 17)
    for method, dashes in (("chbar", "-"), ("scale", "--")):
        for own, colour in ((rate.project("pt_a1"), "#0072B2"), (rate, "#D55E00")):
            # The length is the same share of each axis.
            spans = np.array([np.ptp(axis.edges) for axis in own.axes]) / 400
            bands = [own.band(method, correlation="smooth", length=spans * x) for x in lengths]
            kept = [100 * information(band).kept("cHW") for band in bands]
            label = f"{', '.join(own.axes.name)}: {'CH-bar' if method == 'chbar' else method}"
            ax.semilogx(lengths, kept, dashes, color=colour, label=label)
            print(f"{label:23}", *(f"{k:5.1f}" for k in kept[::4]))
    ax.set(xlabel="correlation length in pt_a1 [GeV]", ylabel="I(cHW) kept [%]", ylim=(0, 100))
    ax.legend(frameon=False)


def figures(rate):
    points = {"SM": {}, "cHW = -0.1": {"cHW": -0.1}, "tcHW = 0.1": {"tcHW": 0.1}}
    maps = plot_rates({title: rate.at(**point) for title, point in points.items()})
    maps[0].figure.savefig("shapes_rates.png", dpi=80)
    even, regions = rate.even_in("tcHW"), {}
    for names in ((), ("pt_a1",), ("dphi_aa",), ("pt_a1", "dphi_aa")):
        like = mhou.Poisson(even.project(*names).at(), signal=even.project(*names))
        regions[", ".join(names) or "rate"] = shapes.posterior(
            like, cHW=FLAT, tcHW=FLAT, points=300
        )
    figure, axs = plt.subplots(2, 2, figsize=(10, 8), layout="constrained")
    plot_regions(regions, ax=axs[0, 0]).set(xlim=(-0.01, 0.03), ylim=(-0.12, 0.12))
    axs[0, 0].get_legend().set_bbox_to_anchor((0.45, 0.35, 0.5, 0.3))
    plot_forecast(forecast(even), np.geomspace(2, 1000, 30), ax=axs[0, 1]).set_title("discovery")
    plot_forecast(forecast(even, FLAT), np.geomspace(9, 1e4, 30), ax=axs[1, 0]).set_title("CP test")
    print("\nI(cHW) kept [%] at lengths of 10, 100, 1000, 10000 and 100000 GeV")
    draw_kept(rate, axs[1, 1])
    figure.savefig("shapes_vbf.png", dpi=80)


if __name__ == "__main__":
    binnings = [("pt_a1", "dphi_aa"), ("m_jj", "pt_a1"), ("dphi_jj",)]
    rates = {names: morphing(*names) for names in binnings}
    without_theory(rates)
    with_theory(rates[binnings[0]])
    three_orders()
    figures(rates[binnings[0]])
