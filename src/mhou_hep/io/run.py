"""Opening files: `open` for predictions, and `records` for the histograms as they stand."""

from __future__ import annotations

import difflib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike

from mhou_hep.core.display import SHOWN_ROWS, Displayed, Summary
from mhou_hep.core.errors import MhouError, UnknownName
from mhou_hep.core.options import switch
from mhou_hep.core.orders import UNSTATED, order_rank
from mhou_hep.core.points import CENTRAL
from mhou_hep.histograms.prediction import Prediction, Scale
from mhou_hep.histograms.saved import save
from mhou_hep.histograms.units import as_unit

from .assembly import Assembly
from .discovery import Discovery
from .paths import File, Paths
from .pattern import Pattern
from .record import Record


class Run(Displayed, Mapping[str, Prediction]):
    """Predictions by the name of the observable. Each is read when it is first asked for."""

    def __init__(
        self, found: Discovery, assembly: Assembly, finish: Callable[..., Prediction]
    ) -> None:
        #: The files that were passed over, each with the reason.
        self.skipped: dict[Path, str] = found.skipped
        #: Histograms that were taken for no prediction, as ``file:object``.
        self.aside = [f"{r.source}:{r.key}" for r in found.records if r.aside]
        if len(self.aside) == len(found.records):
            self.aside = []
        self._records, self._finish = assembly.records, finish
        self._loaders: dict[str, Callable[[], Prediction]] = {
            name: partial(assembly.prediction, name) for name in assembly.records
        }
        self._cache: dict[str, Prediction] = {}
        saved = [file.path for copies in found.saved.values() for file, _ in copies]
        #: The files that the predictions come from.
        self.sources = tuple(dict.fromkeys([*(r.source for r in found.records), *saved]))
        for name, copies in found.saved.items():
            if name in self._records and not any(file.named for file, _ in copies):
                for file, _ in copies:
                    self.skipped[file.path] = f'it is a saved copy of "{name}", which the run has.'
            else:
                others = self._records.get(name, [])[:1]
                self._loaders[name] = partial(_one_saved, name, copies, others, assembly.unit)
        used = {r.source for r in found.records}
        self.sources = tuple(p for p in self.sources if p in used or p not in self.skipped)

    def __getitem__(self, name: str) -> Prediction:
        name = self.spelt(name)
        if name not in self._cache:
            self._cache[name] = self._finish(self._loaders[name]())
        return self._cache[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._loaders)

    def __reduce__(self) -> tuple[Any, ...]:
        """A run is pickled as a plain dictionary of its predictions."""
        return dict, (dict(self),)

    def __len__(self) -> int:
        return len(self._loaders)

    def __contains__(self, name: object) -> bool:
        return name in self._loaders or str(name).replace("_", " ") in self._loaders

    def spelt(self, name: str) -> str:
        """An observable's own name. Its blanks may be given as underscores, as in file names."""
        if name in self:
            return name if name in self._loaders else name.replace("_", " ")
        close = difflib.get_close_matches(str(name), list(self), 8, 0)
        more = ", ..." if len(close) < len(self) else ""
        names = ", ".join(f'"{other}"' for other in close)
        raise UnknownName(f'There is no observable "{name}". The run has {names}{more}.')

    def save(self, path: str | PathLike[str]) -> None:
        """Write all predictions, whole, to one ``.root`` or ``.json`` file."""
        save(self, path)

    def summary(self, most: int | None = SHOWN_ROWS) -> Summary:
        """What the files hold, without reading their numbers."""
        rows = [[name, self._orders(name)] for name in list(self)[:most]]
        remarks = [f"... and {len(self) - len(rows)} more"] if len(rows) < len(self) else []
        title = f"{_count(len(self), 'observable')} in {_count(len(self.sources), 'file')}"
        title += f" ({len(self.skipped)} more passed over)" if self.skipped else ""
        if self.aside:
            remarks.append(f"{_count(len(self.aside), 'other histogram')} left aside")
        return Summary(title, (), ["observable", "orders"], rows, remarks)

    def _orders(self, name: str) -> str:
        if name not in self._records:
            return self[name].describe_orders()
        by_order: dict[str, list[Record]] = {}
        for record in self._records[name]:
            by_order.setdefault(record.order or UNSTATED, []).append(record)
        return ", ".join(f"{o} ({_scales(by_order[o])})" for o in sorted(by_order, key=order_rank))


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def _scales(records: list[Record]) -> str:
    whole = [record for record in records if not record.piece]
    if not whole:
        return "pieces only"
    points = {
        ("run", r.mu) if r.scale in (None, CENTRAL) else r.scale
        for r in whole
        if not isinstance(r.scale, str)
    }
    if len(points) > 1:
        return f"{len(points)} points"
    return "envelope" if any(isinstance(r.scale, str) for r in whole) else "central only"


