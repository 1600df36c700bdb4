"""Which variables, and which pairs of them, know most about a coefficient."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import hist
import numpy as np
from numpy.typing import ArrayLike

from mhou_hep.core.arrays import Array, divide, finite
from mhou_hep.core.display import Displayed, Summary
from mhou_hep.core.errors import MhouError
from mhou_hep.histograms import axes as ax

from ..checks import as_count, by_name
from ..evidence import blanks, views
from ..evidence.information import Information
from ..evidence.jitter import MonteCarlo
from ..likelihood.questions import Likelihood
from ..morphing.rate import Morphing
from ..poisson import Poisson


class Ranked(NamedTuple):
    """One variable or one pair."""

    variables: tuple[str, ...]
    #: The expected Fisher information, that of the rate included. It leaves out what a
    #: correlation model would also give to a blank variable in the same bins.
    information: float
    noise: MonteCarlo
    #: For a pair, `corrected` over that of its better variable, less one.
    gain: float | None = None

    @property
    def corrected(self) -> float:
        """The information less its Monte Carlo bias."""
        return self.information - self.noise.bias


@dataclass(frozen=True, repr=False)
class Ranking(Displayed):
    """Variables and pairs, the most informative first. Made by `rank_variables`."""

    parameter: str
    entries: tuple[Ranked, ...]

    def __iter__(self) -> Iterator[Ranked]:
        return iter(self.entries)

    def __len__(self) -> int:
        return len(self.entries)

    def __getitem__(self, index: int) -> Ranked:
        return self.entries[index]

    def summary(self) -> Summary:
        """The ranking as a table."""
        rows = [
            [", ".join(names), f"{value:.4g}", "" if gain is None else f"{gain:z.1%}", str(noise)]
            for names, value, noise, gain in self
        ]
        return Summary(
            f"Fisher information on {self.parameter}, ranked with its bias subtracted",
            header=["variables", "information", "1D/2D gain", "Monte Carlo"],
            rows=rows,
        )


def rank_variables(
    variables: Mapping[str, ArrayLike],
    *,
    weights: Mapping[Any, Any],
    names: str | Sequence[str],
    parameter: str | None = None,
    at: Mapping[str, float] | None = None,
    bins: int | Mapping[str, Any] = 6,
    theory: Callable[[Morphing], Morphing] | None = None,
    **options: Any,
) -> Ranking:
    """Rank variables and their pairs by their expected Fisher information, without background.

    Monte Carlo noise favours whatever has more bins, so its bias is subtracted for the order.

    Parameters
    ----------
    variables
        For each name, one value per event.
    weights, names, options
        As for `Morphing.from_events`. The weights must add up to yields.
    parameter, at
        The coefficient of interest, if there are several, and the point; by default zero.
    bins
        The number of bins, which then hold equally many events; or by name, a number or the edges.
    theory
        Gives each rate its missing higher orders, which are then profiled:
        ``lambda rate: rate.band("scale", correlation="full")``. "smooth" and "none" average them
        down along any axis, so there a variable counts only for what it has over a blank one in
        the same bins: alone it adds that to the information of the total rate, and in a pair it
        multiplies the information of its better partner by that ratio. Such a pair comes before
        that partner only if it leads by more than its Monte Carlo error.
    """
    if not isinstance(variables, Mapping) or not variables:
        raise MhouError('Give the variables by name: {"pt": values, ...}.')
    if not (theory is None or callable(theory)):
        raise MhouError(f"theory is {theory!r}. Give a function: lambda rate: rate.band(...).")
    point = by_name(at, "at", '{"c": 0.1}')
    columns = {name: finite(values, f'The variable "{name}"') for name, values in variables.items()}
    own = bins if isinstance(bins, Mapping) else dict.fromkeys(columns, bins)
    if unknown := own.keys() - columns.keys():
        raise MhouError(f"bins names {', '.join(map(repr, unknown))}, which is no variable.")
    axes = {name: _axis(name, values, own.get(name, 6)) for name, values in columns.items()}
    found: dict[tuple[str, ...], Ranked] = {}
    scores: dict[tuple[str, ...], float] = {}
    for chosen in (*itertools.combinations(axes, 1), *itertools.combinations(axes, 2)):
        rate = Morphing.from_events(
            [axes[name] for name in chosen],
            *(columns[name] for name in chosen),
            weights=weights,
            names=names,
            **options,
        )
        like = Poisson(rate.at(), signal=theory(rate) if theory else rate)
        information = Information(like, **point)
        noise, i = information.noise(parameter), like.position(parameter)
        entry = Ranked(chosen, float(information.matrix()[i, i]), noise or MonteCarlo(0, 0))
        if len(chosen) == 2:
            best = max((found[(name,)] for name in chosen), key=lambda e: e.corrected)
            if blanks.needed(like):
                entry = _beside(entry, best, like, point, i)
                if 0 < entry.corrected - best.corrected < entry.noise.error:
                    scores[chosen] = best.corrected
            if best.corrected > 0:
                entry = entry._replace(gain=float(divide(entry.corrected, best.corrected)) - 1)
        elif blanks.needed(like):
            entry = _alone(entry, like, point, i)
        found[chosen] = entry
    ranked = sorted(found.values(), key=lambda e: -scores.get(e.variables, e.corrected))
    return Ranking(like.names[i], tuple(ranked))


def _blank(like: Likelihood, point: Mapping[str, Any], keep: Sequence[int]) -> Likelihood:
    """With blank variables along all axes but these."""
    (projection,) = (p for p in views.projections(like).values() if p.keep == tuple(keep))
    return blanks.Blank(projection, like.model.expected(like.vector(**point)[None])[0]).of(like)


def _alone(entry: Ranked, like: Likelihood, point: Mapping[str, Any], at: int) -> Ranked:
    """The information of the rate as one bin, plus what the variable has over a blank one."""
    blank = _blank(like, point, [])
    linear, kept = blank.model.linear(blank.vector(**point)[None]), blank.model.kept
    # In one bin the theory uncertainties of all bins add up linearly.
    slopes = np.vstack([linear.jacobian[0, blank.model.free :], *linear.local])
    variance = linear.expected[0, kept].sum() + np.linalg.norm(slopes[:, kept], axis=0).sum() ** 2
    rate = divide(linear.jacobian[0, at, kept].sum() ** 2, variance)
    more = entry.information - Information(blank, **point).matrix()[at, at]
    return entry._replace(information=float(rate + max(more, 0)))


def _beside(
    pair: Ranked, best: Ranked, like: Likelihood, point: Mapping[str, Any], at: int
) -> Ranked:
    """A pair, scaled down so that with a blank partner it would equal its better variable."""
    blank = _blank(like, point, [pair.variables.index(best.variables[0])])
    least = float(Information(blank, **point).matrix()[at, at])
    scale = best.information / least if least > best.information else 1.0
    noise = MonteCarlo(scale * pair.noise.error, scale * pair.noise.bias)
    return pair._replace(information=scale * max(pair.information, least), noise=noise)


def _axis(name: str, values: Array, bins: Any) -> ax.Axis:
    if values.ndim != 1 or not values.size:
        raise MhouError(f'The variable "{name}" needs one value per event.')
    if isinstance(bins, Iterable) and not isinstance(bins, str):
        try:
            return hist.axis.Variable(bins, flow=False, name=str(name))
        except (TypeError, ValueError):
            raise MhouError(f'The edges of "{name}" must be numbers that increase.') from None
    ax.check_size([count := as_count(bins, "bins")])
    edges = np.unique(np.quantile(values, np.linspace(0, 1, count + 1)[:-1], method="higher"))
    end = values.max() + 1e-6 * (np.abs(values).max() or 1)
    return hist.axis.Variable([*edges, end], flow=False, name=str(name))
