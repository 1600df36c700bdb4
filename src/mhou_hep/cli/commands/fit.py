"""``mhou fit``."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from mhou_hep.cli import options, steps

if TYPE_CHECKING:
    from mhou_hep.inference import Measurement

_measurement_options = options.together(
    click.option("--data", required=True, metavar="FILE", help="The measurement: HEPData YAML."),
    click.option("--table", help="Its table, in a submission: a position from 0, or a name."),
    click.option("--column", help="Its column: a position from 0, or part of the header."),
    click.option("--bins", metavar="FIRST:END", help="Only these of its bins, as in Python."),
    click.option(
        "--correlated",
        multiple=True,
        metavar="LABEL",
        help="An error that is common to all bins; * stands for any text. Can be repeated.",
    ),
    click.option("--uncorrelated", multiple=True, metavar="LABEL", help="One that is not."),
    click.option(
        "--matrix",
        multiple=True,
        metavar="LABEL=FILE",
        help="The correlation or covariance table of an error, or of several: stat+sys=FILE.",
    ),
    click.option("--ignore", multiple=True, metavar="LABEL", help="An error to leave out."),
    click.option("--data-unit", help="The unit of a bin's content, if the header lacks it."),
    click.option(
        "--data-density/--data-per-bin",
        default=None,
        help="Whether the data are divided by the bin width, if the header does not tell.",
    ),
)


@click.command("fit")
@options.input_options
@click.option("--observable", metavar="NAME", help="The prediction, if there are several.")
@_measurement_options
@options.method_option
@click.option("--order", "orders", multiple=True, help="Can be repeated.  [default: the highest]")
@click.option(
    "--correlation",
    type=click.Choice(["full", "smooth", "migration", "none", "modes"]),
    help="That of the theory uncertainty between bins.",
)
@click.option("--plot", metavar="FILE", help="Draw the data against the first method's bands.")
def command(
    paths: tuple[str, ...],
    observable: str | None,
    methods: tuple[str, ...],
    orders: tuple[str, ...],
    correlation: str | None,
    plot: str | None,
    **how: Any,
) -> None:
    """Compare a prediction with a measurement, with and without theory uncertainty.

    PATHS are as for `mhou bands`, and the method is chbar by default. For each order and method,
    the table has the chi2 of the prediction as it is, and the normalisation mu that fits best.
    """
    from mhou_hep.core import Summary
    from mhou_hep.inference import Gaussian

    estimators, data = options.estimators(methods or ["chbar"]), _measurement(how)
    run = options.open_run(paths, **how)
    names = options.chosen_names(run, [observable] if observable else [])
    if len(names) != 1:
        raise click.UsageError(f"Choose one prediction with --observable: {', '.join(names[:30])}.")
    prediction, inputs = run[names[0]], [*run.sources, *data.sources]
    if plot:
        steps.prepare_plot(plot, inputs)
    rows, notes, drawn = [], dict.fromkeys(data.notes), dict[str, Any]()
    for order in orders or prediction.orders[-1:]:
        lower = prediction.up_to(order)
        for theory in (lower, *(lower.band(estimator) for estimator in estimators)):
            joint = None if theory is lower else correlation
            like = Gaussian(data, prediction=theory, correlation=joint)
            scaled = Gaussian(data, signal=theory, correlation=joint)
            chi2, ndf, p_value = like.goodness_of_fit()
            mu, (low, high) = scaled.fit().values["mu"], scaled.interval()
            label, totals = "none", ""
            for own in like.theory.values():
                label = own.band.label
                pair = own.implied_total, own.direct_total
                totals = " / ".join(f"{total.relative:.1%}" if total else "-" for total in pair)
                notes |= dict.fromkeys(f"{label} at {own.band.order}: {n}" for n in own.notes)
                notes |= dict.fromkeys(own.band.notes)
                drawn.setdefault(own.band.order, like)
            fit = f"{mu:.3f} {high - mu:+.3f} {low - mu:+.3f}"
            rows.append(
                [lower.orders[-1], label, f"{chi2:.1f} / {ndf}", f"{p_value:.2g}", fit, totals]
            )
    header = ["order", "theory", "chi2 / ndf", "p", "mu", "total: implied / direct"]
    facts = [*data.summary().facts, *[f"theory correlation: {correlation}"] * bool(correlation)]
    title = f"{prediction.title} against {data.sources[0].name if data.sources else data.name}"
    click.echo(Summary(title, facts, header, rows, [f"Note: {note}" for note in notes]).text())
    if plot:
        from mhou_hep.plotting import fits, style

        style.save_figures(
            [fits.plot_fit(drawn, xlabel=style.axis_label(prediction))], plot, inputs
        )
        click.echo(f"Wrote {plot}", err=True)


def _measurement(how: dict[str, Any]) -> Measurement:
    """Read the data, and take their options out of ``how``."""
    from mhou_hep.inference import read_measurement

    matrices = {}
    for labels, sign, path in (text.partition("=") for text in how.pop("matrix")):
        if not sign:
            raise click.UsageError(
                f"Name the error that a matrix belongs to: --matrix LABEL={labels}"
            )
        matrices[tuple(labels.split("+"))] = path
    table, column = (
        int(text) if text and text.isdecimal() else text
        for text in map(how.pop, ("table", "column"))
    )
    data = read_measurement(
        how.pop("data"),
        table=table,
        column=column,
        **{key: how.pop(key) for key in ("correlated", "uncorrelated", "ignore")},
        matrices=matrices,
        unit=how.pop("data_unit"),
        density=how.pop("data_density"),
    )
    if (bins := how.pop("bins")) is None:
        return data
    try:
        first, end = (int(text) if text.strip() else None for text in bins.split(":"))
    except ValueError:
        raise click.UsageError(f'--bins is "{bins}". Write FIRST:END, as in 1: or 0:5.') from None
    return data[first:end]
