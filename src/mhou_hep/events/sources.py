"""Scale weights from files, through plugins, and from arrays."""

from __future__ import annotations

import contextlib
import functools
import operator
import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np

from mhou_hep import registry
from mhou_hep.core.errors import MhouError, warn
from mhou_hep.core.points import CENTRAL, Point, format_points
from mhou_hep.histograms.totals import Header, Tally, Totals
from mhou_hep.io.paths import Paths, find_files

from .branches import Branches, title_of
from .layouts import Options, weights_from_rows
from .weights import ScaleWeights, is_awkward

#: The events that are read at a time.
CHUNK_SIZE = 100_000
_EVENT_SUFFIX = re.compile(r"(?i)\.(root|lhe)(\.|$)")


@dataclass(frozen=True)
class Chunk:
    """Consecutive events of a file."""

    weights: ScaleWeights
    #: The branches that were asked for, as numpy or awkward arrays.
    columns: Mapping[str, Any] = field(default_factory=dict)
    header: Header = field(default_factory=Header)


@dataclass(frozen=True)
class EventSource:
    """A format of event files. A plugin returns these from the hook ``mhou_event_sources``."""

    name: str
    #: Tells from the content whether a file has this format.
    recognises: Callable[[Path], bool]
    #: ``read(path, options, branches, chunk_size)`` gives at least one `Chunk`, in bounded memory.
    read: Callable[[Path, Options, Collection[str], int], Iterable[Chunk]]
    _: KW_ONLY
    description: str = ""


def event_files(paths: Paths) -> list[Path]:
    """The files that paths, globs and folders name, each once."""
    files = find_files(paths)
    if within := next((file for file in files if file.within), None):
        raise MhouError(f'Give the file {within.path} alone, and tree="{within.within}" (--tree).')
    # In a folder, logs and cards lie among the events. A damaged event file must not be missed.
    found = [
        file.path.resolve()
        for file in files
        if file.named or _EVENT_SUFFIX.search(file.path.name) or _source(file.path)
    ]
    if not found:
        raise MhouError(f"There are no event files in {paths}. Give ROOT or LHE files.")
    return list(dict.fromkeys(found))


def _source(path: Path) -> EventSource | None:
    sources = registry.provided("mhou_event_sources").values()
    return next((source for source in sources if source.recognises(path)), None)


@contextlib.contextmanager
def naming(path: Path) -> Iterator[None]:
    """Make every error name the file."""
    try:
        yield
    except MhouError as error:
        if str(path) in str(error):
            raise
        raise MhouError(f"{path}: {error}") from None
    except OSError as error:
        raise MhouError(f"{path} cannot be read ({error.strerror or error}).") from None


class FileReading:
    """The chunks of one file. Once they are through, the file is judged and has its `totals`."""

    totals: Totals

    def __init__(
        self, path: Path, options: Options, branches: Collection[str] = (), size: int = CHUNK_SIZE
    ) -> None:
        self.path, self.options, self.branches, self.size = path, options, branches, size

    def __iter__(self) -> Iterator[Chunk]:
        source = _source(self.path)
        if source is None and not self.path.stat().st_size:
            raise MhouError("It is empty. Copy or generate it again.")
        if source is None:
            known = ", ".join(registry.provided("mhou_event_sources"))
            raise MhouError(
                " ".join(
                    [f"It is not a file of events. The formats are: {known}.", *registry.failures()]
                )
            )
        tally, header = Tally(), Header()
        for chunk in source.read(self.path, self.options, self.branches, self.size):
            tally, header = Tally.of([tally, chunk.weights.totals.tally]), chunk.header
            yield chunk
        tally.check(missing=self.options.missing, offset=self.options.offset)
        self.totals = Totals.of(tally, header, str(self.path))