def _one_saved(
    name: str,
    copies: list[tuple[File, Callable[[], Prediction]]],
    records: list[Record],
    unit: str | None,
) -> Prediction:
    (file, load), *others = copies
    prediction = load()
    rivals = [r.source for r in records] + [f.path for f, other in others if other() != prediction]
    if rivals:
        raise MhouError(f'{file.path} and {rivals[0]} both hold "{name}". Open them separately.')
    return prediction.to_unit(unit) if unit else prediction


def _discover(
    paths: Paths | Mapping[Any, Paths],
    pattern: str | Sequence[str] | None,
    format: str | None,
    options: dict[str, Any],
    progress: Callable[[list[Any]], Iterable[Any]] | None = None,
) -> Discovery:
    found = Discovery(format, Pattern(pattern) if pattern else None, options, progress or iter)
    if isinstance(paths, Mapping):
        found.add_labelled(paths)
    else:
        found.add(paths)
    found.finish()
    return found


def open(
    paths: Paths | Mapping[Any, Paths],
    *,
    pattern: str | Sequence[str] | None = None,
    format: str | None = None,
    alpha_s: ArrayLike | None = None,
    scale: Scale | None = None,
    born_power: int | None = None,
    hadronic: bool | None = None,
    unit: str | None = None,
    density: bool = False,
    progress: Callable[[list[Any]], Iterable[Any]] | None = None,
    **options: Any,
) -> Run:
    """Open what a generator wrote, or predictions that were saved.

    Parameters
    ----------
    paths
        Files, globs or folders, with ``file.root:folder`` for a part of a file. Or a mapping from
        ``"LO"``, ``("NLO", muR, muF)``, ... to those, for files that do not say what they are.
    pattern
        How names of files, or of the objects in them, give the ``{order}``, the ``{mur}`` and
        ``{muf}`` or a ``{scale}`` label, and the ``{observable}``. ``*`` stands for any text.
        Whatever matches none of the patterns is left out.
    format
        The name of a reader. By default formats are recognised by their content.
    alpha_s, scale, born_power, hadronic
        As for `Prediction`. They replace what the files give.
    unit
        The unit of files that do not state one. The others are converted to it.
    density
        Whether contents are divided by the bin width, for formats that leave this open.
    progress
        Wraps the list of files, as ``tqdm`` does.
    options
        Options of single readers.
    """
    density = switch(density, "density")
    hadronic = None if hadronic is None else switch(hadronic, "hadronic")
    found = _discover(paths, pattern, format, options, progress)
    by_name: dict[str, list[Record]] = {}
    for record in [r for r in found.records if not r.aside] or found.records:
        by_name.setdefault(record.name, []).append(record)

    def finish(prediction: Prediction) -> Prediction:
        if hadronic is not None:
            prediction = prediction.with_series(prediction.full.evolve(hadronic=hadronic))
        return prediction.with_coupling(alpha_s=alpha_s, scale=scale, born_power=born_power)

    return Run(found, Assembly(by_name, density, as_unit(unit)), finish)


def records(
    paths: Paths,
    *,
    pattern: str | Sequence[str] | None = None,
    format: str | None = None,
    **options: Any,
) -> list[Record]:
    """Every histogram in the files, as its reader found it. See `open` for the arguments."""
    found = _discover(paths, pattern, format, options)
    if not found.records:
        raise MhouError(f"{paths} holds saved predictions, not records. Use open().")
    return found.records
