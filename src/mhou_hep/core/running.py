"""The running strong coupling, in the MS-bar scheme with a fixed number of flavours."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import ArrayLike

from .arrays import Array, divide, finite
from .errors import MhouError
from .options import check_number

M_Z = 91.1876
ALPHA_S_MZ = 0.118
_Z3, _Z4, _Z5 = 1.2020569031595942, math.pi**4 / 90, 1.03692775514337
# Row i: the coefficient of (alpha_s / 4 pi)^(i+2), as a polynomial in the number of flavours.
# Baikov, Chetyrkin and Kuehn, arXiv:1606.08659.
_BETA = (
    (11, -2 / 3),
    (102, -38 / 3),
    (2857 / 2, -5033 / 18, 325 / 54),
    (
        149753 / 6 + 3564 * _Z3,
        -1078361 / 162 - 6508 / 27 * _Z3,
        50065 / 162 + 6472 / 81 * _Z3,
        1093 / 729,
    ),
    (
        8157455 / 16 + 621885 / 2 * _Z3 - 88209 / 2 * _Z4 - 288090 * _Z5,
        -336460813 / 1944 - 4811164 / 81 * _Z3 + 33935 / 6 * _Z4 + 1358995 / 27 * _Z5,
        25960913 / 1944 + 698531 / 81 * _Z3 - 10526 / 9 * _Z4 - 381760 / 81 * _Z5,
        -630559 / 5832 - 48722 / 243 * _Z3 + 1618 / 27 * _Z4 + 460 / 9 * _Z5,
        1205 / 2916 - 152 / 81 * _Z3,
    ),
)
_TABLE = 1024
_STEP = 0.2  # in ln(mu^2); the error of the integration is then below 1e-7 above 2 GeV


def beta_coefficients(*, loops: int = 4, flavours: int = 5) -> list[float]:
    """The ``b_i`` of ``d alpha_s / d ln(mu^2) = -sum_i b_i alpha_s^(i+2)``."""
    check_number("loops", loops, 1, 5, whole=True)
    check_number("flavours", flavours, 0, 6, whole=True)
    return [
        sum(c * flavours**k for k, c in enumerate(row)) / (4 * math.pi) ** (i + 1)
        for i, row in enumerate(_BETA[: int(loops)])
    ]


def evolve(alpha_s: ArrayLike, factor: ArrayLike, *, loops: int = 4, flavours: int = 5) -> Array:
    """The coupling at ``factor`` times the scale where it is ``alpha_s``."""
    beta = beta_coefficients(loops=loops, flavours=flavours)[::-1]
    distance = 2 * np.log(np.asarray(factor, dtype=float))
    steps = max(1, math.ceil(np.max(np.abs(distance), initial=0) / _STEP))
    h = distance / steps

    def slope(inverse: Array) -> Array:
        if (inverse < 1).any():
            raise MhouError("alpha_s grows beyond 1 at that scale. Give a higher one, in GeV.")
        total: Array = np.asarray(beta[0])
        for b in beta[1:]:
            total = total / inverse + b
        return total

    # Runge-Kutta in 1/alpha_s, which is nearly linear in the logarithm of the scale.
    x = 1 / np.asarray(alpha_s, dtype=float)
    for _ in range(steps):
        k1 = slope(x)
        k2 = slope(x + h / 2 * k1)
        k3 = slope(x + h / 2 * k2)
        x = x + h / 6 * (k1 + 2 * k2 + 2 * k3 + slope(x + h * k3))
    return np.asarray(1 / x)


def evolved(
    alpha_s: float | Array, factors: Sequence[float], *, loops: int = 4, flavours: int = 5
) -> Iterator[Array]:
    """`evolve` for each factor in turn. Many couplings are interpolated from a table of few."""
    given = np.asarray(alpha_s)
    if given.size <= _TABLE:
        column = np.reshape(factors, (-1, *[1] * given.ndim))
        yield from evolve(given, column, loops=loops, flavours=flavours)
        return
    grid = np.linspace(1 / given.max(), 1 / given.min(), _TABLE)
    row, part = np.divmod(divide(1 / given - grid[0], grid[-1] - grid[0]) * (_TABLE - 1), 1)
    rows = row.astype(np.intp)
    for coupling in evolved(1 / grid, factors, loops=loops, flavours=flavours):
        inverse = 1 / coupling
        yield 1 / (inverse[rows] + part * np.diff(inverse, append=inverse[-1])[rows])


def running_coupling(
    scale: ArrayLike, *, alpha_s_mz: float = ALPHA_S_MZ, loops: int = 4, flavours: int = 5
) -> Array:
    """The strong coupling at ``scale`` in GeV, without flavour thresholds.

    >>> float(running_coupling(125).round(4))
    0.1126
    """
    scale = finite(scale, "scale")
    if np.any(scale <= 0):
        raise MhouError(f"scale must be positive, in GeV, but reaches {scale.min():g}.")
    check_number("alpha_s_mz", alpha_s_mz, 1e-3, 1)
    if scale.size <= 8192:
        return evolve(alpha_s_mz, scale / M_Z, loops=loops, flavours=flavours)
    grid = np.geomspace(scale.min(), scale.max(), 8192)
    inverse = 1 / evolve(alpha_s_mz, grid / M_Z, loops=loops, flavours=flavours)
    return np.asarray(1 / np.interp(np.log(scale), np.log(grid), inverse))
