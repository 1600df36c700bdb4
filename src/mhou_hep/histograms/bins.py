"""One histogram as plain arrays, whatever it came from."""

from __future__ import annotations

import copy
import functools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import boost_histogram as bh
import hist
import numpy as np
from numpy.typing import ArrayLike

from mhou_hep.core.arrays import Array, finite, frozen
from mhou_hep.core.errors import MhouError

from . import axes as ax


@dataclass(frozen=True, eq=False)
class Bins:
    """Content per bin, never a density, with Monte Carlo errors if they are known.

    The arrays include the flow bins that the axes have. An axis lacks a flow bin whose content
    is not known.
    """

    axes: tuple[ax.Axis, ...]
    values: Array
    errors: Array | None = None

    @classmethod
    def from_edges(
        cls,
        edges: ArrayLike | Sequence[ArrayLike],
        values: ArrayLike,
        errors: ArrayLike | None = None,
        *,
        density: bool = False,
        underflow: tuple[float, float] | None = None,
        overflow: tuple[float, float] | None = None,
        labels: Sequence[str] = (),
    ) -> Bins:
        """From the edges (one array, or one per axis) and the numbers of the visible bins.

        ``density`` says that the numbers are divided by the bin width. ``underflow`` and
        ``overflow`` are the (content, error) outside a single axis, and are never densities.

        >>> Bins.from_edges([0, 1, 3], [5, 5], density=True).values
        array([ 5., 10.])
        """
        per_axis: Any = [edges] if np.ndim(values) == 1 else edges
        flow = underflow is not None, overflow is not None
        axes, volumes = _binning(per_axis, flow=flow, labels=labels)

        def complete(numbers: ArrayLike, column: int, what: str) -> Array:
            array = finite(numbers, what, volumes.shape)
            array = array * volumes if density else array
            if underflow is None and overflow is None:
                return array
            below, above = (
                [] if flow is None else [flow[column]] for flow in (underflow, overflow)
            )
            return finite(np.concatenate([below, array, above]), f"{what} with flow bins")

        return cls(
            axes,
            complete(values, 0, "the content"),
            None if errors is None else np.abs(complete(errors, 1, "the error")),
        )

    @classmethod
    def from_columns(
        cls,
        edges: Sequence[Array],
        values: Iterable[Array],
        errors: Iterable[Array | None],
        *,
        density: bool = False,
        labels: Sequence[str] = (),
    ) -> list[Bins]:
        """One histogram for each column of ``values``, all on the same axes, without flow bins.

        It is for numbers that are known to be finite, as those of `mhou_hep.io.parse_table` are,
        and takes them over. ``edges`` has one array per axis; the last axis runs fastest.
        """
        axes, volumes = _binning(edges, labels=labels)
        found = []
        for value, error in zip(values, errors, strict=True):
            content = value.reshape(volumes.shape)
            spread = None if error is None else np.abs(error).reshape(volumes.shape)
            if density:
                content, spread = content * volumes, None if spread is None else spread * volumes
            found.append(cls(axes, content, spread))
        return found

    @classmethod
    def of(cls, histogram: Any) -> Bins:
        """From any histogram that follows the UHI plotting protocol. The numbers are copied."""
        if isinstance(histogram, Bins):
            return histogram
        if not all(hasattr(histogram, name) for name in ("axes", "values", "variances", "kind")):
            raise MhouError(
                f"A {type(histogram).__name__} is not a histogram. Give a hist.Hist or another "
                "UHI histogram; for plain arrays use Series."
            )
        if histogram.kind != "COUNT":
            raise MhouError("A profile holds means, which cannot be added. Give sums per bin.")
        if hasattr(histogram, "to_hist") and hasattr(histogram, "classname"):  # from uproot
            histogram = _checked_size(histogram).to_hist()
        values: Any
        variances: Any
        if isinstance(histogram, bh.Histogram):
            axes = tuple(ax.build(ax.describe(axis)) for axis in histogram.axes)
            values = histogram.values(flow=True)
            # Other storages report the contents as variances, also after weighted fills.
            weighted = issubclass(histogram.storage_type, bh.storage.Weight)
            variances = histogram.variances(flow=True) if weighted else None
        else:
            axes = tuple(map(_foreign_axis, histogram.axes))
            values, variances = histogram.values(), histogram.variances()
        values = finite(values, "the content", ax.extent(axes))
        if variances is None or (np.array_equal(variances, values) and np.any(values % 1)):
            return cls(axes, values)
        return cls(axes, values, np.sqrt(np.abs(finite(variances, "the variance", values.shape))))

    def on(self, axes: ax.Axes) -> Bins:
        """On axes with the same bins. Flow bins that they lack are left out; new ones are zero."""
        pairs = zip(axes, self.axes, strict=True)
        if all(a is b or ax.flow_of(a) == ax.flow_of(b) for a, b in pairs):
            return Bins(tuple(axes), self.values, self.errors)
        source, target = ax.cells(self.axes, axes), ax.cells(axes, self.axes)

        def moved(array: Array) -> Array:
            out = np.zeros(ax.extent(axes))
            out[target] = array[source]
            return out

        return Bins(
            tuple(axes), moved(self.values), None if self.errors is None else moved(self.errors)
        )

    def visible(self) -> Bins:
        """Without flow bins."""
        return self.on(ax.without_flow(self.axes))

    def times(self, factor: float | Array) -> Bins:
        """Multiplied by a number, or by one for each bin."""
        errors = None if self.errors is None else self.errors * np.abs(factor)
        return Bins(self.axes, self.values * factor, errors)

    def from_density(self) -> Bins:
        """Read the numbers as densities. Flow bins have no width, and are left out."""
        return self.visible().times(ax.volumes(self.axes))

    def to_hist(self) -> hist.Hist[Any]:
        """A new `hist.Hist`, with weight storage if there are errors."""
        axes = copy.deepcopy(self.axes)  # A histogram writes default labels into its axes.
        if self.errors is None:
            plain: hist.Hist[Any] = hist.Hist(*axes, storage=hist.storage.Double())
            plain.view(flow=True)[...] = self.values
            return plain
        weighted: hist.Hist[Any] = hist.Hist(*axes, storage=hist.storage.Weight())
        view = weighted.view(flow=True)
        view["value"], view["variance"] = self.values, self.errors**2
        return weighted

    def for_root(self) -> Bins:
        """The nearest thing that a TH1, TH2 or TH3 holds: numeric axes, flow bins and errors.

        Anything else becomes one axis that counts through all cells, the last axis fastest.
        """
        errors = np.zeros_like(self.values) if self.errors is None else self.errors
        if not fits_root(self.axes):
            size = self.values.size
            counter = hist.axis.Regular(size, 0, size, flow=False, label="cell")
            return Bins((counter,), self.values.ravel(), errors.ravel()).for_root()
        axes = [
            ax.axis_from_edges(axis.edges, underflow=True, overflow=True, label=ax.label_of(axis))
            for axis in self.axes
        ]
        return Bins(self.axes, self.values, errors).on(axes)


