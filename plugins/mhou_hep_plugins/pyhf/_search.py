"""The second minimum, in which a nuisance goes far into its tail and absorbs a tension."""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np

from mhou_hep import MhouError
from mhou_hep.core import Array, require, warn

from .._bridge.formulae import REACH
from ._modifier import TYPE

#: Two minima need a pull of 1.7 standard deviations, even with the heaviest tails.
_PULL = 1.5
#: How many of the worst bins give a direction to try, and how far to go along it.
_WORST, _LADDER = 3, np.linspace(0, REACH, 71)


def global_optimizer(name: str = "scipy", **options: Any) -> Any:
    """A pyhf optimizer that also searches the tails of the bands for a lower minimum.

    Use it as ``pyhf.set_backend("numpy", global_optimizer())``. ``name`` is "scipy" or "minuit",
    and the options are those of pyhf's optimizer. With several modes the search is no proof.
    """
    pyhf = require("pyhf", extra="pyhf")
    if name not in ("scipy", "minuit"):
        raise MhouError(f'pyhf has the optimizers "scipy" and "minuit", and no "{name}".')
    return _searching(getattr(pyhf.optimize, f"{name}_optimizer"))(**options)


def search_tails_by_default(pyhf: Any) -> None:
    """Let pyhf's current optimizer search the tails, unless it is the user's own."""
    backend, optimizer = pyhf.get_backend()
    if backend.name == "numpy" and type(optimizer).__module__.startswith("pyhf."):
        base: Any = type(optimizer)
        optimizer = copy.copy(optimizer)
        optimizer.__class__ = _searching(base)
        pyhf.set_backend(backend, optimizer)


@cache
def _searching(base: Any) -> Any:
    """The subclass of one of pyhf's optimizers that restarts in the tails."""
    pyhf = require("pyhf", extra="pyhf")

    class Global(base):  # type: ignore[misc]
        __slots__ = ()
        searches_tails = True

        def minimize(
            self,
            objective: Any,
            data: Any,
            pdf: Any,
            init_pars: Any,
            par_bounds: Any,
            fixed_vals: Any = None,
            **settings: Any,
        ) -> Any:
            local = super().minimize
            if TYPE not in getattr(getattr(pdf, "main_model", None), "modifiers_appliers", ()):
                return local(objective, data, pdf, init_pars, par_bounds, fixed_vals, **settings)

            def fit(start: Array) -> tuple[float, Array, Any]:
                found = local(objective, data, pdf, list(start), par_bounds, fixed_vals, **settings)
                pars = found[0] if isinstance(found, tuple) else found
                pars = pars[:, 0] if pars.ndim > 1 else pars  # beside their uncertainties
                return objective(pars, data, pdf).item(), pars, found

            first, bounds = np.array(init_pars, dtype=float), np.array(par_bounds, dtype=float).T
            for at, value in fixed_vals or ():
                first[at] = bounds[:, at] = value
            best, bases = fit(first), [first]
            while True:
                before = best[0]
                for base in (*bases, best[1]):
                    for valleys in _valleys(pdf, data, base, bounds):
                        for start in valleys[np.abs(valleys - best[1]).max(axis=1) > 0.05]:
                            # The first fit stands if pyhf cannot settle from another start.
                            with contextlib.suppress(pyhf.exceptions.FailedMinimization):
                                best = min(best, fit(start), key=lambda found: found[0])
                if not best[0] < before - 1e-2:
                    return best[2]
                bases = []

    return Global


def warn_of_second_minimum(model: Any, data: list[float]) -> None:
    """Warn if a local fit to these data could end in the wrong minimum."""
    backend, optimizer = require("pyhf", extra="pyhf").get_backend()
    if model.batch_size or backend.name != "numpy" or getattr(optimizer, "searches_tails", False):
        return
    base, bounds = (
        np.array(model.config.suggested_init()),
        np.array(model.config.suggested_bounds()),
    )
    bases = np.tile(base, (2, 1))
    if model.config.poi_name:
        bases[0, model.config.poi_index] = 0
    if any(len(valleys) > 1 for own in bases for valleys in _valleys(model, data, own, bounds.T)):
        warn(
            "These data give the profile a second minimum, far in the tail of a band. pyhf's and "
            "cabinetry's fits can miss it, and then overstate a significance. Call "
            'pyhf.set_backend("numpy", mhou_hep_plugins.pyhf.global_optimizer()) first.'
        )


def _valleys(model: Any, data: Any, base: Array, bounds: Array) -> Iterator[Array]:
    """The minima along each ray from ``base`` that moves a hard-pulled bin towards its count."""
    applier = model.main_model.modifiers_appliers.get(TYPE)
    expected, data = model.expected_actualdata(base), np.asarray(data, dtype=float)
    pulls = (data[: expected.size] - expected) / np.sqrt(np.maximum(expected, 1e-9))
    for theory, at, (*_, bins), *_ in applier.parts if applier else ():
        own = np.where(theory.sigma.ravel() > 0, pulls[bins], 0)
        if not theory.response.heavy or np.linalg.norm(own) < _PULL:
            continue
        worst = np.argsort(-np.abs(own))[:_WORST]
        picks = np.zeros((worst.size, own.size))
        picks[np.arange(worst.size), worst] = np.sign(own[worst])
        # Many small pulls can add up, so the last ray follows all bins at once.
        rays = np.vstack([picks, own * theory.sigma.ravel()]) @ theory.mixing
        rays = rays[rays.any(axis=1)]
        for ray in np.unique((rays / np.linalg.norm(rays, axis=1)[:, None]).round(12), axis=0):
            points = np.tile(base, (_LADDER.size, 1))
            points[:, at] += np.outer(_LADDER, ray)
            points = points.clip(*bounds)
            with np.errstate(all="ignore"):
                costs = np.array([-model.logpdf(point, data).item() for point in points])
            costs = np.pad(np.where(np.isnan(costs), np.inf, costs), 1, constant_values=np.inf)
            yield points[(costs[1:-1] < costs[:-2]) & (costs[1:-1] <= costs[2:])]
