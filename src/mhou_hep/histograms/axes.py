"""What the library needs to know of hist axes, and their description as plain data."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import boost_histogram as bh
import hist
import numpy as np
from numpy.typing import ArrayLike

from mhou_hep.core.arrays import Array, finite
from mhou_hep.core.errors import MhouError

Axis: TypeAlias = Any
Axes: TypeAlias = Sequence[Axis]

#: The most bins that one histogram may have.
MOST_BINS = 100_000_000
_PLACEHOLDER = re.compile(r"Axis \d+|[xyz]axis")
_TRANSFORMS = {"log": bh.axis.transform.log, "sqrt": bh.axis.transform.sqrt}


def check_size(shape: Iterable[float]) -> None:
    """Refuse a histogram beyond the limit before any memory is taken for it."""
    if not 0 < (size := math.prod(shape)) <= MOST_BINS:
        raise MhouError(f"{size:g} bins are outside the limits of 1 to {MOST_BINS:g}")


def axis_from_edges(
    edges: ArrayLike, *, underflow: bool = False, overflow: bool = False, **names: str
) -> Axis:
    """A regular axis if the edges are evenly spaced, and a variable one otherwise."""
    edges = finite(edges, "the bin edges")
    widths = edges[1:] - edges[:-1] if edges.ndim == 1 else np.empty(0)
    if not widths.size or (narrowest := widths[widths.argmin()]) <= 0:
        raise MhouError("the bin edges must be at least two numbers, and must increase")
    traits: dict[str, Any] = {"underflow": underflow, "overflow": overflow, **names}
    if widths[widths.argmax()] - narrowest <= 1e-9 * widths[0]:
        return hist.axis.Regular(widths.size, edges[0], edges[-1], **traits)
    return hist.axis.Variable(edges, **traits)


def names_of(axis: Axis) -> dict[str, str]:
    """The name and the label, without the placeholders that hist and uproot fill in."""
    found = {key: str(vars(axis).get(key) or "") for key in ("name", "label")}
    return {key: "" if _PLACEHOLDER.fullmatch(text) else text for key, text in found.items()}


def label_of(axis: Axis) -> str:
    """What to write along the axis; empty if it has neither a label nor a name."""
    names = names_of(axis)
    return names["label"] or names["name"]


def split_label(axis: Axis) -> tuple[str, str]:
    """The quantity and its unit, from a label such as "pT [GeV]". Either can be empty."""
    label = label_of(axis)
    unit = re.search(r"(?<=\S) \[([A-Za-z][^][]*)\]$", label)
    return (label[: unit.start()], unit[1]) if unit else (label, "")


def describe(axis: Axis) -> dict[str, Any]:
    """An axis as JSON data, from which `build` makes it again."""
    traits = axis.traits
    found: dict[str, Any] = names_of(axis)
    if isinstance(axis, bh.axis.Boolean):
        return {"type": "boolean", **found}
    found |= {"overflow": traits.overflow}
    if isinstance(axis, bh.axis.StrCategory | bh.axis.IntCategory):
        kind = "strings" if isinstance(axis, bh.axis.StrCategory) else "integers"
        return {"type": kind, "categories": list(axis), **found}
    found |= {"underflow": traits.underflow, "circular": traits.circular}
    ends = {"start": float(axis.value(0)), "stop": float(axis.value(axis.size))}
    if isinstance(axis, bh.axis.Integer):
        return {"type": "integer", **{key: int(end) for key, end in ends.items()}, **found}
    if isinstance(axis, bh.axis.Regular):
        regular = {"type": "regular", "bins": axis.size, **ends, **found}
        if axis.transform is None:
            return regular
        # The ends of a transformed axis do not always give the same edges back.
        candidate = regular | {"transform": repr(axis.transform)}
        if repr(axis.transform) in _TRANSFORMS and np.array_equal(
            build(candidate).edges, axis.edges
        ):
            return candidate
    edges = axis.edges.tolist()
    for end in (0, -1):  # JSON has no infinity
        edges[end] = edges[end] if math.isfinite(edges[end]) else str(edges[end])
    return {"type": "variable", "edges": edges, **found}


def build(description: dict[str, Any]) -> Axis:
    """The inverse of `describe`."""
    options = dict(description)
    kind = options.pop("type")
    if kind == "boolean":
        return hist.axis.Boolean(**options)
    if kind in ("strings", "integers"):
        category = hist.axis.StrCategory if kind == "strings" else hist.axis.IntCategory
        return category(options.pop("categories"), **options)
    if kind == "variable":
        return hist.axis.Variable(np.array(options.pop("edges"), dtype=float), **options)
    ends = options.pop("start"), options.pop("stop")
    if kind == "integer":
        check_size([ends[1] - ends[0]])
        return hist.axis.Integer(*ends, **options)
    if kind != "regular":
        raise ValueError(f"unknown axis type {kind!r}")
    check_size([options["bins"]])
    if "transform" in options:
        options["transform"] = _TRANSFORMS[options["transform"]]
    return hist.axis.Regular(options.pop("bins"), *ends, **options)


def with_flow(axis: Axis, underflow: bool, overflow: bool) -> Axis:
    """The same bins, with or without flow bins."""
    if flow_of(axis) == (underflow, overflow):
        return axis
    description = describe(axis)
    if "transform" in description:  # Such an axis always has both flow bins.
        return axis_from_edges(axis.edges, underflow=underflow, overflow=overflow, **names_of(axis))
    changes = {"underflow": underflow, "overflow": overflow, "circular": False}
    return build(description | {key: changes[key] for key in changes.keys() & description.keys()})


def without_flow(axes: Axes) -> tuple[Axis, ...]:
    """The axes with their visible bins only."""
    return tuple(with_flow(axis, False, False) for axis in axes)


def flow_of(axis: Axis) -> tuple[bool, bool]:
    """Whether the axis has an underflow and an overflow bin."""
    traits = axis.traits
    return traits.underflow, traits.overflow


def extent(axes: Axes) -> tuple[int, ...]:
    """The shape with flow bins."""
    return tuple(axis.extent for axis in axes)


def cells(axes: Axes, within: Axes | None = None) -> tuple[Any, ...]:
    """An index into arrays on ``axes``: the visible bins, and the flow bins ``within`` has too."""
    index: list[Any] = [...]
    for i, axis in enumerate(axes):
        (has_under, has_over), size = flow_of(axis), axis.size
        under, over = (False, False) if within is None else flow_of(within[i])
        index.append(slice(int(has_under and not under), has_under + size + (has_over and over)))
    return tuple(index)


def common_flow(first: Axes, *others: Axes) -> tuple[Axis, ...]:
    """``first``, with only those flow bins that all the others have too."""
    return tuple(
        with_flow(axes[0], *map(all, zip(*map(flow_of, axes), strict=True)))
        for axes in zip(first, *others, strict=True)
    )


def edges_of(axis: Axis) -> Array | None:
    """The edges of an axis, or None if it has categories."""
    return axis.edges if axis.traits.ordered and not isinstance(axis, bh.axis.Boolean) else None


def volumes(axes: Axes) -> Array:
    """The width, area or volume of each visible bin. Categories have width one."""
    volume = np.ones(())
    for axis in axes:
        volume = np.multiply.outer(volume, np.diff(axis.edges))
    return volume


def edge_tolerance(edges: Array) -> Array:
    """How far each edge may lie from itself after being printed or stored in single precision."""
    widths = np.diff(edges)
    nearest = np.minimum(np.append(widths, np.inf), np.append(np.inf, widths))
    nearest[np.isinf(nearest)] = 1
    return np.asarray(np.minimum(1e-4 * nearest + 1e-5 * np.abs(edges), 0.05 * nearest))


def mismatch(first: Axes, second: Axes) -> str | None:
    """How the bins of ``first`` differ from those of ``second``, or None if they do not."""
    if len(first) != len(second):
        return f"{len(first)} axes against {len(second)}"
    for a, b in zip(first, second, strict=True):
        if a is b or a == b:
            continue
        mine, theirs = edges_of(a), edges_of(b)
        if mine is None or theirs is None:
            if list(a) != list(b):
                return f"{format_axis(a)} against {format_axis(b)}"
        elif a.size != b.size:
            return f"{format_axis(a)} against {format_axis(b)}"
        elif (off := ~np.isclose(mine, theirs, rtol=0, atol=edge_tolerance(mine))).any():
            i = int(np.argmax(off))
            return f"edge {i} at {mine[i]:.8g} against {theirs[i]:.8g}"
    return None


def position(axes: Axes, key: int | str) -> int:
    """The position of an axis that is given by name or position."""
    names = [axis.name for axis in axes]
    if isinstance(key, str) and key and key in names:
        return names.index(key)
    if isinstance(key, int | np.integer) and -len(axes) <= key < len(axes):
        return int(key) % len(axes)
    known = ", ".join(f"{i} ({name})" if name else str(i) for i, name in enumerate(names))
    raise MhouError(f"There is no axis {key!r}. The axes are: {known or 'none'}.")


def format_axis(axis: Axis) -> str:
    """The binning in a few words."""
    if (edges := edges_of(axis)) is None:
        return f"categories {list(axis)}"
    return f"{axis.size} bin{'s' * (axis.size != 1)} from {edges[0]:.6g} to {edges[-1]:.6g}"


def format_bin(axes: Axes, index: tuple[int, ...]) -> str:
    """A visible bin by its edges or categories."""
    contents = (axis.bin(i) for axis, i in zip(axes, index, strict=True))
    texts = [f"[{c[0]:.6g}, {c[1]:.6g})" if isinstance(c, tuple) else str(c) for c in contents]
    return " x ".join(texts) or "total"
