"""The responses of `mhou_hep.inference` as text that both RooFit and pyhs3 evaluate.

Their common ground has no branches, no ``erfc``, no ``^`` and no exponents in numbers. Arguments
are expressions themselves, and never a user's names.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from mhou_hep import MhouError
from mhou_hep.core import Plateau
from mhou_hep.inference import Nuisances

#: The range of a nuisance. Up to here ``1 - erf`` keeps four digits, and up to 5 nine.
REACH = 7.0


def number(value: float) -> str:
    """A decimal literal with all digits."""
    text = np.format_float_positional(abs(float(value)), trim="0")
    return f"(-{text})" if value < 0 else text


def template(odd: float, even: float, z: str) -> str:
    """HistFactory's code 4p: ``odd * z + even * |z|``, with the kink smoothed within (-1, 1)."""
    if not even:
        return f"{number(odd)}*{z}"
    square = f"min({z}*{z},1.0)"
    size = f"{square}*(1.875+{square}*(0.375*{square}-1.25))+max(abs({z})-1.0,0.0)"
    return f"({number(odd)}*{z}+{number(even)}*({size}))"


def plateau(width: float, count: int, z: str) -> str:
    """The quantile at ``Phi(z)`` of eq. 2.8 in arXiv:1409.5036."""
    inside = f"erf({number(math.sqrt(0.5))}*{z})"
    flat = f"max(min({number((count + 1) / count)}*{inside},1.0),-1.0)"
    tail = f"min({number(count + 1)}*max(1.0-abs({inside}),{number(1e-16)}),1.0)"
    return f"{number(width)}*{flat}*pow({tail},{number(-1 / count)})"


def kept_positive(central: float | str, shift: str) -> str:
    """``c + s`` down to ``c / 2``, then ``(c / 2) exp(1 + 2 s / c)``, for ``c >= 0``."""
    if not central:
        return f"max({shift},0.0)"
    if isinstance(central, str):
        c, half, slope = central, f"0.5*{central}", f"2.0/max({central},{number(1e-30)})"
    else:
        c, half, slope = number(central), number(central / 2), number(2 / central)
    return f"max({c}+{shift},{half})*exp(min(1.0+{slope}*{shift},0.0))"


class Theory:
    """The formulae of a band's bins, before the renormalisation of shape-only nuisances."""

    def __init__(self, theory: Nuisances, label: str, way_out: str) -> None:
        self.theory, self.central = theory, theory.central.ravel()
        self.down, self.up = theory.edges
        self.counts = None
        if theory.heavy:
            law: Any = theory.band.distribution
            if not isinstance(law, Plateau):
                raise MhouError(
                    f'The {theory.band.label} band (method "{theory.band.method}") of "{label}" '
                    "has no quantiles that a formula can give exactly. Those of CH, of CH-bar as "
                    f"published, and of Gaussian and scale bands can be written. {way_out}"
                )
            self.widths = np.ravel(law.width)
            self.counts = np.broadcast_to(law.count, theory.central.shape).ravel()

    def row(self, i: int) -> dict[str, float]:
        """The nuisances that move bin ``i``, with their weights. A bin of zero width has none."""
        names, columns = self.theory.names, self.theory.columns
        if not (self.down[i] or self.up[i]):
            return {}
        if columns is None:
            return {names[i]: 1.0}
        return {names[k]: columns[i, k] for k in np.flatnonzero(columns[i])}

    def shift(self, i: int, z: str) -> str:
        """The shift of bin ``i``."""
        if self.counts is not None:
            return plateau(self.widths[i], self.counts[i], z)
        down, up = self.down[i], self.up[i]
        return template((up - down) / 2, (up + down) / 2, z)

    def content(self, i: int, shift: str) -> str:
        """The yield of bin ``i``."""
        if self.theory.positive and self.central[i] >= 0:
            return kept_positive(self.central[i], shift)
        return f"({number(self.central[i])}+{shift})"


def latent(weights: Sequence[float], variables: Sequence[str]) -> str:
    """A bin's own Gaussian variable."""
    if list(weights) == [1]:
        return variables[0]
    terms = (f"{number(w)}*{variable}" for w, variable in zip(weights, variables, strict=True))
    return f"({'+'.join(terms)})"
