"""``mhou survey``."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mhou_hep.cli import options, steps

if TYPE_CHECKING:
    from mhou_hep.core import Estimator, Series

    Sets = dict[str, dict[str, Series]]

_SETS = ("non-hadronic", "hadronic")
_RECIPES = ("envelope", "scan", "symmetric", "symmetric-scan")


@click.command("survey")
@click.argument("paths", nargs=-1)
@click.option(
    "--paper",
    type=click.Choice([*_SETS, "all"]),
    help="The observables of arXiv:1409.5036, instead of files.",
)
@click.option("--separate", is_flag=True, help="Each path is a process of its own.")
@options.format_options
@options.physics_options
@options.observable_option
@options.method_option
@click.option(
    "--rebuild-mur",
    type=click.Choice(_RECIPES),
    multiple=True,
    is_flag=False,
    flag_value="envelope",
    help="Add the band of a rebuilt muR dependence, by default its envelope. Can be repeated.",
)
@options.level_option
@click.option(
    "--scan",
    type=click.Choice(["lam", "r"]),
    help="Find the best lam of CH-bar, or the confidence level of scale bands against r.",
)
@click.option("--r", "factors", type=float, multiple=True, help="A factor for --scan r.")
@click.option("--max-error", type=float, help="Skip bins with a larger relative MC error.")
@click.option("--plot", metavar="FILE", help="Draw the success rates.")
def command(
    paths: tuple[str, ...],
    paper: str | None,
    separate: bool,
    observables: tuple[str, ...],
    methods: tuple[str, ...],
    rebuild_mur: tuple[Any, ...],
    levels: tuple[float, ...],
    scan: str | None,
    factors: tuple[float, ...],
    max_error: float | None,
    plot: str | None,
    **how: Any,
) -> None:
    """Count how often the next order falls inside the band.

    PATHS are read as by `mhou bands`, and each bin of each observable is a trial.

    \b
    mhou survey run/ --method chbar --method scale --max-error 0.02
    mhou survey --paper hadronic --scan lam
    mhou survey --paper non-hadronic --scan r --rebuild-mur envelope
    """
    from mhou_hep import survey
    from mhou_hep.core.estimators.rebuilt import RebuiltMuR

    if bool(paths) == bool(paper):
        raise click.UsageError("Give either paths or --paper.")
    if paper and (any(how.values()) or how["born_power"] == 0 or how["hadronic"] is False):
        raise click.UsageError("--paper fixes the series. Leave out the options for reading files.")
    if paper and observables:
        raise click.UsageError("--observable is for files. For one of the paper's: mhou series.")
    if scan == "lam" and (methods or rebuild_mur):
        raise click.UsageError("--scan lam is for CH-bar alone. Leave out the methods.")
    if factors and scan != "r":
        raise click.UsageError("--r goes with --scan r. For one factor, use --method scale:r=3.")
    if paper and scan == "r" and not (methods or rebuild_mur):
        raise click.UsageError("The paper gives no scale variations. Add --rebuild-mur envelope.")
    estimators = options.estimators(methods) + [RebuiltMuR(recipe=x) for x in rebuild_mur]
    estimators = estimators or options.estimators(["scale" if scan == "r" else "chbar"])

    inputs: list[Path] = []
    sets: Sets = {}
    for name in _SETS if paper == "all" else [paper] if paper else []:
        sets[f"The paper's {name} observables"] = survey.paper_set(name)
    for group in [[path] for path in paths] if separate or not paths else [list(paths)]:
        run = options.open_run(group, **how)
        inputs += run.sources
        prefix = f"{group[0]}: " * separate
        sets.setdefault("", {}).update(steps.readable(run, observables, prefix))
    if plot:
        steps.prepare_plot(plot, inputs)

    results = {title: _run(x, estimators, scan, factors, max_error) for title, x in sets.items()}
    if plot:
        _plot(results, scan, plot, inputs)
    for title, found in results.items():
        tables = [r.summary() if scan == "r" else r.summary(levels) for r in found]
        click.echo("\n".join(filter(None, [title, *(f"{table.text()}\n" for table in tables)])))


def _run(
    collection: dict[str, Series],
    estimators: list[Estimator],
    scan: str | None,
    factors: Sequence[float],
    max_error: float | None,
) -> list[Any]:
    from mhou_hep.survey import compare, scan_lam, scan_r
    from mhou_hep.survey.scans import FACTORS

    if scan == "lam":
        return [scan_lam(collection, max_error=max_error)]
    if scan == "r":
        return [
            scan_r(collection, e, r=factors or FACTORS, max_error=max_error) for e in estimators
        ]
    return [compare(collection, estimator, max_error=max_error) for estimator in estimators]


def _plot(results: dict[str, list[Any]], scan: str | None, path: str, inputs: list[Path]) -> None:
    """One row of panels for each set."""
    from mhou_hep.plotting import coverage, style

    columns = {"lam": 2, "r": max(map(len, results.values())), None: 1}[scan]
    with style.look():
        figure = style.new_figure(5.0 * columns, 4.0 * len(results))
        rows = figure.subplots(len(results), columns, squeeze=False)
        for axes, (title, found) in zip(rows, results.items(), strict=True):
            axes[0].set_title(title, loc="left", fontsize="medium")
            if scan == "r":
                for ax, result in zip(axes, found, strict=True):
                    coverage.plot_scale_confidence(result, ax=ax)
            elif scan == "lam":
                coverage.plot_best_lam(found[0], ax=axes[0])
                coverage.plot_coverage(found[0], ax=axes[1])
            else:
                coverage.plot_coverage(found, ax=axes[0])
        style.save_figures([figure], path, inputs)
    click.echo(f"Wrote {path}", err=True)
