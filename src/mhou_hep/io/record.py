"""What readers deliver, and what a reader is."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import Any

import hist
import numpy as np

from mhou_hep.core.errors import MhouError, MhouWarning
from mhou_hep.core.points import Point
from mhou_hep.histograms.bins import Bins


class NotAPrediction(MhouError):
    """Raised by a reader for a by-product of a run. In a folder, such a file is passed over."""


@dataclass(frozen=True, eq=False)
class Record:
    """One histogram as a reader found it, with what the file says of it. It holds no physics.

    Only ``name`` and ``contents`` are needed. Leave out whatever the file does not state.
    """

    #: The observable. Records of one name become one prediction.
    name: str
    #: `Bins`, a UHI histogram, or a function that returns one when it is first needed.
    contents: Any = field(repr=False)
    _: KW_ONLY
    #: "LO", "NLO", ... or a resummed order.
    order: str | None = None
    #: The factors (muR, muF); "min" or "max" for an envelope; or the name of a scale variation
    #: whose factors are not known. None stands for the scales that the run itself had.
    scale: Point | str | None = None
    #: "fb", "pb", ...; "a.u." for a cross section in an unknown unit; None for plain numbers.
    unit: str | None = None
    #: The contents are this order's correction alone, without the lower orders.
    correction: bool = False
    #: The contents are the varied result minus the central one.
    difference: bool = False
    #: The name of a piece of the calculation ("virt", "real"), which is no prediction.
    piece: str | None = None
    #: The file does not say whether the contents are divided by the bin width; ``density=`` does.
    maybe_density: bool = False
    #: The (muR, muF) that ``scale`` multiplies or, without ``scale``, the run's own. They are in
    #: GeV if ``fixed_scale``, and multipliers of a dynamic scale otherwise.
    mu: Point | None = None
    fixed_scale: bool = False
    #: The coupling at the run's muR.
    alpha_s: float | None = None
    hadronic: bool = True
    pdf: str | None = None
    #: What must agree between the orders, such as the process and the collision energy.
    process: str | None = None
    #: Equal for all histograms of one run of one process, whatever their files.
    run: str | None = None
    #: Among records of one ``run`` for the same order and scale, only the highest rank is used.
    rank: int = 0
    #: The part of ``run`` that was integrated on its own, and can have settings of its own.
    subrun: str | None = None
    #: The user's own name for the run, which is usually the same at all orders.
    tag: str | None = None
    #: Corrections in the contents that are no terms of the QCD series, such as "NLO EW".
    beyond_qcd: str | None = None
    #: The significant digits of the contents.
    digits: int = 15
    #: The format leaves out histograms that are empty.
    omits_empty: bool = False
    #: Something else that lies among the predictions, such as another systematic variation.
    #: It is used only if a pattern or ``file:object`` names it.
    aside: bool = False
    #: Caveats for the user, which the prediction and its bands repeat.
    notes: tuple[str, ...] = ()
    #: The way out, if the format has its own, when another record claims the same order and scale.
    advice: str = ""
    #: The histogram's own path within the file, for ``pattern=`` and for messages.
    key: str = ""
    #: The file. The library fills it in.
    source: Path = Path()

    @property
    def place(self) -> str:
        """The file and the histogram, for messages."""
        return f'{self.source} ("{self.key or self.name}")'

    def evolve(self, **fields: Any) -> Record:
        """A copy with some fields replaced. It is several times quicker than making a record."""
        record = object.__new__(Record)
        state = {**self.__dict__, **fields}
        state.pop("_bins", None)
        object.__setattr__(record, "__dict__", state)
        return record

    @property
    def bins(self) -> Bins:
        """The content per bin, in the file's unit."""
        bins: Bins | None = self.__dict__.get("_bins")
        if bins is None:
            bins = self.__dict__["_bins"] = self._load()
        return bins

    def _load(self) -> Bins:
        try:
            return _as_bins(self.contents)
        except (FloatingPointError, OverflowError):
            raise MhouError(f"{self.place} holds a number too large to be real. Mend it.") from None
        except MhouError as error:
            if str(self.source) in str(error):
                raise
            raise MhouError(f"{self.place}: {error}") from None
        except OSError as error:
            raise MhouError(f"{self.place} cannot be read ({error.strerror}).") from None
        except MhouWarning:  # The user has turned warnings into errors.
            raise
        except Exception as error:  # A third-party reader can fail in any way.
            cause = f"{type(error).__name__}: {error}"
            raise MhouError(f"{self.place}: reading its numbers failed ({cause}).") from error

    @property
    def hist(self) -> hist.Hist[Any]:
        """`bins` as a histogram."""
        return self.bins.to_hist()


@np.errstate(over="raise")
def _as_bins(contents: Any) -> Bins:
    found = contents() if callable(contents) and not hasattr(contents, "axes") else contents
    bins = found if isinstance(found, Bins) else Bins.of(found)
    for numbers in (bins.values, bins.errors):
        # Variances and covariances are squares, which must stay finite too.
        if numbers is not None and np.vdot(numbers, numbers) > 1e200:
            raise FloatingPointError
    return bins


@dataclass(frozen=True)
class Reader:
    """A file format. A plugin returns these from the hook ``mhou_readers``."""

    name: str
    #: Tells from the content whether a file has this format. It must be quick: see `head`.
    recognises: Callable[[Path], bool]
    #: Gives the `Record` objects of a file. It gets the ``options`` that the user passed.
    read: Callable[..., Iterable[Record]]
    _: KW_ONLY
    description: str = ""
    #: The names of the keyword arguments of `mhou_hep.open` that are meant for ``read``.
    options: tuple[str, ...] = ()
    #: A general format, used only if no specific reader recognises the file.
    fallback: bool = False
