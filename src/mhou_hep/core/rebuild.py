"""The dependence on the renormalisation scale, rebuilt from the central values alone."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from .arrays import Array, frozen
from .errors import MhouError
from .layers import Layer
from .options import check_factor, switch
from .points import as_point
from .running import beta_coefficients, evolved
from .series import Series
from .terms import need_power_series

if TYPE_CHECKING:
    from collections.abc import Sequence

SeriesT = TypeVar("SeriesT", bound=Series)
_METHOD = "Rebuilding the muR dependence"
#: Steps on each side of a scan. An extremum between two is missed by about 0.1% of the band.
_SCAN_STEPS = 16


def rebuild_mur(
    series: SeriesT, *, r: float = 2.0, scan: bool = False, loops: int = 4, flavours: int = 5
) -> SeriesT:
    """A series or prediction with the scale points (1/r, 1) and (r, 1), and no others.

    The full result does not depend on muR. With ``L = ln(mu^2 / Q^2)`` and the ``b_i`` of the
    running coupling, the coefficients of eq. 2.1 of arXiv:1409.5036 therefore obey
    ``dc_n / dL = sum_{j<n} j c_j b_(n-1-j)``. This fails where a running mass multiplies the
    series, and for anomalous dimensions. It says nothing about muF.

    Parameters
    ----------
    series
        It needs every order from LO on, the coupling and the Born power.
    r
        The largest factor on muR.
    scan
        Whether to add the points in between, which the recipes "scan" and "symmetric-scan" need.
    loops, flavours
        The running of the coupling: 1 to 5 loops, with a fixed number of flavours.

    Examples
    --------
    >>> ratio = Series.from_coefficients([1, 0.318], alpha_s=0.118, born_power=0, hadronic=False)
    >>> low, high = rebuild_mur(ratio).band("scale").interval() - ratio.values()
    >>> print(f"{high:+.4f} {low:+.4f}")
    +0.0044 -0.0036
    """
    if not isinstance(series, Series):
        raise MhouError('rebuild_mur takes one series or prediction, such as run["y34"].')
    check_factor(r)
    switch(scan, "scan")
    source: Any = series
    if hasattr(source, "full"):  # A prediction, whose flow bins must come along.
        rebuilt = rebuild_mur(source.full, r=r, scan=scan, loops=loops, flavours=flavours)
        return source.with_series(rebuilt)  # type: ignore[no-any-return]
    steps = _SCAN_STEPS if scan else 1
    factors = [r ** (step / steps) for step in range(-steps, steps + 1) if step]
    values = _at_mur(series, factors, loops=loops, flavours=flavours)
    variations = {
        Layer("value", order, as_point((factor, 1))): frozen(value)
        for factor, by_order in zip(factors, values, strict=True)
        for order, value in zip(series.orders, by_order, strict=True)
    }
    note = (
        f"The muR dependence was rebuilt from the central values ({loops} loops, {flavours} "
        "flavours), which assumes that no running mass multiplies the series."
    )
    if series.hadronic:
        note += " muF is not varied, so this is only a part of the scale uncertainty."
    notes = tuple(dict.fromkeys([*series.notes, note]))
    return source.evolve(variations=variations, envelope_summed=False, notes=notes)  # type: ignore[no-any-return]


def _at_mur(series: Series, factors: Sequence[float], *, loops: int, flavours: int) -> Array:
    """The cumulative values at each factor on muR, shaped (factors, orders, bins...)."""
    need_power_series(series, _METHOD)
    if series.derived:
        raise MhouError(
            f"{_METHOD} needs a truncated power series, which a {series.derived} is not. "
            "Rebuild it first, and divide afterwards."
        )
    alpha_s = series.coupling.need_alpha_s(_METHOD)
    first, orders = series.coupling.need_born_power(_METHOD), len(series.orders)
    beta = beta_coefficients(loops=loops, flavours=flavours)
    slope = np.zeros((orders, orders))
    for i, b in enumerate(beta[: orders - 1]):
        slope += np.diag(b * (first + np.arange(orders - i - 1)), -i - 1)

    # The solution is exp(slope L) c, and the exponential's series ends, as slope is nilpotent.
    powers = np.array([np.linalg.matrix_power(slope, i) / math.factorial(i) for i in range(orders)])
    logs = 2 * np.log(factors)
    mixings = np.tensordot(logs[:, None] ** np.arange(orders), powers, 1)
    terms = np.diff(series.cumulative, axis=0, prepend=0)
    coefficients = np.array([term / alpha_s**n for n, term in enumerate(terms, first)])
    values = np.empty((len(factors), *terms.shape))
    try:
        couplings = evolved(alpha_s, factors, loops=loops, flavours=flavours)
        for index, (mixing, coupling) in enumerate(zip(mixings, couplings, strict=True)):
            moved = (mixing @ coefficients.reshape(orders, -1)).reshape(terms.shape)
            total, power = 0.0, coupling**first
            for order, coefficient in enumerate(moved):
                values[index, order] = total = total + coefficient * power
                power = power * coupling
    except MhouError:
        raise MhouError(
            f"alpha_s = {np.max(alpha_s):.3g} grows beyond 1 at {min(factors):.3g} times the "
            "scale. Choose a smaller r."
        ) from None
    return values
