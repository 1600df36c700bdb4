"""Filling histograms from many files, in bounded memory, on any number of workers."""

from __future__ import annotations

import collections
import contextlib
import dataclasses
import functools
import itertools
from collections.abc import Callable, Collection, Generator, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from mhou_hep.core.errors import MhouError, warn
from mhou_hep.core.options import switch
from mhou_hep.core.orders import UNSTATED, as_order
from mhou_hep.histograms.filled import Filled
from mhou_hep.histograms.prediction import Prediction
from mhou_hep.io.paths import Paths
from mhou_hep.io.progress import tracked

from .expressions import Expression
from .filling import as_axes, fill
from .layouts import Options
from .sources import CHUNK_SIZE, Chunk, FileReading, event_files, naming

Value = str | Callable[[Mapping[str, Any]], Any]
#: The files that are with an executor at a time. Their results are added in the files' order.
_AHEAD = 1024


class _Columns(dict[str, Any]):
    def __missing__(self, name: str) -> None:
        raise MhouError(f'A function reads "{name}", which was not asked for. Add it to branches=.')


@dataclass(frozen=True)
class _Job:
    """All that a worker needs to fill the histograms of one file."""

    histograms: dict[str, tuple[list[Any], list[Any]]]
    cut: Any
    factor: Any
    branches: frozenset[str]
    order: str
    options: Options
    chunk_size: int

    def __call__(self, path: Path) -> dict[str, Filled] | MhouError:
        reading = FileReading(path, self.options, self.branches, self.chunk_size)
        sums: dict[str, Filled] = {}
        try:
            with naming(path):
                for chunk in reading:
                    sums = _added(sums, self._filled(chunk))
        except MhouError as error:
            return error
        return {name: Filled.of(made, reading.totals) for name, made in sums.items()}

    def _filled(self, chunk: Chunk) -> dict[str, Filled]:
        weights, columns = chunk.weights, _Columns(chunk.columns)
        if self.factor:
            weights = weights * self.factor(columns)
        mask = self.cut(columns) if self.cut else None
        return {
            name: fill(
                axes,
                *(value(columns) for value in values),
                weights=weights,
                mask=mask,
                order=self.order,
                name=name,
            )
            for name, (axes, values) in self.histograms.items()
        }


def _added(sums: dict[str, Any], more: dict[str, Filled]) -> dict[str, Filled]:
    return {name: sums.get(name, 0) + part for name, part in more.items()}


