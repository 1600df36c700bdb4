"""Per-bin warnings that go with a band."""

from __future__ import annotations

import enum
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Flags: TypeAlias = NDArray[np.uint16]


class Flag(enum.IntFlag):
    """Why the band of a bin deserves a second look. A bin's flags are the sum of these bits."""

    #: Zero at every order used. The band is zero too.
    EMPTY = 1
    #: Empty at the first orders, so the bin's series is shorter.
    LATE_START = 2
    #: The Monte Carlo error is large enough to set the width.
    MC_NOISE = 4
    #: The last correction is larger than the term before it.
    GROWING = 8
    #: The central value is negative.
    NEGATIVE = 16
    #: A ratio or normalised shape, for which the method was not calibrated.
    UNCALIBRATED = 32
    #: The method can say nothing about this bin. The band is infinite, or that of its prior.
    NO_ESTIMATE = 64
    #: The bin is filled, yet its band has no width.
    ZERO_WIDTH = 128
    #: The last term is so small that a method which learns from its size may be too confident.
    SMALL_TERM = 256

    @property
    def label(self) -> str:
        """The names of the bits, for people."""
        names = (str(flag.name).lower().replace("_", " ") for flag in self)
        return ", ".join(names).replace("mc", "MC")

    @property
    def meaning(self) -> str:
        """What the bits say of a bin, for people."""
        return "; ".join(_MEANINGS[flag] for flag in self)

    def where(self, condition: ArrayLike) -> Flags:
        """An array with this flag in the bins where ``condition`` holds."""
        return np.asarray(np.multiply(condition, np.uint16(self)), dtype=np.uint16)


_MEANINGS = {
    Flag.EMPTY: "zero at every order, and so is the band",
    Flag.LATE_START: "empty at the first orders, so the series is shorter",
    Flag.MC_NOISE: "the Monte Carlo error is large enough to set the width",
    Flag.GROWING: "the last correction exceeds the term before it",
    Flag.NEGATIVE: "the central value is below zero",
    Flag.UNCALIBRATED: "a ratio or shape, for which the method was not calibrated",
    Flag.NO_ESTIMATE: "the method can say nothing, so the band is infinite or means nothing",
    Flag.ZERO_WIDTH: "filled, yet the band has no width",
    Flag.SMALL_TERM: "the last term is so small that the band may be too narrow",
}


def flag_labels(flags: Flags) -> NDArray[np.str_]:
    """The `Flag.label` of every bin."""
    values, index = np.unique(flags, return_inverse=True)
    labels = np.array([Flag(int(value)).label for value in values], dtype=str)
    return np.asarray(labels[index.ravel()]).reshape(flags.shape)
