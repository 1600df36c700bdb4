"""A user's own histogram that carries the orders of a prediction along."""

from __future__ import annotations

import copy
from typing import Any

import boost_histogram as bh
import hist
import numpy as np

from mhou_hep.core.arrays import Mask, close, divide
from mhou_hep.core.errors import MhouError
from mhou_hep.core.estimators import Estimator
from mhou_hep.core.series import Series

from . import axes as ax
from .arithmetic import scaled
from .band import PredictionBand
from .bins import Bins
from .prediction import Prediction
from .regroup import Groups, folds, regroup

_PROPORTIONAL = 1e-5  # allows for single precision and for six printed digits


class AttachedHist(hist.Hist, family=hist):  # type: ignore[type-arg]
    """A `hist.Hist` that also has `band`. Made by `attach`.

    Slicing, rebinning, projecting, adding, scaling, copying and pickling carry the orders along.
    After any other change of the contents, `band` asks to attach again.
    """

    # The orders, scaled so that the highest equals the contents, and the number of filled
    # cells without a prediction that went into each cell.
    _held: Prediction
    _unknown: Any

    @property
    def missing(self) -> Mask:
        """The cells, flow bins included, that are filled but have no prediction and so no band."""
        return np.asarray(self._unknown.values(flow=True) > 0)

    @property
    def prediction(self) -> Prediction:
        """The orders and scale variations, scaled to the contents of this histogram."""
        held, missing = self._held, self.missing
        changed = ax.mismatch(self.axes, held.axes) or ax.extent(self.axes) != missing.shape
        if not changed:
            cells, theirs = ax.cells(self.axes, held.axes), held.values(flow=True)
            mine = np.where(missing[cells], theirs, self.values(flow=True)[cells])
            changed = not close(mine, theirs, rtol=1e-9, atol=1e-13 * np.abs(theirs).max(initial=0))
        if changed:
            raise MhouError(
                "The contents of the histogram have changed since the prediction was attached. "
                "Call attach() again."
            )
        if (shown := missing[ax.cells(self.axes)]).any():
            first = tuple(map(int, np.argwhere(shown)[0]))
            raise MhouError(
                f"There is no band for {shown.sum()} of the bins, first {held.bin_label(first)}: "
                "they hold content where the prediction is zero, negative or unknown (as in flow "
                "bins). Slice those away, sum with [0:len:sum], or rebin before attaching."
            )
        return held.without_flow() if missing[cells].any() else held

    def band(self, method: str | Estimator = "chbar", **options: Any) -> PredictionBand:
        """The band about the contents. See `Series.band`."""
        if "order" in options:
            raise MhouError("The order of an attached histogram is fixed by attach(order=...).")
        return self.prediction.band(method, **options)

    def plain(self) -> hist.Hist[Any]:
        """A copy without the orders."""
        return copy.copy(self._shared())

    def _shared(self) -> hist.Hist[Any]:
        """A plain histogram on the same memory, to read from."""
        plain: hist.Hist[Any] = hist.Hist(self)
        for name in ("_held", "_unknown"):
            vars(plain).pop(name, None)
        return plain

    def _to_uhi_(self) -> Any:
        return self._shared()._to_uhi_()

    def _carry(self, result: Any, operation: Any) -> Any:
        if not isinstance(result, bh.Histogram):
            return result
        return _attached(result, operation(self._held), operation(self._unknown))

    def __getitem__(self, index: Any) -> Any:
        return self._carry(self._shared()[index], lambda other: other[index])

    def project(self, *args: Any, **options: Any) -> Any:
        """Project as `hist.Hist` does, with the orders."""
        if not options.get("flow", True):
            gone = set(range(self.ndim)) - {ax.position(self.axes, key) for key in args}
            kept = [i for i in range(self.ndim) if i not in gone]
            order = [kept.index(ax.position(self.axes, key)) for key in args]
            return self[dict.fromkeys(gone, slice(0, len, sum))].project(*order)
        return self._carry(self._shared().project(*args), lambda other: other.project(*args))

    def __add__(self, other: Any) -> Any:
        if isinstance(other, int) and other == 0:  # the start of sum()
            return self.copy()
        if not isinstance(other, AttachedHist):
            return self._shared() + other
        held = self._held + other._held
        return _attached(self._shared() + other._shared(), held, self._unknown + other._unknown)

    def __mul__(self, other: Any) -> Any:
        if isinstance(other, bh.Histogram):
            return self._shared() * other
        return _attached(self._shared() * other, self._held * other, self._unknown)

    def __truediv__(self, other: Any) -> Any:
        if isinstance(other, bh.Histogram):
            return self._shared() / other
        return _attached(self._shared() / other, self._held / other, self._unknown)

    def _become(self, result: Any) -> Any:
        if not isinstance(result, AttachedHist) or result.storage_type is not self.storage_type:
            return result
        self.view(flow=True)[...] = result.view(flow=True)
        self._held, self._unknown = result._held, result._unknown
        return self

    def __iadd__(self, other: Any) -> Any:
        return self._become(self + other)

    def __imul__(self, other: Any) -> Any:
        return self._become(self * other)

    def __itruediv__(self, other: Any) -> Any:
        return self._become(self / other)

    __radd__ = __add__
    __rmul__ = __mul__


