"""From users' samples to a `Model`: the one place that checks bins, units and shared names."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from mhou_hep.core.arrays import Array, Mask, divide, finite
from mhou_hep.core.band import Band
from mhou_hep.core.errors import MhouError, warn

from ..morphing.rate import Morphing
from ..theory.mixing import check_dense
from ..theory.nuisance import Nuisances, nuisances
from ..theory.response import Normalisations
from .samples import Contents, Rate, Sample, Scaled, is_rate
from .yields import Block, Group, Kind, Model, Place, Term


@dataclass(eq=False)
class Channel:
    """One histogram of data with the samples that describe it. A lone channel has no name."""

    name: str
    data: Contents
    samples: list[tuple[str, Sample]]
    #: Gives the factor from a sample's unit to the data's, or refuses the sample.
    conversion: Callable[[Contents, str], float]
    kept: Mask
    #: Templates that move the expectation as a whole: shifts (down, up) by name.
    sources: dict[str, Array] = field(default_factory=dict)
    bins: slice = field(default_factory=lambda: slice(0))


class _Pending(NamedTuple):
    """A term whose parameters are known by name, and not yet by position."""

    term: Term
    channel: Channel
    shapes: Sequence[str] = ()
    norms: Sequence[str] = ()
    errors: Array | None = None


def build(channels: Sequence[Channel], correlation: Any, *, independent: bool) -> Model:
    """The model of all channels. Local nuisances need ``independent`` noise in the bins."""
    size = 0
    for channel in channels:
        channel.bins = slice(size, size := size + channel.data.values.size)
    builder = _Builder(correlation)
    for channel in channels:
        builder.read(channel)
    model = builder.finish(channels, size, independent)
    if correlation is not None and builder.bare and all(t.theory is None for t in model.terms):
        _warn_of_no_band(builder.bare[0])
    return model


def _warn_of_no_band(label: str) -> None:
    warn(
        f'correlation= has no effect without a band: "{label}" enters without theory uncertainty. '
        'Give its .band("chbar") instead.'
    )


class _Builder:
    def __init__(self, correlation: Any) -> None:
        self.correlation = correlation
        self.pending: list[_Pending] = []
        self.rates: list[Rate] = []
        self.kinds: dict[str, Kind] = {}
        self.private: dict[int, Nuisances] = {}
        self.counts: Counter[str] = Counter()
        #: The samples that could give a band, and are given without.
        self.bare: list[str] = []

    def read(self, channel: Channel) -> None:
        if not channel.samples:
            where = f' in the channel "{channel.name}"' if channel.name else ""
            raise MhouError(f"There is no sample{where} to compare the data with.")
        for name, sample in channel.samples:
            label = f"{channel.name}_{name}" if channel.name else name
            if isinstance(sample.contents, Morphing):
                # All its terms share their nuisances, so it must make those itself.
                chosen = self.correlation if sample.correlation is None else sample.correlation
                own = sample.contents.settled(chosen, f"mhou_{label}")
                sample = replace(sample, contents=own, correlation=None)
            rate: Any = sample.contents
            if not is_rate(rate) and callable(getattr(rate, "band", None)):
                self.bare.append(label)
            if sample.factor:
                rate = Scaled((sample.factor,), (sample.contents,))
            if not is_rate(rate):
                self.pending.append(self.term(channel, label, sample, sample.contents))
                continue
            for i, component in enumerate(rate.components):
                self.pending.append(self.term(channel, label, sample, component))
                self.pending[-1].term.weight = len(self.rates), i
            self.rates.append(rate)
            if (kept := getattr(rate, "kept", None)) is not None:
                channel.kept = channel.kept & np.ravel(kept)
        if channel.sources:
            zero = np.zeros(channel.data.values.size)
            term = Term(label="", bins=channel.bins, central=zero, positive=False)
            term.shapes = _odd_even(np.array(list(channel.sources.values())))
            self.pending.append(_Pending(term, channel, list(channel.sources)))

    def term(self, channel: Channel, label: str, sample: Sample, given: Any) -> _Pending:
        what = f'The sample "{label}"'
        contents = Contents.of(given, what)
        contents.check_bins(channel.data, what)
        central, scale = contents.values.ravel(), channel.conversion(contents, what)
        term = Term(label=label, bins=channel.bins, central=central, scale=scale)
        term.theory = self.theory(given, label, sample)
        term.positive = term.theory is None or term.theory.positive
        if sample.norm:
            term.norms = Normalisations(*sample.norm_factors())
        if sample.shapes:
            pairs = [
                _shifts(pair, contents, f'{what}, shape "{n}"') for n, pair in sample.shapes.items()
            ]
            term.shapes = _odd_even(np.array(pairs))
        errors = None
        if not isinstance(sample.mc_errors, bool | np.bool_):
            errors = finite(sample.mc_errors, f"{what}, mc_errors", contents.values.shape).ravel()
        elif sample.mc_errors:
            if contents.errors is None:
                raise MhouError(
                    f"{what} has no Monte Carlo errors. Fill it with Weight storage, or give the "
                    "errors themselves as mc_errors=."
                )
            errors = contents.errors.ravel()
        return _Pending(term, channel, list(sample.shapes), list(sample.norm), errors)

    def theory(self, given: Any, label: str, sample: Sample) -> Nuisances | None:
        """The nuisances of a component, with a name that only the intended others have."""
        if sample.correlation is not None and isinstance(given, Nuisances):
            raise MhouError(f'"{label}" has its correlation already. Leave out correlation=.')
        if isinstance(given, Band):
            chosen = self.correlation if sample.correlation is None else sample.correlation
            try:
                given = nuisances(given, correlation=chosen)
            except MhouError as error:
                raise MhouError(f'The sample "{label}": {error}') from None
        if not isinstance(given, Nuisances):
            if sample.correlation is not None and not is_rate(sample.contents):
                _warn_of_no_band(label)
            return None
        if given.name:
            return given
        if id(given) not in self.private:
            self.counts[label] += 1
            number = self.counts[label] if self.counts[label] > 1 else ""
            self.private[id(given)] = given.renamed(f"mhou_{label}{number}")
            # The original must outlive its id.
            self.private[-id(given)] = given
        return self.private[id(given)]

    def claim(self, names: Iterable[str], kind: Kind) -> None:
        for name in names:
            if self.kinds.setdefault(name, kind) != kind:
                raise MhouError(
                    f'"{name}" names a {self.kinds[name]} parameter and also a {kind} one. '
                    "Rename one of them."
                )

    def local_theory(self, independent: bool) -> dict[str, Term]:
        """A term for each set of theory nuisances that can be local. Shared sets must agree."""
        uses: dict[str, list[tuple[Term, Nuisances]]] = {}
        for term, *_ in self.pending:
            if term.theory is not None:
                uses.setdefault(str(term.theory.name), []).append((term, term.theory))
        for name, ((first, one), *rest) in uses.items():
            for term, other in rest:
                if not one.has_modes_of(other):
                    raise MhouError(
                        f'"{first.label}" and "{term.label}" share the nuisances "{name}", but not '
                        'their modes. Give both the same correlation and bins, use "full", or '
                        "use different names."
                    )
        return {
            name: own[0][0]
            for name, own in uses.items()
            if independent
            and all(
                t.bins == own[0][0].bins and n.columns is None and not n.shape_only for t, n in own
            )
        }

    def finish(self, channels: Sequence[Channel], size: int, independent: bool) -> Model:
        local, stats = self.local_theory(independent), self.stats(channels)
        for rate in self.rates:
            self.claim(rate.names, "free")
        free = len(self.kinds)
        for term, _, shapes, norms, _ in self.pending:
            if term.theory is not None and term.theory.name not in local:
                self.claim(term.theory.names, "theory")
            self.claim([*shapes, *norms], "experiment")
        for names, _ in () if independent else stats.values():
            self.claim(names, "experiment")
        dense, blocks, numbers = len(self.kinds), list[Block](), dict[Any, int]()
        check_dense(size, dense, "The likelihood")

        def add_block(key: Any, names: Sequence[str], kind: Kind, bins: slice, heavy: bool) -> None:
            start = len(self.kinds)
            self.claim(names, kind)
            if len(self.kinds) != start + len(names):
                raise MhouError(f'Other nuisances have the names of "{names[0]}", ... Rename them.')
            numbers[key] = len(blocks)
            blocks.append(Block(slice(start, len(self.kinds)), bins, heavy))

        for name, term in local.items():
            assert term.theory is not None
            add_block(name, term.theory.names, "theory", term.bins, term.theory.heavy)
        for channel, (names, _) in stats.items() if independent else ():
            add_block(channel, names, "experiment", channel.bins, False)
        position = {name: i for i, name in enumerate(self.kinds)}

        def place(names: Sequence[str]) -> Place:
            at = np.array([position[name] for name in names], dtype=np.intp)
            return slice(at[0], at[-1] + 1) if at.size and np.all(np.diff(at) == 1) else at

        groups: dict[str | None, Group] = {}
        for term, channel, shapes, norms, errors in self.pending:
            term.shapes_at, term.norms_at = place(shapes), place(norms)
            if errors is not None:
                term.stat = numbers.get(channel), place(stats[channel][0]), stats[channel][1]
            if (theory := term.theory) is None:
                continue
            term.theory_at = place(theory.names)
            if theory.name in local:
                term.theory_rows = numbers[theory.name]
            else:
                term.theory_rows = np.ascontiguousarray(theory.dense().T)
                if theory.heavy:
                    group = Group(term.theory_at, term.bins, term.theory_rows.T)
                    groups.setdefault(theory.name, group)
        rates = [(rate, place(rate.names)) for rate in self.rates]
        terms = [pending.term for pending in self.pending]
        return Model(
            names=tuple(self.kinds),
            kinds=tuple(self.kinds.values()),
            size=size,
            free=free,
            dense=dense,
            terms=terms,
            rates=rates,
            blocks=blocks,
            groups=list(groups.values()),
            starts=_starts(rates, len(self.kinds)),
            kept=np.concatenate([channel.kept for channel in channels]),
        )

    def stats(self, channels: Sequence[Channel]) -> dict[Channel, tuple[list[str], Array]]:
        """The names and the relative errors of each channel's Monte Carlo factors."""
        found = {}
        for channel in channels:
            own = [(p.term, p.errors) for p in self.pending if p.channel is channel]
            noisy = [(t.central * t.scale, e * t.scale) for t, e in own if e is not None]
            if noisy:
                central, errors = np.moveaxis(np.array(noisy), 1, 0)
                relative = divide(np.linalg.norm(errors, axis=0), np.abs(central.sum(axis=0)))
                prefix = f"mc_{channel.name}" if channel.name else "mc"
                found[channel] = [f"{prefix}_{i}" for i in range(relative.size)], relative
        return found


def _shifts(pair: Any, nominal: Contents, what: str) -> Array:
    if not isinstance(pair, list | tuple | np.ndarray) or len(pair) != 2:
        raise MhouError(f"{what} must be a pair (down, up) of whole histograms.")
    sides = [Contents.of(side, what) for side in pair]
    for side in sides:
        side.check_bins(nominal, what)
        if side.unit not in (None, nominal.unit):
            raise MhouError(f"{what} is in {side.unit}. Give it in the unit of its sample.")
    return np.array([side.values.ravel() - nominal.values.ravel() for side in sides])


def _odd_even(shifts: Array) -> Array:
    """The two parts of shifts that are shaped (templates, down and up, bins)."""
    return np.array([shifts[:, 1] - shifts[:, 0], shifts[:, 1] + shifts[:, 0]]) / 2


def _starts(rates: Sequence[tuple[Rate, Place]], size: int) -> Array:
    own = [(np.atleast_2d(getattr(rate, "starts", 0.0)), at) for rate, at in rates]
    nominal = np.zeros(size)
    for points, at in own:
        nominal[at] = points[0]
    starts = [nominal]
    for points, at in own:
        for point in points[1:]:
            starts.append(nominal.copy())
            starts[-1][at] = point
    return np.array(starts)
