"""What gets imported when, and what happens without the extras."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import mhou_hep

EXTRAS = ["matplotlib", "mplhep", "pyhf", "iminuit", "distributed", "dask"]


def python(code, *, without=()):
    block = f"import sys; sys.modules.update(dict.fromkeys({list(without)}))\n"
    command = [sys.executable, "-c", block + code]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def mhou(*words):
    return f"from mhou_hep.cli import main; main({list(map(str, words))}, standalone_mode=False)"


@pytest.mark.parametrize(
    ("code", "absent"),
    [
        ("import mhou_hep", ["numpy", "pluggy"]),
        (mhou("--help"), ["numpy", "pluggy"]),
        (
            "import mhou_hep as m; m.Series([1, 2], alpha_s=0.1, born_power=0).band().interval()",
            ["scipy", "hist", "pluggy"],
        ),
        (
            mhou("bands", Path(__file__).parents[1] / "examples/data/mcfm_higgs"),
            ["scipy", "uproot", "awkward", "matplotlib", "yaml"],
        ),
    ],
    ids=["import", "help", "series", "bands"],
)
def test_only_what_is_needed_is_imported(code, absent):
    result = python(f"{code}\nprint('loaded:', [name for name in {absent} if name in sys.modules])")
    assert result.stdout.endswith("loaded: []\n"), result.stdout[-200:] + result.stderr


def test_without_the_extras(example_data, tmp_path):
    job = ["bands", example_data / "mcfm_higgs", "-o", tmp_path / "b.root"]
    result = python(mhou(*job), without=EXTRAS)
    assert (result.returncode, "Warning" in result.stderr) == (0, False), result.stderr
    result = python(mhou(*job, "--plot", tmp_path / "b.png"), without=EXTRAS)
    assert 'pip install "mhou-hep[plot]"' in result.stderr


def test_type_checkers_see_every_public_name():
    tree = ast.parse(Path(mhou_hep.__file__).read_text())
    imports = [node for node in ast.walk(tree) if isinstance(node, ast.ImportFrom) and node.level]
    assert sorted(alias.name for node in imports for alias in node.names) == mhou_hep.__all__
    assert all(getattr(mhou_hep, name) for name in mhou_hep.__all__)
