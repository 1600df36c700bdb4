"""Wrong types and values get an error that shows the way out."""

import numpy as np
import pytest

import mhou_hep as mhou
from mhou_hep.inference import Measurement, shapes

BAND = mhou.Series([[50, 20], [80, 35], [90, 38]], alpha_s=0.118, born_power=1).band()
THEORY = mhou.nuisances(BAND, correlation="full")
LIKE = mhou.Poisson([100, 55], background=THEORY, signal=[2, 8])
RATE = mhou.Morphing({0: [1.0], 1: [4.0], -1: [2.0]}, names="c")
DATA = Measurement(name="x", values=np.ones(2), errors={"stat": np.ones((2, 2))})
EVENTS = {"weights": {c: np.ones(3) for c in (-1, 0, 1)}, "names": "c"}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: LIKE.impacts(of=3), "Give a name, or a list"),
        (lambda: LIKE.toys(3, rng="a"), "rng is 'a'"),
        (lambda: LIKE.toys(3)[:2], "one toy"),
        (lambda: LIKE.toys(3)[3], "only 3"),
        (lambda: LIKE.toys(3, {1: 2}), "must map names"),
        (lambda: LIKE.toys(3, prior="no"), "True or False"),
        (lambda: LIKE("a", "b"), "one number for each"),
        (lambda: LIKE.interval(0.95), "level=0.95"),
        (lambda: LIKE.interval(marginalise=np.nan), "True or False"),
        (lambda: LIKE.upper_limit(prior=np.nan), "pair"),
        (lambda: LIKE.upper_limit(method="toys"), "'cls', 'bayes'"),
        (lambda: LIKE.marginal([0, 1]), "must map names"),
        (lambda: LIKE.centred(mu=1), "no constraint"),
        (lambda: LIKE.fisher(observed="False"), "True or False"),
        (lambda: THEORY.moved_probability(np.nan), "finite"),
        (lambda: THEORY.has_modes_of(BAND), "other nuisances"),
        (lambda: mhou.nuisances(BAND, correlation="full", positive=None), "True or False"),
        (lambda: mhou.Sample(BAND, name=3), "text"),
        (lambda: mhou.Poisson([1], signal=[1], bounds=np.ones(2)), "must map names"),
        (lambda: RATE.even_in(3), "There are: 'c'"),
        (lambda: shapes.rank_variables({"x": [1, 2, 3]}, at=3, **EVENTS), "must map names"),
        (lambda: shapes.rank_variables({"x": [1, 2, 3]}, theory="chbar", **EVENTS), "function"),
        (lambda: mhou.read_measurement(3), "path"),
        (lambda: DATA.sigma("sys"), "There are: 'stat'"),
        (lambda: DATA.covariance(3), "Give a name"),
        (lambda: Measurement(name="x", values=[np.nan], errors={}), "finite"),
        (lambda: Measurement(name="x", values=[1], errors={"a": [[1], [np.inf]]}), "finite"),
    ],
)
def test_slips(call, message):
    with pytest.raises(mhou.MhouError, match=message):
        call()


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_the_cost_function_is_not_finite_where_its_argument_is_not(value):
    assert LIKE(value, 0) == np.inf
    assert np.isnan(LIKE.grad(value, 0)).all()
