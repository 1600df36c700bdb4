"""A model taken apart into its samples, for plugins that write it in another tool's format."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from mhou_hep.core.arrays import Array
from mhou_hep.core.errors import MhouError

from ..theory.nuisance import Nuisances
from .building import Channel
from .samples import is_rate
from .yields import Model


@dataclass(frozen=True, eq=False, kw_only=True)
class Process:
    """One sample in one channel, on flat bins. Made by `Poisson.processes`.

    Its yields are ``factor * norms * stat * (theory + shapes)``. Names are those of the
    likelihood's parameters.
    """

    #: The sample's name.
    name: str
    #: With the channel's before it, for messages and tables.
    label: str
    #: The nominal yields.
    central: Array
    #: The nuisances of its band.
    theory: Nuisances | None
    #: The name of its free normalisation.
    factor: str | None
    #: The factors (down, up) of each normalisation uncertainty.
    norms: dict[str, Array]
    #: For each of those, the polynomial that joins the two within (-1, 1), the constant first.
    polynomials: dict[str, Array]
    #: The odd and the even part of each template's shift.
    shapes: dict[str, Array]
    #: The Monte Carlo nuisances of the bins with their relative sizes, which a channel shares.
    stat: tuple[list[str], Array] | None


def processes(channels: Mapping[str, Channel], model: Model) -> dict[str, list[Process]]:
    """The samples of each channel."""
    found: dict[str, list[Process]] = {key: [] for key in channels}
    terms, names = iter(model.terms), np.array(model.names, dtype=object)
    for key, channel in channels.items():
        for name, sample in channel.samples:
            label, term = f"{key}/{name}" if key else name, next(terms)
            if is_rate(sample.contents):
                raise MhouError(
                    f'"{label}" is a {type(sample.contents).__name__}, which cannot be written '
                    "as one process. Give its histogram at one point instead."
                )
            inside = () if term.norms is None else term.norms.inside[0]
            shapes = () if term.shapes is None else term.shapes.swapaxes(0, 1)
            process = Process(
                name=name,
                label=label,
                central=term.central,
                theory=term.theory,
                factor=sample.factor,
                norms=dict(zip(sample.norm, sample.norm_factors().T, strict=True)),
                polynomials=dict(zip(sample.norm, inside, strict=True)),
                shapes=dict(zip(sample.shapes, shapes, strict=True)),
                stat=term.stat and (names[term.stat[1]].tolist(), term.stat[2]),
            )
            found[key].append(process)
    return found
