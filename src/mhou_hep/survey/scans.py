"""Calibration: the success rate against ``r`` and against ``lam`` (arXiv:1409.5036, section 3)."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mhou_hep.core import Estimator, MhouError, Summary, as_estimator
from mhou_hep.core.arrays import Array, divide, finite
from mhou_hep.core.band import as_levels
from mhou_hep.core.display import Displayed
from mhou_hep.core.distribution import Plateau
from mhou_hep.core.estimators.chbar import LAM_RANGE, CHBar, Expansion

from .comparisons import Collection, by_name
from .coverage import SCANNED_LEVELS, SHOWN_LEVELS, Survey, compare, level_array

#: The values of lam and of r that are tried by default.
LAMS = np.arange(10, 201) / 100
FACTORS = (1.5, 2.0, 2.5, 3.0, 3.5, 4.0, 5.0, 6.0)


@dataclass(frozen=True, eq=False, repr=False)
class ScaleScan(Displayed):
    """The heuristic confidence level of a scale band against ``r``. Made by `scan_r`."""

    #: The survey at each factor.
    surveys: dict[float, Survey]
    #: The factors at which no band could be made, with the reason.
    refused: dict[float, str]

    @property
    def orders(self) -> list[str]:
        """The orders at which bands were tested."""
        return list(dict.fromkeys(o for survey in self.surveys.values() for o in survey.orders))

    @property
    def label(self) -> str:
        """The method, for people."""
        estimator = next(iter(self.surveys.values())).estimator
        return f"{estimator.title} {getattr(estimator, 'recipe', 'band')}"

    def curve(self, order: str | None = None) -> tuple[Array, Array]:
        """The factors and the success rates there, for the bands at one order or at all."""
        if order is not None and order not in self.orders:
            raise MhouError(f"The scan has no band at {order}. It has {', '.join(self.orders)}.")
        rates = {
            r: (survey if order is None else survey.at(order)).rate()
            for r, survey in self.surveys.items()
            if order is None or order in survey.orders
        }
        return np.array(list(rates)), np.array(list(rates.values()))

    def summary(self) -> Summary:
        """The successes by factor and order."""

        def cell(survey: Survey, order: str | None) -> str:
            if order is not None and order not in survey.orders:
                return "-"
            part = survey if order is None else survey.at(order)
            return f"{part.successes()}/{part.trials} = {part.rate():.2f}"

        rows = [
            [f"{r:g}", *(cell(survey, order) for order in (*self.orders, None)), ""]
            for r, survey in self.surveys.items()
        ]
        remarks = list(dict.fromkeys(x for s in self.surveys.values() for x in s.caveats()))
        if self.refused:
            missing, why = (
                ", ".join(f"{r:g}" for r in self.refused),
                next(iter(self.refused.values())),
            )
            remarks.append(f"No band at r = {missing}. {why}")
        title = f"{self.label}: how often the next order is inside the band"
        return Summary(title, (), ["r", *self.orders, "all", ""], rows, remarks)


def scan_r(
    collection: Collection,
    method: str | Estimator = "scale",
    *,
    r: Sequence[float] = FACTORS,
    max_error: float | None = None,
    **options: Any,
) -> ScaleScan:
    """How often a scale band holds the next order, at each factor ``r`` (figures 3.1 and 3.2).

    "scale" uses the points that were run, and skips the factors that were not. "rebuilt-mur"
    works at any factor. The other arguments are those of `compare`.
    """
    estimators = {x: as_estimator(method, r=x, **options) for x in _grid(r, "r").tolist()}
    collection, surveys, refused = by_name(collection), {}, {}
    for factor, estimator in estimators.items():
        try:
            surveys[factor] = compare(collection, estimator, max_error=max_error)
        except MhouError as error:
            refused[factor] = str(error)
    if not surveys:
        raise MhouError(refused.get(2.0) or next(iter(refused.values())))
    return ScaleScan(surveys, refused)


@dataclass(frozen=True, eq=False, repr=False)
class LamScan(Displayed):
    """The success rate of CH-bar against ``lam`` and the degree of belief. Made by `scan_lam`."""

    #: The comparisons, made at ``lam = 1``.
    survey: Survey
    lams: Array
    levels: Array

    def at(self, *orders: str) -> LamScan:
        """The scan for the bands at these orders alone."""
        return replace(self, survey=self.survey.at(*orders))

    @cached_property
    def rates(self) -> Array:
        """The success rates, shaped (lams, levels)."""
        return self.rate(self.lams, self.levels)

    def rate(self, lam: ArrayLike, level: ArrayLike) -> Array:
        """The success rate at any values of lam (first axis) and level (last axis)."""
        lams, levels = _as_lams(lam), level_array(level)
        found = np.zeros((lams.size, levels.size))
        for count, reach in self._reaches.items():
            # A trial holds if its shift, over the plateau's half-width, is within this.
            limits = Plateau(np.ones(()), count).half_width(1 - levels.ravel())
            steps = np.arange(len(reach), 0, -1.0)[:, None]
            for row, value in zip(found, lams.flat, strict=True):
                needed = (reach * value**steps).min(axis=0)
                needed.sort()
                row += np.searchsorted(needed, limits, side="right")
        return np.reshape(found / self.survey.trials, lams.shape + levels.shape)[()]

    @cached_property
    def _reaches(self) -> dict[int, Array]:
        """By the number of terms that count: each trial's shift over those terms, grown."""
        found: dict[int, list[Array]] = {}
        for c in self.survey.comparisons:
            expansion = Expansion.of(c.band.series, CHBar.title, lam=1.0, factorial=True)
            shift = np.abs(c.truth - c.band.central).ravel()
            reach = np.where(shift == 0, 0, divide(shift, expansion.grown(), np.inf))
            counts = np.where(c.tested, expansion.plateau().count, 0).ravel()
            for count in np.unique(counts[counts > 0]).tolist():
                found.setdefault(count, []).append(reach[-count:].compress(counts == count, 1))
        return {count: np.hstack(parts) for count, parts in found.items()}

    @property
    def best(self) -> float:
        """The lam whose rates are closest to the levels, by least squares over all of them."""
        return float(
            self._least(np.mean((self.rates - self.levels) ** 2, axis=1, keepdims=True))[0]
        )

    @property
    def best_by_level(self) -> Array:
        """For each level, the lam whose rate is closest to it: the paper's histograms."""
        return self._least(np.abs(self.rates - self.levels))

    def _least(self, distance: Array) -> Array:
        """Rates rise in steps, so many values of lam tie. This takes their mean."""
        ties = distance <= distance.min(axis=0) + 1e-12
        return np.asarray(self.lams @ ties / ties.sum(axis=0))

    def summary(self, levels: Sequence[float] = SHOWN_LEVELS) -> Summary:
        """The best lam by order, with its success rates."""
        levels = as_levels(levels)
        parts = {order: self.at(order) for order in self.survey.orders} | {"all": self}
        rows = [
            [
                name,
                str(part.survey.trials),
                f"{part.best:.2f}",
                "{:.2f}-{:.2f}".format(*np.quantile(part.best_by_level, [0.16, 0.84])),
                *(f"{rate:.2f}" for rate in part.rate(part.best, levels)),
                "at the edge of the scan" if part.best in self.lams[[0, -1]] else "",
            ]
            for name, part in parts.items()
        ]
        rates = [f"rate at {100 * level:g}%" for level in levels]
        return Summary(
            "CH-bar: the lam whose success rate matches the degree of belief",
            ["The spread holds the best lam of 68% of the single levels"],
            ["band at", "trials", "best lam", "spread", *rates, ""],
            rows,
            self.survey.caveats(),
        )


