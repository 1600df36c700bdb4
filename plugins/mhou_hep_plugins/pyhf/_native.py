"""A pyhf model near one point, as a likelihood of this library, which finds the global minimum."""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from mhou_hep import MhouError, MhouWarning
from mhou_hep.core import Array
from mhou_hep.inference import Poisson

from ._modifier import Applier

#: The shift of the parameter of interest. pyhf's names cannot be empty, so none is taken for it.
_SHIFT = ""


@dataclass(frozen=True, eq=False)
class _Line:
    """A `Rate` whose weights are straight lines in one parameter."""

    components: list[Any]
    at_zero: Array
    slopes: Array
    names = (_SHIFT,)

    def weights(self, values: Array) -> tuple[Array, Array]:
        return self.at_zero + values * self.slopes, np.tile(
            self.slopes[:, None], (len(values), 1, 1)
        )


def free_poi(model: Any) -> int | None:
    """The place of the parameter of interest, if there is one and it has no constraint."""
    config = model.config
    free = config.poi_name and not config.param_set(config.poi_name).constrained
    return int(config.poi_index) if free else None


def best_point(model: Any, applier: Applier, data: Any, bounds: Array, base: Array) -> Array:
    """The global minimum in the bands' nuisances and the parameter of interest.

    All other parameters stay at ``base``, and the factors of a sample with a band are averaged
    over its bins, so the point is only a start for pyhf's own fit.
    """
    config = model.config
    counts, auxiliary = np.split(np.asarray(data, dtype=float), [config.nmaindata])
    centres, stepped = np.zeros(base.size), base.astype(float)
    centres[np.r_[tuple(map(config.par_slice, config.auxdata_order))]] = auxiliary
    places = {n: at for p in applier.parts for n, at in zip(p.theory.names, p.at, strict=True)}
    held = {name: base[at] for name, at in places.items() if bounds[0, at] == bounds[1, at]}
    poi, ends = free_poi(model), {}
    if poi is None or not np.ptp(bounds[:, poi]):
        held[_SHIFT] = 0.0
    else:
        stepped[poi] += 1
        ends[_SHIFT] = tuple(bounds[:, poi] - base[poi])
    try:
        with warnings.catch_warnings(action="ignore", category=MhouWarning):
            rates = _rates(model, applier, base, stepped)
            observed = {
                name: counts[bins].reshape(rates[name].components[0].shape)
                for name, bins in config.channel_slices.items()
            }
            like = Poisson(observed, signal=rates, bounds=ends)
            found = like.centred(**{n: centres[at] for n, at in places.items()}).fit(**held).values
    except MhouError:  # Such as a yield that is not positive about this point.
        return base
    point: Array = base + (stepped - base) * found[_SHIFT]
    point[list(places.values())] = [found[name] for name in places]
    return np.clip(point, bounds[0], bounds[1], out=point)


def _rates(model: Any, applier: Applier, base: Array, stepped: Array) -> dict[str, _Line]:
    """The yields of each channel on the line through two points."""
    rests = np.array([model.expected_actualdata(point) for point in (base, stepped)])
    factors = np.array([_factors(model, applier, point) for point in (base, stepped)])
    rates = {}
    for name, bins in model.config.channel_slices.items():
        parts, sizes = [part for part in applier.parts if part.bins == bins], [(1, 1), (0, 1)]
        for part in parts:
            own = np.average(factors[:, part.row, bins], axis=1, weights=abs(part.nominal) + 1e-99)
            rests[:, bins] -= np.outer(own, part.theory.yields(base[part.at]).ravel())
            sizes.append(tuple(own))
        first, second = np.array(sizes, dtype=float).T
        plain = [rests[0, bins], rests[1, bins] - rests[0, bins]]
        if parts:  # A band of several axes has its own shape.
            plain = [array.reshape(parts[0].theory.central.shape) for array in plain]
        rates[name] = _Line([*plain, *(part.theory for part in parts)], first, second - first)
    return rates


def _factors(model: Any, applier: Applier, point: Array) -> Array:
    """What multiplies each bin of each sample."""
    product = np.ones(applier.shape[1::2])
    for other in model.main_model.modifiers_appliers.values():
        if other.op_code == "multiplication" and (factors := other.apply(point)) is not None:
            product *= factors.prod(axis=0)[:, 0]
    return product
