"""Checked conversion of users' numbers to arrays, and work on them in cache-sized blocks."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .errors import MhouError

Array: TypeAlias = NDArray[np.float64]
Mask: TypeAlias = NDArray[np.bool_]


def finite(values: ArrayLike, what: str, shape: tuple[int, ...] | None = None) -> Array:
    """A read-only float64 copy of ``values``, which must be finite and, if given, of ``shape``."""
    if type(values) is not np.ndarray and np.ma.is_masked(values):
        raise MhouError(f"{what} has masked entries. Fill them or leave those bins out.")
    try:
        if np.iscomplexobj(array := np.asarray(values)):
            raise TypeError("they are complex")
        array = array.astype(np.float64, order="C")
    except (TypeError, ValueError, OverflowError) as error:
        raise MhouError(f"{what} must be numbers in an array of one shape ({error}).") from None
    if shape is not None and array.shape != shape:
        raise MhouError(f"{what} has shape {array.shape}, where {shape} is needed.")
    good = np.isfinite(array)
    if np.count_nonzero(good) < good.size:
        place = tuple(int(i) for i in np.argwhere(~good)[0])
        raise MhouError(
            f"{what} is {array[place]}{f' at index {list(place)}' if place else ''}. "
            "Only finite numbers can be used: mend it or, if it is a bin, leave that out."
        )
    return frozen(array)


def frozen(values: Any) -> Array:
    """``values`` as an array that cannot be written to. The caller gives up ownership."""
    array: Array = np.asarray(values)
    array.setflags(write=False)
    return array


def blocks(size: int, block: int = 16384) -> Iterator[slice]:
    """Slices that cover ``size`` bins, small enough that temporaries stay in the cache."""
    return (slice(start, start + block) for start in range(0, size, block))


def close(first: Array, second: Array, *, rtol: float, atol: float = 0.0) -> bool:
    """`numpy.allclose` for arrays of one shape. It stops at the first block that differs."""
    a, b = np.ravel(first), np.ravel(second)
    return all(np.all(np.abs(a[i] - b[i]) <= atol + rtol * np.abs(b[i])) for i in blocks(a.size))


def divide(top: ArrayLike, bottom: ArrayLike, fill: float = 0.0) -> Array:
    """``top / bottom``, with ``fill`` where ``bottom`` is zero."""
    out = np.full(np.broadcast_shapes(np.shape(top), np.shape(bottom)), fill)
    np.divide(top, bottom, out=out, where=np.not_equal(bottom, 0))
    return out