def _as_lams(given: ArrayLike) -> Array:
    lams, (low, high) = finite(given, "lam"), LAM_RANGE
    if np.any((lams < low) | (lams > high)):
        raise MhouError(f"lam is {lams}. Give positive numbers from {low:g} to {high:g}.")
    return lams


def _grid(values: ArrayLike, what: str) -> Array:
    grid = np.unique(finite(values, what))
    if not grid.size or grid[0] <= 0:
        raise MhouError(f"{what} must be a list of positive numbers.")
    return grid


def scan_lam(
    collection: Collection,
    *,
    lams: ArrayLike = LAMS,
    levels: ArrayLike = SCANNED_LEVELS,
    max_error: float | None = None,
) -> LamScan:
    """Find the ``lam`` at which CH-bar holds the next order as often as it claims.

    By default it tries 0.1 to 2, and the levels 0.05 to 0.95, both in steps of 0.01 (figures 3.3
    and 3.4). The other arguments are those of `compare`.

    >>> from mhou_hep.survey import paper_set
    >>> round(scan_lam(paper_set("non-hadronic")).best, 1)
    1.0
    """
    grids = _as_lams(_grid(lams, "lams")), level_array(_grid(levels, "levels"))
    return LamScan(compare(collection, CHBar(lam=1.0), max_error=max_error), *grids)
