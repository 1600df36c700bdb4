"""Sums over the bins of a series."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from .arrays import Array, divide, frozen
from .errors import MhouError
from .layers import ERROR_KINDS
from .series import Series


def summed(series: Series, add: Callable[[Array], Array], *, merges: bool = True) -> Series:
    """Apply a sum over bins to values and variances, and average the coupling with it."""
    if merges and series.derived == "ratio":
        raise MhouError(
            "Bins of a ratio cannot be added up. Rebin, project or sum the numerator and the "
            "denominator first, and then divide."
        )

    def mean(per_bin: Any) -> Any:
        if not isinstance(per_bin, np.ndarray):
            return per_bin
        weight = np.abs(series.cumulative[-1])
        plain = divide(add(per_bin), add(np.ones(series.shape)), per_bin.flat[0])
        total = add(weight)
        return frozen(np.where(total > 0, divide(add(per_bin * weight), total), plain))

    def quadrature(errors: Array) -> Array:
        return frozen(np.sqrt(add(errors**2)))

    alpha_s, shift = mean(series.alpha_s), mean(series.power_shift)
    if isinstance(alpha_s, np.ndarray) and alpha_s.ndim == 0:
        alpha_s = float(alpha_s)
    stored = any(layer.kind == "low" for layer in series.variations)
    return series.evolve(
        cumulative=frozen(add(series.cumulative)),
        errors=None if series.errors is None else quadrature(series.errors),
        variations={
            layer: quadrature(array) if layer.kind in ERROR_KINDS else frozen(add(array))
            for layer, array in series.variations.items()
        },
        coupling=replace(series.coupling, alpha_s=alpha_s),
        power_shift=None if shift is None else frozen(np.rint(shift)),
        envelope_summed=series.envelope_summed or (merges and stored),
    )
