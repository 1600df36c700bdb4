"""The estimators, one module each, and their look-up by name."""

from __future__ import annotations

import contextlib
import dataclasses
import importlib
from typing import Any, cast

from mhou_hep.core.errors import MhouError

from .base import Estimator

__all__ = ["Estimator", "as_estimator", "estimator_names", "general_methods"]

# Name -> module and class. A module is imported when it is first used.
_BUILT_IN = {
    "chbar": ("chbar", "CHBar"),
    "ch": ("chbar", "CH"),
    "scale": ("scale", "ScaleVariation"),
    "geometric": ("geometric", "Geometric"),
    "abc": ("abc", "ABC"),
    "scale-model": ("scale_model", "ScaleModel"),
    "scale-average": ("scale_mixture", "ScaleAverage"),
    "scale-marginal": ("scale_mixture", "ScaleMarginal"),
    "student-t": ("student_t", "StudentT"),
    "gp": ("gp", "GaussianProcess"),
    "tnp": ("tnp", "TNP"),
    "calibrated": ("calibrated", "Calibrated"),
    "point-prescription": ("prescription", "PointPrescription"),
    "stewart-tackmann": ("jet_bins", "StewartTackmann"),
    "templates": ("templates", "Templates"),
    "rebuilt-mur": ("rebuilt", "RebuiltMuR"),
    "mellin": ("mellin", "Mellin"),
}


def _from_plugins() -> dict[str, type[Estimator]]:
    from mhou_hep import registry

    return registry.provided("mhou_estimators")


def estimator_names() -> list[str]:
    """The names that `Series.band` takes, those of plugins included."""
    return list(dict.fromkeys([*_BUILT_IN, *_from_plugins()]))


def _find(name: str) -> type[Estimator]:
    if name.lower() in _BUILT_IN:
        module, attribute = _BUILT_IN[name.lower()]
        found: type[Estimator] = getattr(importlib.import_module(f"{__name__}.{module}"), attribute)
        return found
    if name not in _from_plugins():
        raise MhouError(f'There is no method "{name}". Use one of: {", ".join(estimator_names())}.')
    return _from_plugins()[name]


def as_estimator(method: str | Estimator, **options: Any) -> Estimator:
    """The estimator with this name, or the given one, with ``options`` applied."""
    if not isinstance(method, str | Estimator):
        raise MhouError(
            f'{method!r} is not a method. Give a name ("chbar") or an object (CHBar()).'
        )
    kind: Any = _find(method) if isinstance(method, str) else method
    if isinstance(method, Estimator) and not options:
        return method
    known = [field.name for field in dataclasses.fields(kind)]
    if unknown := options.keys() - known:
        raise MhouError(
            f'The method "{kind.name}" has no option {", ".join(sorted(unknown))}. '
            f"Its options are: {', '.join(known) or 'none'}."
        )
    made = kind(**options) if isinstance(method, str) else dataclasses.replace(kind, **options)
    return cast(Estimator, made)


def general_methods() -> list[Estimator]:
    """Every method that needs no input beyond a series, with its defaults."""
    found = []
    for kind in map(_find, estimator_names()):
        with contextlib.suppress(MhouError):
            found += [kind()] if kind.general else []
    return found
