import numpy as np
import pytest

import mhou_hep as mhou
from makers import simple


@pytest.mark.parametrize("shape_only", [False, True])
def test_second_derivatives_agree_with_differences(shape_only):
    band = simple([50, 30, 10, 0], [80, 40, 25, 6]).band()
    sample = mhou.nuisances(band, correlation="smooth", shape_only=shape_only)
    model = mhou.Poisson(np.array([90, 30, 30, 9]), background=sample).model
    rng = np.random.default_rng(0)
    x, r = rng.normal(0, 0.6, (1, model.dense)), rng.normal(size=(1, 4))
    hessian = np.zeros((1, model.dense, model.dense))
    for bend in model.linear(x).bends:
        bend(r, hessian, [])
    steps = 1e-6 * np.eye(model.dense)
    differences = (model.linear(x + steps).jacobian - model.linear(x - steps).jacobian) @ r[0]
    assert hessian[0] == pytest.approx(differences / 2e-6, abs=1e-5)
