"""Mellin moments of coefficient functions, and the moment that dominates a cross section.

The convention is ``sigma(tau) ~ int_tau^1 dz/z L(tau/z) C(z)`` and
``C(N) = int_0^1 dz z^(N-1) C(z)``, in which the moments of table 8 of arXiv:1409.5036 are given.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from .arrays import Array, finite
from .errors import MhouError
from .options import check_number

Function: TypeAlias = Callable[[float], float]

# The tanh-sinh rule on (0, 1), which is blind to logarithms at both ends. It runs from 1e-80
# to the last point that a float can tell from 1.
_STEP = 1 / 64
_T = np.arange(-4.76, 3.13, _STEP)
_LOG_Z = -np.log1p(np.exp(-math.pi * np.sinh(_T)))
_Z, _REST = np.exp(_LOG_Z), -np.expm1(_LOG_Z)
_DZ = _STEP * math.pi * np.cosh(_T) * _Z * _REST
_LARGEST_MOMENT = 1000.0


def _sampled(function: Function, what: str) -> Array:
    """``function`` at the points of the rule, one at a time, so that it need not take arrays."""
    values = np.empty(_Z.size)
    for index, z in enumerate(_Z.tolist()):
        try:
            values[index] = function(z)
        except (ArithmeticError, TypeError, ValueError) as error:
            raise MhouError(f"{what} fails at {z:.17g} ({error}). It must cover (0, 1).") from error
        if not math.isfinite(values[index]):
            raise MhouError(f"{what} is {values[index]} at {z:.17g}. It must be finite on (0, 1).")
    return values


def _integral(integrand: Array) -> Array:
    """The integral along the last axis, or NaN where the ends have not died away."""
    parts = integrand * _DZ
    ends = np.abs(parts[..., [0, -1]]).max(axis=-1)
    return np.where(ends <= 1e-7 * np.abs(parts).sum(axis=-1), parts.sum(axis=-1), np.nan)


@dataclass(frozen=True, kw_only=True)
class CoefficientFunction:
    """One order of a partonic cross section: ``regular(z) + [plus(z)]_+ + delta * delta(1 - z)``.

    Parameters
    ----------
    regular
        A function of one float in (0, 1), integrable at 1.
    plus
        The coefficients of ``[ln^k(1 - z) / (1 - z)]_+`` for k = 0, 1, ..., or the whole
        function that stands inside the plus-distribution.
    delta
        The coefficient of ``delta(1 - z)``.

    Examples
    --------
    The quark splitting function conserves the number of quarks:

    >>> splitting = CoefficientFunction(regular=lambda z: -1 - z, plus=[2], delta=3 / 2)
    >>> print(abs(splitting.moment([1, 2]).round(9)))
    [0.         1.33333333]
    """

    regular: Function | None = None
    plus: Sequence[float] | Function = ()
    delta: float = 0.0

    def __post_init__(self) -> None:
        finite(self.delta, "delta", ())
        if not (self.regular is None or callable(self.regular)):
            raise MhouError(f"regular is {self.regular!r}, but must be a function of z.")
        if not callable(self.plus) and finite(self.plus, "plus").ndim != 1:
            raise MhouError("plus must be a function of z, or a list of coefficients: [c0, c1].")

    @cached_property
    def _samples(self) -> tuple[Array, Array]:
        regular = 0 * _Z if self.regular is None else _sampled(self.regular, "regular")
        if callable(self.plus):
            return regular, _sampled(self.plus, "plus")
        return regular, np.polynomial.polynomial.polyval(np.log(_REST), [*self.plus, 0]) / _REST

    def _moment(self, n: Array) -> Array:
        (regular, plus), exponent = self._samples, (n[..., None] - 1) * _LOG_Z
        return _integral(np.exp(exponent) * regular + np.expm1(exponent) * plus) + self.delta

    def moment(self, n: ArrayLike) -> Array:
        """The Mellin transform (eq. 2.24 of arXiv:1409.5036) at one or more real ``n``."""
        n = finite(n, "The moment")
        if not np.all((n > 0) & (n <= _LARGEST_MOMENT)):
            raise MhouError(f"The moment is {n}, but must be above 0 and at most 1000.")
        value = self._moment(n)
        if np.isnan(value).any():
            raise MhouError(
                f"The Mellin integral does not converge at N = {n[np.isnan(value)].max():g}. "
                "Take a higher moment, or move a term in 1 / (1 - z) from regular= to plus=."
            )
        return np.asarray(value)[()]


def as_functions(functions: Any) -> list[CoefficientFunction]:
    """Check a user's list of coefficient functions."""
    found: list[Any] = list(functions) if np.iterable(functions) else [None]
    if not all(isinstance(function, CoefficientFunction) for function in found):
        raise MhouError(
            "Give a list with one CoefficientFunction for each order, LO first: "
            "[CoefficientFunction(delta=1), ...]."
        )
    return found


def dominant_moment(
    luminosity: Function,
    tau: float,
    *,
    functions: Sequence[CoefficientFunction] = (),
    alpha_s: float | None = None,
) -> float:
    """The saddle point of the inverse Mellin transform: the minimum of ``tau^-N L(N) C(N)``.

    Parameters
    ----------
    luminosity
        The parton luminosity ``L(x) = int_x^1 dy/y f(y) f(x/y)``, a function of one float.
    tau
        The squared mass of the final state over the squared energy of the collider.
    functions, alpha_s
        The coefficient functions at LO, NLO, ..., and the coupling that sums them to ``C``.
        Without them ``C`` is constant, as it is at the leading order of most processes.

    Examples
    --------
    >>> round(dominant_moment(lambda x: x**-1.8 * (1 - x) ** 11, (125 / 8000) ** 2), 2)
    1.98
    """
    from scipy.optimize import minimize_scalar

    if not 0 < finite(tau, "tau", ()) < 1:
        raise MhouError(f"tau is {tau}, but is M^2 / s and must lie between 0 and 1.")
    functions = as_functions(functions)
    if alpha_s is not None:
        check_number("alpha_s", alpha_s, 1e-3, 1)
    elif len(functions) > 1:
        raise MhouError("The saddle point of several orders needs their coupling. Pass alpha_s=.")
    flux = _sampled(luminosity, "The luminosity")

    def exponent(n: Any) -> Any:
        n = np.asarray(n)
        value = _integral(np.exp((n[..., None] - 1) * _LOG_Z) * flux)
        if functions:
            value = value * sum(f._moment(n) * (alpha_s or 1) ** i for i, f in enumerate(functions))
        return np.log(np.where(value > 0, value, np.nan)) - n * math.log(tau)

    grid = np.geomspace(0.05, _LARGEST_MOMENT, 2000)
    height = exponent(grid)
    dips = np.flatnonzero((height[1:-1] <= height[:-2]) & (height[1:-1] < height[2:]))
    if not dips.size:
        raise MhouError(
            f"No moment dominates at tau = {tau:g}: there is no saddle point where the Mellin "
            "integrals converge. Check that the luminosity is positive, or choose the moment."
        )
    return float(minimize_scalar(exponent, bounds=(grid[dips[-1]], grid[dips[-1] + 2])).x)
