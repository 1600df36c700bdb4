"""A theory covariance from scale variations, across processes (NNPDF, arXiv:1906.10698)."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from .arrays import Array, divide, frozen
from .band import Band
from .display import Displayed, Summary
from .errors import MhouError, UnknownName
from .estimators.prescription import PointPrescription
from .estimators.templates import Templates
from .series import Series

Processes: TypeAlias = Series | Mapping[str, Series | Sequence[Series]]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ShiftTest(Displayed):
    """How a known next order compares with a theory covariance.

    Shifts and covariance are taken relative to the central prediction; bins where that is zero
    are left out.
    """

    #: The angle, in degrees, between the true shift and the space that the covariance spans.
    angle: float
    #: The square roots of the covariance's non-zero eigenvalues, largest first.
    sizes: Array
    #: The shift along each eigenvector, over its size. The signs are arbitrary.
    pulls: Array
    bins: int

    @property
    def chi2(self) -> float:
        """The mean square of the pulls: near 1 if the covariance has the right size."""
        return float(np.mean(self.pulls**2))

    def summary(self) -> Summary:
        """The angle and the pulls."""
        pairs = enumerate(zip(self.sizes, self.pulls, strict=True), 1)
        return Summary(
            f"Next order against the theory covariance, in {self.bins} bins",
            [f"angle {self.angle:.1f} degrees, mean squared pull {self.chi2:.3g}"],
            ["eigenvector", "size", "|pull|", ""],
            [[str(i), f"{size:.3g}", f"{abs(pull):.3g}", ""] for i, (size, pull) in pairs],
        )


class TheoryCovariance(Displayed):
    """The covariance of all bins of several processes, kept as a few nuisance vectors.

    muF is common to all processes, while each has a muR of its own.

    Parameters
    ----------
    processes
        For each name, a series or prediction, or a list of those that share their muR.
    points, r
        As for `PointPrescription`.
    order
        The order whose variations are used; by default the highest of each series.

    Examples
    --------
    >>> higgs = Series([10.0], scales={(2, 2): [8.0], (0.5, 0.5): [13.0]}, born_power=2)
    >>> top = Series([5.0], scales={(2, 2): [4.0], (0.5, 0.5): [7.0]}, born_power=2)
    >>> TheoryCovariance({"Higgs": higgs, "top": top}, points=3).matrix()
    array([[6.5 , 0.25], [0.25, 2.5 ]])
    """

    #: The shifts for one standard deviation of each nuisance, shaped (nuisances, all bins).
    #: The bins are flattened, and follow each other as the series were given.
    modes: Array
    #: The central values of all bins.
    central: Array
    #: The columns of `modes` that belong to each process.
    slices: dict[str, slice]

    def __init__(
        self,
        processes: Processes,
        *,
        points: int | str = 7,
        r: float | None = None,
        order: str | None = None,
    ) -> None:
        self._method = PointPrescription(points=points, r=r)
        self._given = _by_process(processes)
        self._series = {name: [s.up_to(order) for s in own] for name, own in self._given.items()}
        shared, private = self._method.factors()
        everything = [series for own in self._series.values() for series in own]
        self.central = frozen(np.concatenate([s.cumulative[-1].ravel() for s in everything]))
        modes = np.zeros((len(shared) + len(private) * len(self._series), self.central.size))
        self.slices, end = {}, 0
        for number, (name, own) in enumerate(self._series.items()):
            try:
                shifts = np.hstack([self._method.shifts(series) for series in own])
            except MhouError as error:
                raise MhouError(f"{name}: {error}") from None
            self.slices[name] = bins = slice(end, end := end + shifts.shape[1])
            row = len(shared) + number * len(private)
            modes[: len(shared), bins] = shared @ shifts
            modes[row : row + len(private), bins] = private @ shifts
        self.modes = frozen(modes)

    def matrix(self) -> Array:
        """The full matrix. It has as many rows as there are bins: prefer `modes` for many."""
        return self.modes.T @ self.modes

    def band(self, process: str, index: int = 0) -> Band:
        """The band of one series of a process. The modes of all bands are the same nuisances."""
        if process not in self._series or index not in range(len(self._series[process])):
            held = ", ".join(f"{name} ({len(own)})" for name, own in self._series.items())
            raise UnknownName(f'There is no series {index} of "{process}". There are: {held}.')
        series = self._series[process][index]
        start = self.slices[process].start
        start += sum(math.prod(earlier.shape) for earlier in self._series[process][:index])
        modes = self.modes[:, start : start + math.prod(series.shape)]
        band = series.band(Templates(shifts=modes.reshape(len(modes), *series.shape)))
        return replace(band, caption=self._method.caption)

    def test(self, following: Processes | None = None) -> ShiftTest:
        """Compare with the true shift to the next order.

        By default that is the order after ``order`` in the series themselves. ``following``
        gives it instead, as the highest order of series that are arranged like ``processes``.
        """
        used = [series for own in self._series.values() for series in own]
        if following is None:
            given = [series for own in self._given.values() for series in own]
            if any(len(a.orders) == len(b.orders) for a, b in zip(given, used, strict=True)):
                raise MhouError(
                    "The test needs the next order. Build the covariance at a lower one, as in "
                    'order="NLO", or pass the higher-order predictions.'
                )
            truth = [a.cumulative[len(b.orders)] for a, b in zip(given, used, strict=True)]
        else:
            later = _by_process(following)
            truth = [s.cumulative[-1] for name in self._series for s in later.get(name, [])]
            if [np.shape(values) for values in truth] != [series.shape for series in used]:
                raise MhouError(
                    f"The next order needs the same processes and bins: {', '.join(self._series)}."
                )
        shift = divide(np.concatenate([t.ravel() for t in truth]) - self.central, self.central)
        _, sizes, directions = np.linalg.svd(divide(self.modes, self.central), full_matrices=False)
        kept = sizes > 1e-10 * sizes.max(initial=0)
        if not kept.any() or not shift.any():
            raise MhouError("There is nothing to test: the covariance or the true shift is zero.")
        along = directions[kept] @ shift
        missed = np.linalg.norm(shift - along @ directions[kept])
        return ShiftTest(
            angle=math.degrees(math.atan2(missed, np.linalg.norm(along))),
            sizes=sizes[kept],
            pulls=along / sizes[kept],
            bins=int(np.count_nonzero(self.central)),
        )

    def summary(self) -> Summary:
        """The processes, each with the uncertainty of the sum of its bins."""
        rows = [
            [
                name,
                str(bins.stop - bins.start),
                f"{self.central[bins].sum():.6g}",
                f"+-{np.linalg.norm(self.modes[:, bins].sum(axis=1)):.4g}",
            ]
            for name, bins in self.slices.items()
        ]
        title = f"Theory covariance: {self._method.caption}, {len(self.modes)} nuisances"
        return Summary(title, header=["process", "bins", "sum", "uncertainty"], rows=rows)


def _by_process(processes: Processes) -> dict[str, list[Series]]:
    named = {"process": processes} if isinstance(processes, Series) else processes
    found: dict[str, list[Any]] = {
        str(name): list(own) if isinstance(own, list | tuple) else [own]
        for name, own in (named.items() if isinstance(named, Mapping) else ())
    }
    if not found or not all(
        own and all(isinstance(s, Series) for s in own) for own in found.values()
    ):
        raise MhouError(
            'Give a series or a list of them for each process: {"Higgs": a, "top": [b, c]}.'
        )
    return found
