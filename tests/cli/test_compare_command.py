import pytest
from click.testing import CliRunner

from mhou_hep.cli.commands.compare import command


@pytest.fixture
def compare(example_data):
    return lambda *words: CliRunner().invoke(command, [str(example_data / "mcfm_higgs"), *words])


def test_every_general_method_applies_to_a_real_run(compare):
    result = compare("--order", "NLO")
    assert result.exit_code == 0, result.output
    assert result.output.count("holds NNLO") == result.output.count("7-point covariance") == 4
    assert "Left out" not in result.output


def test_chosen_methods_with_bins_and_a_plot(compare, tmp_path):
    pytest.importorskip("matplotlib")
    plot = tmp_path / "methods.png"
    result = compare("--observable=y34", "--method=abc:xi=1", "--bins", f"--plot={plot}")
    assert result.exit_code == 0, result.output
    assert "[-4, -3.5)" in result.output
    assert plot.read_bytes().startswith(b"\x89PNG")


def test_several_plots_need_a_pdf(compare, tmp_path):
    result = compare(f"--plot={tmp_path / 'methods.png'}")
    assert result.exit_code == 2
    assert "--observable" in result.output


def test_a_missing_order_is_an_error(compare):
    result = compare("--order", "N3LO")
    assert result.exit_code == 1
    assert "no N3LO" in result.output
