"""Which record stands for each order and scale point of an observable."""

from __future__ import annotations

import functools
import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from mhou_hep.core.errors import MhouError
from mhou_hep.core.orders import UNSTATED, order_index, order_name, order_rank
from mhou_hep.core.points import CENTRAL, Point, as_point, format_points
from mhou_hep.histograms.axes import mismatch
from mhou_hep.histograms.slots import Slot
from mhou_hep.histograms.units import conversion

from .record import Record

_NAME_THEM = (
    'Say which is which with pattern= (--pattern), as in "run_{order}_mur{mur}_muf{muf}.top", '
    'or with a mapping such as {"LO": ..., ("NLO", 2, 1): ...}.'
)
_USUAL_FACTORS = np.array([1 / 8, 1 / 4, 1 / 3, 1 / 2, 2 / 3, 1, 3 / 2, 2, 3, 4, 8])


def choose(records: list[Record]) -> dict[Slot, Record]:
    """One record for each slot, lowest order and central point first."""
    if len(records) == 1 and not (records[0].scale or records[0].piece or records[0].correction):
        return {Slot(records[0].order or UNSTATED): records[0]}
    records = _with_points(_whole_results(_highest_ranks(_with_orders(records))))
    _need_one_process(records)
    claims: dict[Slot, list[Record]] = defaultdict(list)
    for record in records:
        claims[Slot(record.order or UNSTATED, record.scale or CENTRAL)].append(record)
    chosen = {slot: _one_of(slot, claims[slot]) for slot in _in_turn(tuple(claims))}
    for slot, record in chosen.items():
        if Slot(slot.order) not in chosen:
            raise MhouError(
                f"{record.place} is {slot}, but the central {slot.order} result is missing. "
                "Add it, or leave that order out."
            )
        if record.pdf and (own := chosen[Slot(slot.order)].pdf) and own != record.pdf:
            raise MhouError(
                f"{record.place} is {slot} with the PDF set {record.pdf}, but the central run has "
                f"{own}, so it is no scale variation. Leave it out."
            )
        index = order_index(slot.order)
        if record.correction and index and Slot(order_name(index - 1)) not in chosen:
            raise MhouError(
                f"{record.place} is the {slot.order} correction alone, and the "
                f"{order_name(index - 1)} run that it corrects is missing. Add that run."
            )
    _need_one_series(chosen)
    return chosen


@functools.lru_cache(maxsize=64)
def _in_turn(slots: tuple[Slot, ...]) -> list[Slot]:
    return sorted(slots, key=lambda s: (order_rank(s.order), s.point != CENTRAL, str(s.point)))


def _need_one_series(chosen: dict[Slot, Record]) -> None:
    """Refuse a series from LO on in which other corrections would pass for a QCD term."""
    if leading := chosen.get(Slot("LO")):
        for record in chosen.values():
            if record.beyond_qcd != leading.beyond_qcd:
                mixed = record if record.beyond_qcd else leading
                raise MhouError(
                    f"{mixed.place} includes {mixed.beyond_qcd} corrections and another order does "
                    "not, so they would pass for a term of the QCD series. Open that order alone, "
                    "or accept this with electroweak=True (--option electroweak=True)."
                )


def _with_orders(records: list[Record]) -> list[Record]:
    stray = next((r for r in records if r.order is None and not r.piece), None)
    if stray and any(record.order for record in records):
        raise MhouError(f"{stray.place} does not state its order, and other files do. {_NAME_THEM}")
    return records


def _highest_ranks(records: list[Record]) -> list[Record]:
    def group(record: Record) -> tuple[object, ...]:
        return record.run or record.source, record.order, record.scale, record.correction

    if len({record.rank for record in records}) == 1:
        return records
    best: dict[object, int] = {}
    for record in records:
        best[group(record)] = max(best.get(group(record), record.rank), record.rank)
    return [record for record in records if record.rank == best[group(record)]]


