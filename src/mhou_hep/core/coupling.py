"""The coupling and the Born power of a series, and where they came from."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .arrays import Array, finite, frozen
from .errors import MhouError, warn
from .measurement import Response, measure
from .running import ALPHA_S_MZ, running_coupling

GIVEN = "given"
MEASURED = "measured from the muR dependence of LO"
_NO_VARIATION = "there is no LO with muR alone varied up and down"
_RUN = f"run from alpha_s(mZ) = {ALPHA_S_MZ}"
#: Couplings further apart than this, relatively, contradict each other.
COUPLING_TOLERANCE = 0.02


@dataclass(frozen=True, eq=False)
class Coupling:
    """``alpha_s`` (a number or one per bin) and the power of it at leading order.

    Beside each value stands its origin or, if it is None, the reason why it is not known.
    """

    alpha_s: float | Array | None = None
    born_power: int | None = None
    alpha_s_origin: str = _NO_VARIATION
    born_power_origin: str = _NO_VARIATION

    @classmethod
    def measured(
        cls,
        leading: Response | None,
        shape: tuple[int, ...],
        *,
        reference: Response | None = None,
        higher: Callable[[], Response | None],
    ) -> Coupling:
        """What the leading order tells.

        ``reference`` holds more bins of the same run, and stands in for a histogram that is too
        poor to fix the power by itself. ``higher`` gives the next order: if that does not depend
        on muR either, the variation is dead and tells nothing.
        """
        if (source := reference or leading) is None:
            return cls()
        try:
            found = measure(source)
            if found.born_power == 0 and (nlo := higher()) and nlo.central.any() and nlo.flat:
                raise MhouError(
                    "no order depends on muR, so the variation seems to be switched off"
                )
        except MhouError as error:
            return cls(None, None, str(error), str(error))
        alpha_s = (
            found.alpha_s if leading is None else found.couplings(leading if reference else None)
        )
        if alpha_s is None:
            return cls(None, 0, "LO does not depend on muR", MEASURED)
        if isinstance(alpha_s, np.ndarray):
            alpha_s = frozen(alpha_s.reshape(shape))
        return cls(alpha_s, found.born_power, MEASURED, MEASURED)

    def or_stated(self, *, scale: float | None = None, alpha_s: float | None = None) -> Coupling:
        """Fall back on a coupling, or a fixed scale in GeV, that a file states."""
        if self.alpha_s is not None:
            return self
        if alpha_s is not None:
            return replace(self, alpha_s=_alpha_s(alpha_s, ()), alpha_s_origin="stated in the file")
        if scale is not None:
            origin = f"{_RUN} to the file's scale of {scale:g} GeV"
            return replace(self, alpha_s=_run_to(scale), alpha_s_origin=origin)
        return self

    def overridden(
        self,
        shape: tuple[int, ...],
        *,
        alpha_s: ArrayLike | None = None,
        scale: ArrayLike | None = None,
        born_power: int | None = None,
        name: str = "",
    ) -> Coupling:
        """Apply the user's values, with a warning where they contradict the input."""
        changes: dict[str, Any] = {}
        where = f"{name}: " if name else ""
        if alpha_s is not None and scale is not None:
            raise MhouError("Pass alpha_s or scale, not both: each of them sets the coupling.")
        origin = GIVEN
        if scale is not None:
            alpha_s, origin = running_coupling(scale), f"{GIVEN} as a scale, {_RUN}"
        if alpha_s is not None:
            value = _alpha_s(alpha_s, shape)
            changes.update(alpha_s=value, alpha_s_origin=origin)
            if self._contradicts(value):
                warn(
                    f"{where}using alpha_s = {format_coupling(value)} as given, but the input has "
                    f"{format_coupling(self.alpha_s)} ({self.alpha_s_origin})."
                )
        if born_power is not None:
            whole = isinstance(born_power, Real) and born_power in range(21)
            if isinstance(born_power, bool) or not whole:
                raise MhouError(
                    f"born_power is {born_power!r}. It is the power of alpha_s at LO, a whole "
                    "number: 0 for Drell-Yan, 2 for gluon fusion."
                )
            changes.update(born_power=int(born_power), born_power_origin=GIVEN)
            if self.born_power_origin == MEASURED and self.born_power != born_power:
                warn(
                    f"{where}using Born power {born_power} as given, but the input has "
                    f"{self.born_power} ({MEASURED})."
                )
        return Coupling(**{**vars(self), **changes}) if changes else self

    def _contradicts(self, alpha_s: float | Array) -> bool:
        if self.alpha_s is None or self.alpha_s_origin.startswith(GIVEN):
            return False
        return bool(np.median(np.abs(alpha_s / self.alpha_s - 1)) > COUPLING_TOLERANCE)

    def need_alpha_s(self, method: str) -> float | Array:
        """``alpha_s``, or an error that says what to pass."""
        if self.alpha_s is None:
            also = " and born_power= (--born-power)" if self.born_power is None else ""
            raise MhouError(
                f"{method} needs the coupling, which is not known: {self.alpha_s_origin}. "
                f"Pass alpha_s= (--alpha-s), or scale= in GeV (--scale){also}."
            )
        return self.alpha_s

    def need_born_power(self, method: str) -> int:
        """``born_power``, or an error that says what to pass."""
        if self.born_power is None:
            raise MhouError(
                f"{method} needs the power of alpha_s at LO, which is not known: "
                f"{self.born_power_origin}. Pass born_power= (--born-power)."
            )
        return self.born_power

    def describe(self) -> list[str]:
        """Both values with their origins, for people."""
        power = "unknown" if self.born_power is None else self.born_power
        first = f"alpha_s = {format_coupling(self.alpha_s)}"
        if self.alpha_s_origin == self.born_power_origin:
            return [f"{first}, Born power {power} ({self.alpha_s_origin})"]
        return [
            f"{first} ({self.alpha_s_origin})",
            f"Born power {power} ({self.born_power_origin})",
        ]


@lru_cache(maxsize=64)
def _run_to(scale: float) -> float:
    """The coupling at a file's scale, which all histograms of a run ask for."""
    return float(running_coupling(scale))


def format_coupling(alpha_s: float | Array | None) -> str:
    """A coupling, or the range of the couplings of all bins."""
    if alpha_s is None or not np.size(alpha_s):
        return "unknown"
    low, high = f"{np.min(alpha_s):.4f}", f"{np.max(alpha_s):.4f}"
    return low if low == high else f"{low} to {high}"


def _alpha_s(given: ArrayLike, shape: tuple[int, ...]) -> float | Array:
    value = finite(given, "alpha_s")
    if value.ndim == 0 and 0 < float(value) < 1:
        return float(value)
    if not np.all((value > 0) & (value < 1)):
        raise MhouError(
            f"alpha_s is {format_coupling(value)}, but must lie between 0 and 1. "
            "To give a scale in GeV, pass scale=."
        )
    try:
        return np.broadcast_to(value, shape)
    except ValueError:
        raise MhouError(
            f"alpha_s has shape {value.shape}. Give one number, or one for each of {shape} bins."
        ) from None
