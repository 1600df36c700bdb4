"""Plugins as an installer leaves them, seen from a fresh interpreter."""

import ast
import importlib
import os
import subprocess
import sys
import tomllib
from importlib.metadata import entry_points
from pathlib import Path

import pytest

from mhou_hep import MhouError, Record

ROOT = Path(__file__).parents[1]
EXAMPLE = ROOT / "examples" / "plugin"


def install(folder, name, source):
    (folder / f"{name}.py").write_text(source)
    info = folder / f"{name}-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n")
    (info / "entry_points.txt").write_text(f"[mhou_hep]\n{name} = {name}\n")


def mhou(folder, *words):
    command = [sys.executable, "-m", "mhou_hep", *map(str, words)]
    environment = os.environ | {"PYTHONPATH": str(folder)}
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)


def test_broken_plugins_are_reported_and_stop_no_other(tmp_path):
    install(tmp_path, "good", (EXAMPLE / "mhou_hep_lab.py").read_text())
    install(tmp_path, "no_import", "import missing_package")
    hook = "import mhou_hep as m\n@m.hookimpl\ndef mhou_readers(): return "
    install(tmp_path, "no_list", hook + "3")
    install(tmp_path, "no_answer", hook + "[m.Reader('odd', lambda path: 1 / 0, list)]")
    result = mhou(tmp_path, "bands", EXAMPLE / "run", "--alpha-s", 0.1, "--born-power", 0)
    assert (result.returncode, "mass [pb] at NLO" in result.stdout) == (0, True)
    for name in ('"no_import"', "missing_package", '"no_list"', '"odd"'):
        assert name in result.stderr
    assert "Traceback" not in result.stderr
    assert "broken, and left out: ModuleNotFoundError" in mhou(tmp_path, "plugins").stdout


def test_two_readers_that_claim_one_file_are_named(tmp_path):
    source = (EXAMPLE / "mhou_hep_lab.py").read_text()
    install(tmp_path, "one", source)
    install(tmp_path, "two", source.replace('Reader("lab"', 'Reader("rival"'))
    assert '"lab" and "rival" both claim it' in mhou(tmp_path, "ls", EXAMPLE / "run").stderr
    assert "mass" in mhou(tmp_path, "ls", EXAMPLE / "run", "--format", "rival").stdout


def test_a_plugin_cannot_displace_a_bundled_reader(tmp_path, example_data):
    source = (EXAMPLE / "mhou_hep_lab.py").read_text()
    install(tmp_path, "zebra", source.replace('Reader("lab"', 'Reader("mcfm"'))
    assert "pt34" in mhou(tmp_path, "ls", example_data / "mcfm_higgs", "--format", "mcfm").stdout
    assert "mass" in mhou(tmp_path, "ls", EXAMPLE / "run", "--format", "zebra.mcfm").stdout


def test_a_plugin_can_add_an_estimator(tmp_path):
    source = """
from dataclasses import dataclass
import mhou_hep as mhou

@dataclass(frozen=True)
class Flat(mhou.Estimator):
    name = title = "flat"
    share: float = 0.1

    def __call__(self, series):
        central = series.values()
        bounds = central * (1 - self.share), central * (1 + self.share)
        return mhou.Band(series=series, estimator=self, bounds=bounds)

@mhou.hookimpl
def mhou_estimators():
    return [Flat]
"""
    install(tmp_path, "flat", source)
    assert "+-2" in mhou(tmp_path, "series", 5, 10, "--method", "flat:share=0.2").stdout


def test_every_bundled_plugin_is_an_entry_point():
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["entry-points"]
    with_hooks = {
        ".".join(path.relative_to(ROOT / "plugins").with_suffix("").parts).removesuffix(".__init__")
        for path in (ROOT / "plugins").rglob("*.py")
        if "@hookimpl" in path.read_text(encoding="utf-8")
    }
    assert set(declared["mhou_hep"].values()) == with_hooks
    assert with_hooks <= {entry.value for entry in entry_points(group="mhou_hep")}


@pytest.mark.parametrize("path", sorted((ROOT / "plugins").rglob("*.py")), ids=lambda p: p.stem)
def test_plugins_use_the_public_api_alone(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            assert not any(alias.name.startswith("mhou_hep.") for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and (node.module or "").split(".")[0] == "mhou_hep":
            assert node.module.count(".") <= 1, node.module
            public = importlib.import_module(node.module).__all__
            assert {alias.name for alias in node.names} <= {*public, "__version__"}


def test_a_fault_in_lazy_contents_names_the_file(tmp_path):
    record = Record("pt", lambda: float("x"), order="LO", source=tmp_path / "born.lab")
    with pytest.raises(MhouError, match=r'born.lab \("pt"\): .* failed \(ValueError'):
        record.hist.values()
