"""The progress bar of the command line and of `fill_files`."""

from __future__ import annotations

import sys
import time
from collections.abc import Iterator, Sequence
from typing import TypeVar

T = TypeVar("T")
_PAUSE = 0.5  # seconds before the bar is first drawn, and between drawings
_WIDTH = 20


def tracked(items: Sequence[T], description: str) -> Iterator[T]:
    """The items, with a bar in a terminal or a notebook once they have taken half a second."""
    stream = sys.stderr
    shown = stream is not None and (stream.isatty() or "ipykernel" in sys.modules)
    start = drawn = time.monotonic()
    line = ""
    try:
        for done, item in enumerate(items):
            if shown and done and (now := time.monotonic()) - drawn > _PAUSE:
                bar = ("#" * (_WIDTH * done // len(items))).ljust(_WIDTH, ".")
                left = (now - start) * (len(items) / done - 1)
                text = f"{description} [{bar}] {done}/{len(items)}, {left:.0f} s left"
                line, drawn = text.ljust(len(line)), now
                print(line, end="\r", file=stream, flush=True)
            yield item
    finally:
        if line:
            print(" " * len(line), end="\r", file=stream, flush=True)
