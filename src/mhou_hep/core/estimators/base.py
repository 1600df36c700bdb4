"""What every estimator has in common."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, ClassVar, Literal

if TYPE_CHECKING:
    from mhou_hep.core.band import Band
    from mhou_hep.core.series import Series

#: What a distribution describes: the first missing order, or all missing orders together.
Remainder = Literal["first", "sum"]
REMAINDERS = ("first", "sum")


class Estimator(ABC):
    """A method that turns a series into a band: a frozen dataclass whose fields are its options."""

    #: What `Series.band` and ``--method`` call it.
    name: ClassVar[str]
    #: What tables and legends call it.
    title: ClassVar[str]
    #: The papers that a user of the method should cite.
    references: ClassVar[tuple[str, ...]] = ()
    #: False if it suits only certain bins. Flow bins and comparisons of all methods then skip it.
    general: ClassVar[bool] = True

    @property
    def needs_empty_overflow(self) -> bool:
        """Whether it sums up to the last bin, and so would miss the content of an overflow bin."""
        return False

    @abstractmethod
    def __call__(self, series: Series) -> Band:
        """The band about the highest order of ``series``."""
