"""How often the next order falls inside a band (arXiv:1409.5036, section 3 and appendix C)."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mhou_hep.core import Estimator, MhouError, Summary, as_estimator
from mhou_hep.core.arrays import Array, finite
from mhou_hep.core.band import DEFAULT_LEVEL, as_levels
from mhou_hep.core.display import Displayed
from mhou_hep.core.orders import as_order, order_rank

from .comparisons import SHOWN_REMARKS, Collection, Comparison, comparisons, refusals

#: The degrees of belief that the paper scans.
SCANNED_LEVELS = np.arange(5, 96) / 100
SHOWN_LEVELS = (0.5, 0.68, 0.8, 0.95)


def credible_rate(
    successes: ArrayLike, trials: ArrayLike, *, credibility: float = 0.683
) -> tuple[Array, Array]:
    """The equal-tailed interval of a success rate under a flat prior (eqs. C.1 and C.2).

    ``successes`` need not be whole: ``level * trials`` gives the band about the ideal curve.

    >>> print(np.round(credible_rate(23, 37), 2))
    [0.54 0.69]
    """
    from scipy.special import betaincinv

    successes, trials = np.asarray(successes), np.asarray(trials)
    if np.any((successes < 0) | (successes > trials)):
        raise MhouError("successes must lie between 0 and the number of trials.")
    tail = (1 - level_array(credibility)) / 2
    low, high = (betaincinv(successes + 1, trials - successes + 1, q) for q in (tail, 1 - tail))
    return np.asarray(low, dtype=float)[()], np.asarray(high, dtype=float)[()]


def level_array(levels: ArrayLike) -> Array:
    """Checked degrees of belief, in the shape in which they were given."""
    found = finite(levels, "The level")
    as_levels(found.ravel().tolist())
    return found


@dataclass(frozen=True, eq=False, repr=False)
class Survey(Displayed):
    """The record of one method on a collection. Made by `compare`.

    Each tested bin of each comparison is one trial.
    """

    estimator: Estimator
    comparisons: Sequence[Comparison]
    #: What could not be compared at all, and why.
    refused: Sequence[tuple[str, str]] = ()

    def gather(self, quantity: Callable[[Comparison], ArrayLike]) -> NDArray[Any]:
        """One value for each trial: ``survey.gather(lambda c: c.band.pdf(c.truth))``."""
        return np.concatenate(
            [np.broadcast_to(quantity(c), c.tested.shape)[c.tested] for c in self.comparisons]
        )

    def at(self, *orders: str) -> Survey:
        """The part of the survey whose bands are at these orders."""
        wanted = set(map(as_order, orders))
        if not wanted or not wanted <= set(self.orders):
            raise MhouError(
                f"The survey has no band at {', '.join(orders)}. It has {', '.join(self.orders)}."
            )
        return Survey(self.estimator, [c for c in self.comparisons if c.order in wanted])

    @property
    def orders(self) -> list[str]:
        """The orders at which bands were tested."""
        return sorted({c.order for c in self.comparisons if c.tested.any()}, key=order_rank)

    @property
    def label(self) -> str:
        """The method, for people."""
        return " or ".join(dict.fromkeys(c.band.label for c in self.comparisons))

    @property
    def probabilistic(self) -> bool:
        """Whether the bands take a level."""
        return all(c.band.probabilistic for c in self.comparisons)

    @cached_property
    def _needed(self) -> Array:
        return self.gather(lambda c: c.needed)

    @property
    def trials(self) -> int:
        """The number of bins that were put to the test."""
        return sum(int(np.count_nonzero(c.tested)) for c in self.comparisons)

    def successes(self, level: ArrayLike | None = None) -> Any:
        """How many trials hold the next order, at one level (0.68 by default) or at several."""
        if level is not None and not self.probabilistic:
            raise MhouError(f"A {self.label} band has no probability. Leave out the level.")
        levels = level_array(DEFAULT_LEVEL if level is None else level)
        if levels.ndim:
            return np.searchsorted(np.sort(self._needed), levels, side="right")
        return int(np.count_nonzero(self._needed <= levels))

    def rate(self, level: ArrayLike | None = None) -> Any:
        """The share of `successes`. For a scale band, this is its heuristic confidence level."""
        return self.successes(level) / self.trials

    def credible(
        self, level: ArrayLike | None = None, *, credibility: float = 0.683
    ) -> tuple[Array, Array]:
        """The Beta interval of the true `rate` (eq. C.2), if the trials are independent."""
        return credible_rate(self.successes(level), self.trials, credibility=credibility)

    def left_out(self) -> dict[str, int]:
        """The number of bins that are no trials, by reason."""
        counts: Counter[str] = Counter()
        for c in self.comparisons:
            reasons = {
                "empty at both orders": c.empty & (c.truth == 0),
                "first filled at the next order": c.empty & (c.truth != 0),
                "without an estimate": c.unestimated,
                "too noisy": c.noisy,
            }
            counts.update({reason: int(np.sum(bins)) for reason, bins in reasons.items()})
        return dict(+counts)

    def caveats(self) -> list[str]:
        """What was left out, and what limits the statistics."""
        remarks = []
        if left_out := self.left_out():
            remarks.append(f"Bins left out: {', '.join(f'{n} {x}' for x, n in left_out.items())}.")
        remarks += refusals(self.refused)
        if any(c.order != c.band.order for c in self.comparisons):
            remarks.append("In a non-hadronic series, LO is the first order that has alpha_s.")
        notes = dict.fromkeys(f"Note: {x}" for c in self.comparisons for x in c.band.remarks)
        remarks += list(notes)[:SHOWN_REMARKS]
        if any(np.sum(c.tested) > 1 for c in self.comparisons):
            remarks.append("Bins are correlated, so the rates are less certain than they seem.")
        return remarks

    def summary(self, levels: Sequence[float] = SHOWN_LEVELS) -> Summary:
        """The successes by order and level."""
        wanted: Sequence[float | None] = as_levels(levels) if self.probabilistic else (None,)
        parts = {order: self.at(order) for order in self.orders} | {"all": self}
        rows = [
            [name, str(part.trials), *(_rate_text(part, level) for level in wanted), ""]
            for name, part in parts.items()
        ]
        columns = ["inside" if level is None else f"inside {100 * level:g}%" for level in wanted]
        return Summary(
            f"{self.label}: how often the next order is inside the band",
            ["Each cell: successes (68.3% credible range of the rate)"],
            ["band at", "trials", *columns, ""],
            rows,
            self.caveats(),
        )


def _rate_text(survey: Survey, level: float | None) -> str:
    low, high = survey.credible(level)
    return f"{survey.successes(level)} ({low:.2f}-{high:.2f})"


def compare(
    collection: Collection,
    method: str | Estimator = "chbar",
    *,
    max_error: float | None = None,
    **options: Any,
) -> Survey:
    """Make the band at each order that has a next one, and see whether it holds that next order.

    Parameters
    ----------
    collection
        Series or predictions: one, a list, or a mapping by name such as ``mhou.open`` returns.
    method, options
        Any estimator, as `Series.band` takes it.
    max_error
        Leave out bins whose relative Monte Carlo error, at either order, is larger.

    Examples
    --------
    >>> from mhou_hep.survey import paper_set
    >>> survey = compare(paper_set("non-hadronic"), "chbar")
    >>> survey.successes(0.68), survey.trials
    (23, 37)
    """
    estimator = as_estimator(method, **options)
    made, refused = comparisons(collection, estimator, max_error=max_error)
    survey = Survey(estimator, made, refused)
    if not any(c.tested.any() for c in made):
        why = survey.caveats() or ["The collection is empty."]
        raise MhouError(f"Nothing can be compared with its next order. {' '.join(why)}")
    return survey