def scale_weights(
    source: Any,
    nominal: Any = None,
    *,
    labels: Sequence[Any] | Mapping[str, Any] | str | None = None,
    dynamic_scale: int | None = None,
    family: str | None = None,
    missing: Literal["drop", "ones"] | None = None,
    offset: float | None = None,
    relative: bool | None = None,
    tree: str | None = None,
    branch: str | None = None,
    runs: bool = True,
) -> ScaleWeights:
    """The scale weights of events, chosen by their labels.

    Print the result to see what was found and what was assumed. Faults that would give a false
    band are refused, and doubtful ones draw a warning.

    Parameters
    ----------
    source
        NanoAOD, flat ROOT trees or LHE files (paths, globs or a folder); NanoEvents, or other
        records of branches; or an array with a row of weights for each event.
    nominal
        The event weights: an array or, for ROOT files and records, an expression of branches.
        By default ``genWeight``.
    labels
        Where the input has none or wrong ones: a label or a pair (muR, muF) for each weight of a
        row; or a mapping from branch names or LHE ids to them.
    dynamic_scale, family
        To choose among several sets of variations: see `~mhou_hep.io.choose_scales`.
    missing
        For events whose row is empty or all ones: "drop" gives them zero weight and corrects the
        normalisation; "ones" keeps them unvaried. By default they are refused.
    offset
        A factor by which the generator has wrongly multiplied all scale weights.
    relative
        Whether the weights are ratios to the nominal one, as rows are by default, or absolute.
    tree, branch
        The names of the tree and of the branch of rows, if not Events and LHEScaleWeight.
    runs
        Whether to take the totals from before a skim from the Runs tree of NanoAOD.

    Examples
    --------
    >>> weights = scale_weights([[1.25, 1.0, 0.75]], [2.0], labels=["muR=0.5", "nominal", "muR=2"])
    >>> weights.sums()
    {(0.5, 1.0): 2.5, (1.0, 1.0): 2.0, (2.0, 1.0): 1.5}
    """
    options = Options(
        nominal=nominal,
        labels=labels,
        dynamic_scale=dynamic_scale,
        family=family,
        missing=missing,
        offset=offset,
        relative=relative,
        tree=tree,
        branch=branch,
        runs=runs,
    )
    first = source[0] if isinstance(source, list | tuple) and source else source
    if isinstance(first, str | os.PathLike):
        weights = _from_files(event_files(source), options)
    else:
        weights = _from_arrays(source, options)
        weights.totals.tally.check(missing=missing, offset=offset)
    for doubt in weights.totals.tally.doubts():
        warn(f"{weights.sources[0]}: {doubt}" if len(weights.sources) == 1 else doubt)
    return weights


def _from_arrays(source: Any, options: Options) -> ScaleWeights:
    if hasattr(source, "num_entries"):
        raise MhouError("Give the path of the ROOT file, or tree.arrays(), and not the tree.")
    if isinstance(source, Mapping) or (is_awkward(source) and source.fields):
        names = [name for name in getattr(source, "fields", source) if isinstance(name, str)]
        branches = Branches(names, options, lambda name: title_of(source[name]))
        return branches.weights(source)
    if options.nominal is None or isinstance(options.nominal, str):
        raise MhouError(
            "An array of scale weights needs the event weights too: "
            "scale_weights(events.LHEScaleWeight, events.genWeight), or nominal=1 if unweighted."
        )
    return weights_from_rows(source, options.nominal, options, title=title_of(source))[0]


def _from_files(paths: list[Path], options: Options) -> ScaleWeights:
    parts: list[ScaleWeights] = []
    totals = []
    for path in paths:
        with naming(path):
            reading = FileReading(path, options)
            parts += [chunk.weights.evolve(sources=(path,)) for chunk in reading]
            totals.append(reading.totals)
    parts = [part for part in parts if len(part)] or parts[:1]
    first, points = parts[0], sorted({*parts[0].points, CENTRAL})
    for part in parts:
        if sorted({*part.points, CENTRAL}) != points:
            raise MhouError(
                f"{part.sources[0]} has the scale points {format_points(part.points)}, and "
                f"{first.sources[0]} has {format_points(first.points)}. Read them separately."
            )
    alike = len({part.points for part in parts}) == 1
    ratios = np.concatenate([part.ratios if alike else _in_order(part, points) for part in parts])
    nominal = np.concatenate([part.nominal for part in parts])
    return ScaleWeights(nominal, ratios, first.points if alike else points).evolve(
        notes=tuple(dict.fromkeys(note for part in parts for note in part.notes)),
        sources=tuple(paths),
        _totals=functools.reduce(operator.add, totals),
    )


def _in_order(weights: ScaleWeights, points: list[Point]) -> Any:
    """The ratios at these points, among which the centre may be new."""
    padded = np.column_stack([weights.ratios, np.ones(len(weights), weights.ratios.dtype)])
    return padded[:, [(*weights.points, CENTRAL).index(point) for point in points]]