def _binning(
    edges: Sequence[ArrayLike],
    *,
    flow: tuple[bool, bool] = (False, False),
    labels: Sequence[str] = (),
) -> tuple[tuple[ax.Axis, ...], Array]:
    """The axes for these edges, and the size of each visible bin.

    ``flow`` asks for an underflow and an overflow bin. The many small histograms of a run share
    the result, so it must not be changed.
    """
    packed, size = [], 0
    for one in edges:
        array = np.asarray(one, dtype=float)
        packed.append(array.tobytes() if array.ndim == 1 else b"")
        size = max(size, 1) * array.size
    make = _shared_binning if size <= 10_000 else _shared_binning.__wrapped__
    return make(tuple(packed), flow, tuple(labels))


@functools.lru_cache(maxsize=256)
def _shared_binning(
    packed: tuple[bytes, ...], flow: tuple[bool, bool], labels: tuple[str, ...]
) -> tuple[tuple[ax.Axis, ...], Array]:
    axes, widths = [], []
    for i, edges in enumerate(map(np.frombuffer, packed)):
        label = labels[i] if i < len(labels) else ""
        axes.append(ax.axis_from_edges(edges, underflow=flow[0], overflow=flow[1], label=label))
        widths.append(edges[1:] - edges[:-1])
    return tuple(axes), frozen(functools.reduce(np.multiply.outer, widths))


def fits_root(axes: ax.Axes) -> bool:
    """Whether ROOT has a histogram class with these axes."""
    edges = [ax.edges_of(axis) for axis in axes]
    return 1 <= len(axes) <= 3 and all(e is not None and np.isfinite(e).all() for e in edges)


def _foreign_axis(axis: Any) -> ax.Axis:
    bins = list(axis)
    names = {key: getattr(axis, key, "") or "" for key in ("name", "label")}
    if axis.traits.discrete:
        kind = "strings" if isinstance(bins[0], str) else "integers"
        return ax.build({"type": kind, "categories": bins, "overflow": False, **names})
    pairs = np.asarray(bins, dtype=float)
    return ax.axis_from_edges(np.append(pairs[:, 0], pairs[-1, 1]), **names)  # type: ignore[arg-type]


def _checked_size(histogram: Any) -> Any:
    """uproot takes memory for the bins that the axes claim, whatever the object holds."""
    claimed = [axis.member("fNbins") + 2 for axis in histogram.axes]
    if math.prod(claimed) != histogram.member("fNcells"):
        raise MhouError("its axes do not fit its contents. The file is damaged: write it again.")
    histogram.values(flow=True)  # Fails if fewer numbers are stored.
    return histogram
