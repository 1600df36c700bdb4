"""A Poisson likelihood as a datacard and a shapes file for CMS's Combine."""

from __future__ import annotations

import json
import math
import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from mhou_hep import Bins, MhouError, __version__
from mhou_hep.core import Array, Displayed, Summary, switch
from mhou_hep.histograms import atomic
from mhou_hep.inference import Nuisances, Poisson, Process

from ._bridge import formulae
from ._bridge.files import as_path, sources
from ._bridge.formulae import number
from ._bridge.parts import Channel, Identifiers, channels_of
from ._bridge.portable import TailLoss, loss_summary, templates

__all__ = ["Datacard", "write"]

#: Words that mean something in a datacard, and objects of Combine's own.
_RESERVED = (
    *("imax", "jmax", "kmax", "shapes", "bin", "observation", "Observation", "process", "rate"),
    *("sigmaOverSigmaSM", "nuisance", "data_obs", "r", "MH", "CMS_th1x", "CMS_channel"),
)
_WAY_OUT = "Write the portable form with exact=False, or use the pyhf modifier."


@dataclass(frozen=True, eq=False, repr=False)
class Datacard(Displayed):
    """What `write` has written."""

    path: Path
    shapes: Path
    exact: bool
    #: The names in the card that differ from the user's, by the user's. "mu" is Combine's "r".
    renamed: Mapping[str, str]
    #: What the templates lose, for each sample with a band. It is empty for the exact form.
    loss: Mapping[str, TailLoss]

    def summary(self) -> Summary:
        """The files, and the loss in the tails."""
        form = "Exact" if self.exact else "Portable"
        return loss_summary(f"{form} datacard {self.path}, with {self.shapes.name}", self.loss)


def write(like: Poisson, path: str | PathLike[str], *, exact: bool = True) -> Datacard:
    """Write a datacard, and beside it the shapes file ``<stem>_shapes.root``.

    Parameters
    ----------
    like
        The model. Samples that "mu" scales become the signals. Experimental uncertainties become
        ``lnN``, ``shape`` and ``autoMCStats``, and so follow Combine's interpolation.
    path
        The datacard.
    exact
        Whether each bin is a channel, in which a ``rateParam`` formula gives the band's own
        distribution. Otherwise bands are ``shape`` templates, which have no heavy tails.
    """
    exact = switch(exact, "exact")
    channels, path = channels_of(like, "Combine"), as_path(path)
    shapes = path.parent / f"{path.stem}_shapes.root"
    if not re.fullmatch(r"[A-Za-z0-9_][A-Za-z0-9_.+-]*", shapes.name):
        raise MhouError(
            f'A datacard cannot refer to "{shapes.name}". Name it with letters, digits and _ . + -'
        )
    if any(like.centres.values()):
        raise MhouError(
            "The constraints of these toy or Asimov data are not centred at zero, which a datacard "
            "cannot say. Write the original likelihood, and let Combine make the data with -t."
        )
    card = _Card(like, channels)
    for channel in channels:
        (card.add_bins if exact else card.add_channel)(channel)
    inputs = sources(like.theory.values())
    with atomic(path, inputs) as text, atomic(shapes, inputs) as root:
        import uproot

        with uproot.recreate(root.open("w+b")) as file:
            file.update(card.histograms)
        text.write_text(card.text(shapes.name), encoding="ascii", newline="\n")
    return Datacard(path, shapes, exact, card.renamed, card.loss)


def _extended(theory: Nuisances, z: float) -> Array:
    """Combine's ``shape`` with each bin ``z`` out: linear fractions of a log-normal total."""
    central, theta = theory.central.ravel(), z * theory.dense().T
    varied = templates(theory)
    totals = varied.sum(axis=-1, keepdims=True)
    logs, moves = np.log(totals / central.sum()), varied / totals - central / central.sum()
    log, move = ((np.abs(theta) * np.where(theta > 0, a[1], a[0])).sum(0) for a in (logs, moves))
    return np.exp(log) * (central + central.sum() * move)  # type: ignore[no-any-return]


