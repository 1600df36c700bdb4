"""What every estimator has in common."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, ClassVar

if TYPE_CHECKING:
    from mhou_hep.core.band import Band
    from mhou_hep.core.series import Series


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
    #: Whether it sums up to the last bin, and so would miss the content of an overflow bin.
    needs_empty_overflow: ClassVar[bool] = False

    @abstractmethod
    def __call__(self, series: Series) -> Band:
        """The band about the highest order of ``series``."""
