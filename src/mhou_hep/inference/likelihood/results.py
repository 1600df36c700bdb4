"""What a likelihood answers with."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from mhou_hep.core.arrays import Array
from mhou_hep.core.display import SHOWN_ROWS, Displayed, Summary

from ..theory.nuisance import correlation_of
from ..theory.response import ONE_SIGMA


class Estimate(float):
    """A number that comes from an integral or from toys, with its numerical `error`."""

    error: float

    def __new__(cls, value: Any, error: Any = 0.0) -> Estimate:
        estimate = super().__new__(cls, value)
        estimate.error = float(error)
        return estimate

    def __repr__(self) -> str:
        return f"{float(self):.6g} +- {self.error:.1g} (numerical)"


class Pull(NamedTuple):
    """A nuisance after the fit, in units of its width before it."""

    name: str
    kind: str
    value: float
    error: float


def _abridged(rows: Sequence[Sequence[str]]) -> tuple[Sequence[Sequence[str]], list[str]]:
    rest = len(rows) - SHOWN_ROWS
    return rows[:SHOWN_ROWS], [f"... and {rest} more parameters"] * (rest > 0)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Fit(Displayed):
    """The global minimum of a likelihood."""

    values: Mapping[str, float]
    #: From the curvature at the minimum; zero if fixed. Use ``interval`` for a result to quote.
    errors: Mapping[str, float]
    #: "free", "theory", "experiment" or "fixed", for each parameter.
    kinds: Mapping[str, str]
    #: The parameters of `covariance`: all but those that belong to single bins.
    correlated: tuple[str, ...]
    covariance: Array
    #: -2 ln L with the constraints, less that of a perfect fit.
    chi2: float
    #: The number of bins less that of the free parameters.
    ndf: int
    #: Why the fit cannot be trusted; empty if it can.
    failure: str = ""
    notes: tuple[str, ...] = ()

    @property
    def valid(self) -> bool:
        """Whether the search converged to a minimum that confines every parameter."""
        return not self.failure

    def correlation_matrix(self) -> Array:
        """The correlations of `covariance`."""
        return correlation_of(self.covariance)

    @property
    def pulls(self) -> list[Pull]:
        """The nuisances that were fitted."""
        return [
            Pull(name, kind, self.values[name], self.errors[name])
            for name, kind in self.kinds.items()
            if kind in ("theory", "experiment")
        ]

    def summary(self) -> Summary:
        """The parameters as a table."""
        rows, omitted = _abridged(
            [
                [name, f"{value:z.4f}" if kind != "free" else f"{value:.5g}", f"{error:.3g}", kind]
                for (name, value), error, kind in zip(
                    self.values.items(), self.errors.values(), self.kinds.values(), strict=True
                )
            ]
        )
        return Summary(
            f"FIT FAILED: {self.failure}" if self.failure else "Fit",
            [f"chi2 = {self.chi2:.2f} for {self.ndf} degrees of freedom"],
            ["parameter", "value", "error", "kind"] if rows else (),
            rows,
            omitted + [f"Note: {note}" for note in self.notes],
        )


@dataclass(frozen=True, eq=False, repr=False)
class MarginalScan(Displayed):
    """-2 ln of the marginal likelihood, less its lowest value anywhere. It acts as an array."""

    name: str
    grid: Array
    values: Array
    #: The numerical error of each value.
    errors: Array

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.values, dtype=dtype, copy=copy)

    def summary(self) -> Summary:
        """The scan as a table."""
        columns = (array.ravel() for array in (self.grid, self.values, self.errors))
        rows = [[f"{x:.5g}", f"{y:.4f}", f"{e:.1g}"] for x, y, e in zip(*columns, strict=True)]
        header = [self.name, "-2 delta ln L", "numerical error"]
        return Summary(f"Marginalised scan of {self.name}", (), header, rows)


@dataclass(frozen=True, repr=False)
class Limit(Displayed):
    """An upper limit. ``float(limit)`` is the observed one."""

    name: str
    level: float
    method: str
    observed: float
    #: For CLs: the limits that are expected without signal, from -2 to 2 standard deviations.
    expected: tuple[float, ...] = ()

    def __float__(self) -> float:
        return float(self.observed)

    def summary(self) -> Summary:
        """The limit in words."""
        expected = ", ".join(f"{limit:.4g}" for limit in self.expected)
        facts = [f"expected, -2 to +2 sigma: {expected}"] * bool(expected)
        if isinstance(self.observed, Estimate):
            facts.append(f"numerical error: {self.observed.error:.1g}")
        title = f"{self.name} < {self.observed:.4g} at {100 * self.level:g}% ({self.method})"
        return Summary(title, facts)


class GoodnessOfFit(NamedTuple):
    """The best fit against a perfect one."""

    chi2: float
    ndf: int
    p_value: float


class Impact(NamedTuple):
    """How a parameter moves when one nuisance is held one standard deviation down, and up."""

    pull: Pull
    #: With the nuisance's width after the fit, and with that before it.
    after: tuple[float, float]
    before: tuple[float, float]


@dataclass(frozen=True, repr=False)
class Impacts(Displayed):
    """The impacts on the parameter ``name``, the largest first."""

    name: str
    ranking: tuple[Impact, ...]

    def summary(self) -> Summary:
        """The ranking as a table."""
        rows, omitted = _abridged(
            [
                [
                    pull.name,
                    f"{pull.value:z.2f} +- {pull.error:.2f}",
                    *(f"{down:+.3g} {up:+.3g}" for down, up in (after, before)),
                    pull.kind,
                ]
                for pull, after, before in self.ranking
            ]
        )
        header = ["nuisance", "pull", "after the fit", "before the fit", "kind"]
        return Summary(f"Impacts on {self.name}", (), header, rows, omitted)


@dataclass(frozen=True, repr=False, kw_only=True)
class Breakdown(Displayed):
    """The distances (down, up) to the ends of a profile interval, split in quadrature.

    ``experiment`` is what is left with the theory nuisances held at their best values, and
    ``theory`` is the rest. ``data`` is the part of ``experiment`` that no nuisance causes.
    """

    name: str
    value: float
    level: float = ONE_SIGMA
    total: tuple[float, float]
    theory: tuple[float, float]
    experiment: tuple[float, float]
    data: tuple[float, float]

    def summary(self) -> Summary:
        """The parts as a table."""
        parts = {"total": self.total, "theory": self.theory, "experiment": self.experiment}
        parts["  of which data"] = self.data
        rows = [[part, f"-{down:.3g}", f"+{up:.3g}"] for part, (down, up) in parts.items()]
        title = f"{self.name} = {self.value:.5g}, with {100 * self.level:.4g}% intervals"
        return Summary(title, (), ["source", "down", "up"], rows)