class _Card:
    """The columns and lines of a datacard, and its histograms."""

    def __init__(self, like: Poisson, channels: list[Channel]) -> None:
        self.identifiers, self.ranges = Identifiers(_RESERVED), like.bounds
        processes = [process for channel in channels for process in channel.processes]
        own = [name for name in like.names if name != "mu" or "mu" not in like.free]
        self.names = {"mu": "r", **self.identifiers.of(own)}
        self.channels = Identifiers(_RESERVED)
        self.channel_names = self.channels.of(channel.name for channel in channels)
        self.process_names = Identifiers(_RESERVED).of(process.name for process in processes)
        pairs = (*self.names.items(), *self.channel_names.items(), *self.process_names.items())
        self.renamed = {old: new for old, new in pairs if old != new}
        self.numbers = _numbered(processes)
        self.notes = [f"{p.label}: {p.theory.describe()}" for p in processes if p.theory]
        self.observations: dict[str, float] = {}
        self.columns: list[tuple[str, str, int, float]] = []
        self.effects: dict[str, dict[int, tuple[str, str]]] = defaultdict(dict)
        self.constrained: dict[str, None] = {}
        self.lines: list[str] = []
        self.histograms: dict[str, Any] = {}
        self.loss: dict[str, TailLoss] = {}

    def add_channel(self, channel: Channel) -> None:
        """A channel whose bands are templates."""
        name, everywhere = self.channel_names[channel.name], slice(None)
        for process in channel.processes:
            filled = self.column(name, channel, process, everywhere, process.central)
            if (theory := process.theory) is not None and theory.sigma.any():
                if not filled:
                    raise MhouError(
                        f'"{process.label}" is empty, so Combine cannot give it the templates of '
                        "its band. Write the exact form."
                    )
                for nuisance, *pair in zip(theory.names, *templates(theory), strict=True):
                    self.shape(process, nuisance, process.central, np.array(pair))
                self.loss[process.label] = TailLoss.of(theory, _extended)
        self.close(name, channel, everywhere)

    def add_bins(self, channel: Channel) -> None:
        """A channel for each bin, with the bands as formulae."""
        stem = self.channel_names[channel.name]
        theories = {
            p: formulae.Theory(p.theory, p.label, _WAY_OUT) for p in channel.processes if p.theory
        }
        places: dict[Process, dict[int, tuple[str, str | None]]] = defaultdict(dict)
        for i in range(channel.observed.size):
            name, cell = self.channels.new(f"{stem}_bin{i}"), slice(i, i + 1)
            for process in channel.processes:
                theory, central = theories.get(process), process.central[cell]
                row = theory.row(i) if theory else {}
                # An empty bin that its band can fill has a rate of one, times the whole yield.
                rate = np.ones(1) if row and not central[0] else central
                if not self.column(name, channel, process, cell, rate):
                    continue
                place, factor = f"{name} {self.process_names[process.name]}", None
                if theory and row:
                    z = formulae.latent(list(row.values()), [f"@{k}" for k in range(len(row))])
                    formula = f"{theory.content(i, theory.shift(i, z))}/{number(rate[0])}"
                    arguments = [self.names[nuisance] for nuisance in row]
                    self.constrained.update(dict.fromkeys(arguments))
                    factor = self.identifiers.new(f"mhou_{place}")
                    self.formula(factor, place, formula.replace("erf(", "TMath::Erf("), arguments)
                places[process][i] = place, factor
            self.close(name, channel, cell)
        for process, theory in theories.items():
            if theory.theory.shape_only:
                self.renormalise(process, places[process])

    def renormalise(self, process: Process, places: Mapping[int, tuple[str, str | None]]) -> None:
        """The factor that keeps the total of shape-only nuisances."""
        terms, arguments = [], list[str]()
        for i, (_, factor) in places.items():
            terms.append(number(process.central[i] or 1.0) + f"*@{len(arguments)}" * bool(factor))
            arguments += [factor] if factor else []
        name = self.identifiers.new(f"mhou_norm_{process.label}")
        formula = f"{number(process.central.sum())}/({'+'.join(terms)})"
        for place, _ in places.values() if arguments else ():
            self.formula(name, place, formula, arguments)

    def formula(self, name: str, place: str, formula: str, arguments: list[str]) -> None:
        self.lines.append(f"{name} rateParam {place} ({formula}) {','.join(arguments)}")

    def column(
        self, name: str, channel: Channel, process: Process, bins: slice, rate: Array
    ) -> bool:
        """Add a process with its experimental uncertainties. An empty one is left out."""
        central = process.central[bins]
        if (central < 0).any():
            raise MhouError(
                f'"{process.label}" is negative in bin {np.argmin(process.central)}, and Combine '
                "would cut that at zero. Merge bins or samples, or write HS3."
            )
        shifts = {n: parts[:, bins] for n, parts in process.shapes.items() if parts[:, bins].any()}
        if shifts and not central.any():
            raise MhouError(
                f'"{process.label}" is empty in {name}, where its template "{next(iter(shifts))}" '
                "is not, and Combine scales by their ratio. Merge bins, or write HS3."
            )
        if not rate.any():
            return False
        own = self.process_names[process.name]
        self.columns.append((name, own, self.numbers[process.name], float(rate.sum())))
        self.histogram(f"{name}/{own}", rate, _errors(channel, process, bins))
        for nuisance, (down, up) in process.norms.items():
            self.effect(nuisance, "lnN", f"{number(down)}/{number(up)}")
        for nuisance, (odd, even) in shifts.items():
            self.shape(process, nuisance, central, central + even + np.array([-odd, odd]))
        if process.factor and process.factor != "mu":
            low, high = np.clip(self.ranges[process.factor], -1e6, 1e6)
            ends = f" [{low:g},{high:g}]" * any(map(math.isfinite, self.ranges[process.factor]))
            start = np.clip(1.0, low, high)
            self.lines.append(
                f"{self.names[process.factor]} rateParam {name} {own} {start:g}{ends}"
            )
        return True

    def effect(self, nuisance: str, kind: str, size: str) -> None:
        """Let a nuisance act on the last column."""
        row, at = self.effects[self.names[nuisance]], len(self.columns) - 1
        if at in row:
            raise MhouError(
                f'"{nuisance}" is both a norm and a shape of "{self.columns[-1][1]}", and a '
                "datacard has one entry for the two. Multiply the templates by the normalisation."
            )
        row[at] = kind, size

    def shape(self, process: Process, nuisance: str, central: Array, pair: Array) -> None:
        """Templates (down, up) for the last column."""
        if np.all(pair == central):
            return
        name, own, *_ = self.columns[-1]
        if (pair < 0).any() or not pair.any(axis=1).all():
            raise MhouError(
                f'A template of "{nuisance}" for "{process.label}" is negative or empty in {name}, '
                "which Combine does not allow. Merge bins, or write HS3."
            )
        self.effect(nuisance, "shape", "1")
        for side, contents in zip(("Down", "Up"), pair, strict=True):
            self.histogram(f"{name}/{own}_{self.names[nuisance]}{side}", contents)

    def close(self, name: str, channel: Channel, bins: slice) -> None:
        """Add the data of a channel, unless nothing is expected in it."""
        if self.columns and self.columns[-1][0] == name:
            self.observations[name] = float(channel.observed[bins].sum())
            self.histogram(f"{name}/data_obs", channel.observed[bins])
            if any(p.stat and p.stat[1][bins].any() for p in channel.processes):
                self.lines.append(f"{name} autoMCStats 0 1")

    def histogram(self, key: str, contents: Array, errors: Array | None = None) -> None:
        if key in self.histograms:
            raise MhouError(f'Two histograms would be "{key}". Rename a sample or a nuisance.')
        errors = np.zeros(contents.size) if errors is None else errors
        edges = np.arange(contents.size + 1.0)
        self.histograms[key] = Bins.from_edges(edges, contents, errors).to_hist()

    def text(self, shapes: str) -> str:
        """The datacard. Users' text appears only in comments, escaped as in JSON."""
        if not self.columns:
            raise MhouError("All samples are empty, so there is nothing to put in a datacard.")
        notes = [*self.notes, *(f"{old} is {new} here" for old, new in self.renamed.items())]
        bins, processes, numbers, rates = zip(*self.columns, strict=True)
        table = [
            ["bin", "", *bins],
            ["process", "", *processes],
            ["process", "", *map(str, numbers)],
            ["rate", "", *map(number, rates)],
        ]
        for nuisance, row in self.effects.items():
            kinds = {kind for kind, _ in row.values()}
            sizes = (row[at][1] if at in row else "-" for at in range(len(bins)))
            table.append([nuisance, kinds.pop() if len(kinds) == 1 else "shape?", *sizes])
        aligned, rule = _aligned(table), "-" * 40
        counts = map(number, self.observations.values())
        reach = f"[{-formulae.REACH:g},{formulae.REACH:g}]"
        lines = [
            f"# Written by mhou-hep {__version__}",
            *(f"# {json.dumps(note)}" for note in notes),
            f"imax {len(self.observations)}",
            f"jmax {len(set(processes)) - 1}",
            "kmax *",
            rule,
            f"shapes * * {shapes} $CHANNEL/$PROCESS $CHANNEL/$PROCESS_$SYSTEMATIC",
            rule,
            *_aligned([["bin", *self.observations], ["observation", *counts]]),
            rule,
            *aligned[:4],
            rule,
            *aligned[4:],
            *(f"{name} param 0 1 {reach}" for name in self.constrained),
            *self.lines,
        ]
        return "\n".join(lines) + "\n"


def _numbered(processes: list[Process]) -> dict[str, int]:
    """Combine's process numbers: from zero down for signals, and from one up for the rest."""
    signal: dict[str, bool] = {}
    for process in processes:
        if signal.setdefault(process.name, process.factor == "mu") != (process.factor == "mu"):
            raise MhouError(
                f'"{process.name}" is a signal in one place and a background in another, which '
                "Combine does not allow. Rename one of them."
            )
    signals, others = ([name for name in signal if signal[name] == kind] for kind in (True, False))
    return {name: -i for i, name in enumerate(signals)} | {n: i for i, n in enumerate(others, 1)}


def _errors(channel: Channel, process: Process, bins: slice) -> Array | None:
    """A share of the channel's Monte Carlo error. Combine uses only their sum in quadrature."""
    if process.stat is None:
        return None
    total = sum(other.central[bins] for other in channel.processes if other.stat)
    return process.stat[1][bins] * np.sqrt(np.abs(process.central[bins] * total))


def _aligned(table: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in table]
