"""What all plots share: the look, labels that stay text, steps with bands, and saving."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from mhou_hep.core.arrays import Array, divide
from mhou_hep.core.band import Band
from mhou_hep.core.errors import MhouError, require
from mhou_hep.core.flags import Flag
from mhou_hep.histograms import axes as binning
from mhou_hep.histograms.files import atomic
from mhou_hep.histograms.prediction import Prediction
from mhou_hep.histograms.units import EVENTS, is_cross_section

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

#: Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
ORDER_COLOURS = ("#009E73", "#E69F00", "#0072B2", "#CC79A7", "#D55E00", "#56B4E9")
_MARKERS = dict(zip(Flag, "x>*^vsXo.", strict=False))
_LOOK: Any = {
    "font.size": 10,
    "legend.fontsize": 8.5,
    "legend.frameon": False,
    "xtick.direction": "in",
    "ytick.direction": "in",
    "xtick.top": True,
    "ytick.right": True,
    "xtick.minor.visible": True,
    "ytick.minor.visible": True,
    "axes.formatter.use_mathtext": True,
    "xaxis.labellocation": "right",
}


def pyplot() -> Any:
    """``matplotlib.pyplot``, or an error that says how to install it."""
    return require("matplotlib.pyplot", extra="plot")


@contextlib.contextmanager
def look() -> Iterator[None]:
    """The library's look, for the axes that it makes itself. Users' own axes keep theirs."""
    with pyplot().rc_context(_LOOK):
        yield


def new_figure(width: float = 6.0, height: float = 4.5) -> Figure:
    """An empty pyplot figure; the size is in inches."""
    figure: Figure = pyplot().figure(figsize=(width, height), layout="constrained")
    return figure


def axes_or_new(ax: Axes | None) -> Axes:
    """The user's axes, or those of a new figure."""
    with look():
        return new_figure().add_subplot() if ax is None else panels(ax, 1, "ax")[0]


def panels(given: Any, count: int, what: str) -> list[Axes]:
    """The user's axes as a flat list, of which the plot needs ``count``."""
    flat = list(np.ravel(np.array(given, dtype=object)))
    if len(flat) != count or not all(isinstance(ax, pyplot().Axes) for ax in flat):
        got = ", ".join(type(ax).__name__ for ax in flat[:12]) or "empty"
        raise MhouError(f"{what} must be {count} matplotlib Axes, and is {got}.")
    return flat


def plain(text: str) -> str:
    """Text that matplotlib shows as it is, not as mathematics."""
    return "".join(c if c.isprintable() else " " for c in text).replace("$", r"\$")


def axis_label(prediction: Prediction, index: int = 0) -> str:
    """The label of one axis; a single axis without one takes the observable's name."""
    label = binning.label_of(prediction.axes[index]) if prediction.axes else ""
    return plain(label or (prediction.name if len(prediction.axes) < 2 else "xyz"[index]))


def content_label(prediction: Prediction, *, density: bool) -> str:
    """What the contents are."""
    if prediction.derived == "ratio":
        return "ratio"
    per = " / bin width" if density else ""
    if is_cross_section(prediction.unit):
        width = binning.split_label(prediction.axes[0])[1] if density else ""
        return rf"$\sigma${per} [{prediction.unit}{f'/{width}' * width.isalpha()}]"
    if prediction.derived:
        return f"fraction{per}"
    return f"{'events' if prediction.unit == EVENTS else 'content'}{per}"


def draw_range(ax: Axes, edges: Array, low: Array, high: Array, **style: Any) -> Any:
    """Fill between two stepped lines. Infinite limits run off the axes; NaN leaves a gap."""
    both = np.abs(np.concatenate([low, high]))
    far = 1e3 * both[np.isfinite(both)].max(initial=1)
    low, high = (np.repeat(np.clip(side, -far, far), 2) for side in (low, high))
    return ax.fill_between(np.repeat(edges, 2)[1:-1], low, high, **{"linewidth": 0, **style})


def draw_line(
    ax: Axes, edges: Array, values: Array, errors: Array | None = None, **style: Any
) -> None:
    """A stepped line, with error bars if there are any."""
    style = {"linewidth": 1.2, **style}
    if errors is None:  # mplhep would import scipy.stats for Poisson errors, which takes a second.
        ax.stairs(values, edges, baseline=None, **style)
    else:
        mplhep = require("mplhep", extra="plot")
        mplhep.histplot(values, edges, yerr=errors, edges=False, flow="none", ax=ax, **style)


def relative(values: Array, reference: Array) -> Array:
    """``values / reference``, with a gap where there is no reference."""
    return divide(values, reference, np.nan)


def mark_flags(ax: Axes, edges: Array, bands: Iterable[Band]) -> list[Any]:
    """Mark flagged bins along the bottom, one row for each flag. Returns the legend's handles."""
    flags = np.bitwise_or.reduce([np.atleast_1d(band.flags) for band in bands])
    centres = (edges[1:] + edges[:-1]) / 2
    handles: list[Any] = []
    for flag in Flag:
        if (x := centres[flags & int(flag) != 0]).size:
            y = np.full(x.size, 0.06 + 0.07 * len(handles))
            handles += ax.plot(
                x,
                y,
                transform=ax.get_xaxis_transform(),
                label=flag.label,
                scaley=False,
                **flag_style(flag),
            )
    return handles


def flag_style(flag: Flag, size: float = 3.5) -> dict[str, Any]:
    """How a flagged bin is marked."""
    return {
        "linestyle": "none",
        "marker": _MARKERS.get(flag, "d"),
        "markersize": size,
        "color": "0.15",
    }


def save_figures(
    figures: Iterable[Figure], path: str | PathLike[str], inputs: Iterable[Path] = ()
) -> None:
    """Write figures atomically, and close them. Only a PDF holds more than one."""
    plt, kind = pyplot(), check_plot_name(path)
    with atomic(path, inputs) as scratch, contextlib.ExitStack() as stack:
        target: Any = scratch
        if kind == "pdf":
            pages = require("matplotlib.backends.backend_pdf", extra="plot").PdfPages
            target = stack.enter_context(pages(scratch))
        for figure in figures:
            dpi = min(150, 5000 / max(figure.get_size_inches()))
            figure.savefig(target, format=kind, dpi=dpi)
            plt.close(figure)


def check_plot_name(path: str | PathLike[str]) -> str:
    """The image format that a file's name asks for."""
    kind = Path(path).suffix.lower().lstrip(".")
    if kind not in ("pdf", "png", "svg", "eps", "jpg", "jpeg"):
        raise MhouError(f"{path}: a plot is a .pdf, .png, .svg, .eps or .jpg file. Choose one.")
    return kind
