"""Steps that several commands take. Importing this module imports nothing heavy."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from . import options

if TYPE_CHECKING:
    from mhou_hep.core import Series
    from mhou_hep.io import Run


def prepare_plot(path: str, inputs: Iterable[Path] = ()) -> str:
    """Fail before the work if ``path`` cannot be drawn. Returns its image format."""
    from mhou_hep.histograms.files import check_output
    from mhou_hep.plotting import style

    check_output(path, inputs)
    style.pyplot().switch_backend("agg")
    return style.check_plot_name(path)


def readable(run: Run, observables: Sequence[str], prefix: str = "") -> dict[str, Series]:
    """The chosen predictions by name. One that cannot be read is left out, with a warning."""
    from mhou_hep.core import MhouError, warn

    found: dict[str, Series] = {}
    errors = []
    for name in options.progress(options.chosen_names(run, observables), "Reading"):
        try:
            found[prefix + name] = run[name]
        except MhouError as error:
            errors.append((name, error))
    if errors and not found:
        raise errors[0][1]
    for name, why in errors:
        warn(f'Left out "{name}": {why}')
    return found
