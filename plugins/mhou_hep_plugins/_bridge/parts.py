"""A Poisson likelihood taken apart into what a datacard or an HS3 file lists."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from mhou_hep import MhouError
from mhou_hep.core import Array
from mhou_hep.inference import Nuisances, Poisson, Rate


@dataclass(frozen=True, eq=False)
class Process:
    """One sample in one channel, on flat bins."""

    name: str
    #: What messages and tables call it.
    label: str
    central: Array
    theory: Nuisances | None
    #: The name of its free normalisation.
    factor: str | None
    #: The factors (down, up) by name, and the polynomials that join them within (-1, 1).
    norms: dict[str, Array]
    polynomials: dict[str, Array]
    #: The odd and the even part of each template's shift.
    shapes: dict[str, Array]
    #: The Monte Carlo nuisances of the bins with their relative sizes, which a channel shares.
    stat: tuple[list[str], Array] | None


@dataclass(frozen=True, eq=False)
class Channel:
    """One histogram of data, on flat bins."""

    name: str
    observed: Array
    processes: list[Process]


def channels_of(like: Poisson, tool: str) -> list[Channel]:
    """The channels of a likelihood. A lone one is called "channel"."""
    if not isinstance(like, Poisson):
        raise MhouError(
            f"{tool} needs a whole model of counts, and got a {type(like).__name__}. "
            "Give mhou_hep.Poisson(observed, background=band, signal=..., correlation=...)."
        )
    found, terms, names = [], iter(like.model.terms), np.array(like.names, dtype=object)
    for key, channel in like.channels.items():
        processes = []
        for name, sample in channel.samples:
            label = f"{key}/{name}" if key else name
            if isinstance(sample.contents, Rate):
                raise MhouError(
                    f'"{label}" is a {type(sample.contents).__name__}, which cannot be written '
                    f"for {tool}. Give its histogram at one point instead."
                )
            term: Any = next(terms)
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
            processes.append(process)
        observed = like.observed[key] if key else like.observed
        found.append(Channel(key or "channel", np.ravel(observed), processes))
    return found


class Identifiers:
    """Distinct names of letters, digits and underscores, which no parser takes for syntax."""

    def __init__(self, reserved: Iterable[str] = ()) -> None:
        self.taken = dict.fromkeys(reserved, 1)

    def new(self, text: str) -> str:
        """A name like ``text`` that has not been given out."""
        name = base = re.sub(r"[^A-Za-z0-9_]+", "_", text)[:200]
        if not base[:1].isalpha():
            name = base = f"n{base}"
        while name in self.taken:
            self.taken[base] += 1
            name = f"{base}_{self.taken[base]}"
        self.taken[name] = 1
        return name

    def of(self, texts: Iterable[str]) -> dict[str, str]:
        """A name for each text. Texts that are fit for it keep theirs, whatever their order."""
        fit_first = sorted(
            dict.fromkeys(texts), key=lambda t: not (t.isascii() and t.isidentifier())
        )
        return {text: self.new(text) for text in fit_first}
