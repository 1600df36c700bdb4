"""The Monte Carlo noise of a likelihood's samples, and what it does to a result."""

from __future__ import annotations

import math
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mhou_hep.core.arrays import Array, divide

from ..likelihood.questions import Likelihood
from ..model.samples import Contents, is_rate
from ..model.yields import Term
from ..morphing.rate import Morphing
from . import views


class MonteCarlo(NamedTuple):
    """What the finite size of the simulation does to a result."""

    #: Its standard deviation.
    error: float
    #: How much the noise adds to it on average. Subtract this to correct the result.
    bias: float

    @classmethod
    def of(cls, value: float, replicas: Sequence[float]) -> MonteCarlo:
        """From the results of replicas, each of which has the noise once more."""
        if not np.isfinite([value, *replicas]).all():
            return cls(math.inf, math.inf)
        return cls(float(np.std(replicas)), float(np.mean(replicas) - value))

    def __str__(self) -> str:
        return f"+- {self.error:.2g}, bias {self.bias:+.2g}"


class Source(NamedTuple):
    """One simulated sample."""

    terms: list[Term]
    #: Roots of the covariance of those terms, shaped (bins, terms, independent draws).
    roots: Array
    morphing: Morphing | None = None


def sources(like: Likelihood) -> Iterator[Source]:
    """The samples whose Monte Carlo errors are known."""
    terms = iter(like.model.terms)
    for channel in like.channels.values():
        for name, sample in channel.samples:
            given = sample.contents
            if isinstance(given, Morphing):
                own = [next(terms) for _ in given.table]
                if (roots := given.noise()) is not None:
                    yield Source(own, roots, given)
                continue
            for part in given.components if is_rate(given) else [given]:
                term = next(terms)
                if (errors := Contents.of(part, name).errors) is not None and errors.any():
                    yield Source([term], errors.reshape(-1, 1, 1))


def replicas(like: Likelihood, count: int) -> Iterator[Likelihood]:
    """The likelihood with its samples drawn again within their errors, in mirrored pairs.

    A sample gets the same draws in every likelihood that holds it. The data stay as they are.
    """
    noisy = list(sources(like))
    for pair in range(math.ceil(count / 2) if noisy else 0):
        draws = [_draws(source, pair) for source in noisy]
        for side in range(2):
            terms = {id(term): [term] for term in like.model.terms}
            for source, shifts in zip(noisy, draws, strict=True):
                for term, shift in zip(source.terms, shifts[side], strict=True):
                    terms[id(term)] = _shifted(term, shift)
            flat = [term for own in terms.values() for term in own]
            yield views.changed(like, model=replace(like.model, terms=flat))


def _shifted(term: Term, shift: Array) -> list[Term]:
    if term.theory is None:
        return [replace(term, central=term.central + shift)]
    return [term, replace(term, central=shift, theory=None, shapes=None)]


def _draws(source: Source, pair: int) -> Array:
    """Shifts of the terms that leave rates positive, shaped (2, terms, bins)."""
    table = np.array([term.central for term in source.terms])
    # The seed tells samples apart, but must not depend on how a machine rounds.
    outline = np.rint(1e4 * divide(table, np.abs(table).max())).astype("<i4")
    rng = np.random.default_rng([pair, zlib.crc32(outline.tobytes())])
    unit = rng.standard_normal(source.roots.shape[::2])
    shift, sides = np.vecdot(source.roots, unit[:, None]).T, np.array([1, -1])[:, None, None]
    if source.morphing is None:
        variance = np.log1p(divide(source.roots[:, 0, 0], table[0]) ** 2)
        return table * np.expm1(sides * np.sqrt(variance) * unit[:, 0] - variance / 2)  # type: ignore[no-any-return]
    sound = ~source.morphing.broken.ravel()
    for factor in (*[0.8] * 8, *[0.25] * 4, 0):
        bad = source.morphing.breaks_bound(table + shift)
        bad = sound & (bad | source.morphing.breaks_bound(table - shift))
        if not bad.any():
            break
        shift[:, bad] *= factor
    return sides * shift  # type: ignore[no-any-return]
