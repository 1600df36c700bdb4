import numpy as np
import pytest
from click.testing import CliRunner

import mhou_hep as mhou
from mhou_hep.cli import main
from mhou_hep.inference import read_measurement


@pytest.fixture
def table(example_data):
    return example_data / "toy_measurement" / "rapidity.yaml"


@pytest.fixture
def fit(example_data, table):
    start = ["fit", str(example_data / "mcfm_higgs"), f"--data={table}"]
    return lambda *words: CliRunner().invoke(main, [*start, *words])


def test_the_table_and_the_plot(fit, example_data, table, tmp_path):
    pytest.importorskip("matplotlib")
    words = "--observable=y34 --correlated=efficiency --correlation=smooth --order=NLO --order=NNLO"
    result = fit(*words.split(), "--bins=1:", f"--plot={tmp_path / 'fit.png'}")
    assert result.exit_code == 0, result.output
    data = read_measurement(table, correlated="efficiency")[1:]
    theory = mhou.open(example_data / "mcfm_higgs")["y34"].rebin(data.axes[0].edges)
    residual = theory.values() / 1000 / data.widths - data.values
    covariance = data.covariance() + np.diag(theory.variances() / (1000 * data.widths) ** 2)
    assert f"{residual @ np.linalg.solve(covariance, residual):.1f} / 6" in result.output
    assert (tmp_path / "fit.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "--observable"),
        ("--observable=y34", "--correlated"),
        ("--observable=y34 --correlated=*", "--correlation"),
        ("--observable=pt3 --correlated=*", "cannot be merged"),
        ("--matrix=m.yaml", "Name the error"),
        ("--bins=3", "FIRST:END"),
    ],
)
def test_what_is_missing_is_named(fit, words, message):
    result = fit(*words.split())
    assert result.exit_code != 0
    assert message in result.output
