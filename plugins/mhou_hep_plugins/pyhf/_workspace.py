"""A user's pyhf workspace with bands on some of its samples."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from mhou_hep import Band, MhouError
from mhou_hep.core import Displayed, Summary, require, switch
from mhou_hep.histograms import is_cross_section
from mhou_hep.inference import Nuisances, nuisances

from .._bridge.files import sources, write_json
from .._bridge.portable import TailLoss, linear, loss_summary, templates
from ._modifier import TYPE, Addition, modifier
from ._search import search_tails_of, warn_of_second_minimum

#: How far, relatively, a sample may lie from the central values of its band.
_ROUNDING = 1e-3


@dataclass(frozen=True, eq=False, repr=False)
class Portable(Displayed):
    """A workspace whose bands are ``histosys`` modifiers. Made by `BandWorkspace.portable`."""

    #: A plain ``pyhf.Workspace``, which needs nothing of this library.
    workspace: Any
    #: What the templates lose, under "channel/sample".
    loss: Mapping[str, TailLoss]
    _inputs: tuple[Path, ...] = ()

    def save(self, path: str | PathLike[str]) -> None:
        """Write the workspace as JSON."""
        write_json(self.workspace, path, self._inputs)

    def summary(self) -> Summary:
        """The loss in the tails."""
        return loss_summary("pyhf workspace with bands as histosys", self.loss)


@dataclass(frozen=True, eq=False, repr=False)
class BandWorkspace(Displayed):
    """A pyhf workspace with exact bands. Made by `add_band`.

    It is not a ``pyhf.Workspace``, because HistFactory's JSON cannot hold the bands, and no tool
    should drop them unnoticed.
    """

    _plain: Any
    _additions: tuple[Addition, ...]

    @property
    def nuisances(self) -> dict[str, Nuisances]:
        """The nuisances of each band, under "channel/sample"."""
        return {addition.label: addition.theory for addition in self._additions}

    def model(self, *, search_tails: bool = True, **options: Any) -> Any:
        """The ``pyhf.Model`` with the exact bands.

        The options are those of ``pyhf.Workspace.model``, such as ``batch_size``,
        ``measurement_name`` and ``patches``. With ``search_tails``, each fit of this model by
        pyhf or cabinetry also looks for a lower minimum in the tails. No other model is affected.
        """
        search_tails = switch(search_tails, "search_tails")
        pyhf = require("pyhf", extra="pyhf")
        others = options.pop("modifier_set", None) or pyhf.modifiers.histfactory_set
        modifiers = {**others, TYPE: modifier(pyhf, self._additions)}
        model = self._plain.model(modifier_set=modifiers, **options)
        for addition in self._additions:
            sample = _sample(model.spec, addition.channel, addition.sample)
            if not np.array_equal(sample["data"], addition.nominal):
                raise addition.patched()
            # Without this entry the specification would pass for that of a model with no band,
            # in Workspace.build and in cabinetry's cache.
            mark = {"name": addition.theory.name, "type": TYPE, "data": addition.fingerprint()}
            sample["modifiers"].append(mark)
        # cabinetry looks up each parameter's type here, and starts all unknown types at 1.
        names = {name for addition in self._additions for name in addition.theory.names}
        listed = model.config.modifiers
        listed[:] = sorted({*listed, *((name, "histosys") for name in names)})
        if search_tails:
            search_tails_of(model)
        return model

    def data(self, model: Any, include_auxdata: bool = True) -> list[float]:
        """The observations for ``model``, as ``pyhf.Workspace.data`` gives them.

        It warns if they give the profile a second minimum that pyhf's optimizer would miss.
        """
        if not isinstance(model, require("pyhf", extra="pyhf").Model):
            raise MhouError(f"A {type(model).__name__} is no model. Give the result of .model().")
        data = list(self._plain.data(model))
        warn_of_second_minimum(model, data)
        return data if include_auxdata else data[: model.config.nmaindata]

    def portable(self) -> Portable:
        """The bands as ``histosys`` at their 68.27% intervals, with the loss in the tails."""
        spec = copy.deepcopy(dict(self._plain))
        for addition in self._additions:
            lows, highs = (templates(addition.theory) * addition.scale).tolist()
            _sample(spec, addition.channel, addition.sample)["modifiers"] += [
                {"name": name, "type": "histosys", "data": {"lo_data": low, "hi_data": high}}
                for name, low, high in zip(addition.theory.names, lows, highs, strict=True)
            ]
        loss = {label: TailLoss.of(theory, linear) for label, theory in self.nuisances.items()}
        workspace = require("pyhf", extra="pyhf").Workspace(spec, validate=False)
        return Portable(workspace, loss, tuple(sources(self.nuisances.values())))

    def summary(self) -> Summary:
        """Each band with its parameters, its implied total and its notes."""
        facts = []
        for label, theory in self.nuisances.items():
            own = theory.summary()
            facts += [f"{label}: {theory.describe()}"]
            facts += [f"  {line}" for line in (*own.facts, *own.remarks)]
        return Summary("pyhf workspace with exact bands", facts)


def add_band(
    workspace: Mapping[str, Any] | BandWorkspace,
    band: Band | Nuisances,
    *,
    sample: str,
    channel: str | None = None,
    **options: Any,
) -> BandWorkspace:
    """Add a band to one sample of a pyhf workspace, which itself stays as it is.

    Parameters
    ----------
    workspace
        A ``pyhf.Workspace``, its JSON as a dictionary, or the result of an earlier call.
    band
        A band of any method, or its `~mhou_hep.inference.Nuisances`. Its central values must be
        the sample's yields; `mhou_hep.attach` gives such a band for a simulated sample. Several
        axes are flattened, with the last one fastest.
    sample, channel
        Where the band goes. The channel may be left out if only one has this sample.
    **options
        Those of `mhou_hep.inference.nuisances`: ``correlation``, ``name``, ``shape_only``,
        ``length`` and ``positive``. Bands with one ``name`` share their parameters, also with a
        ``histosys`` or ``normsys`` of that name. Without a name they are the sample's own.
    """
    if not isinstance(workspace, BandWorkspace):
        workspace = BandWorkspace(_validated(workspace), ())
    if not isinstance(sample, str) or not isinstance(channel, str | None):
        raise MhouError("Give the sample and the channel by their names in the workspace.")
    plain, earlier = workspace._plain, workspace._additions
    channel = _only_channel(plain, sample) if channel is None else channel
    nominal = np.array(_sample(plain, channel, sample)["data"], dtype=float)
    if isinstance(band, Nuisances) and options:
        raise MhouError(f"These nuisances are complete. Give {', '.join(options)} to nuisances().")
    if unknown := options.keys() - {"correlation", "name", "shape_only", "length", "positive"}:
        raise MhouError(f"There is no option {min(unknown)}=. Give those of nuisances().")
    theory = band if isinstance(band, Nuisances) else nuisances(band, **options)
    private = theory.name is None
    if private:
        theory = theory.renamed(
            f"mhou_{channel}_{sample}" if len(plain.channels) > 1 else f"mhou_{sample}"
        )
    addition = Addition(channel, sample, theory, nominal)
    _check_yields(addition)
    _check_names(addition, workspace, private)
    return BandWorkspace(plain, (*earlier, addition))


def _validated(spec: Any) -> Any:
    pyhf = require("pyhf", extra="pyhf")
    if not isinstance(spec, Mapping):
        raise MhouError(
            f"A {type(spec).__name__} is not a workspace. Give a pyhf.Workspace, or its JSON as "
            "json.load reads it."
        )
    try:
        return pyhf.Workspace(dict(spec))
    except (pyhf.exceptions.InvalidSpecification, pyhf.exceptions.SchemaNotFound) as error:
        raise MhouError(f"This is not a valid pyhf workspace: {str(error)[:400]}") from None


def _only_channel(spec: Any, sample: str) -> str:
    found = [c["name"] for c in spec["channels"] if any(s["name"] == sample for s in c["samples"])]
    if not found:
        raise MhouError(
            f'The workspace has no sample "{sample}". It has: {", ".join(spec.samples)}.'
        )
    if len(found) > 1:
        raise MhouError(
            f'"{sample}" is in the channels {", ".join(found)}. Choose one with channel=, and '
            "give the bands of all the same name= if they are to move together."
        )
    return str(found[0])


def _sample(spec: Any, channel: str, sample: str) -> Any:
    samples = _named(spec["channels"], channel, "The workspace has no channel")["samples"]
    return _named(samples, sample, f'The channel "{channel}" has no sample')


def _named(items: list[Any], name: str, lack: str) -> Any:
    for item in items:
        if item["name"] == name:
            return item
    raise MhouError(f'{lack} "{name}". It has: {", ".join(item["name"] for item in items)}.')


def _check_yields(addition: Addition) -> None:
    band, nominal = addition.theory.band, addition.nominal
    if is_cross_section(unit := getattr(band, "unit", None)):
        raise MhouError(
            f'The band for "{addition.label}" is a cross section in {unit}, and pyhf needs yields. '
            "Call .to_events(luminosity=...) on the prediction, or attach it to the sample."
        )
    central = band.central.ravel()
    if central.size != nominal.size:
        raise MhouError(
            f'"{addition.label}" has {nominal.size} bins, and its band {central.size}. '
            "Slice or rebin the prediction to the sample's bins."
        )
    if (apart := ~np.isclose(nominal, central, rtol=_ROUNDING, atol=0)).any():
        i = int(np.argmax(apart))
        raise MhouError(
            f'"{addition.label}" has {nominal[i]:.6g} events in bin {i}, but its band is about '
            f"{central[i]:.6g}. To carry the relative uncertainty over to the sample, use "
            "mhou_hep.attach(histogram, prediction, order=...).band()."
        )


def _check_names(addition: Addition, workspace: BandWorkspace, private: bool) -> None:
    """Refuse parameters that would be shared by accident, or between different modes."""
    theory, names = addition.theory, set(addition.theory.names)
    for other in workspace._additions:
        if (other.channel, other.sample) == (addition.channel, addition.sample):
            raise MhouError(f'"{addition.label}" has a band already.')
        if names.isdisjoint(other.theory.names):
            continue
        if private or not theory.has_modes_of(other.theory):
            raise MhouError(
                f'"{addition.label}" and "{other.label}" would share "{theory.name}", but not its '
                'modes. Use the same correlation and bins, "full", or other names.'
            )
    own = _sample(workspace._plain, addition.channel, addition.sample)["modifiers"]
    on_sample = {(entry["name"], entry["type"]) for entry in own}
    for name, kind in workspace._plain.modifiers:
        shareable = kind in ("histosys", "normsys") and (name, kind) not in on_sample
        if name in names and (private or not shareable):
            raise MhouError(
                f'The workspace has a {kind} "{name}" already. If it is the uncertainty that the '
                f'band of "{addition.label}" replaces, prune it. Otherwise choose another name=.'
            )
