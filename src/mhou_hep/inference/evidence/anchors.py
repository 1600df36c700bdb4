"""A costly, slowly varying correction to known costs, from its values at a few of the points."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from mhou_hep.core.arrays import Array, divide
from mhou_hep.core.distribution.posterior import Index

#: The anchors that are added at a time for each dimension, and the miss in ln L that is accepted.
_BATCH, _TOLERANCE = 4, 0.03


def corrected(
    places: Array, cost: Array, lowest: float, exact: Callable[[Index], tuple[Array, Array]]
) -> tuple[Array, Array]:
    """What ``exact`` gives for rows of ``places``, a corrected cost with its error, for all.

    Anchors go where points matter and are far from the others, until a batch of them was foreseen
    well enough. What it missed joins the errors. ``lowest`` is that of other corrected costs.
    """
    places = divide(places - places.mean(axis=0), np.ptp(places, axis=0))
    found, errors = cost.copy(), np.zeros(len(cost))
    done, gaps = np.zeros(len(cost), dtype=bool), np.full(len(cost), np.inf)
    while not done.all():
        first, batch = not done.any(), []
        floor = found.min() if first else min(found.min(), lowest)
        weights = np.exp(np.maximum(floor - found, -99) / 2)
        for _ in range(min(_BATCH * places.shape[1], int(np.sum(~done)))):
            batch.append(i := np.argmax(np.where(done, -1, np.sqrt(weights) * np.minimum(gaps, 9))))
            done[i], gaps = True, np.minimum(gaps, np.linalg.norm(places - places[i], axis=1))
        new = np.array(batch)
        foreseen = found[new]
        found[new], errors[new] = exact(new)
        if not np.isfinite(found[new]).all():
            found[~done], errors[~done] = exact(np.flatnonzero(~done))
            break
        found[~done] = cost[~done] + _spline(places[done], (found - cost)[done], places[~done])
        misses = np.abs(found[new] - foreseen)
        if not first and np.all(weights[new] * (misses - 2 * errors[new]) < _TOLERANCE):
            typical = np.average(errors[done], weights=weights[done])
            errors[~done] = np.hypot(typical, np.average(misses, weights=weights[new]))
            break
    return found, errors


def _spline(anchors: Array, values: Array, places: Array) -> Array:
    """Cubic radial functions and a plane, kept near the range of ``values``."""

    def basis(points: Array) -> Array:
        radial = np.linalg.norm(points[:, None] - anchors, axis=2) ** 3
        return np.column_stack([radial, np.ones(len(points)), points])

    top = basis(anchors)
    plane = top[:, len(anchors) :].T
    matrix = np.vstack([top, np.pad(plane, ((0, 0), (0, len(plane))))])
    factors = np.linalg.lstsq(matrix, np.pad(values, (0, len(plane))))[0]
    return np.clip(basis(places) @ factors, values.min() - 1, values.max() + 1)
