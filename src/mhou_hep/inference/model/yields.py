"""Expected yields and their derivatives, for many parameter points at once.

Bins are flat, and those of all channels follow each other. The parameters are the free ones, then
the nuisances that move many bins (together the "dense" ones), then blocks of "local" nuisances
that move one bin each. No matrix ever has a row for a local nuisance.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from mhou_hep.core.arrays import Array, Mask, divide

from ..theory.nuisance import Nuisances
from ..theory.response import Normalisations, kept_positive, smooth_abs
from .samples import Rate, Scaled

Kind = Literal["free", "theory", "experiment"]
#: Distinct positions among the parameters: a slice where possible, as that is quicker.
Place: TypeAlias = Any


class Block(NamedTuple):
    """Local nuisances: one for each bin of a channel."""

    at: slice
    bins: slice
    heavy: bool


class Group(NamedTuple):
    """Dense nuisances with heavy tails, and how they mix into the bins of a channel."""

    at: Place
    bins: slice
    mixing: Array


class Linear(NamedTuple):
    """The model near some points."""

    #: Shaped (points, bins).
    expected: Array
    #: The derivatives in the dense parameters, shaped (points, parameters, bins).
    jacobian: Array
    #: For each block, the derivative of each bin in its own nuisance.
    local: list[Array]
    #: Functions that take ``(r, hessian, diagonals)`` and add the second derivatives of
    #: ``sum(r * expected)``. They leave out a few small mixed ones, so they only steer a search.
    bends: list[Callable[[Array, Array, list[Array]], None]]


@dataclass(eq=False, kw_only=True)
class Term:
    """One component of a sample: ``weight * norms * stat * (theory + templates)``."""

    label: str
    bins: slice
    central: Array
    #: The conversion to the unit of the data.
    scale: float = 1.0
    positive: bool = True
    #: The position of the rate in the model, and of this component in the rate.
    weight: tuple[int, int] | None = None
    theory: Nuisances | None = None
    theory_at: Place = None
    #: ``A`` transposed for dense theory nuisances, or the number of their block.
    theory_rows: Array | int = 0
    shapes_at: Place = None
    #: The odd and the even parts of the templates, shaped (2, templates, bins).
    shapes: Array | None = None
    norms_at: Place = None
    norms: Normalisations | None = None
    #: The block of the Monte Carlo factors (None if they are dense), their place and their errors.
    stat: tuple[int | None, Place, Array] | None = None

    def value(self, x: Array, weight: Any) -> Any:
        """The yields at the points ``x``."""
        found: Any = self.central
        if self.theory is not None:
            found = self.theory.at_latent(self.theory.latent(x[:, self.theory_at]))
        if self.shapes is not None:
            alpha = x[:, self.shapes_at]
            shift = alpha @ self.shapes[0] + smooth_abs(alpha)[0] @ self.shapes[1]
            found = kept_positive(found, shift)[0] if self.positive else found + shift
        if self.stat is not None:
            found = found * kept_positive(1.0, self.stat[2] * x[:, self.stat[1]])[0]
        factor = weight * self.scale
        if self.norms is not None:
            factor = factor * np.exp(self.norms.logarithms(x[:, self.norms_at])[0].sum(axis=1))
        return found * np.reshape(factor, (-1, 1))

    def add_to(self, out: Linear, x: Array, weight: _Weight | None) -> None:
        """Add the yields and their derivatives."""
        jacobian, points = out.jacobian[:, :, self.bins], len(x)
        norm, logs = np.full((points, 1), self.scale), None
        if self.norms is not None:
            logs = self.norms.logarithms(x[:, self.norms_at])
            norm *= np.exp(logs[0].sum(axis=1, keepdims=True))
        factor = norm if weight is None else norm * weight.value
        inner = _Inner(self, x)
        value = inner.value * factor
        out.expected[:, self.bins] += value
        inner.add_slopes(jacobian, out.local, factor)
        if logs is not None:
            jacobian[:, self.norms_at] += logs[1][:, :, None] * value[:, None]
        if weight is not None:
            jacobian[:, weight.at] += (weight.slope * norm)[:, :, None] * inner.value[..., None, :]

        def bend(r: Array, hessian: Array, diagonals: list[Array]) -> None:
            r, dense = r[:, self.bins], hessian.shape[:2]
            diagonal = np.einsum("pii->pi", hessian)
            pulled = inner.add_bends(r, factor, hessian, diagonals)
            if logs is None and weight is None:
                return
            total = np.vecdot(r, inner.value)[:, None]
            outer = np.zeros(dense)
            if weight is not None:
                outer[:, weight.at] = weight.slope * norm
                if weight.bend is not None:
                    hessian[_square(weight.at)] += weight.bend * (norm * total)[:, :, None]
            if logs is not None:
                diagonal[:, self.norms_at] += logs[2] * factor * total
                if weight is not None:
                    both = np.zeros(dense)
                    both[:, self.norms_at] = logs[1] * total / 2
                    mixed = outer[:, :, None] * both[:, None]
                    hessian += mixed + mixed.mT
                outer[:, self.norms_at] += logs[1] * factor
                pulled[:, self.norms_at] += logs[1] * total / 2
            mixed = outer[:, :, None] * pulled[:, None]
            hessian += mixed + mixed.mT

        if weight is None or weight.bend is not None or logs is not None or inner.varies:
            out.bends.append(bend)


class _Weight(NamedTuple):
    at: Place
    value: Array
    slope: Array
    bend: Array | None


class _Inner:
    """The part of a term that differs from bin to bin, with its derivatives."""

    def __init__(self, term: Term, x: Array) -> None:
        self.term, self.value = term, term.central
        self.varies = not (term.theory is None and term.shapes is None and term.stat is None)
        #: The derivatives of `value` in the theory's yields, and in the templates' shift.
        self.by_theory: Any = None
        self.by_shift: Any = None
        if term.theory is not None:
            self.value, self.slope, self.bend = term.theory.linearised(x[:, term.theory_at])
            self.share = (
                self.value / self.value.sum(axis=1)[:, None] if term.theory.shape_only else None
            )
        if term.shapes is not None:
            alpha = x[:, term.shapes_at]
            size, self.sign, self.kink = smooth_abs(alpha)
            shift = alpha @ term.shapes[0]
            shift += size @ term.shapes[1]
            base = self.value
            self.value, damping = (
                kept_positive(base, shift) if term.positive else (base + shift, None)
            )
            if damping is not None:
                self.by_shift = damping
                self.by_theory = np.where(damping < 1, damping * (0.5 - divide(shift, base)), 1)
        if term.stat is not None:
            gamma, damping = kept_positive(1.0, term.stat[2] * x[:, term.stat[1]])
            self.by_stat = _times(self.value * term.stat[2], damping)
            self.by_theory, self.by_shift = (
                _times(gamma, d) for d in (self.by_theory, self.by_shift)
            )
            self.value = self.value * gamma

    def add_slopes(self, jacobian: Array, local: list[Array], factor: Array) -> None:
        term = self.term
        if term.theory is not None:
            outer, rows = _times(factor, self.by_theory), term.theory_rows
            if isinstance(rows, int):
                local[rows] += self.slope * outer
            elif self.share is None:
                jacobian[:, term.theory_at] += (self.slope * outer)[:, None] * rows
            else:
                moved = self.slope[..., None, :] * rows
                moved = moved - moved.sum(axis=-1, keepdims=True) * self.share[:, None]
                jacobian[:, term.theory_at] += moved * outer[:, None]
        if term.shapes is not None:
            slopes = self.sign[:, :, None] * term.shapes[1]
            slopes += term.shapes[0]
            slopes *= _times(factor, self.by_shift)[:, None]
            jacobian[:, term.shapes_at] += slopes
        if term.stat is not None:
            block, at, _ = term.stat
            if block is None:
                bins = np.arange(jacobian.shape[2])
                jacobian[:, np.r_[at], bins] += self.by_stat * factor
            else:
                local[block] += self.by_stat * factor

    def add_bends(self, r: Array, factor: Array, hessian: Array, diagonals: list[Array]) -> Array:
        """Add the second derivatives, and give the gradient of ``sum(r * value)``."""
        term, pulled = self.term, np.zeros(hessian.shape[:2])
        if term.theory is not None:
            own, rows = _times(r, self.by_theory), term.theory_rows
            if self.share is not None:
                own = own - np.vecdot(own, self.share)[:, None]
            if isinstance(rows, int):
                diagonals[rows] += own * self.bend * factor
            else:
                pulled[:, term.theory_at] = (own * self.slope) @ rows.T
                bent = ((own * self.bend)[:, None] * rows) @ rows.T
                if self.share is not None:  # The total that renormalises moves too.
                    growth = self.slope @ rows.T / term.central.sum()
                    mixed = pulled[:, term.theory_at, None] * growth[:, None]
                    bent = bent - mixed - mixed.mT
                hessian[_square(term.theory_at)] += bent * factor[:, :, None]
        if term.shapes is not None:
            own = _times(r, self.by_shift)
            even = own @ term.shapes[1].T
            pulled[:, term.shapes_at] += own @ term.shapes[0].T + even * self.sign
            np.einsum("pii->pi", hessian)[:, term.shapes_at] += even * self.kink * factor
        return pulled


def _times(array: Array, factor: Array | None) -> Array:
    return array if factor is None else array * factor


def _square(at: Place) -> tuple[Any, ...]:
    return (slice(None), at, at) if isinstance(at, slice) else (slice(None), at[:, None], at)


@dataclass(eq=False, kw_only=True)
class Model:
    """All terms, and the layout of their parameters."""

    names: tuple[str, ...]
    kinds: tuple[Kind, ...]
    #: The numbers of bins, of free parameters, and of dense parameters (the free ones included).
    size: int
    free: int
    dense: int
    terms: list[Term]
    rates: list[tuple[Rate, Place]]
    blocks: list[Block]
    groups: list[Group]
    #: Points from which to search, the nominal one first.
    starts: Array
    #: The bins that count.
    kept: Mask

    @property
    def heavy_modes(self) -> int:
        """The number of dense nuisances with heavy tails."""
        return sum(group.mixing.shape[1] for group in self.groups)

    def table(self, x: Array) -> Array:
        """The yields that multiply each of `weights`, with the nuisances of the one point ``x``."""
        sizes = [rate.weights(x[None, at])[0].size for rate, at in self.rates]
        offsets = np.cumsum([1, *sizes])
        table = np.zeros((offsets[-1], self.size))
        for term in self.terms:
            row = 0 if term.weight is None else offsets[term.weight[0]] + term.weight[1]
            table[row, term.bins] += term.value(x[None], 1.0)[0]
        return table

    def weights(self, x: Array) -> Array:
        """One, and then the weights of each rate. Times `table`, they give the total yields."""
        own = (rate.weights(x[:, at])[0] for rate, at in self.rates)
        return np.hstack([np.ones((len(x), 1)), *own])

    def parts(self, x: Array) -> list[Array]:
        """The yields of each term at the points ``x``, which are shaped (points, parameters)."""
        weights = [rate.weights(x[:, at])[0] for rate, at in self.rates]
        return [
            term.value(
                x, 1.0 if term.weight is None else weights[term.weight[0]][:, term.weight[1]]
            )
            for term in self.terms
        ]

    def expected(self, x: Array) -> Array:
        """The total yields, shaped (points, bins)."""
        total = np.zeros((len(x), self.size))
        for term, part in zip(self.terms, self.parts(x), strict=True):
            total[:, term.bins] += part
        return total

    def linear(self, x: Array) -> Linear:
        """The total yields with their derivatives."""
        points = len(x)
        out = Linear(
            np.zeros((points, self.size)),
            np.zeros((points, self.dense, self.size)),
            [np.zeros((points, block.at.stop - block.at.start)) for block in self.blocks],
            [],
        )
        weights = [(at, *_weight_jet(rate, x[:, at])) for rate, at in self.rates]
        for term in self.terms:
            weight = None
            if term.weight is not None:
                (at, value, slope, bend), i = weights[term.weight[0]], term.weight[1]
                weight = _Weight(
                    at, value[:, i, None], slope[:, i], None if bend is None else bend[:, i]
                )
            term.add_to(out, x, weight)
        return out


def _weight_jet(rate: Rate, values: Array) -> tuple[Array, Array, Array | None]:
    """The weights with two derivatives. The second is a difference, exact for a quadratic."""
    weights, slopes = rate.weights(values)
    if isinstance(rate, Scaled):
        return weights, slopes, None
    steps = 1e-6 * (np.abs(values) + 1e-2)
    bends = [
        (rate.weights(values + steps * unit)[1] - slopes) / steps[:, i, None, None]
        for i, unit in enumerate(np.eye(values.shape[1]))
    ]
    return weights, slopes, np.stack(bends, axis=-1)
