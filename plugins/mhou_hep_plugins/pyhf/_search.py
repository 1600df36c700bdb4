"""The second minimum, in which a nuisance goes far into its tail and absorbs a tension."""

from __future__ import annotations

import contextlib
import functools
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from mhou_hep import MhouError
from mhou_hep.core import Array, require, warn

from ._modifier import applier_of
from ._native import best_point, free_poi

#: The points at which to look for a ridge between a start and the best fit so far.
_BETWEEN = np.array([0, 0.1, 0.25, 0.45, 0.7, 1])[:, None]


def global_optimizer(name: str = "scipy", **options: Any) -> Any:
    """A pyhf optimizer that also searches the tails of the bands for a lower minimum.

    It is for models made with ``search_tails=False``, which leave pyhf's own classes untouched:
    ``pyhf.set_backend("numpy", global_optimizer())``. ``name`` is "scipy" or "minuit", and the
    options are those of pyhf's optimizer.
    """
    pyhf = require("pyhf", extra="pyhf")
    if str(name) not in ("scipy", "minuit"):
        raise MhouError(f'pyhf has the optimizers "scipy" and "minuit", and no "{name}".')
    base = getattr(pyhf.optimize, f"{name}_optimizer")
    minimize = _searching(inspect.unwrap(base.minimize), always=True)
    members = {"__slots__": (), "minimize": minimize, "always": True}
    return type("Global", (base,), members)(**options)


def search_tails_of(model: Any) -> None:
    """Let every fit of this model search the tails.

    pyhf gives a model no say in how it is fitted, and cabinetry makes its own optimizers. So the
    method that they all inherit gets a wrapper, which passes any other model straight on.
    """
    if applier := applier_of(model):
        applier.search_tails = True
        _wrap(_mixin())


def _mixin() -> Any:
    return require("pyhf.optimize.mixins", extra="pyhf").OptimizerMixin


@functools.cache
def _wrap(mixin: Any) -> None:
    mixin.minimize = _searching(mixin.minimize, always=False)


def _searching(local: Callable[..., Any], *, always: bool) -> Callable[..., Any]:
    @functools.wraps(local)
    def minimize(
        self: Any,
        objective: Any,
        data: Any,
        pdf: Any,
        init_pars: Any,
        par_bounds: Any,
        fixed_vals: Any = None,
        *more: Any,
        **settings: Any,
    ) -> Any:
        def fit(start: Any) -> Any:
            return local(
                self, objective, data, pdf, start, par_bounds, fixed_vals, *more, **settings
            )

        applier = applier_of(pdf)
        if applier is None or not (always or applier.search_tails):
            return fit(init_pars)
        first, bounds = np.array(init_pars, dtype=float), np.array(par_bounds, dtype=float).T
        for at, value in fixed_vals or ():
            first[at] = bounds[:, at] = value
        others = bounds[0] < bounds[1]
        others[np.concatenate([part.at for part in applier.parts])] = False
        near = functools.partial(best_point, pdf, applier, data, bounds)
        if set(np.flatnonzero(others)) <= {free_poi(pdf)}:
            with contextlib.suppress(_failure()):
                return fit(list(near(first)))
        return _lowest(fit, lambda pars: objective(pars, data, pdf).item(), near, first)

    return minimize


def _failure() -> Any:
    return require("pyhf", extra="pyhf").exceptions.FailedMinimization


def _lowest(
    fit: Callable[[Any], Any],
    cost: Callable[[Array], float],
    near: Callable[[Array], Array],
    first: Array,
) -> Any:
    """pyhf's result for the lowest minimum, where the other parameters have a say in it.

    They may take up a tension that the tails would bear better, so the tails are tried with those
    parameters where they start, and wherever a fit leaves them.
    """

    def settled(start: Array) -> tuple[float, Array, Any]:
        found = fit(list(start))
        pars = found[0] if isinstance(found, tuple) else found
        pars = pars[:, 0] if pars.ndim > 1 else pars  # beside their uncertainties
        return cost(pars), pars, found

    best, bases = settled(first), [first]
    while True:
        before = best[0]
        for start in map(near, (*bases, best[1])):
            if _ridge(cost, start, best[1]):
                # The first fit stands if pyhf cannot settle from another start.
                with contextlib.suppress(_failure()):
                    best = min(best, settled(start), key=lambda found: found[0])
        if not best[0] < before - 1e-2:
            return best[2]
        bases = []


def _ridge(cost: Callable[[Array], float], start: Array, end: Array) -> bool:
    """Whether two points are apart, and the straight way is not downhill all along."""
    if np.abs(start - end).max() < 0.05:
        return False
    with np.errstate(all="ignore"):
        return not np.all(np.diff([cost(x) for x in start + _BETWEEN * (end - start)]) < 0)


def warn_of_second_minimum(model: Any, data: list[float]) -> None:
    """Warn if a local fit to these data, without signal or with the nominal one, could go wrong."""
    backend, optimizer = require("pyhf", extra="pyhf").get_backend()
    applier, config = applier_of(model), model.config
    if applier is None or model.batch_size or backend.name != "numpy":
        return
    if isinstance(optimizer, _mixin()) and (applier.search_tails or hasattr(optimizer, "always")):
        return
    poi, nominal = np.arange(config.npars) == config.poi_index, np.array(config.suggested_init())
    for base in (np.where(poi, 0.0, nominal), nominal):
        bounds = np.where(poi, base, np.transpose(config.suggested_bounds()))
        end = best_point(model, applier, data, bounds, base)
        if _ridge(lambda pars: -model.logpdf(pars, data).item(), base, end):
            warn(
                "These data give the profile a second minimum, far in the tail of a band. A local "
                "fit can miss it, and then overstate a significance. Leave search_tails on, and "
                "use one of pyhf's optimizers."
            )
            return
