"""``mhou compare``."""

from __future__ import annotations

from typing import Any

import click

from mhou_hep.cli import options, steps


@click.command("compare")
@options.input_options
@options.observable_option
@options.method_option
@options.level_option
@click.option("--order", help="The order of the bands; the next one is then held against them.")
@click.option("--bins", is_flag=True, help="Also print every bin, at the lowest level.")
@click.option(
    "--plot", metavar="FILE", help="Draw the comparison. Several observables need a .pdf."
)
def command(
    paths: tuple[str, ...],
    observables: tuple[str, ...],
    methods: tuple[str, ...],
    levels: tuple[float, ...],
    order: str | None,
    bins: bool,
    plot: str | None,
    **how: Any,
) -> None:
    """Compare the bands of all methods, or of those chosen.

    PATHS are as for `mhou bands`. Without --method, a method that does not apply is left out, and
    the table says why.
    """
    from mhou_hep.core import MhouError
    from mhou_hep.core.comparison import compare_methods

    estimators = options.estimators(methods) or None
    run = options.open_run(paths, **how)
    names = options.chosen_names(run, observables)
    if plot and steps.prepare_plot(plot, run.sources) != "pdf" and len(names) > 1:
        raise click.UsageError(
            f"{plot} holds one plot, and there are {len(names)} observables. "
            "Choose one with --observable, or write a .pdf."
        )
    found, tables, errors = [], [], []
    for name in options.progress(names, "Comparing"):
        try:
            comparison = compare_methods(run[name], estimators, order=order)
        except MhouError as error:
            errors.append(str(error))
            continue
        tables.append(comparison.summary(levels))
        if bins:
            tables.append(comparison.by_bin([min(levels)], most=None))
        found += [comparison] if plot else []
    if plot and not errors:  # The file comes first, so that a closed pipe cannot lose it.
        from mhou_hep.plotting import plot_comparison, style

        figures: Any = (
            plot_comparison(c, levels=levels) for c in options.progress(found, "Drawing")
        )
        style.save_figures(figures, plot, run.sources)
        click.echo(f"Wrote {plot}", err=True)
    for table in tables:
        click.echo(table.text() + "\n")
    if errors:
        raise click.ClickException("\n".join(errors + ["No plot was written."] * bool(plot)))
