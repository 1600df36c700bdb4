"""``mhou fill``: from event files to saved predictions."""

from __future__ import annotations

import contextlib
import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from mhou_hep.cli.options import physics_options, together


def _axis(text: str, label: str) -> Any:
    import hist

    from mhou_hep.core import MhouError
    from mhou_hep.histograms import check_size
    from mhou_hep.histograms.axes import axis_from_edges

    try:
        if ":" not in text:
            edges = [float(edge) for edge in text.split(",")]
            if len(edges) < 2 or not all(a < b for a, b in itertools.pairwise(edges)):
                raise ValueError("two or more rising edges are needed")
            return hist.axis.Variable(edges, label=label)
        count, low, high = text.split(":")
        check_size([int(count)])
        axis_from_edges([float(low), float(high)])
        return hist.axis.Regular(int(count), float(low), float(high), label=label)
    except (ValueError, MhouError) as error:
        raise click.UsageError(
            f'"{text}" are no bins ({error}). Write 20:0:200, or the edges: 0,30,60,100.'
        ) from None


def _histograms(given: tuple[tuple[str, str], ...]) -> dict[str, tuple[Any, ...]]:
    found: dict[str, tuple[Any, ...]] = {}
    for text, bins in given:
        named = re.match(r"\s*(\w+)\s*=(?!=)", text)
        name = named[1] if named else text.strip()
        values = [value.strip() for value in text[named.end() if named else 0 :].split(";")]
        if name in found:
            raise click.UsageError(f'Two histograms are called "{name}". Write NAME=EXPRESSION.')
        if len(values) != bins.count(";") + 1:
            raise click.UsageError(f'"{text}" needs bins for each value, with ; between them.')
        found[name] = (list(map(_axis, bins.split(";"), values)), *values)
    return found


@contextlib.contextmanager
def _executor(workers: int | None, dask: bool) -> Iterator[Any]:
    if dask:
        from mhou_hep.core import require

        local = {} if workers is None else {"n_workers": workers}
        with require("distributed", extra="dask").Client(**local) as client:
            yield client
    elif workers and workers > 1:
        import multiprocessing
        from concurrent.futures import ProcessPoolExecutor

        with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn")) as pool:
            yield pool
    else:
        yield None


#: What to write, and where. ``mhou merge`` has these too.
result_options = together(
    click.option("-o", "--output", required=True, metavar="FILE", help="A .root or .json file."),
    click.option(
        "--normalise",
        type=click.Choice(["weights", "cross-section", "fixed-rate", "acceptance"]),
        help="What the bins hold.  [default: pb if --cross-section is given, else sums of "
        "weights, which add over jobs]",
    ),
    click.option("--cross-section", type=float, metavar="PB", help="That of the whole sample."),
)


def check_result(
    output: str, inputs: list[Path], normalise: str | None, cross_section: float | None
) -> None:
    """Refuse bad `result_options` before the work is done."""
    from mhou_hep.histograms.files import check_output

    if cross_section is not None and normalise in ("weights", "acceptance"):
        raise click.UsageError(f"--normalise {normalise} takes no --cross-section.")
    if cross_section is not None and not 0 < cross_section < float("inf"):
        raise click.UsageError("--cross-section must be a positive number.")
    if Path(output).suffix.lower() not in (".root", ".json"):
        raise click.UsageError(f"{output}: the output must be a .root or .json file.")
    check_output(output, inputs)


def write_result(
    filled: dict[str, Any], output: str, normalise: str | None, cross_section: float | None
) -> None:
    """Normalise, save and report."""
    from mhou_hep.histograms import save

    normalise = normalise or ("weights" if cross_section is None else "cross-section")
    convert = {
        "weights": lambda made: made,
        "cross-section": lambda made: made.to_cross_section(cross_section),
        "fixed-rate": lambda made: made.at_fixed_rate(cross_section),
        "acceptance": lambda made: made.acceptance(),
    }[normalise]
    results, first = list(map(convert, filled.values())), next(iter(filled.values()))
    save(results, output)
    contents = {"weights": "sums of weights", "acceptance": "acceptances"}.get(normalise, "pb")
    for line in dict.fromkeys([*first.totals.describe(), *(n for r in results for n in r.notes)]):
        click.echo(line)
    points = first.describe_scales(first.orders[0])
    click.echo(f"Wrote {', '.join(filled)} ({points}, {contents}) to {output}.")
    if normalise == "weights":
        click.echo("For pb, give --cross-section or --normalise, here or to mhou merge.")


@click.command("fill")
@click.argument("paths", nargs=-1, required=True)
@click.option(
    "--hist",
    "histograms",
    nargs=2,
    multiple=True,
    required=True,
    metavar="[NAME=]VALUE BINS",
    help="A histogram: MET_pt 20:0:200, or 'lead=Jet_pt[0]' 30,60,100. Put ; between dimensions. "
    "Can be repeated.",
)
@click.option("--order", help="The order of the sample: LO, NLO, ...")
@click.option("--cut", metavar="VALUE", help="Which events or objects to fill.")
@click.option("--factor", metavar="VALUE", help="A correction to the weight of each event.")
@result_options
@physics_options
@click.option("--nominal", metavar="VALUE", help="The generator's event weight.")
@click.option(
    "--label", "labels", multiple=True, help="The label of each weight of a row, in turn."
)
@click.option("--dynamic-scale", type=int, help="MadGraph's number for another central scale.")
@click.option("--family", help="A text that the labels of the wanted variations hold.")
@click.option("--missing", type=click.Choice(["drop", "ones"]), help="For events without weights.")
@click.option("--offset", type=float, help="A wrong factor in all scale weights.")
@click.option("--relative/--absolute", default=None, help="Are the weights ratios to the nominal?")
@click.option("--tree", help="The tree of events.")
@click.option("--branch", help="The branch with a row of weights for each event.")
@click.option("--runs/--no-runs", default=True, help="Take the totals from NanoAOD's Runs tree?")
@click.option("--skip-bad", is_flag=True, help="Leave out files that cannot be used.")
@click.option("--workers", type=click.IntRange(1, 1024), help="The number of processes.")
@click.option("--dask", is_flag=True, help="Work on the cluster that dask's Client() gives.")
def command(
    paths: tuple[str, ...],
    histograms: tuple[tuple[str, str], ...],
    output: str,
    normalise: str | None,
    cross_section: float | None,
    labels: tuple[str, ...],
    workers: int | None,
    dask: bool,
    **options: Any,
) -> None:
    """Fill histograms with all scale variations from NanoAOD, flat trees or LHE files.

    A VALUE is a branch or an expression, such as 'sum(Jet_pt[abs(Jet_eta) < 2.4])'. LHE files have
    weight, scale, alpha_s, process and nparticles, and for each particle id, status, px, py, pz,
    e, m, pt, eta, y, phi and spin.
    """
    from mhou_hep.events import fill_files
    from mhou_hep.events.sources import event_files

    wanted, files = _histograms(histograms), event_files(paths)
    check_result(output, files, normalise, cross_section)
    physics = {name: options.pop(name) for name in ("alpha_s", "scale", "born_power")}
    hadronic = options.pop("hadronic") is not False
    with _executor(workers, dask) as executor:
        filled = fill_files(files, wanted, labels=labels or None, executor=executor, **options)
    results = {
        name: made.with_series(made.full.evolve(hadronic=hadronic)).with_coupling(**physics)
        for name, made in filled.items()
    }
    write_result(results, output, normalise, cross_section)
