"""The channels that a datacard or an HS3 file lists, and names that are safe in both."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from mhou_hep import MhouError
from mhou_hep.core import Array
from mhou_hep.inference import Poisson, Process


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
    return [
        Channel(name or "channel", np.ravel(like.observed[name] if name else like.observed), own)
        for name, own in like.processes().items()
    ]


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
