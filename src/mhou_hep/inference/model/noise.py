"""How data scatter about the expected values. Costs are -ln L, less that of a perfect fit."""

from __future__ import annotations

from abc import ABC, abstractmethod

import numpy as np

from mhou_hep.core.arrays import Array, Mask
from mhou_hep.core.errors import MhouError

#: How far a fit lets the yield of an empty bin fall below zero.
_WALL = 1e-6


class Noise(ABC):
    """Arguments are shaped (points, bins); ``observed`` may have a single row for all points."""

    #: Whether the bins are independent, so that `costs` belong to single bins.
    independent = True
    #: Whether expected values may be negative.
    signed = True

    @abstractmethod
    def costs(self, expected: Array, observed: Array) -> Array:
        """Terms that add up to the cost along the last axis. They may be infinite or NaN."""

    @abstractmethod
    def slopes(self, expected: Array, observed: Array) -> tuple[Array, Array]:
        """The first and the second derivative of the cost in each expected value."""

    def information(self, jacobian: Array, weights: Array) -> Array:
        """``J W J^T`` for each point."""
        return (jacobian * weights[:, None]) @ jacobian.mT

    def reach(self, expected: Array, change: Array, observed: Array) -> Array | float:
        """The share of a ``change`` that it is safe to try."""
        return 1.0

    def softer(self) -> list[Noise]:
        """Easier versions of the cost, whose minima lead step by step to this one's."""
        return []

    def for_sampling(self) -> Noise:
        """The version for integrals: its walls are hard, and its curvatures tell a width."""
        return self

    def margins(self, expected: Array, observed: Array) -> Array | None:
        """How far each bin is from a wall that ends the likelihood; None if there is no wall."""
        return None

    @abstractmethod
    def draw(self, expected: Array, rng: np.random.Generator) -> Array:
        """Toy data."""

    @abstractmethod
    def perfect(self, observed: Array) -> float:
        """ln L where the expected values equal the flat ``observed`` ones."""


class Counts(Noise):
    """Poisson counts in the ``kept`` bins.

    Where nothing is observed, a stiff penalty keeps the yield from going below ``-wall``.
    """

    signed = False

    def __init__(self, kept: Mask | None, wall: float = _WALL) -> None:
        self.kept, self.wall = None if kept is None or kept.all() else kept, wall

    def softer(self) -> list[Noise]:
        return [Counts(self.kept, wall) for wall in (1e-1, 1e-2, 1e-4)]

    def for_sampling(self) -> Counts:
        return _SampledCounts(self.kept)

    def margins(self, expected: Array, observed: Array) -> Array | None:
        empty = self._masked(observed == 0)
        return np.where(empty, expected + _WALL, np.inf) if empty.any() else None

    def _regular(self, observed: Array) -> bool:
        return self.kept is None and bool(observed.all())

    def _masked(self, array: Array) -> Array:
        return array if self.kept is None else np.where(self.kept, array, 0.0)

    def costs(self, expected: Array, observed: Array) -> Array:
        regular = self._regular(observed)
        ratio = expected / (observed if regular else np.where(observed > 0, observed, 1))
        log = np.log(ratio)
        ratio -= 1
        ratio -= log
        ratio *= observed
        if regular:
            return ratio
        empty = expected + np.minimum(expected, 0) ** 2 / (2 * self.wall)
        return self._masked(np.where(observed > 0, ratio, empty))

    def slopes(self, expected: Array, observed: Array) -> tuple[Array, Array]:
        ratio = observed / expected
        first, second = 1 - ratio, ratio / expected
        if self._regular(observed):
            return first, second
        first = np.where(observed > 0, first, 1 + np.minimum(expected, 0) / self.wall)
        second = np.where(observed > 0, second, np.where(expected < 0, 1 / self.wall, 1e-9))
        return self._masked(first), self._masked(second)

    def reach(self, expected: Array, change: Array, observed: Array) -> Array:
        room = 0.9 * expected
        if not observed.all():
            room = np.where(
                observed > 0, room, np.where(expected < 0, np.inf, expected + self.wall)
            )
        return -1 / np.minimum(self._masked(change / room).min(axis=1), -1)  # type: ignore[no-any-return]

    def draw(self, expected: Array, rng: np.random.Generator) -> Array:
        # Heavy tails can give means beyond the generator's range, where the scatter is negligible.
        mean = np.maximum(expected, 0)
        return np.where(mean < 1e18, rng.poisson(np.minimum(mean, 1e18)), mean)

    def perfect(self, observed: Array) -> float:
        from scipy.special import gammaln, xlogy

        return float(
            self._masked(xlogy(observed, observed) - observed - gammaln(observed + 1)).sum()
        )