def _whole_results(records: list[Record]) -> list[Record]:
    """Leave out pieces and corrections of the orders that are there in full."""
    full = {r.order for r in records if not (r.piece or r.correction)}
    usable = full | {r.order for r in records if not r.piece}
    for record in records:
        if record.piece and not (record.order in usable or (record.order is None and usable)):
            raise MhouError(
                f'{record.place} holds only the piece "{record.piece}" of a calculation, which is '
                f"no prediction. Add the complete result, or leave the file out."
            )
    return [r for r in records if not r.piece and not (r.correction and r.order in full)]


def _need_one_process(records: list[Record]) -> None:
    processes = {record.process: record for record in records if record.process}
    if len(processes) > 1:
        (one, first), (other, second), *_ = processes.items()
        raise MhouError(
            f"{first.place} and {second.place} are different processes ({one} and {other}). "
            "Open them separately."
        )


def _with_points(records: list[Record]) -> list[Record]:
    """Turn the scales that separate runs state into factors on those of the central run."""
    stated = {(r.mu, r.fixed_scale): r for r in records if r.mu}
    if len(stated) < 2:
        return records
    named = [(r.mu, r) for r in records if r.mu and isinstance(r.scale, tuple)]
    for mu, record in named:
        if mu != named[0][0] and not np.allclose(mu, named[0][0], rtol=0.025):
            raise MhouError(
                f"{record.place} and {named[0][1].place} do not share a central scale: from what "
                f"the files state, (muR, muF) would be {format_points([mu, named[0][0]])}. "
                "Leave one run out, or mend the mapping or the pattern."
            )
    centre = named[0][0] if named else _middle(mu for mu, _ in stated)
    if centre is None or len({fixed for _, fixed in stated}) > 1:
        first, second, *_ = stated.values()
        raise MhouError(
            f"{first.place} and {second.place} are runs at different scales, and no run is clearly "
            f"the central one among (muR, muF) = {format_points(mu for mu, _ in stated)}. "
            f"Leave some out. Or: {_NAME_THEM}"
        )
    return [
        replace(r, scale=as_point(map(_factor, r.mu, centre))) if r.mu and r.scale is None else r
        for r in records
    ]


def _middle(scales: Iterable[Point]) -> Point | None:
    """The geometric middle of the range of each scale, if a run lies there."""
    points = list(scales)
    middle = [math.sqrt(min(values) * max(values)) for values in zip(*points, strict=True)]
    return next((point for point in points if np.allclose(point, middle, rtol=0.02)), None)


def _factor(scale: float, central: float) -> float:
    """Their ratio, allowing for scales that were cut to whole GeV."""
    nearest = _USUAL_FACTORS[np.argmin(np.abs(np.log(_USUAL_FACTORS * central / scale)))]
    return (
        float(nearest) if math.isclose(nearest, scale / central, rel_tol=0.025) else scale / central
    )


def _one_of(slot: Slot, claims: list[Record]) -> Record:
    """The most precise of several copies of one result."""
    best = claims[0] if len(claims) == 1 else max(claims, key=lambda record: record.digits)
    for other in claims:
        if other is not best and not _same_numbers(best, other):
            if best.advice and best.advice == other.advice:
                raise MhouError(f"{best.place} and {other.place} differ. {best.advice}")
            if slot.order == UNSTATED:
                raise MhouError(
                    f"{best.place} and {other.place} differ, and neither states its order. "
                    f"{_NAME_THEM}"
                )
            raise MhouError(
                f"{best.place} and {other.place} both claim {slot}, with different numbers. "
                "Leave one out, or choose with a glob, a mapping or pattern= (--pattern)."
            )
    return best


def _same_numbers(first: Record, second: Record) -> bool:
    if first.difference != second.difference or mismatch(first.bins.axes, second.bins.axes):
        return False
    mine, theirs = first.bins.visible().values, second.bins.visible().values
    tolerance = 10.0 ** (1 - min(first.digits, second.digits, 5))
    factor = conversion(second.unit, first.unit) if first.unit and second.unit else 1
    return bool(np.allclose(mine, theirs * factor, rtol=tolerance, atol=1e-30))