def fill_files(
    paths: Paths,
    histograms: Mapping[str, Sequence[Any]],
    *,
    order: str | None = None,
    cut: Value | None = None,
    factor: Value | None = None,
    branches: Collection[str] = (),
    executor: Any = None,
    skip_bad: bool = False,
    progress: bool | Callable[[list[Path]], Iterable[Path]] = True,
    chunk_size: int = CHUNK_SIZE,
    **options: Any,
) -> dict[str, Filled]:
    """Fill histograms from the files of one sample, a chunk of events at a time.

    The result does not depend on the executor: files are added in their own order.

    Parameters
    ----------
    paths
        Files, globs or folders.
    histograms
        For each name, the axes and a value for each: ``{"met": (axis, "MET_pt")}``. A value is an
        expression of branches, or a function of a mapping from branch names to arrays.
    order
        The order of the sample.
    cut, factor
        Values that select events or objects, and that multiply the weight of each event. Neither
        changes the totals.
    branches
        The branches that the functions read.
    executor
        A `concurrent.futures.Executor` or a ``dask.distributed.Client``, which gets one task for
        each file. By default all is done in this process.
    skip_bad
        Leave out, with a warning, files that cannot be used. Their events are then missing from
        the totals too, so that the normalisation holds. By default such a file fails the job.
    progress
        Whether to show a progress bar in a terminal or a notebook; or a function that wraps the
        list of files, as ``tqdm`` does.
    chunk_size
        The events that are in memory at a time.
    options
        Those of `scale_weights`.
    """
    if unknown := options.keys() - {field.name for field in dataclasses.fields(Options)}:
        raise MhouError(f"{min(unknown)}= is not an option of fill_files or scale_weights.")
    if not isinstance(chunk_size, int | np.integer) or chunk_size < 1:
        raise MhouError(f"chunk_size is {chunk_size!r}. Give a whole number of events.")
    names = (
        list(branches) if np.iterable(branches) and not isinstance(branches, str) else [branches]
    )
    if not all(isinstance(name, str) for name in names):
        raise MhouError(f'branches is {branches!r}. Give their names: ["MET_pt"].')
    needed = set(map(str, names))

    def parsed(value: Any) -> Any:
        if isinstance(value, str):
            value = Expression(value)
        elif not callable(value):
            raise MhouError(f"{value!r} is neither an expression nor a function of the branches.")
        needed.update(value.branches if isinstance(value, Expression) else ())
        return value

    wanted = {}
    for name, entry in histograms.items() if isinstance(histograms, Mapping) else ():
        axes, *values = entry if isinstance(entry, list | tuple) and entry else [entry]
        wanted[name] = as_axes(axes), list(map(parsed, values))
    if not wanted or any(len(axes) != len(values) for axes, values in wanted.values()):
        raise MhouError(
            'Give each histogram its axes and a value for each: {"met": (axis, "MET_pt")}.'
        )
    cut, factor = (None if value is None else parsed(value) for value in (cut, factor))
    order = as_order(UNSTATED if order is None else order)
    job = _Job(wanted, cut, factor, frozenset(needed), order, Options(**options), int(chunk_size))
    files, skip_bad = event_files(paths), switch(skip_bad, "skip_bad")
    if not callable(progress):
        bar = functools.partial(tracked, description="Filling")
        progress = bar if switch(progress, "progress") else iter
    with contextlib.closing(_results(job, files, executor)) as results:
        return _gathered(files, (next(results) for _ in progress(files)), skip_bad)


def _gathered(files: list[Path], results: Iterable[Any], skip_bad: bool) -> dict[str, Filled]:
    sums: dict[str, Filled] = {}
    skipped: list[MhouError] = []
    for result, path in zip(results, files, strict=True):
        if isinstance(result, MhouError):
            if not skip_bad:
                raise MhouError(f"{result} To go on without bad files, pass skip_bad (--skip-bad).")
            warn(f"Skipped a file. {result}")
            skipped.append(result)
            continue
        with naming(path):
            sums = _added(sums, result)
    if not sums:
        raise MhouError(f"None of the {len(files)} files could be used. {skipped[0]}")
    totals = next(iter(sums.values())).totals
    for doubt in totals.tally.doubts():
        warn(doubt)
    note = f"{len(skipped)} of {len(files)} files were skipped, and are not in the totals."

    def finished(made: Prediction) -> Filled:
        series = made.full.evolve(notes=made.notes + (note,) * bool(skipped))
        return Filled.of(made.with_series(series, sources=tuple(files)), totals)

    return {name: finished(made) for name, made in sums.items()}


def _results(job: _Job, files: list[Path], executor: Any) -> Generator[Any, None, None]:
    if executor is None:
        yield from map(job, files)
        return
    if not callable(getattr(executor, "submit", None)):
        raise MhouError("executor must be a concurrent.futures executor, or a dask Client().")
    submit = functools.partial(executor.submit, job)
    if hasattr(executor, "scheduler_info"):  # Dask would take equal arguments for equal files.
        submit = functools.partial(submit, pure=False)
    waiting, running = iter(files), collections.deque[Any]()
    try:
        for path in files:
            try:
                running.extend(map(submit, itertools.islice(waiting, _AHEAD - len(running))))
                result = running[0].result()
            except Exception as error:  # a lost worker, or whatever the user's function raised
                raise MhouError(
                    f"{path}: the job failed on the executor ({type(error).__name__}: {error})."
                ) from error
            running.popleft()
            yield result
    finally:
        for future in running:
            future.cancel()
