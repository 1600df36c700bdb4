import numpy as np
import pytest
from scipy import stats

from mhou_hep.core import MhouError
from mhou_hep.core.distribution.inversion import find_roots, invert_size, invert_tail

TAILS = np.array([1e-15, 1e-6, 0.05, 0.32, 0.5, 0.9, 0.999])


@pytest.mark.parametrize("law", [stats.halfcauchy(), stats.lomax(0.1), stats.halfnorm()])
@pytest.mark.parametrize("start", [1e-9, 1.0, 1e9])
def test_sizes_match_scipy_from_any_start(law, start):
    found = invert_size(lambda x, _: (law.sf(x), law.pdf(x)), TAILS, np.full(TAILS.size, start))
    np.testing.assert_allclose(law.sf(found), TAILS, rtol=1e-10)


def test_each_problem_keeps_its_own_parameters():
    rng = np.random.default_rng(1)
    law = {"df": rng.uniform(1, 30, 200), "loc": rng.normal(0, 50, 200)}
    tails = 10 ** rng.uniform(-12, -0.01, 200)

    def evaluate(x, which):
        own = stats.t(**{name: values[which] for name, values in law.items()})
        return own.sf(x), own.pdf(x)

    found = invert_tail(evaluate, tails, np.zeros(200), np.ones(200))
    np.testing.assert_allclose(stats.t(**law).sf(found), tails, rtol=1e-9)


def test_a_jump_is_found_by_bisection():
    found = find_roots(lambda x, _: (np.sign(x - 0.3), 0 * x), np.array([-5.0, 40.0]))
    np.testing.assert_allclose(found, 0.3, rtol=1e-12)


def test_nan_is_an_error():
    with pytest.raises(MhouError, match="quantile"):
        find_roots(lambda x, _: (x * np.nan, x), np.ones(2))
