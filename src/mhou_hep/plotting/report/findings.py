"""What a report says of each observable, before any of it becomes HTML."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from mhou_hep.core import Estimator, Flag, MhouError, Series
from mhou_hep.core.comparison import reason
from mhou_hep.histograms import Prediction, PredictionBand
from mhou_hep.survey import Survey
from mhou_hep.survey.comparisons import comparisons


@dataclass
class Findings:
    """The bands of one observable, their record at lower orders, and what could not be made."""

    name: str
    prediction: Prediction | None = None
    bands: list[PredictionBand] = field(default_factory=list)
    #: One for each method that has a band at an order whose next one is known.
    surveys: list[Survey] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)

    @property
    def flags(self) -> dict[Flag, int]:
        """The number of bins with each flag, by any method."""
        counts = {
            flag: int(np.sum(np.any([band.flagged(flag) for band in self.bands], axis=0)))
            for flag in Flag
        }
        return {flag: count for flag, count in counts.items() if count}


def examine(
    run: Mapping[str, Series], name: str, estimators: Sequence[Estimator], order: str | None
) -> Findings:
    """Read one observable and try every method on it."""
    try:
        prediction = run[name]
    except MhouError as error:
        return Findings(name, problems=[str(error)])
    if not isinstance(prediction, Prediction):
        raise MhouError(
            f"A report is of predictions, and {name} is a {type(prediction).__name__}. "
            "Make them with mhou.open or mhou.Prediction."
        )
    found = Findings(name, prediction)
    for estimator in estimators:
        try:
            found.bands.append(prediction.band(estimator, order=order))
        except MhouError as error:
            found.problems.append(f"No {estimator.title} band: {reason(error, prediction)}")
        made, _ = comparisons({name: prediction}, estimator)
        if any(comparison.tested.any() for comparison in made):
            found.surveys.append(Survey(estimator, made))
    return found


def pooled(findings: Sequence[Findings], estimators: Sequence[Estimator]) -> list[Survey]:
    """For each method, the comparisons of all observables together."""
    surveys = [survey for found in findings for survey in found.surveys]
    gathered = (
        Survey(method, [c for s in surveys if s.estimator is method for c in s.comparisons])
        for method in estimators
    )
    return [survey for survey in gathered if survey.comparisons]
