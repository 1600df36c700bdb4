"""The sections of a report."""

from __future__ import annotations

import base64
import hashlib
import io
import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from mhou_hep import __version__
from mhou_hep.core import Estimator, MhouError, as_estimator, warn
from mhou_hep.core.band import LEVELS, Levels, as_levels, tabulate
from mhou_hep.core.coupling import format_coupling
from mhou_hep.histograms import Prediction, PredictionBand
from mhou_hep.histograms.band import USUAL_METHODS
from mhou_hep.histograms.files import atomic, check_output
from mhou_hep.io import describe_band
from mhou_hep.survey import Survey
from mhou_hep.survey.comparisons import by_name

from .. import style
from ..bands import SIZE, plot
from .findings import Findings, examine, pooled
from .markup import Html, bullets, document, joined, table, tag

#: The most bins that one table shows.
MOST_ROWS = 1000
_DPI = 180


def write_report(
    run: Mapping[str, Prediction] | Iterable[Prediction] | Prediction,
    path: str | os.PathLike[str],
    *,
    methods: str | Estimator | Sequence[str | Estimator] = USUAL_METHODS,
    observables: str | Sequence[str] | None = None,
    levels: Levels = LEVELS,
    order: str | None = None,
    title: str = "Missing higher orders",
    command: str = "",
    progress: Callable[[list[Any]], Iterable[Any]] = iter,
) -> None:
    """Write one HTML page, which needs no other file, about every observable of a run.

    An observable that cannot be read, or to which a method does not apply, is shown with the
    reason, and draws a warning. A run without any band is an error.

    Parameters
    ----------
    run
        What `mhou_hep.open` returns, or any predictions.
    methods, levels, order
        The estimators, the degrees of belief, and the order of the central value.
    observables
        The names to report on; by default all.
    command
        How the report was made, to be quoted in it.
    progress
        Wraps the list of observables, as ``tqdm`` does.
    """
    predictions = by_name(run)
    given = [methods] if isinstance(methods, str | Estimator) else methods
    estimators = [as_estimator(method) for method in given]
    levels = sorted(as_levels(levels))
    names = [observables] if isinstance(observables, str) else list(observables or predictions)
    if not (estimators and names):
        raise MhouError("A report needs at least one prediction and one method.")
    inputs = list(getattr(run, "sources", ()))
    check_output(path, inputs)
    style.pyplot()
    findings, sections = [], []
    for name in progress(names):
        if name not in predictions:
            raise MhouError(f'There is no observable "{name}" to report on.')
        findings.append(examine(predictions, name, estimators, order))
        sections.append(_section(findings[-1], len(findings), levels))
    _need_bands(findings)
    sources = [source for f in findings if f.prediction for source in f.prediction.sources]
    sources = list(dict.fromkeys(sources))
    parts = [
        _heading(title, findings),
        _overview(findings),
        _overall(pooled(findings, estimators), levels),
        *sections,
        _repeating(command, sources),
        _citations(findings),
    ]
    with atomic(path, inputs + sources) as scratch:
        scratch.write_text(document(title, parts), encoding="utf-8", errors="replace")


def _need_bands(findings: Sequence[Findings]) -> None:
    """Refuse a report without any band, and warn of one that lacks some."""
    lacking = [found for found in findings if found.problems]
    if not any(found.bands for found in findings):
        reasons = dict.fromkeys(problem for found in lacking for problem in found.problems)
        raise MhouError("\n  ".join(["There is no band to report.", *list(reasons)[:4]]))
    if lacking:
        warn(
            f"The report is incomplete for {len(lacking)} of {len(findings)} observables, and says "
            f'why. The first is "{lacking[0].name}". {lacking[0].problems[0]}'
        )


def _heading(title: str, findings: Sequence[Findings]) -> Html:
    count = f"{len(findings)} observable{'s' * (len(findings) > 1)}"
    links = (
        tag("a", "How to repeat it", href="#repeat"),
        " · ",
        tag("a", "What to cite", href="#cite"),
    )
    about = tag("p", f"{count} · mhou-hep {__version__} · ", *links, kind="faint")
    return tag("header", tag("h1", title), about, id="top")


def _overview(findings: Sequence[Findings]) -> Html:
    rows = []
    for number, found in enumerate(findings, 1):
        link, prediction = tag("a", found.name, href=f"#observable-{number}"), found.prediction
        if prediction is None:
            rows.append([link, "", "", "cannot be read", ""])
            continue
        bands = ", ".join(band.label for band in found.bands) or "none"
        flags = ", ".join(f"{count} {flag.label}" for flag, count in found.flags.items())
        rows.append(
            [link, ", ".join(prediction.orders), str(prediction.values().size), bands, flags]
        )
    header = ["observable", "orders", "bins", "bands", "flagged bins"]
    return tag("nav", tag("h2", "Observables"), table(header, rows, "text"))


def _held(surveys: Sequence[Survey], levels: Sequence[float]) -> Html:
    """In how many bins the band of each order holds the next order."""
    if not surveys:
        return tag("p", "Not tested: no bin has both a band and a next order.")
    orders = list(dict.fromkeys(order for survey in surveys for order in survey.orders))
    rows = []
    for survey in surveys:
        parts = {order: survey.at(order) for order in survey.orders}
        for level in levels if survey.probabilistic else (None,):
            cells = {
                order: f"{part.successes(level)} of {part.trials} ({part.rate(level):.0%})"
                for order, part in parts.items()
            }
            label = survey.label if level is None else f"{survey.label} {100 * level:g}%"
            rows.append([label, *(cells.get(order, "no band") for order in orders)])
    caveats = dict.fromkeys(caveat for survey in surveys for caveat in survey.caveats())
    header = ["band", *(f"at {order}" for order in orders)]
    return joined([table(header, rows), tag("p", " ".join(caveats), kind="faint")])


