"""The pyhf modifier that gives each bin the exact distribution of its band."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from mhou_hep import MhouError
from mhou_hep.core import Array
from mhou_hep.inference import Nuisances

from .._bridge.formulae import REACH

TYPE = "mhou"
#: pyhf adds shifts to the nominal yield. A smaller share of it would be lost to rounding, and
#: a yield of zero ends a fit.
_LEAST = 1e-13


@dataclass(frozen=True, eq=False)
class Addition:
    """A band on one sample of one channel."""

    channel: str
    sample: str
    theory: Nuisances
    #: The sample's yields, which may differ from the band's central values by rounding.
    nominal: Array

    @property
    def label(self) -> str:
        return f"{self.channel}/{self.sample}"

    @property
    def scale(self) -> Array:
        """From the band's contents to the sample's."""
        central = self.theory.central.ravel()
        return np.divide(self.nominal, central, out=np.ones(central.size), where=central != 0)

    def patched(self) -> MhouError:
        """The error for a model in which the sample is not what the band was added to."""
        return MhouError(
            f'A patch changes the yields of "{self.label}", which has a band. '
            "Apply it to the workspace before add_band."
        )

    def fingerprint(self) -> str:
        """A text that differs between bands that give different yields."""
        theory, size = self.theory, len(self.theory.names)
        probe = np.outer([-4, -1, 0.5, 2, 4], np.cos(np.arange(size)) / np.sqrt(size))
        return hashlib.sha256(theory.yields(probe).tobytes()).hexdigest()


def modifier(pyhf: Any, additions: Sequence[Addition]) -> tuple[Any, Any]:
    """The builder and the applier for a ``modifier_set``."""
    return partial(_Builder, pyhf, additions), partial(Applier, pyhf)


class _Builder:
    """Declares the nuisances as ``histosys`` does, so that the two can share a parameter."""

    is_shared = True

    def __init__(self, pyhf: Any, additions: Sequence[Addition], config: Any) -> None:
        for addition in additions:
            bins = config.channel_nbins.get(addition.channel)
            if addition.sample not in config.samples or bins != addition.nominal.size:
                raise addition.patched()
        self.additions = additions
        # The usual bound of 5 would cut off minima in the tails. Shared parameters must keep it.
        usual, shared = pyhf.modifiers.histosys.required_parset(None, None), dict(config.modifiers)
        self.required_parsets = {
            name: [usual if name in shared else {**usual, "bounds": ((-REACH, REACH),)}]
            for addition in additions
            for name in addition.theory.names
        }

    def finalize(self) -> Sequence[Addition]:
        return self.additions


class Part(NamedTuple):
    """A band in one model."""

    theory: Nuisances
    #: The places of its nuisances among the parameters, of its sample, and of its bins.
    at: Any
    row: int
    bins: slice
    scale: Array
    nominal: Array
    least: Array


class Applier:
    """pyhf adds what this gives to the samples, and then multiplies by their factors."""

    name = TYPE
    op_code = "addition"
    #: Whether fits of this model search the tails, whichever of pyhf's optimizers makes them.
    search_tails = False

    def __init__(
        self,
        pyhf: Any,
        *,
        modifiers: Any,
        pdfconfig: Any,
        builder_data: Sequence[Addition],
        batch_size: int | None,
    ) -> None:
        self.get_backend = pyhf.get_backend
        self.shape = (1, len(pdfconfig.samples), batch_size or 1, pdfconfig.nmaindata)
        self.parts = []
        for addition in builder_data:
            theory, nominal = addition.theory, addition.nominal
            at = np.array([pdfconfig.par_slice(name).start for name in theory.names])
            row = pdfconfig.samples.index(addition.sample)
            bins = pdfconfig.channel_slices[addition.channel]
            least = np.where(theory.positive & (nominal > 0), _LEAST * nominal, -np.inf)
            self.parts.append(Part(theory, at, row, bins, addition.scale, nominal, least))

    def apply(self, pars: Any) -> Array:
        """The shifts, shaped (modifier, sample, batch, bin)."""
        if (backend := self.get_backend()[0].name) != "numpy":
            raise MhouError(
                f"The exact modifier needs pyhf's numpy backend, not {backend}. "
                'Call pyhf.set_backend("numpy"), or use .portable().'
            )
        shifts, points = np.zeros(self.shape), pars.reshape(self.shape[2], -1)
        for theory, at, row, bins, scale, nominal, least in self.parts:
            yields = theory.at_latent(theory.latent(points[:, at])) * scale
            shifts[0, row, :, bins] = np.maximum(yields, least) - nominal
        return shifts


def applier_of(model: Any) -> Applier | None:
    """That of a model's bands, if it is a pyhf model in which some have heavy tails."""
    appliers = getattr(getattr(model, "main_model", None), "modifiers_appliers", {})
    applier = appliers.get(TYPE)
    return applier if applier and any(part.theory.heavy for part in applier.parts) else None
