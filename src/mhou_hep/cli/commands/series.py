"""``mhou series``."""

from __future__ import annotations

import difflib
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

from mhou_hep.cli import options, steps

if TYPE_CHECKING:
    from mhou_hep.core import Band, Series, Summary


def _number(text: str, what: str) -> float:
    try:
        return float(text.replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        if re.match(r"--?[A-Za-z]", text):
            known = [name for p in command.params for name in p.opts if name.startswith("--")]
            close = difflib.get_close_matches(text, known)
            raise click.NoSuchOption(text, possibilities=close) from None
        raise click.UsageError(
            f'{what}: "{text}" is not a number. Write decimals with a point, and '
            "put spaces between the values: 5.6 13.3."
        ) from None


def _numbers(text: str, what: str) -> list[float]:
    """A list that is given as one word, such as 1,2.5,3."""
    return [_number(part, what) for part in re.split(r"\s*,\s*|\s+", text.strip("[], "))]


def _values(words: Sequence[str]) -> list[float]:
    """Numbers between spaces. A comma inside one could be a decimal mark, and is not guessed."""
    parts = [part.strip("[],") for part in " ".join(words).split()]
    return [_number(part, "VALUES") for part in parts if part]


@click.command("series", context_settings={"ignore_unknown_options": True})
@click.argument("values", nargs=-1)
@click.option("--coefficients", is_flag=True, help="VALUES multiply the powers of the coupling.")
@click.option("--paper", metavar="NAME", help="An observable of arXiv:1409.5036, such as pp_H.")
@click.option("--list", "listing", is_flag=True, help="List the paper's observables.")
@options.physics_options
@click.option("--errors", metavar="A,B,...", help="The Monte Carlo errors of VALUES.")
@click.option(
    "--at",
    "points",
    multiple=True,
    type=(float, float, str),
    metavar="MUR MUF A,B,...",
    help="The results at other scales, given by their factors. Can be repeated.",
)
@options.method_option
@click.option("--rebuild-mur", is_flag=True, help="Add the band of a rebuilt muR dependence.")
@click.option("--moments", metavar="A,B,...", help="Add the Mellin method, with these moments.")
@options.level_option
@click.option("--order", help="Only this order.  [default: each in turn]")
@click.option("--plot", metavar="FILE", help="Draw the intervals and the last posterior.")
def command(
    values: tuple[str, ...],
    paper: str | None,
    listing: bool,
    methods: tuple[str, ...],
    rebuild_mur: bool,
    moments: str | None,
    levels: tuple[float, ...],
    order: str | None,
    plot: str | None,
    **how: Any,
) -> None:
    """Print the bands of one series, typed in or taken from the CH-bar paper.

    VALUES are the results at LO, NLO, ..., each including the lower orders. The method is chbar
    by default, with scale if --at is given.

    \b
    mhou series 5.6 13.3 18.37 --alpha-s 0.115 --born-power 2
    mhou series 1 0.318 0.143 -0.413 --coefficients --scale 91.2 --born-power 0 --non-hadronic
    mhou series --paper pp_H
    """
    from mhou_hep.core.estimators.mellin import Mellin
    from mhou_hep.core.estimators.rebuilt import RebuiltMuR
    from mhou_hep.survey.comparisons import bands_by_order

    numbers = _values(values)
    if listing:
        click.echo(_listing().text())
        return
    if bool(numbers) == (paper is not None):
        raise click.UsageError("Give either the values, as in 5.6 13.3 18.37, or --paper NAME.")
    series = _typed(numbers, **how) if paper is None else _published(paper, **how)
    estimators = options.estimators(methods or ["chbar", "scale"][: 1 + bool(how["points"])])
    if rebuild_mur:
        estimators.append(RebuiltMuR())
    if moments is not None:
        estimators.append(Mellin(moments=_numbers(moments, "--moments")))
    series = series.up_to(order)
    found = [bands_by_order(series, e, [order] if order else None) for e in estimators]
    if plot:
        _plot(series, [[*bands.values()][-1] for bands, _ in found], levels, plot)
    click.echo(_table(series, found, levels).text())


def _plot(series: Series, last: list[Band], levels: Sequence[float], path: str) -> None:
    """All intervals and, beside them, the first of the ``last`` bands that has a density."""
    from mhou_hep.core import Flag
    from mhou_hep.plotting import style
    from mhou_hep.plotting.intervals import plot_intervals, plot_posterior

    sharp = Flag.EMPTY | Flag.ZERO_WIDTH | Flag.NO_ESTIMATE
    posteriors = [band for band in last if band.probabilistic and not band.flagged(sharp)][:1]
    scale = next((band for band in last if not band.probabilistic), None)
    steps.prepare_plot(path)
    with style.look():
        figure = style.new_figure(5.0 * (1 + len(posteriors)), 4.0)
        axes = figure.subplots(1, 1 + len(posteriors), squeeze=False)[0]
        plot_intervals(series, [band.estimator for band in last], levels=levels, ax=axes[0])
        for band in posteriors:
            plot_posterior(band, scale=scale, levels=levels, ax=axes[1])
        style.save_figures([figure], path)
    click.echo(f"Wrote {path}", err=True)


def _typed(
    numbers: list[float],
    *,
    coefficients: bool,
    errors: str | None,
    points: Sequence[tuple[float, float, str]],
    hadronic: bool | None,
    **coupling: Any,
) -> Series:
    from mhou_hep.core import Series

    def by_order(text: str, what: str) -> list[float]:
        if len(found := _numbers(text, what)) != len(numbers):
            raise click.UsageError(f"{what} needs {len(numbers)} numbers, one for each order.")
        return found

    if coefficients and (errors or points):
        raise click.UsageError("--errors and --at go with cumulative values, not --coefficients.")
    if len({point[:2] for point in points}) < len(points):
        raise click.UsageError("--at gives one scale point twice. Keep one.")
    series = Series(
        numbers,
        errors=None if errors is None else by_order(errors, "--errors"),
        scales={(mur, muf): by_order(text, "--at") for mur, muf, text in points},
        hadronic=hadronic is not False,
        **coupling,
    )
    if not coefficients:
        return series
    return Series.from_coefficients(
        numbers,
        alpha_s=series.coupling.need_alpha_s("--coefficients"),
        born_power=series.coupling.need_born_power("--coefficients"),
        hadronic=series.hadronic,
    ).evolve(coupling=series.coupling)


def _published(name: str, *, alpha_s: float | None, **others: Any) -> Series:
    from mhou_hep.survey.observables import paper_observable

    others["coefficients"] = others["coefficients"] or None
    if any(value not in (None, ()) for value in others.values()):
        raise click.UsageError("--paper fixes the series. Only its coupling can change: --alpha-s.")
    return paper_observable(name).series(alpha_s=alpha_s)


def _listing() -> Summary:
    from mhou_hep.core import Summary
    from mhou_hep.survey.observables import CREDIT, paper_observables

    rows = [
        [o.name, str(len(o.coefficients)), str(o.born_power), f"{o.alpha_s:.3f}", o.title]
        for o in paper_observables().values()
    ]
    header = ["name", "orders", "Born power", "alpha_s", "observable"]
    return Summary(f"The observables of {CREDIT}", (), header, rows)


def _flags(bands: Sequence[Band]) -> str:
    """The flags of one order. One that speaks of the band, not the series, names its methods."""
    from mhou_hep.core import Flag

    words = []
    for flag in Flag:
        if labels := [band.label for band in bands if band.flagged(flag)]:
            own = flag & (Flag.NO_ESTIMATE | Flag.ZERO_WIDTH | Flag.SMALL_TERM | Flag.MC_NOISE)
            named = own and len(labels) < len(bands)
            words.append(f"{flag.label} ({'; '.join(labels)})" if named else flag.label)
    return ", ".join(words)


def _table(
    series: Series,
    found: Sequence[tuple[dict[str, Band], dict[str, str]]],
    levels: Sequence[float],
) -> Summary:
    """A row for each order, and a column for each method and level."""
    from mhou_hep.core import Summary
    from mhou_hep.core.band import tabulate

    cells: dict[tuple[int, str], dict[str, str]] = {}
    by_order: dict[str, list[Band]] = {}
    remarks = []
    for i, (bands, refused) in enumerate(found):
        for order, band in bands.items():
            own = tabulate([band], "", series, levels=levels)
            for name, cell in zip(own.header[2:-1], own.rows[0][2:-1], strict=True):
                cells.setdefault((i, name), {})[order] = cell
            by_order.setdefault(order, []).append(band)
            remarks += [f"Note: {note}" for note in band.notes]
        remarks += [f"{band.label} at {order}: {why}" for order, why in refused.items()]
    rows = [
        [
            order,
            f"{series.values(order):.6g}",
            *(column.get(order, "-") for column in cells.values()),
            _flags(by_order[order]),
        ]
        for order in series.orders
        if order in by_order
    ]
    title = "Hadronic series" if series.hadronic else "Non-hadronic series"
    header = ["order", "value", *(name for _, name in cells), "flags"]
    return Summary(title, series.coupling.describe(), header, rows, [*dict.fromkeys(remarks)])
