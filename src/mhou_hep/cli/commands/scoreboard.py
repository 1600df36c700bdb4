"""``mhou scoreboard``."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import Any

import click

from mhou_hep.cli import options, steps

_CORRELATIONS = ("full", "smooth", "migration", "none")


@click.command("scoreboard")
@click.argument("paths", nargs=-1)
@click.option(
    "--family",
    "named",
    nargs=2,
    multiple=True,
    metavar="NAME PATH",
    help="A run of the process NAME. Repeat it for other runs and other processes.",
)
@click.option(
    "--paper",
    type=click.Choice(["hadronic", "non-hadronic", "all"]),
    help="Add the observables of arXiv:1409.5036, by family.",
)
@options.format_options
@options.physics_options
@options.observable_option
@options.method_option
@click.option("--reference", default="chbar", show_default=True, help="The method to compare with.")
@click.option(
    "--order", "orders", multiple=True, help="Score bands at this order.  [default: NLO on]"
)
@options.level_option
@click.option(
    "--max-error",
    type=float,
    default=0.02,
    show_default=True,
    help="Skip bins with a larger relative MC error.",
)
@click.option("--add-errors", is_flag=True, help="Widen the bands by the MC errors.")
@click.option("--refit", is_flag=True, help='Add "calibrated", fitted without each family in turn.')
@click.option("--by-family", is_flag=True, help="Show each method family by family.")
@click.option("--correlations", is_flag=True, help="Score the reference's correlation models too.")
@click.option("--plot", metavar="FILE", help="Draw the scoreboard at the first level.")
def command(
    paths: tuple[str, ...],
    named: tuple[tuple[str, str], ...],
    paper: str | None,
    observables: tuple[str, ...],
    methods: tuple[str, ...],
    reference: str,
    orders: tuple[str, ...],
    levels: tuple[float, ...],
    max_error: float,
    add_errors: bool,
    refit: bool,
    by_family: bool,
    correlations: bool,
    plot: str | None,
    **how: Any,
) -> None:
    """Rank the methods by how well they predict the next order.

    PATHS are read together as one run, as by `mhou bands`. For several processes use --family:
    each family counts once, however many runs and bins it has.

    \b
    mhou scoreboard run/ --correlations
    mhou scoreboard --family Higgs ggh/ --family top tt_7tev/ --family top tt_13tev/
    mhou scoreboard --paper hadronic --method calibrated --by-family
    """
    from mhou_hep import survey
    from mhou_hep.core.estimators import general_methods

    if not (paths or named or paper):
        raise click.UsageError("Give paths, --family NAME PATH, or --paper.")
    base, *given = options.estimators([reference, *methods])
    chosen: list[Any] = [*(given or general_methods())]
    if refit:
        fit = partial(survey.fit_calibrated, max_error=max_error)
        chosen.append(survey.Fitted("calibrated, family left out", fit))
    families = survey.paper_families(paper) if paper else {}
    runs = [(name, [path]) for name, path in named] + [(x, list(paths)) for x in paths[:1]]
    inputs: list[Path] = []
    for family, group in runs:
        run = options.open_run(group, **how)
        inputs += run.sources
        prefix = f"{group[0]}: " if family in families else ""
        families.setdefault(family, {}).update(steps.readable(run, observables, prefix))
    if plot:
        steps.prepare_plot(plot, inputs)

    selection: dict[str, Any] = {"orders": orders or None, "max_error": max_error}
    board = survey.scoreboard(
        families, chosen, reference=base, levels=levels, add_errors=add_errors, **selection
    )
    if plot:
        from mhou_hep.plotting import plot_scoreboard, style

        style.save_figures([plot_scoreboard(board)], plot, inputs)
        click.echo(f"Wrote {plot}", err=True)
    tables = board.summaries()
    if by_family:
        tables += [board.by_family(method, levels[0]) for method in board.methods]
    click.echo("\n\n".join(table.text() for table in tables))
    if correlations:
        from mhou_hep.inference import nuisances

        models = {x: partial(nuisances, correlation=x, positive=False) for x in _CORRELATIONS}
        click.echo(f"\n{survey.score_correlations(families, models, base, **selection)}")
