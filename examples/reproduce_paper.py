"""Regenerate the tables and figures of the CH-bar paper, arXiv:1409.5036.

    python examples/reproduce_paper.py [FOLDER]

It prints tables 3, 4 and 8 with the paper's values in brackets, and writes the figures to FOLDER
(by default ``paper_figures``).
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt

import mhou_hep as mhou
from mhou_hep import plotting, survey

FOLDER = Path(sys.argv[1] if len(sys.argv) > 1 else "paper_figures")
PAPER = survey.paper_observables()
# The benchmarks, with the number of the first of their two figures in section 4.
TABLES = {
    3: {"R_ee_hadrons": 1, "H_to_gg": 3, "H_to_gammagamma": 5},
    4: {"pp_Wplus": 7, "pp_Z": 9, "pp_tt": 11, "pp_H": 13},
}


def half_widths(band, printed):
    ours = (band.interval(level)[1] - band.central for level in (0.68, 0.95))
    return [f"{x:.4g} ({theirs:g})" for x, theirs in zip(ours, printed, strict=True)]


def print_row(*cells):
    print("|", " | ".join(map(str, cells)), "|")


def print_header(title, *columns):
    print(f"\n{title}\n")
    print_row("observable", "k", *columns)
    print_row(*["---"] * (len(columns) + 2))


def print_tables():
    for number, names in TABLES.items():
        scale = ["muR up", "muR down"] if number == 3 else []
        print_header(f"Table {number}", "central", "CH-bar 68%", "CH-bar 95%", *scale)
        for name in names:
            series = PAPER[name].series()
            for row in PAPER[name].published:
                band = series.band("chbar", order=row.order)
                cells = [f"{band.central:.6g} ({row.central:g})", *half_widths(band, row.chbar)]
                if scale:
                    low, high = series.band(mhou.RebuiltMuR(), order=row.order).interval()
                    sides = zip((high - band.central, band.central - low), row.scale, strict=True)
                    cells += [f"{ours:.2g} ({theirs:g})" for ours, theirs in sides]
                print_row(f"`{name}`", row.power, *cells)

    print_header("Table 8", "Mellin 68%", "Mellin 95%", "CH-bar 68%", "CH-bar 95%")
    for name in "pp_H", "pp_Z":
        series, mellin = PAPER[name].series(), mhou.Mellin(moments=PAPER[name].moments)
        for row in PAPER[name].published:
            cells = half_widths(series.band(mellin, order=row.order), row.mellin)
            cells += half_widths(series.band("chbar", order=row.order), row.chbar)
            print_row(f"`{name}`", row.power, *cells)


def panels(count, width=4.6):
    return plt.subplots(1, count, figsize=(width * count, 3.7), layout="constrained")


def save(figure, number, title):
    figure.suptitle(title, fontsize="medium")
    figure.savefig(FOLDER / f"figure_{number}.png", dpi=90)
    plt.close(figure)


def draw_survey():
    figure, axes = panels(2)
    factors = [1.25 + 0.25 * i for i in range(20)]
    for ax, recipe in zip(axes, ["envelope", "scan"], strict=True):
        method = mhou.RebuiltMuR(recipe=recipe)
        scan = survey.scan_r(survey.paper_set("non-hadronic"), method, r=factors)
        plotting.plot_scale_confidence(scan, ax=ax)
    save(figure, "3.1", "non-hadronic observables")

    for number, name, lams in [
        ("3.3", "non-hadronic", [0.6, 0.8, 0.9, 1.0, 1.1, 1.3]),
        ("3.4", "hadronic", [0.4, 0.5, 0.6, 0.7, 1.0]),
    ]:
        scan = survey.scan_lam(survey.paper_set(name))
        print(f"\nThe {name} observables\n{scan}")
        figure, (left, right) = panels(2)
        plotting.plot_best_lam(scan, ax=left)
        plotting.plot_coverage(scan, lams=lams, ax=right)
        save(figure, number, f"{name} observables")


def with_scale_bands(observable):
    """The series and its scale methods. The muF dependence of a hadronic series needs parton
    densities, so there the envelope that table 4 prints stands in for it."""
    series = observable.series()
    if not observable.hadronic:
        return series, [mhou.RebuiltMuR(r=2), mhou.RebuiltMuR(r=4)]
    up, down = zip(*(row.scale for row in observable.published), strict=True)
    printed = mhou.Series(
        series.cumulative,
        envelope=(series.cumulative - down, series.cumulative + up),
        alpha_s=series.alpha_s,
        born_power=series.born_power,
    )
    return printed, ["scale"]


def draw_intervals(observable, number, methods):
    series, scales = with_scale_bands(observable)
    figure, ax = panels(1, width=5.5)
    plotting.plot_intervals(series, [*methods, *scales], ax=ax)
    ax.set_ylabel(f"value [{observable.unit}]" if observable.unit else "value")
    save(figure, number, observable.title)


def draw_benchmarks():
    for name, number in (TABLES[3] | TABLES[4]).items():
        observable = PAPER[name]
        draw_intervals(observable, f"4.{number}", ["chbar"])
        series, scales = with_scale_bands(observable)
        figure, axes = panels(len(observable.published), width=3.9)
        for ax, row in zip(axes, observable.published, strict=True):
            band, scale = (series.band(m, order=row.order) for m in ("chbar", scales[0]))
            plotting.plot_posterior(band, scale=scale, ax=ax)
        save(figure, f"4.{number + 1}", observable.title)
    for number, name in ("B.1", "pp_H"), ("B.2", "pp_Z"):
        draw_intervals(PAPER[name], number, ["chbar", mhou.Mellin(moments=PAPER[name].moments)])


FOLDER.mkdir(parents=True, exist_ok=True)
print_tables()
draw_survey()
draw_benchmarks()
print(f"\nThe figures are in {FOLDER}")
