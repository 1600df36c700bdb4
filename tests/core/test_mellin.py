import math

import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.special import digamma, polygamma

from mhou_hep import Flag, MhouError, Series
from mhou_hep.core.estimators.mellin import Mellin
from mhou_hep.core.mellin import CoefficientFunction, dominant_moment
from mhou_hep.survey import paper_observables, paper_series

N = np.array([0.4, 1.0, 2.0, 7.5, 300.0])
S1 = digamma(N) + np.euler_gamma
S2 = math.pi**2 / 6 - polygamma(1, N)
BORN = CoefficientFunction(delta=1)
# Gluon fusion at NLO for a heavy top quark, over z. The formula is not copied from a source:
# what vouches for it is that its second moment is the one in table 8 of arXiv:1409.5036.
HIGGS = CoefficientFunction(
    delta=11 / 2 / math.pi + math.pi,
    plus=[0, 12 / math.pi],
    regular=lambda z: (
        (
            12 * (1 - z * (2 - z + z * z)) * math.log(1 - z)
            - 6 * (1 - z + z * z) ** 2 * math.log(z) / (1 - z)
            - 11 / 2 * (1 - z) ** 3
        )
        / (math.pi * z)
    ),
)


@pytest.mark.parametrize(
    ("parts", "expected"),
    [
        ({"delta": 3}, 3 + 0 * N),
        ({"plus": [1]}, -S1),
        ({"plus": [0, 1]}, (S1**2 + S2) / 2),
        ({"plus": lambda z: math.log(1 - z) / (1 - z)}, (S1**2 + S2) / 2),
        ({"regular": lambda z: math.log(z) ** 2}, 2 / N**3),
        ({"regular": lambda z: math.log(1 - z)}, -(S1 + 1 / N) / N),
        ({"regular": lambda z: math.log(z) / (1 - z)}, -polygamma(1, N)),
    ],
)
def test_moments_against_harmonic_sums(parts, expected):
    assert CoefficientFunction(**parts).moment(N) == pytest.approx(expected, rel=1e-9, abs=1e-12)


def test_the_higgs_moment_of_table_8_from_its_coefficient_function():
    assert Mellin.from_functions([BORN, HIGGS], moment=2).moments == pytest.approx(
        (1, 12.12), abs=0.005
    )


@pytest.mark.parametrize("tau", [(125 / 13000) ** 2, 0.01, 0.7])
def test_saddle_point_against_the_beta_function(tau):
    def slope(n):
        return digamma(n - 1.5) - digamma(n - 1.5 + 9) - math.log(tau)

    found = dominant_moment(lambda x: x**-1.5 * (1 - x) ** 8, tau)
    assert found == pytest.approx(brentq(slope, 1.5001, 500), abs=1e-4)


def test_saddle_point_with_coefficient_functions():
    # With L(N) = 1 / (N - 1) and C(N) = 1 + a / (N - 2), the pole of C moves the saddle beyond 2.
    functions = [BORN, CoefficientFunction(regular=lambda z: z**-2)]
    saddle = brentq(lambda n: 3 - 1 / (n - 1) + 1 / (n - 1.5) - 1 / (n - 2), 2.001, 9)
    method = Mellin.from_functions(
        functions, luminosity=lambda x: 1 / x, tau=math.exp(-3), alpha_s=0.5
    )
    assert method.moments == pytest.approx((1, 1 / (saddle - 2)), rel=1e-3)


@pytest.mark.parametrize("name", ["pp_H", "pp_Z"])
def test_table_8(name):
    observable = paper_observables()[name]
    digit = 0.005 if name == "pp_H" else 0.0005
    for row in observable.published:
        band = observable.series().band(Mellin(moments=observable.moments), order=row.order)
        for level, printed in zip((0.68, 0.95), row.mellin, strict=True):
            assert abs(band.interval(level)[1] - band.central - printed) < digit + 0.03 * printed


@pytest.mark.parametrize("options", [{}, {"lam": "learn", "remainder": "sum"}])
def test_moments_proportional_to_the_coefficients_give_chbar(options):
    coefficients = np.array([[1, 2, 0], [5, -30, 0], [20, 1, 0]])
    series = Series.from_coefficients(coefficients, alpha_s=[0.1, 0.11, 0.12], born_power=2)
    band = series.band(Mellin(moments=7 * coefficients, **options))
    assert np.allclose(band.interval(0.9), series.band(**options).interval(0.9))
    assert band.flagged(Flag.EMPTY).tolist() == [False, False, True]


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: HIGGS.moment(1), "does not converge at N = 1"),
        (lambda: HIGGS.moment(-1), "above 0"),
        (lambda: CoefficientFunction(regular=lambda z: 1 / (1 - z)).moment(2), "plus="),
        (lambda: CoefficientFunction(regular=lambda z: math.log(z - 0.5)).moment(2), "fails at"),
        (lambda: CoefficientFunction(regular=lambda z: math.nan).moment(2), "finite"),
        (lambda: CoefficientFunction(regular=3), "function of z"),
        (lambda: CoefficientFunction(plus=3), "list of coefficients"),
        (lambda: dominant_moment(lambda x: -1, 0.01), "no saddle point"),
        (lambda: dominant_moment(lambda x: 1, 125), "between 0 and 1"),
        (lambda: dominant_moment(lambda x: 1, 0.1, functions=[BORN, HIGGS]), "alpha_s="),
        (lambda: Mellin.from_functions([BORN]), "moment="),
        (lambda: Mellin.from_functions([math.log], moment=2), "CoefficientFunction"),
        (lambda: paper_series("pp_H").band(Mellin(moments=[1, 2])), "LO, NLO, NNLO"),
        (lambda: paper_series("pp_H").band(Mellin(moments=[0, 0, 0])), "add up to zero"),
        (lambda: paper_series("thrust").band(Mellin(moments=[1, 2, 3])), "hadronic"),
    ],
)
def test_refusals(call, words):
    with pytest.raises(MhouError, match=words):
        call()
