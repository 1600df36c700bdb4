"""The BUQEYE model for correlated bins (arXiv:1904.10581)."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np

from mhou_hep.core.arrays import Array, divide, finite, frozen
from mhou_hep.core.band import Band
from mhou_hep.core.distribution import Student
from mhou_hep.core.errors import MhouError
from mhou_hep.core.options import check_choice, check_number
from mhou_hep.core.terms import term_errors

from .known import bin_edges
from .student_t import Coefficients, StudentT

if TYPE_CHECKING:
    from mhou_hep.core.distribution.posterior import Index
    from mhou_hep.core.series import Series

#: Time grows with the cube of the number of bins, and memory with its square.
MOST_BINS = 4096
#: The share of a bin's variance that the modes may leave out.
_DROPPED = 1e-6
_NUGGET = 1e-4


@dataclass(frozen=True, kw_only=True, eq=False)
class GaussianProcess(StudentT):
    """`StudentT`, with each coefficient a Gaussian process along the axes.

    All bins share one variance, and the band has joint modes. Monte Carlo errors count as noise
    on the coefficients, so that they do not pass for structure. Categories are uncorrelated.
    It takes up to 4096 filled bins.

    Parameters
    ----------
    length_scale
        The correlation length in the units of the axis, or one for each axis. By default the one
        with the highest evidence, from half a bin to three times the range of the axis.
    kernel
        With ``d`` the distance over the length: "gaussian" is ``exp(-d^2 / 2)``, "matern" is
        ``(1 + d) exp(-d)``, and "exponential" is ``exp(-d)``.
    nugget
        The share of the coefficients' variance that is rough from bin to bin. If it is given,
        every bin counts as an observation of that variance, as in gsum, and coefficients that are
        smoother than the nugget then give too narrow a band. By default it is 1e-4, and the
        variance is learnt from the mean square of the coefficients, which counts as many
        observations as the bins hold independent ones. That does not rest on the kernel's shape.
    """

    name: ClassVar[str] = "gp"
    title: ClassVar[str] = "GP"
    references: ClassVar[tuple[str, ...]] = ("arXiv:1904.10581",)

    length_scale: Any = None
    kernel: Literal["gaussian", "matern", "exponential"] = "gaussian"
    nugget: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("kernel", self.kernel, ("gaussian", "matern", "exponential"))
        if self.nugget is not None:
            check_number("nugget", self.nugget, 1e-12, 1)

    def __call__(self, series: Series) -> Band:
        found = self.coefficients(series)
        process, filled = _Process(self, found), found.known.filled
        lengths = process.lengths()
        log_evidence, squares = process.evidence(lengths)
        correlation = process.correlation(lengths)
        count: float = process.count
        if self.nugget is None:
            count = process.independent(correlation)
            squares = count * process.variance
        df, total = self.df + count, self.df * self.scale**2 + squares
        unknown = filled & (self.df == 0 and total < 1e-16)
        tau = math.sqrt(total / (df := df or 1))
        scale = tau * self.size(found)
        if self.remainder == "sum" and np.ndim(found.ratio):
            ratio = found.ratio[filled]
            correlation *= np.outer(*[np.sqrt(1 - ratio**2)] * 2) / (1 - np.outer(ratio, ratio))
        factor = _low_rank(correlation)
        modes = np.zeros((len(factor), filled.size))
        # With two degrees of freedom or fewer there is no variance, and the scale stands in.
        modes[:, filled] = factor * scale[filled] * math.sqrt(df / (df - 2) if df > 2 else 1)
        log_refs = (found.count * np.log(np.where(filled, found.ref, 1))).sum()
        return self.band(
            found,
            Student(np.where(unknown, np.inf, scale).reshape(series.shape), df),
            unknown,
            frozen(modes.reshape(len(modes), *series.shape)),
            length_scale=float(lengths[0]) if lengths.size == 1 else tuple(lengths.tolist()),
            posterior_df=df,
            posterior_scale=tau,
            log_evidence=float(log_evidence - log_refs),
        )

    def log_evidence(self, series: Series) -> Array:
        """The log density of all known terms over their references: the same in every bin."""
        process = _Process(self, self.coefficients(series))
        return np.full(series.shape, process.evidence(process.lengths())[0])


class _Process:
    """The coefficients of the filled bins, with the distances between those."""

    def __init__(self, model: GaussianProcess, found: Coefficients) -> None:
        known, self.model = found.known, model
        series, filled = known.series, np.flatnonzero(known.filled)
        if filled.size > MOST_BINS:
            raise MhouError(
                f"GP takes up to {MOST_BINS} filled bins, and there are {filled.size}. "
                'Rebin, or use "student-t".'
            )
        self.size, self.axes = filled.size, bin_edges(series, model.title)
        self.gaps = []
        for edges, index in zip(self.axes, np.indices(series.shape), strict=True):
            place = index.ravel()[filled]
            # Categories are too far apart for any length.
            x = 1e100 * place if edges is None else (edges[place] + edges[place + 1]) / 2
            self.gaps.append(np.subtract.outer(x, x) ** 2)
        values = found.of(known.stated)[:, filled]
        noise = found.of(term_errors(series, known.start))[:, filled] ** 2
        counted = np.broadcast_to(found.counted, known.terms.shape)[:, filled]
        self.count = int(counted.sum())
        self.log_stretch = (found.log_stretch() * known.filled).sum()
        self.variance = _variance(values[counted], noise[counted])
        noise = divide(noise, self.variance)
        # Orders with the same bins and noise share a factorisation.
        groups: dict[bytes, tuple[Index, Array, list[Array]]] = {}
        for row, variances, own in zip(values, noise, counted, strict=True):
            if own.any():
                entry = np.flatnonzero(own), variances[own] + (model.nugget or _NUGGET), []  # type: ignore[var-annotated]
                groups.setdefault(own.tobytes() + variances.tobytes(), entry)[2].append(row[own])
        self.groups = list(groups.values())

    def correlation(self, lengths: Array) -> Array:
        """The kernel between all filled bins."""
        scaled = (gap / length**2 for gap, length in zip(self.gaps, lengths, strict=True))
        square = functools.reduce(np.add, scaled) if self.gaps else np.zeros((self.size,) * 2)
        # The floor keeps subnormal numbers, which are slow, out of the linear algebra.
        if self.model.kernel == "gaussian":
            square *= -0.5
            return np.exp(np.maximum(square, -80, out=square), out=square)
        distance = np.minimum(np.sqrt(square), 80)
        return np.exp(-distance) * (1 + distance if self.model.kernel == "matern" else 1)

    def evidence(self, lengths: Array) -> tuple[float, float]:
        """The log density of the terms over their references, and their whitened squares."""
        from scipy.linalg.lapack import dpotrf, dtrtrs

        kernel, squares, log_root = self.correlation(lengths), 0.0, 0.0
        for bins, diagonal, rows in self.groups:
            matrix = kernel.copy() if bins.size == self.size else kernel[np.ix_(bins, bins)]
            matrix.flat[:: bins.size + 1] += diagonal
            factor, failed = dpotrf(matrix.T, lower=True, overwrite_a=True)
            if failed:
                raise MhouError("The GP's kernel is singular on these bins. Raise nugget=.")
            squares += float(np.sum(dtrtrs(factor, np.transpose(rows), lower=True)[0] ** 2))
            log_root += len(rows) * float(np.log(factor.diagonal()).sum())
        return self.model.marginal(self.count, squares) - log_root - self.log_stretch, squares

    def independent(self, kernel: Array) -> float:
        """The number of independent coefficients whose mean square scatters as `variance` does."""
        total, scatter, square = 0.0, 0.0, kernel**2
        for bins, diagonal, rows in self.groups:
            weights = np.zeros(self.size)
            weights[bins] = own = (1 + diagonal - _NUGGET) ** -2
            total += len(rows) * float(own.sum())
            scatter += len(rows) * float(weights @ square @ weights + own @ (1 - own))
        return total**2 / scatter if total else 0.0

    def lengths(self) -> Array:
        """The given correlation lengths, or those of the highest evidence."""
        if self.model.length_scale is not None:
            given = finite(self.model.length_scale, "length_scale")
            if given.shape not in ((), (len(self.axes),)) or np.any(
                (given < 1e-30) | (given > 1e30)
            ):
                raise MhouError("length_scale must be a positive number, or one for each axis.")
            return given * np.ones(len(self.axes))
        if not self.size:
            return np.ones(len(self.axes))
        ranges = [(1, 1) if e is None else (np.diff(e).min() / 2, 3 * np.ptp(e)) for e in self.axes]
        low, high = np.log(np.reshape(ranges, (-1, 2))).T
        logs = np.maximum(high - math.log(12), low)

        def at(axis: int, log: float) -> float:
            logs[axis] = log
            return self.evidence(np.exp(logs))[0]

        # With nothing to learn from, the length stays at a quarter of the range.
        free = np.flatnonzero((low < high) & any(bins.size > 1 for bins, *_ in self.groups))
        for axis in [*free, *free[:-1]]:
            logs[axis] = _highest(functools.partial(at, axis), low[axis], high[axis])
        return np.exp(logs)  # type: ignore[no-any-return]


def _highest(function: Callable[[float], float], low: float, high: float) -> float:
    """The place of the maximum, from a coarse scan that is refined about its best point."""
    places = np.linspace(low, high, 8)
    values = [function(place) for place in places]
    best, top, step = float(places[np.argmax(values)]), max(values), places[1] - places[0]
    while (step := step / 2) > 0.03:
        for place in (best - step, best + step):
            if low <= place <= high and (value := function(place)) > top:
                best, top = place, value
                break
    return best


def _variance(values: Array, noise: Array) -> float:
    """The mean square of the coefficients, less their noise."""
    variance = float(np.mean(values**2 + noise)) if values.size else 0.0
    for _ in range(20 if noise.any() else 0):
        # Bins that are mostly noise have little say. The result never falls far below the noise.
        weights = (variance / (variance + noise)) ** 2
        excess = np.average(values**2 - noise, weights=weights)
        variance = max(excess, np.median(noise) / math.sqrt(noise.size), variance / 4)
    return variance


def _low_rank(correlation: Array) -> Array:
    """Few rows whose outer products add up to ``correlation``, the most important first."""
    from scipy.linalg.lapack import dpstrf

    if not correlation.size:
        return correlation
    factor, pivots, rank, _ = dpstrf(correlation.T, tol=_DROPPED, overwrite_a=True)
    rows = np.triu(factor[:rank])[:, np.argsort(pivots)]
    if rank <= 256:
        rows = np.linalg.eigh(rows @ rows.T)[1].T[::-1] @ rows
    rows *= np.where(rows.sum(axis=1, keepdims=True) < 0, -1, 1)
    return rows / np.linalg.norm(rows, axis=0)  # type: ignore[no-any-return]
