"""Runs the code of the README, of every page of the manual, and of every example."""

import contextlib
import doctest
import re
import runpy
import shlex
import sys
import warnings
from pathlib import Path

import matplotlib.pyplot as plt
import pytest
from click.testing import CliRunner

from mhou_hep.cli import main

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```(python|pycon|console)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
FRAMEWORKS = ("cabinetry", "coffea", "dask", "distributed", "iminuit", "pyhf", "pyhs3")
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
    if BLOCK.search(page.read_text(encoding="utf-8"))
]


@pytest.fixture(autouse=True)
def _scratch_folder(tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(ROOT / "examples", target_is_directory=True)
    monkeypatch.chdir(tmp_path)
    with warnings.catch_warnings():
        # Other packages' deprecations are not faults of the manual.
        warnings.filterwarnings("ignore", category=DeprecationWarning, module="(?!mhou_hep)")
        yield
    plt.close("all")


@contextlib.contextmanager
def frameworks_optional():
    try:
        yield
    except ImportError as error:
        missing = (error.name or getattr(error.__cause__, "name", "") or "").partition(".")[0]
        if missing not in FRAMEWORKS:
            raise
        pytest.skip(f"needs {missing}, from the extra 'frameworks'")


def run_console(block):
    for step in re.split(r"^\$ ", block.replace("\\\n", " "), flags=re.MULTILINE)[1:]:
        line, _, expected = step.partition("\n")
        program, *words = shlex.split(line)
        assert program == "mhou", "other commands belong in a block marked sh"
        result = CliRunner().invoke(main, words, catch_exceptions=False)
        assert (result.exit_code != 0) == ("Error:" in expected), result.output
        matches = doctest.OutputChecker().check_output(expected, result.output, FLAGS)
        assert matches or not expected.strip(), f"$ {line}\n{result.output}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
@frameworks_optional()
def test_page(page):
    names = {"__name__": "page"}
    for kind, block in BLOCK.findall(page.read_text(encoding="utf-8")):
        if kind == "python":
            exec(compile(block, str(page), "exec"), names)
        elif kind == "console":
            run_console(block)
        else:
            test = doctest.DocTestParser().get_doctest(block, {}, page.name, str(page), 0)
            test.globs = names
            assert not doctest.DocTestRunner(optionflags=FLAGS).run(test, clear_globs=False).failed


@pytest.mark.parametrize("script", sorted((ROOT / "examples").glob("*.py")), ids=lambda p: p.name)
@frameworks_optional()
def test_example(script, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [str(script)])
    try:
        runpy.run_path(str(script), run_name="__main__")
    except SystemExit as stop:
        assert not stop.code  # noqa: PT017
    assert capsys.readouterr().out
