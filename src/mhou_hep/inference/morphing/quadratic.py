"""Quadratic polynomials in several coefficients: their terms, their fit, and their positivity.

The terms are the products ``x_i x_j``, ``i <= j``, of ``x = (1, c_1, c_2, ...)``.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from mhou_hep.core.arrays import Array, Mask, blocks, divide
from mhou_hep.core.errors import MhouError

#: What rounding may leave of a zero, relative to the largest sample. Weights are often float32.
ROUNDING = 1e-6


@functools.cache
def pairs(count: int) -> tuple[Any, Any]:
    """``i`` and ``j`` of each term, for ``count`` coefficients."""
    return np.triu_indices(count + 1)


def term_names(names: Sequence[str]) -> tuple[str, ...]:
    """The terms in words.

    >>> term_names(["a", "b"])
    ('1', 'a', 'b', 'a^2', 'a*b', 'b^2')
    """
    x = ["1", *names]
    return tuple(
        x[j] if not i else f"{x[i]}^2" if i == j else f"{x[i]}*{x[j]}"
        for i, j in zip(*pairs(len(names)), strict=True)
    )


def monomials(points: Array) -> tuple[Array, Array]:
    """The terms at each point, shaped (points, terms), and their derivatives."""
    count = points.shape[1]
    i, j = pairs(count)
    x, unit = np.column_stack([np.ones(len(points)), points]), np.eye(count + 1)[:, 1:]
    return x[:, i] * x[:, j], x[:, i, None] * unit[j] + x[:, j, None] * unit[i]


def solver(points: Array, names: Sequence[str]) -> Array:
    """The matrix, shaped (terms, points), that turns samples into terms by least squares."""
    terms, reach = term_names(names), np.abs(points).max(axis=0)
    reach[reach == 0] = 1
    design = monomials(points / reach)[0]
    _, sizes, directions = np.linalg.svd(design)
    rank = int(np.sum(sizes > 1e-9 * sizes[0]))
    if rank < len(terms):
        loose = np.linalg.norm(directions[rank:], axis=0) > 1e-6
        cause = (
            f"A quadratic in {', '.join(names)} needs {len(terms)} points, and there are"
            if len(points) < len(terms)
            else "The points are degenerate, as they all lie on one line or conic:"
        )
        listing = ", ".join(f"({', '.join(f'{c:g}' for c in point)})" for point in points[:12])
        raise MhouError(
            f"{cause} {listing}{', ...' * (len(points) > 12)}. They do not determine the terms "
            f"{', '.join(itertools.compress(terms, loose))}. Three values of each coefficient "
            "alone, and one point for each pair together, are enough."
        )
    solve = np.linalg.pinv(design)
    solve[np.abs(solve) < 1e-13 * np.abs(solve).max()] = 0
    return solve / monomials(reach[None])[0].T


def breaks_bound(terms: Array, reach: Array, bounded: Mask) -> Mask:
    """The bins in which the quadratic form is not positive semi-definite.

    For one coefficient that is the Cauchy-Schwarz bound of arXiv:1702.05106, appendix B.
    ``terms`` is shaped (terms, bins), ``reach`` is the largest sampled size of each coefficient,
    and ``bounded`` marks the coefficients to look at.
    """
    i, j = pairs(len(reach))
    used = np.array([True, *bounded])
    place, size, chosen = np.cumsum(used) - 1, int(used.sum()), used[i] & used[j]
    factors = (monomials(reach[None])[0][0] * np.where(i == j, 1, 0.5))[chosen, None]
    broken = np.zeros(terms.shape[1], dtype=bool)
    for some in blocks(broken.size, 1 + 2**16 // size**2):
        entries = terms[chosen, some] * factors
        form = np.zeros((size, size, entries.shape[1]))
        form[place[i[chosen]], place[j[chosen]]] = entries
        # With room for rounding on the diagonal, elimination meets only positive pivots.
        diagonal = np.einsum("iib->ib", form)
        diagonal += ROUNDING * np.abs(diagonal).sum(axis=0) + 1e-300
        with np.errstate(all="ignore"):
            for k in range(size):
                broken[some] |= form[k, k] <= 0
                row = form[k, k + 1 :]
                form[k + 1 :, k + 1 :] -= row[:, None] * (row / form[k, k])
    return broken


def starts(terms: Array, reach: Array) -> Array:
    """Points from which a fit reaches each valley: zero, and both sides of each vertex."""
    count = len(reach)
    i, j = pairs(count)
    total = terms.sum(axis=1)
    linear, square = total[1 : count + 1], np.maximum(total[(i == j) & (i > 0)], 0)
    vertex = divide(-linear, 2 * square)
    width = np.sqrt(divide(abs(total[0]), square))
    width = np.where(width > 0, width, reach)
    offsets = [2 * vertex, vertex - width, vertex + width, -width / 8, width / 8]
    found = [np.zeros((1, count)), *map(np.diag, offsets)]
    if 1 < count < 4:
        found.append(vertex + width * np.array(list(itertools.product([-1, 1], repeat=count))) / 2)
    points = np.concatenate(found)
    return points[np.sort(np.unique(points, axis=0, return_index=True)[1])]
