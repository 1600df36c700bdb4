"""The errors of the parameters at a minimum."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from mhou_hep.core.arrays import Array, Mask

from .newton import Problem, spectrum


def widths(problem: Problem, x: Array, moving: Mask) -> Array:
    """Rough errors of the dense parameters at each row of ``x``, to set the scale of a search."""
    step = replace(problem, bounds=None).newton(x, moving)
    free, diagonal = slice(problem.model.free), np.einsum("pii->pi", step.information)
    # A parameter that enters as a square has no slope at zero, and only the curvature helps.
    diagonal[:, free] = np.maximum(diagonal, np.einsum("pii->pi", step.hessian))[:, free]
    diagonal += 1e-12 * np.abs(diagonal) + 1e-100
    found = np.sqrt(np.abs(np.einsum("pii->pi", np.linalg.inv(step.information))))
    return np.where(found < 1e40, found, 1.0)


def covariance(problem: Problem, x: Array, moving: Mask) -> tuple[Array, Array]:
    """The covariance of the dense parameters and the variance of all, at one point ``x``.

    It comes from differences of the analytic gradient. Fixed parameters get zero, and those that
    the likelihood does not confine get an infinite variance.
    """
    model, dense = problem.model, problem.model.dense
    rough = np.abs(problem.newton(x[None], moving[None]).hessian[0].diagonal())
    steps = np.zeros((dense + len(model.blocks), x.size))
    sizes = np.concatenate([1e-4 / np.sqrt(rough + 1e-12), np.full(len(model.blocks), 1e-6)])
    steps[np.arange(dense), np.arange(dense)] = sizes[:dense]
    # A bin feels only its own nuisance of a block, so one step serves the whole block.
    for row, block in enumerate(model.blocks, dense):
        steps[row, block.at] = sizes[row]
    changes = np.zeros_like(steps)
    for some in problem.chunks(len(steps)):
        changes[some] = problem.gradient(x + steps[some]) - problem.gradient(x - steps[some])
    changes = np.nan_to_num(changes * moving / (2 * sizes[:, None]))
    changes[:dense] *= moving[:dense, None]
    corner = (changes[:dense, :dense] + changes[:dense, :dense].T) / 2 + np.diag(~moving[:dense])
    eliminated = []
    for start in {block.bins.start for block in model.blocks}:
        layers = [(i, b.at) for i, b in enumerate(model.blocks, dense) if b.bins.start == start]
        at = np.array([np.r_[place] for _, place in layers]).T
        within = np.stack([changes[row, at] for row, _ in layers], axis=-1) * moving[at][:, None]
        inverse = np.linalg.inv(within + np.eye(len(layers)) * ~moving[at][:, None])
        border = np.moveaxis(changes[:dense, at], 0, -1)
        response = inverse @ border
        corner -= np.tensordot(border, response, axes=([0, 1], [0, 1]))
        eliminated.append((at, np.einsum("bii->bi", inverse), response))
    values, vectors = spectrum(corner)
    confined = values > 1e-11
    matrix = (vectors[:, confined] / values[confined]) @ vectors[:, confined].T
    matrix *= np.outer(moving[:dense], moving[:dense])
    variances = np.empty(x.size)
    shares = vectors**2 / (vectors**2).sum(axis=1, keepdims=True)
    variances[:dense] = np.where(shares[:, ~confined].sum(axis=1) > 1e-6, np.inf, matrix.diagonal())
    for at, own, response in eliminated:
        variances[at] = (own + np.vecdot(response @ matrix, response)) * moving[at]
    return matrix, np.where(variances < 0, np.inf, variances)
