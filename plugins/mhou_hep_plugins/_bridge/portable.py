"""Theory nuisances as templates at one standard deviation, and what that loses in the tails."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mhou_hep.core import Array, Displayed, Summary
from mhou_hep.inference import Nuisances

_SIGMAS = np.array([-5.0, -3.0, -2.0, 2.0, 3.0, 5.0])
#: No probability is resolved beyond this many standard deviations.
_REACH = 8.0


def templates(theory: Nuisances) -> Array:
    """Whole contents for each nuisance at -1 and 1, shaped (2, nuisances, bins).

    A bin's 68.27% interval is split among the nuisances by its row of the mixing matrix, so
    that their sum in quadrature keeps it.
    """
    central, rows = theory.central.ravel(), theory.dense().T
    shifts = _edges(theory)[:, None] - central
    found: Array = central + np.abs(rows) * np.where(rows > 0, shifts, shifts[::-1])
    if theory.shape_only:
        found *= central.sum() / found.sum(axis=-1, keepdims=True)
    return found


def _edges(theory: Nuisances) -> Array:
    return replace(theory, shape_only=False).at_latent(np.array([[-1.0], [1.0]]))


def linear(theory: Nuisances, z: float) -> Array:
    """The contents that ``histosys`` gives when each bin is ``z`` standard deviations out."""
    central = theory.central.ravel()
    return central + abs(z) * (_edges(theory)[int(z > 0)] - central)  # type: ignore[no-any-return]


@dataclass(frozen=True, eq=False, repr=False)
class TailLoss(Displayed):
    """How templates compare with the exact distribution, beyond one standard deviation.

    Arrays are shaped (sigmas, bins), with flat bins, and leave out the renormalisation of
    shape-only nuisances. A bin of zero width loses nothing.
    """

    #: The signed numbers of standard deviations: -5, -3, -2, 2, 3 and 5.
    sigmas: Array
    #: The exact shift over that of the templates.
    ratio: Array
    #: The standard deviations at which the exact model reaches the templates' yield, or
    #: infinity if that is more than 8.
    true_sigmas: Array
    #: The yields of the templates.
    yields: Array

    @classmethod
    def of(cls, theory: Nuisances, extend: Callable[[Nuisances, float], Array]) -> TailLoss:
        """Compare ``theory`` with the contents that ``extend`` gives for its templates."""
        theory = replace(theory, shape_only=False)
        central, sigmas = theory.central.ravel(), _SIGMAS[:, None]
        yields = np.array([extend(theory, z) for z in _SIGMAS])
        shift, side = theory.at_latent(sigmas) - central, np.sign(sigmas)
        moves = (shift != 0) & (yields != central)
        ratio = np.divide(shift, yields - central, out=np.ones_like(shift), where=moves)
        size, step = np.full(shift.shape, _REACH / 2), _REACH / 2
        for _ in range(24):
            step /= 2
            size += np.where(side * (theory.at_latent(side * size) - yields) > 0, -step, step)
        size[size > _REACH - 2 * step] = np.inf
        return cls(_SIGMAS.copy(), ratio, np.where(moves, side * size, sigmas), yields)

    def rows(self) -> list[list[Any]]:
        """For each number of standard deviations, the figures of the worst bin as text."""
        return [
            [f"{z:+g}", f"{ratio.max():.3g}", f"{np.abs(true).min():.2f}", str((yields < 0).sum())]
            for z, ratio, true, yields in zip(
                self.sigmas, self.ratio, self.true_sigmas, self.yields, strict=True
            )
        ]

    def summary(self) -> Summary:
        """The worst bin at each number of standard deviations."""
        return Summary("Loss in the tails, in the worst bin", header=_HEADER, rows=self.rows())


_HEADER = ("template sigmas", "exact shift / template", "true sigmas", "negative bins")


def loss_summary(title: str, losses: Mapping[str, TailLoss]) -> Summary:
    """One table for the samples of an export."""
    rows = [[label, *row] for label, loss in losses.items() for row in loss.rows()]
    if not rows:
        return Summary(title)
    return Summary(title, ["Loss in the tails, in the worst bin:"], ("sample", *_HEADER), rows)
