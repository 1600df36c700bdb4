"""``mhou bands``."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mhou_hep.cli import options, steps

if TYPE_CHECKING:
    from mhou_hep.core import Estimator
    from mhou_hep.histograms import PredictionBand
    from mhou_hep.io import Run

    Bands = dict[str, list[PredictionBand]]

_MOST_PANELS = 64
_EACH = "{observable}"


@click.command("bands")
@options.input_options
@options.observable_option
@options.method_option
@options.level_option
@click.option("--order", help="The order of the central value.  [default: the highest]")
@click.option(
    "-o",
    "--output",
    "outputs",
    multiple=True,
    metavar="FILE",
    help="Write the bands: .root, .csv, .json, ... Can be repeated.",
)
@click.option(
    "--write-option", multiple=True, metavar="NAME=VALUE", help="An option of the writers."
)
@click.option("--save", metavar="FILE", help="Save all orders and scales: .root or .json.")
@click.option(
    "--plot",
    metavar="FILE",
    help=f"Draw the bands: a page each in a .pdf, side by side in an image, or a file each with "
    f"{_EACH} in the name.",
)
@click.option("--rows", default=200, show_default=True, help="The most bins to print per table.")
def command(
    paths: tuple[str, ...],
    observables: tuple[str, ...],
    methods: tuple[str, ...],
    levels: tuple[float, ...],
    order: str | None,
    outputs: tuple[str, ...],
    write_option: tuple[str, ...],
    save: str | None,
    plot: str | None,
    rows: int,
    **how: Any,
) -> None:
    """Print, write and plot the bands of every observable.

    PATHS are files, globs or run folders. For files that do not state their order, use --pattern,
    or name them: LO=a.top NLO=b.top NLO,2,1=c.top. The methods are chbar and scale by default.
    """
    from mhou_hep import histograms, io
    from mhou_hep.core.band import tabulate

    estimators = options.estimators(methods or histograms.band.USUAL_METHODS)
    run = options.open_run(paths, **how)
    _check_outputs(run, outputs, save, plot)
    names = options.chosen_names(run, observables)
    bands, errors = _estimate(
        run, names, estimators, order, demanded=bool(methods), each=bool(observables)
    )
    if not errors:  # Files come first, so that a closed pipe (| head) cannot lose them.
        for output in outputs:
            extra = options.assignments(write_option)
            io.write(
                [band for own in bands.values() for band in own], output, levels=levels, **extra
            )
        if save:
            histograms.save([run[name] for name in names], save)
        if plot:
            _plot(bands, plot, levels, run.sources)
    for own in bands.values():
        source = own[0].prediction
        title = f"{source.title} at {own[0].order}"
        click.echo(tabulate(own, title, source, levels=levels, most=max(rows, 0)).text() + "\n")
    if errors:
        withheld = ["No file was written. To go on without these, choose with --observable."]
        raise click.ClickException(
            "\n".join(errors + withheld * bool(bands and (outputs or save or plot)))
        )
    if written := [*outputs, *filter(None, [save, plot])]:
        click.echo(f"Wrote {', '.join(written)}", err=True)


def _check_outputs(run: Run, outputs: Sequence[str], save: str | None, plot: str | None) -> None:
    """Fail before the work, not after it."""
    from mhou_hep.histograms.files import check_output
    from mhou_hep.io.writing import find_writer

    targets = [check_output(path, run.sources) for path in [*outputs, save, plot] if path]
    if len(set(targets)) < len(targets):
        raise click.UsageError("Two outputs have the same name. Give each its own.")
    for output in outputs:
        find_writer(output)
    if plot:
        steps.prepare_plot(plot)


def _estimate(
    run: Run,
    names: list[str],
    estimators: list[Estimator],
    order: str | None,
    *,
    demanded: bool,
    each: bool,
) -> tuple[Bands, list[str]]:
    """The bands that can be made, and the errors.

    Input that cannot be read is an error. A method that does not apply to an observable is a
    warning, unless nothing is left of a method or of an observable that the user asked for.
    """
    from mhou_hep.core import MhouError, warn
    from mhou_hep.core.comparison import reason

    bands: Bands = {}
    errors: list[str] = []
    refused: dict[tuple[str, int], str] = {}
    for name in options.progress(names, "Estimating"):
        try:
            prediction = run[name]
        except MhouError as error:
            errors.append(str(error))
            continue
        for i, estimator in enumerate(estimators):
            try:
                band = prediction.band(estimator, order=order)
                bands.setdefault(name, []).append(band)
            except MhouError as error:
                refused[name, i] = reason(error, prediction)
    by_reason: dict[tuple[bool, str], list[str]] = {}
    nowhere = [all((name, i) in refused for name in names) for i in range(len(estimators))]
    for (name, i), why in refused.items():
        fatal = not bands or (demanded and nowhere[i]) or (each and (demanded or name not in bands))
        by_reason.setdefault((fatal, why), []).append(f'"{name}"')
    for (fatal, why), affected in by_reason.items():
        affected = list(dict.fromkeys(affected))
        more = f" and {len(affected) - 4} more" if len(affected) > 4 else ""
        (errors.append if fatal else warn)(f"{', '.join(affected[:4])}{more}: {why}")
    return bands, errors if len(errors) <= 8 else [*errors[:8], f"... and {len(errors) - 8} more."]


def _plot(bands: Bands, path: str, levels: Sequence[float], inputs: Sequence[Path]) -> None:
    from mhou_hep.core import MhouError, warn
    from mhou_hep.histograms import safe_names
    from mhou_hep.plotting import plot, style
    from mhou_hep.plotting.bands import SIZE

    shown = [own for own in bands.values() if len(own[0].axes) <= 2]
    if len(shown) < len(bands):
        warn("Observables with more than two axes are not plotted.")
    if not shown:
        raise MhouError(f"{path}: there is nothing to plot.")

    def figures() -> Iterator[Any]:
        return (plot(own, levels=levels) for own in options.progress(shown, "Drawing"))

    if _EACH in path:
        for name, figure in zip(safe_names(own[0].name for own in shown), figures(), strict=True):
            style.save_figures([figure], path.replace(_EACH, name), inputs)
    elif len(shown) == 1 or style.check_plot_name(path) == "pdf":
        style.save_figures(figures(), path, inputs)
    elif len(shown) > _MOST_PANELS:
        raise MhouError(f"{path}: {len(shown)} plots do not fit one image. Use .pdf, or {_EACH}.")
    else:
        columns = math.ceil(math.sqrt(len(shown)))
        lines = math.ceil(len(shown) / columns)
        sheet = style.new_figure(SIZE[0] * columns, SIZE[1] * lines)
        parts = sheet.subfigures(lines, columns, squeeze=False).flat
        for own, part in zip(options.progress(shown, "Drawing"), parts, strict=False):
            plot(own, levels=levels, figure=part)
        style.save_figures([sheet], path, inputs)
