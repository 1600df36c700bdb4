"""``mhou report``."""

from __future__ import annotations

import functools
import shlex
from typing import Any

import click

from mhou_hep.cli import options


@click.command("report")
@options.input_options
@options.observable_option
@options.method_option
@options.level_option
@click.option("--order", help="The order of the central value.  [default: the highest]")
@click.option("--title", default="Missing higher orders", help="The heading of the page.")
@click.option(
    "-o", "--output", default="report.html", show_default=True, metavar="FILE", help="The page."
)
def command(
    paths: tuple[str, ...],
    observables: tuple[str, ...],
    methods: tuple[str, ...],
    levels: tuple[float, ...],
    order: str | None,
    title: str,
    output: str,
    **how: Any,
) -> None:
    """Write one self-contained HTML page about a run.

    For each observable it has the plot, the table, the flags, how well each order's band held the
    next order, and the settings. PATHS are as for `mhou bands`.
    """
    from mhou_hep.histograms.band import USUAL_METHODS
    from mhou_hep.plotting.report import write_report

    if not output.lower().endswith((".html", ".htm")):
        raise click.UsageError(f"{output}: a report is a page. Give a name that ends in .html.")
    estimators = options.estimators(methods or USUAL_METHODS)
    run = options.open_run(paths, **how)
    write_report(
        run,
        output,
        methods=estimators,
        observables=options.chosen_names(run, observables),
        levels=levels,
        order=order,
        title=title,
        command=_as_typed(click.get_current_context()),
        progress=functools.partial(options.progress, description="Drawing"),
    )
    click.echo(f"Wrote {output}", err=True)


def _as_typed(context: click.Context) -> str:
    """A command line that gives the same values to all parameters."""
    words = ["mhou", "report"]
    for parameter in context.command.params:
        name = parameter.name or ""
        if context.get_parameter_source(name) is not click.core.ParameterSource.COMMANDLINE:
            continue
        value = context.params[name]
        if isinstance(parameter, click.Argument):
            words += value
        elif isinstance(value, bool):
            words.append((parameter.opts if value else parameter.secondary_opts)[0])
        else:
            for item in value if parameter.multiple else [value]:
                words += [parameter.opts[-1], str(item)]
    return shlex.join(words)