class _SampledCounts(Counts):
    """Pressed against a wall by a force ``f``, the density falls off within ``1 / f`` of it.

    That, and not the stiffness of the wall, is the width with which to draw samples.
    """

    def costs(self, expected: Array, observed: Array) -> Array:
        return Counts(self.kept, 1e-4 * _WALL).costs(expected, observed)

    def slopes(self, expected: Array, observed: Array) -> tuple[Array, Array]:
        first, second = super().slopes(expected, observed)
        pressed = (observed == 0) & (expected < 0)
        return first, self._masked(np.where(pressed, (expected / _WALL) ** 2 / 2, second))


class Errors(Noise):
    """Gaussian errors, from variances or from a covariance matrix."""

    def __init__(self, covariance: Array) -> None:
        variances = covariance.diagonal() if covariance.ndim == 2 else covariance
        if not np.all(variances > 0):
            raise MhouError(
                f"The data have no error in bin {np.argmin(variances > 0)}. Give one, or leave "
                "the bin out."
            )
        self.sigma, self.weights = np.sqrt(variances), 1 / variances
        self.independent = np.count_nonzero(covariance) == variances.size
        self.log_root = float(np.log(self.sigma).sum())
        if self.independent:
            return
        root, inverse = _triangles(covariance / np.outer(self.sigma, self.sigma))
        self.whiten, self.colour = inverse.T / self.sigma[:, None], root.T * self.sigma
        self.weights = np.vecdot(self.whiten, self.whiten)
        self.log_root += float(np.log(root.diagonal()).sum())

    def costs(self, expected: Array, observed: Array) -> Array:
        residual = expected - observed
        return (residual / self.sigma if self.independent else residual @ self.whiten) ** 2 / 2

    def slopes(self, expected: Array, observed: Array) -> tuple[Array, Array]:
        residual = expected - observed
        first = (
            residual * self.weights if self.independent else residual @ self.whiten @ self.whiten.T
        )
        return first, np.broadcast_to(self.weights, first.shape)

    def information(self, jacobian: Array, weights: Array) -> Array:
        if self.independent:
            return super().information(jacobian, weights)
        white = jacobian @ self.whiten
        return np.asarray(white @ white.mT)

    def draw(self, expected: Array, rng: np.random.Generator) -> Array:
        unit = rng.standard_normal(expected.shape)
        scatter: Array = unit * self.sigma if self.independent else unit @ self.colour
        return np.asarray(expected + scatter)

    def perfect(self, observed: Array) -> float:
        return float(-self.log_root - observed.size * np.log(2 * np.pi) / 2)


def _triangles(correlation: Array) -> tuple[Array, Array]:
    """The Cholesky factor of a correlation matrix, and its inverse."""
    from scipy.linalg import lapack

    root, failed = lapack.dpotrf(correlation, lower=True)
    inverse = root if failed else lapack.dtrtri(root, lower=True)[0]
    # The eigenvalues lie between one over that sum and the size, and are costly to find.
    if failed or not np.sum(inverse**2) * len(root) < 1e12:
        values = np.linalg.eigvalsh(correlation)
        if failed or values[0] < 1e-12 * values[-1]:
            raise MhouError(
                "The covariance of the data is not positive definite: its correlations have the "
                f"eigenvalue {values[0]:.3g}. If the data are normalised, leave one bin out; "
                "if the errors are all correlated, add the statistical one."
            )
    return root, inverse
