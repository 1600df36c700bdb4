"""Theory nuisance parameters for histograms, after Lim and Poncelet (arXiv:2412.14910)."""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, ClassVar, Literal

import numpy as np

from mhou_hep.core.arrays import Array
from mhou_hep.core.band import Band
from mhou_hep.core.errors import MhouError
from mhou_hep.core.options import check_choice, check_number
from mhou_hep.core.terms import flat

from .base import Estimator
from .known import COLOURS, SMALL, KnownTerms, bin_edges, remark
from .templates import gaussian_band

if TYPE_CHECKING:
    from mhou_hep.core.series import Series

#: The modes may take 2 GB.
_MOST_VALUES = 250_000_000


@dataclass(frozen=True, kw_only=True)
class TNP(Estimator):
    """The next term is the known corrections, each times an unknown polynomial along the axis.

    The correction ``t_k`` of a series known to the order ``m`` gives the templates
    ``(3 alpha_s)^(m+1-k) t_k(x) B_j(x)``, with ``x`` running from 0 to 1 between the outer edges.
    The modes are ordered by correction, highest first, and then by polynomial. Several axes get
    products of polynomials, and a single number gets a constant. LO alone gives no estimate.

    Parameters
    ----------
    basis, degree
        The polynomials ``B_j``: "bernstein", or "chebyshev" times 1/2.
    prior
        "gaussian" takes the nuisances as unit Gaussians, so that the templates add in quadrature.
        "envelope" lets each run from -1 to 1, and gives bounds without a probability.
    """

    name: ClassVar[str] = "tnp"
    title: ClassVar[str] = "TNP"
    references: ClassVar[tuple[str, ...]] = ("arXiv:2412.14910",)

    basis: Literal["bernstein", "chebyshev"] = "bernstein"
    degree: int = 2
    prior: Literal["gaussian", "envelope"] = "gaussian"

    def __post_init__(self) -> None:
        check_choice("basis", self.basis, ("bernstein", "chebyshev"))
        check_number("degree", self.degree, 0, 10, whole=True)
        check_choice("prior", self.prior, ("gaussian", "envelope"))

    def __call__(self, series: Series) -> Band:
        known, last = KnownTerms.of(series, self.title), len(series.orders) - 1
        growth = COLOURS * np.ravel(series.coupling.need_alpha_s(self.title)) if last else 0
        count = max(last, 1) * (int(self.degree) + 1) ** len(series.shape)
        if count * known.start.size > _MOST_VALUES:
            raise MhouError(
                f"TNP would have {count} modes of {known.start.size} bins, and takes up to "
                f"{_MOST_VALUES:.3g} values in all. Lower degree=, rebin, or project."
            )
        polynomials = self._polynomials(series)
        modes = np.empty((last, *polynomials.shape))
        for steps, rows in enumerate(modes, 1):
            order = last + 1 - steps
            grown = known.terms[order] * growth**steps
            grown[known.start >= order] = 0
            np.multiply(polynomials, grown, out=rows)
        modes = modes.reshape(last * len(polynomials), known.start.size)
        central = series.cumulative[-1].ravel()
        if _normalised(series):
            modes -= np.outer(modes.sum(axis=1), central / central.sum())
        unknown = known.count == 1
        small = known.small & (known.count == 2)
        band = gaussian_band(
            series,
            self,
            modes,
            unknown=unknown,
            used={"alpha_s": series.alpha_s},
            remarks=(
                *remark(unknown, "no correction is known, so TNP gives no estimate"),
                *remark(small, f"the one correction is below {SMALL:.0%}, and TNP shrinks with it"),
            ),
            find_flags=functools.partial(known.flags, unknown=unknown, small=small),
        )
        if self.prior == "gaussian":
            return band
        half = np.where(unknown, np.inf, np.abs(modes).sum(axis=0)).reshape(series.shape)
        bounds = band.central - half, band.central + half
        return replace(band, distribution=None, bounds=bounds, caption="TNP envelope")

    def _polynomials(self, series: Series) -> Array:
        """The products of the polynomials of all axes, shaped (products, bins)."""
        products, n = np.ones((1, 1)), int(self.degree)
        for edges in bin_edges(series, self.title):
            if edges is None:
                raise MhouError(
                    "TNP needs numeric axes, and one has categories. Select one, or sum over them."
                )
            x = ((edges[1:] + edges[:-1]) / 2 - edges[0]) / (edges[-1] - edges[0])
            if self.basis == "bernstein":
                rows = np.array([math.comb(n, j) * x**j * (1 - x) ** (n - j) for j in range(n + 1)])
            else:
                rows = np.polynomial.chebyshev.chebvander(2 * x - 1, n).T
            products = (products[:, None, :, None] * rows[:, None]).reshape(
                len(products) * (n + 1), -1
            )
        return products / 2 if self.basis == "chebyshev" else products


def _normalised(series: Series) -> bool:
    """Whether these are all the bins of a shape, whose sum no order can change."""
    if series.derived != "shape":
        return False
    totals = flat(series.cumulative).sum(axis=1)
    return bool(totals[-1] != 0 and np.allclose(totals, totals[-1], rtol=1e-9, atol=0))
