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

from .base import Estimator
from .known import COLOURS, SMALL, KnownTerms, bin_edges, remark
from .options import check_choice, check_number
from .templates import gaussian_band

if TYPE_CHECKING:
    from mhou_hep.core.series import Series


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
        check_choice(self, "basis", ("bernstein", "chebyshev"))
        check_number(self, "degree", 0, 10, whole=True)
        check_choice(self, "prior", ("gaussian", "envelope"))

    def __call__(self, series: Series) -> Band:
        known, last = KnownTerms.of(series, self.title), len(series.orders) - 1
        polynomials = self._polynomials(series)
        growth = COLOURS * np.ravel(series.coupling.need_alpha_s(self.title)) if last else 0
        orders = np.arange(last, 0, -1)[:, None]
        grown = known.terms[:0:-1] * (orders > known.start) * growth ** (last + 1 - orders)
        modes = (grown[:, None] * polynomials).reshape(last * len(polynomials), known.start.size)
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
            products = np.kron(products, rows)
        return products / 2 if self.basis == "chebyshev" else products


def _normalised(series: Series) -> bool:
    """Whether these are all the bins of a shape, whose sum no order can change."""
    totals = series.cumulative.reshape(len(series.orders), -1).sum(axis=1)
    whole = series.derived == "shape" and totals[-1] != 0
    return bool(whole and np.allclose(totals, totals[-1], rtol=1e-9, atol=0))