def _attached(histogram: Any, held: Prediction, unknown: Any) -> AttachedHist:
    attached = AttachedHist(histogram)
    attached._held, attached._unknown = held, unknown
    return attached


def attach(histogram: Any, prediction: Prediction, *, order: str | None = None) -> AttachedHist:
    """A copy of ``histogram`` with the relative uncertainty of ``prediction`` in each bin.

    Parameters
    ----------
    histogram
        A fixed-order histogram or a simulated sample, with the same bins as ``prediction``.
    order
        The accuracy of ``histogram``. It may be left out only if the histogram is proportional to
        one of the orders, because an LO sample must not get the NNLO band.
    """
    if not isinstance(prediction, Prediction):
        raise MhouError("attach needs a Prediction as its second argument, such as run[name].")
    bins = Bins.of(histogram)
    prediction = _by_label(prediction, bins.axes)
    if difference := ax.mismatch(bins.axes, prediction.axes):
        raise MhouError(
            f"The histogram and the prediction have different bins: {difference}. "
            "Rebin to common edges first, with prediction.rebin(edges)."
        )
    contents = bins.values[ax.cells(bins.axes)].ravel()
    matches = _matches(contents, prediction)
    if not matches and (folded := _folded_alike(contents, prediction)):
        prediction, matches = folded, _matches(contents, folded)
    if order is None and len(matches) != 1:
        raise MhouError(
            f"The histogram is proportional to {'several' if matches else 'none'} of the orders. "
            f"Say which accuracy it has with order=: {', '.join(prediction.orders)}."
        )
    prediction = prediction.up_to(order or matches[0]).on(bins.axes)
    series = _padded(prediction, bins.axes)
    central = series.values()
    factor = divide(bins.values, central)
    usable = (central > 0) | ((central < 0) & (factor > 0) & (prediction.orders[-1] in matches))
    held = prediction.with_series(scaled(series, factor * usable), bins.axes, unit=None)
    unknown = Bins(bins.axes, 1.0 * (~usable & (bins.values != 0))).to_hist()
    own = histogram.copy() if isinstance(histogram, bh.Histogram) else bins.to_hist()
    return _attached(own, held, unknown)


def _by_label(prediction: Prediction, axes: ax.Axes) -> Prediction:
    """With the categories that ``axes`` have, in their order."""
    for i, (mine, theirs) in enumerate(zip(axes, prediction.axes, strict=False)):
        if mine.traits.ordered or theirs.traits.ordered or list(mine) == list(theirs):
            continue
        known = {label: at for at, label in enumerate(theirs)}
        if lacking := [label for label in mine if label not in known]:
            raise MhouError(
                f"The prediction lacks the category {lacking[0]!r}; it has {list(known)}. "
                "Pick those from the histogram first, and keep the others, such as data, apart."
            )
        cells = np.array([known[label] for label in mine], dtype=np.intp)
        picked = Groups(ax.with_flow(mine, False, False), cells, np.ones_like(cells))
        prediction = prediction.with_series(*regroup(prediction.full, prediction.axes, {i: picked}))
    return prediction


def _matches(contents: Any, prediction: Prediction) -> list[str]:
    return [o for o in prediction.orders if _proportional(contents, prediction.values(o))]


def _folded_alike(contents: Any, prediction: Prediction) -> Prediction | None:
    """The prediction with its flow bins folded, if the contents are proportional to that."""
    axes = prediction.axes
    # Folding leaves the inner bins as they are, and they rule out most samples. A factor from them
    # alone can be off by the tolerance itself, so they get a wider one.
    inner = tuple(slice(1, -1) if axis.traits.ordered else slice(None) for axis in axes)
    own = contents.reshape(prediction.shape)[inner].ravel()
    if all(_factor(own, each[inner], 3 * _PROPORTIONAL) is None for each in prediction.cumulative):
        return None
    for under, over in ((False, True), (True, True), (True, False)):
        cells = prediction.full.cumulative
        for i, group in folds(axes, under, over).items():
            cells = group.add(cells, i - len(axes))
        if any(_proportional(contents, values) for values in cells[ax.cells(axes)]):
            return prediction.fold(underflow=under, overflow=over)
    return None


def _proportional(contents: Any, values: Any) -> bool:
    return (_factor(contents, values, _PROPORTIONAL) or 0) > 0


def _factor(contents: Any, values: Any, rtol: float) -> float | None:
    """The number that turns ``values`` into the flat ``contents``, if there is one."""
    values = values.ravel()
    factor = float(divide(contents @ values, values @ values))
    return factor if close(contents, factor * values, rtol=rtol) else None


def _padded(prediction: Prediction, axes: ax.Axes) -> Series:
    """The full series on ``axes``, with zeros in the flow bins that the prediction lacks."""
    padding = [
        tuple(int(want and not has) for want, has in zip(ax.flow_of(a), ax.flow_of(b), strict=True))
        for a, b in zip(axes, prediction.axes, strict=True)
    ]
    if not np.any(padding):
        return prediction.full

    def pad(array: Any) -> Any:
        return np.pad(array, [(0, 0)] * (array.ndim - len(axes)) + padding, mode="edge")

    known = np.zeros(ax.extent(axes))
    known[ax.cells(axes, prediction.axes)] = 1
    return scaled(prediction.full.rearranged(pad), known)