def _overall(surveys: Sequence[Survey], levels: Sequence[float]) -> Html:
    about = (
        "The bins, of all observables, in which the band made at one order holds the next order. "
        "A band at a degree of belief should hold about that share; a scale band promises none."
    )
    heading = tag("h2", "How well the bands held the next order")
    return tag("section", heading, tag("p", about), _held(surveys, levels), id="held")


def _section(found: Findings, number: int, levels: Sequence[float]) -> Html:
    prediction = found.prediction
    body = _body(found, prediction, levels) if prediction is not None and found.bands else []
    return tag(
        "section",
        tag("h2", tag("a", "top", href="#top"), found.name),
        *(tag("p", problem, kind="problem") for problem in found.problems),
        *body,
        id=f"observable-{number}",
        kind="observable",
    )


def _body(found: Findings, prediction: Prediction, levels: Sequence[float]) -> Iterator[Html]:
    bands = found.bands
    numbers = tabulate(bands, "", bands[0].prediction, levels=levels, most=MOST_ROWS)
    size = bands[0].central.size
    flags = [
        joined([tag("b", flag.label), f" in {count} of {size} bins: {flag.meaning}"])
        for flag, count in found.flags.items()
    ]
    notes = dict.fromkeys(note for band in bands for note in band.notes)
    facts = tag(
        "div",
        tag("h3", "Input"),
        bullets([prediction.describe_orders(), *numbers.facts, *notes]),
        tag("h3", "Bins in which the band held the next order"),
        _held(found.surveys, levels),
        tag("h3", "Flags"),
        bullets(flags) or tag("p", "No bin is flagged."),
    )
    yield tag("div", tag("div", _picture(bands, levels)), facts, kind="beside")
    unit = "ratio" if prediction.derived == "ratio" else prediction.unit or "content"
    caption = f"Table: {bands[0].order} and the distance to each band's edges, {unit} per bin"
    cut = f"The first {MOST_ROWS} of {size} bins. mhou bands -o writes them all to a file."
    yield tag(
        "details",
        tag("summary", caption),
        table(numbers.header, map(_typeset, numbers.rows), "bins"),
        tag("p", cut, kind="faint") if size > MOST_ROWS else "",
        open="",
    )
    settings = table(["method", "settings", "papers"], map(_settings, bands), "text")
    yield tag("details", tag("summary", "Settings"), settings, open="")


def _typeset(row: Sequence[str]) -> list[str]:
    return [row[0], *(cell.replace("+-", "\N{PLUS-MINUS SIGN}") for cell in row[1:])]


def _picture(bands: Sequence[PredictionBand], levels: Sequence[float]) -> Html:
    """The standard figure, as an image within the page."""
    data = io.BytesIO()
    with style.look():
        figure = style.pyplot().Figure(SIZE, layout="constrained")
        if len(bands[0].axes) < 2:  # Fixed margins spare a pass over the figure.
            figure.set_layout_engine(None)
            figure.subplots_adjust(left=0.155, right=0.97, bottom=0.075, top=0.965, hspace=0.06)
        try:
            plot(bands, levels=levels, figure=figure)
        except MhouError as error:
            return tag("p", f"No plot: {error}", kind="problem")
        figure.savefig(data, format="png", dpi=_DPI)
    source = f"data:image/png;base64,{base64.b64encode(data.getvalue()).decode()}"
    return tag("img", src=source, alt=f"The orders and bands of {bands[0].name}")


def _settings(band: PredictionBand) -> list[str]:
    about = describe_band(band)
    words = [
        f"{key}={format_coupling(band.settings[key]) if key == 'alpha_s' else _short(value)}"
        for key, value in about["settings"].items()
        if value is not None
    ]
    return [band.method, tag("code", ", ".join(words)), ", ".join(about["references"])]


def _short(value: Any) -> str:
    text = json.dumps(value)
    return text if len(text) <= 400 else f"{text[:400]}..."


def _repeating(command: str, sources: Sequence[Path]) -> Html:
    """The command, the versions, and a checksum of each input."""
    from importlib.metadata import version

    versions = ", ".join(f"{name} {version(name)}" for name in ("numpy", "scipy", "hist"))
    parts = [
        tag("h2", "How to repeat it"),
        tag("pre", command) if command else "",
        tag("p", f"Made with mhou-hep {__version__} ({versions})."),
    ]
    if sources:
        folder = Path(os.path.commonpath([source.parent for source in sources]))
        lines = (f"{_checksum(s)}  {s.relative_to(folder).as_posix()}" for s in sorted(sources))
        summary = (
            f"SHA-256 of the input: {len(sources)} file{'s' * (len(sources) > 1)} in {folder.name}"
        )
        parts.append(tag("details", tag("summary", summary), tag("pre", "\n".join(lines))))
    return tag("section", *parts, id="repeat")


def _checksum(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return "(no longer there)"


def _citations(findings: Sequence[Findings]) -> Html:
    papers: dict[str, dict[str, None]] = {}
    for band in (band for found in findings for band in found.bands):
        for reference in band.estimator.references:
            papers.setdefault(reference, {})[band.estimator.title] = None
    items = [f"{paper}, for {' and '.join(methods)}" for paper, methods in papers.items()]
    items += [f"mhou-hep {__version__}", "The program that computed the orders"]
    return tag("section", tag("h2", "What to cite"), bullets(items), id="cite")
