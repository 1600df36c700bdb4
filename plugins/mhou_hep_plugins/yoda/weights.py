"""Which of Rivet's weights vary the scales, and which is their centre."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from mhou_hep.core import CENTRAL, MhouError, Point
from mhou_hep.io import choose_scales

from .blocks import Block
from .contents import Contents, layout

_NOMINAL = ("", "0", "default", "nominal", "weight", "central")


@dataclass
class Weighting:
    """The user's options, and the file's total cross section for each weight."""

    dynamic_scale: int | None
    family: str | None
    nominal: str | None
    totals: Mapping[str, Block]
    contents: Contents

    def choose(self, labels: tuple[str, ...]) -> tuple[dict[Point, str], tuple[str, ...]]:
        """The name of the weight at each scale point, the central one first, and notes."""
        if len(labels) == 1:
            alone = choose_scales(labels)
            return dict.fromkeys(alone.positions or [CENTRAL], labels[0]), ()
        choice = choose_scales(labels, dynamic_scale=self.dynamic_scale, family=self.family)
        weights = {point: labels[i] for point, i in choice.positions.items()}
        centre, notes = self._centre(labels, weights.pop(CENTRAL, None))
        if not weights:
            others = [label for label in labels if label != centre]
            notes += (f"Left out {len(others)} weights, such as {others[0]!r}.",)
        return {CENTRAL: centre} | weights, choice.notes + notes

    def _centre(self, labels: tuple[str, ...], labelled: str | None) -> tuple[str, tuple[str, ...]]:
        """The nominal weight, unless the variations lie about another: ``labelled``, at (1, 1)."""
        names = _NOMINAL if self.nominal is None else (str(self.nominal).strip().lower(),)
        nominal = min((x for x in labels if x.strip().lower() in names), key=len, default=None)
        if self.nominal is None and labelled is not None:
            if nominal is None or self.dynamic_scale is not None or self.family:
                return labelled, ()
            return self._compared(nominal, labelled)
        if nominal is None:
            raise MhouError(
                f"none of the weights {', '.join(map(repr, labels[:5]))}, ... is known to be the "
                "nominal one. Name one of them with nominal= (--option nominal=NAME)."
            )
        return nominal, ()

    def _compared(self, nominal: str, labelled: str) -> tuple[str, tuple[str, ...]]:
        """Totals that differ by more than noise show another PDF or normalisation."""
        blocks = [self.totals.get(label) for label in (nominal, labelled)]
        found = [self.contents.bins(b, density=False) for b in blocks if b and layout(b.kind)]
        if len(found) < 2:
            return nominal, ()
        own, other = (float(bins.values.sum()) for bins in found)
        if not own or abs(other / own - 1) < 1e-3:
            return nominal, ()
        error = 0.0 if found[0].errors is None else float(found[0].errors.sum())
        centre = labelled if abs(other - own) > 3 * error else nominal
        note = (
            f"The total of {labelled!r} differs from the nominal one by {other / own - 1:+.1%}. "
            f"The centre is {'that' if centre == labelled else 'the nominal'} weight; "
            "choose with nominal=."
        )
        return centre, (note,)
