"""Units of the contents. A prediction without one (None) is taken as a yield."""

from __future__ import annotations

from mhou_hep.core.errors import MhouError

EVENTS = "events"
#: A cross section whose source does not state the unit.
UNKNOWN_UNIT = "a.u."
_IN_FB = {"ab": 1e-3, "fb": 1.0, "pb": 1e3, "nb": 1e6, "ub": 1e9, "mb": 1e12}


def as_unit(unit: str | None) -> str | None:
    """The standard spelling of a unit."""
    if unit is None:
        return None
    name = str(unit).strip().lower()
    if name not in (*_IN_FB, EVENTS, UNKNOWN_UNIT):
        raise MhouError(f'"{unit}" is not a unit. Use one of: {", ".join(_IN_FB)}, {EVENTS}.')
    return name


def is_cross_section(unit: str | None) -> bool:
    """Whether contents in this unit need a luminosity to become a yield."""
    return unit not in (None, EVENTS)


def conversion(unit: str | None, target: str | None) -> float:
    """The factor that turns contents in ``unit`` into ``target``."""
    if unit == target:
        return 1.0
    if unit in _IN_FB and target in _IN_FB:
        return _IN_FB[unit] / _IN_FB[target]
    if unit in (None, UNKNOWN_UNIT):
        raise MhouError(
            f"Contents without a stated unit cannot be turned into {target or 'plain numbers'}. "
            'State it when opening or building the prediction: unit="pb" (--unit).'
        )
    raise MhouError(f"Contents in {unit} cannot be turned into {target or 'plain numbers'}.")
