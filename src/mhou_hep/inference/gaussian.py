"""The Gaussian likelihood of an unfolded measurement."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mhou_hep.core.arrays import Array, finite
from mhou_hep.core.band import Band
from mhou_hep.core.errors import MhouError
from mhou_hep.core.options import switch
from mhou_hep.core.series import Series
from mhou_hep.histograms import Prediction, PredictionBand, conversion, is_cross_section
from mhou_hep.histograms import axes as ax
from mhou_hep.histograms.units import as_unit

from .likelihood.questions import Likelihood
from .measurements.measurement import Measurement
from .model.building import Channel, build
from .model.noise import Errors
from .model.samples import Contents, Sample, listed, with_strength
from .theory.nuisance import Nuisances


class Gaussian(Likelihood):
    """An unfolded measurement with a covariance, against a sum of samples.

    Everything is compared as content per bin, in the unit of the data. A prediction with finer
    bins is merged to those of the data, and its band is estimated there. Samples without axes,
    such as arrays, are taken to be in the data's unit.

    Parameters
    ----------
    observed
        A `Measurement`; or a histogram or an array of contents per bin.
    prediction, signal
        Samples, as the ``background`` and ``signal`` of `Poisson`. Give the theory as ``signal``
        to fit its normalisation "mu".
    covariance
        For a histogram or an array: the matrix, or the variances. By default the histogram's own.
    unit
        For a histogram or an array: "fb", "pb", ...
    correlation, bounds
        As for `Poisson`.
    mc_errors
        Whether the integration errors of bands and predictions count. A `Sample` has its own say.
    split
        Whether each fully correlated error of a `Measurement` becomes a nuisance, which keeps its
        asymmetry and gets a pull. Otherwise it is made symmetric and joins the covariance.

    Examples
    --------
    >>> like = Gaussian([11.0, 19.0], covariance=[1.0, 4.0], signal=[10.0, 20.0])
    >>> fit = like.fit()
    >>> print(f"{fit.values['mu']:.3f} +- {fit.errors['mu']:.3f}")
    1.025 +- 0.071
    """

    #: The covariance of the contents, or their variances if the bins are independent.
    covariance: Array

    def __init__(
        self,
        observed: Any,
        *,
        prediction: Any = None,
        signal: Any = None,
        covariance: ArrayLike | None = None,
        unit: str | None = None,
        correlation: Any = None,
        bounds: Mapping[str, tuple[float | None, float | None]] | None = None,
        mc_errors: bool = True,
        split: bool = False,
    ) -> None:
        mc_errors, split = switch(mc_errors, "mc_errors"), switch(split, "split")
        sources: dict[str, Array] = {}
        if isinstance(observed, Measurement):
            if covariance is not None or unit is not None:
                raise MhouError("A Measurement has its own errors and unit. Leave them out here.")
            data, (self.covariance, sources) = observed.contents(), _errors(observed, split)
            self.remarks = observed.notes
        else:
            data = Contents.of(observed, "The data")
            data = data if unit is None else replace(data, unit=as_unit(unit))
            self.covariance = _given(covariance, data)

        samples = listed(_bare(prediction, mc_errors), "prediction")
        samples += with_strength(listed(_bare(signal, mc_errors), "signal"))
        samples = [(label, _merged(sample, data, label)) for label, sample in samples]
        kept = np.ones(data.values.size, dtype=bool)
        channel = Channel("", data, samples, partial(_to_unit, data), kept, sources)
        noise = Errors(self.covariance)
        model = build([channel], correlation, independent=noise.independent)
        if not model.kept.all():
            raise MhouError(
                "A sample drops bins, and Gaussian uses all. Leave them out of the data."
            )
        super().__init__([channel], model, noise, bounds)


def _to_unit(data: Contents, contents: Contents, what: str) -> float:
    """The factor that brings a sample to the unit of the data."""
    if contents.unit is None and not (contents.derived or contents.axes):
        return 1.0
    if contents.unit is None and is_cross_section(data.unit):
        raise MhouError(
            f"{what} has no unit, and the data are in {data.unit}. Open or build the "
            "prediction with unit= (--unit), or give a plain array in the data's unit."
        )
    if data.unit is None and is_cross_section(contents.unit):
        raise MhouError(f"{what} is in {contents.unit}. State the unit of the data: unit=.")
    try:
        return 1.0 if data.unit is None else conversion(contents.unit, data.unit)
    except MhouError as error:
        raise MhouError(f"{what} does not fit data in {data.unit}. {error}") from None


def _errors(measurement: Measurement, split: bool) -> tuple[Array, dict[str, Array]]:
    """The covariance of the contents, and the sources that are split off it."""
    factor, kinds = measurement.to_content(), measurement.correlations
    common = [
        label
        for label in kinds
        if split and isinstance(kinds[label], str) and kinds[label] == "full"
    ]
    # A source that raises the data acts like one that lowers the prediction.
    sources = {label: -measurement.errors[label] * factor for label in common}
    return measurement.without(common).covariance() * np.outer(factor, factor), sources


def _given(covariance: ArrayLike | None, data: Contents) -> Array:
    size = data.values.size
    if not size:
        raise MhouError("The data have no bins.")
    if covariance is None:
        if data.errors is None:
            raise MhouError("The data have no errors. Give covariance=: a matrix, or variances.")
        return data.errors.ravel() ** 2
    given = finite(covariance, "covariance")
    if given.shape in (data.values.shape, (size,), ()):
        return given.ravel() * np.ones(size)
    if given.shape != (size, size):
        raise MhouError(f"covariance has shape {given.shape}, where ({size}, {size}) is needed.")
    scale = np.sqrt(np.abs(np.outer(given.diagonal(), given.diagonal())))
    if np.any(np.abs(given - given.T) > 1e-6 * scale):
        raise MhouError("covariance must be symmetric.")
    return given


def _bare(given: Any, mc_errors: bool) -> Any:
    """``given``, in which theory that is in no `Sample` yet brings its integration errors."""
    if isinstance(given, Mapping):
        return {name: _bare(item, mc_errors) for name, item in given.items()}
    if isinstance(given, list | tuple) and given and not np.isscalar(given[0]):
        return [
            item if isinstance(item, list | tuple) else _bare(item, mc_errors) for item in given
        ]
    if mc_errors and isinstance(given, Series | Band | Nuisances):
        errors = Contents.of(given, "The prediction").errors
        return Sample(given, mc_errors=errors is not None and bool(errors.any()))
    return given


def _merged(sample: Sample, data: Contents, label: str) -> Sample:
    """The sample on the bins of the data, if it is a prediction or its band."""
    given = sample.contents
    prediction = given.prediction if isinstance(given, PredictionBand) else given
    if not (isinstance(prediction, Prediction) and data.axes) or sample.shapes:
        return sample
    if len(prediction.axes) != len(data.axes) or not ax.mismatch(prediction.axes, data.axes):
        return sample
    try:
        for i, axis in enumerate(data.axes):
            if (edges := ax.edges_of(axis)) is not None:
                prediction = prediction.rebin(edges, i)
    except MhouError as error:
        raise MhouError(
            f'The sample "{label}" cannot be merged to the bins of the data. {error} '
            "Or keep only the data's bins that match, as in data[:5] (--bins :5)."
        ) from None
    merged = prediction.band(given.estimator) if isinstance(given, Band) else prediction
    return replace(sample, contents=merged)
