"""What newcomers pass by mistake either works or is refused with the way out."""

import ast
import re
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest

import mhou_hep as mhou
from makers import line, simple
from mhou_hep import plotting
from mhou_hep.cli import main

P = simple([4, 2], [5, 3], name="x")
SERIES = mhou.Series([4, 5], alpha_s=0.1, born_power=1)


@pytest.fixture(autouse=True)
def _in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: mhou.Series([1, 2], hadronic="False"), "Give True or False"),
        (lambda: mhou.Series([1, 2], hadronic=None), "Give True or False"),
        (lambda: simple([1], density="no"), "Give True or False"),
        (lambda: mhou.open(".", hadronic="no"), "Give True or False"),
        (lambda: mhou.Series([1, 10**400]), "must be numbers"),
        (lambda: mhou.Series(np.array([1, 2j])), "complex"),
        (lambda: P.with_coupling(alpha_s=[[0.1], [0.1, 0.2]]), "must be numbers"),
        (lambda: P.with_coupling(born_power=[[1], [1, 2]]), "a whole number"),
        (lambda: P * 1e308, "infinite"),
        (lambda: P.ratio(line([1, 2])), "two predictions"),
        (lambda: P.band().intervals([68, 95]), "such as 0.68"),
        (lambda: mhou.write(P.band(), "x.csv", levels=[]), "such as 0.68"),
        (lambda: mhou.write(P, "x.csv"), r"got a Prediction.*\.band"),
        (lambda: mhou.write(SERIES.band(), "x.csv"), "got a Band"),
        (lambda: mhou.save(P.band(), "x.json"), r"written by write\(\)"),
        (lambda: mhou.save([], "x.json"), "got nothing"),
        (lambda: plotting.plot(SERIES), "got a Series"),
        (lambda: plotting.plot({"x": P}), "got a dict"),
        (lambda: plotting.plot_bands(P), "got a Prediction"),
        (lambda: plotting.plot_map(P), "got a Prediction"),
        (lambda: plotting.plot_orders(P.band()), "band.prediction"),
        (lambda: plotting.plot_orders(P, ax=3), "ax must be 1 matplotlib Axes, and is int"),
        (lambda: plotting.plot_orders(P, ax=plt.subplots()), "and is Figure, Axes"),
    ],
)
def test_refused(call, message, tmp_path):
    with pytest.raises(mhou.MhouError, match=message):
        call()
    assert not list(tmp_path.iterdir())


def test_one_thing_serves_where_several_are_taken():
    assert list(P.band().intervals(0.9)) == [0.9]
    labels = plotting.plot(P.band(), levels=0.9).axes[2].get_legend().get_texts()
    assert [label.get_text() for label in labels] == ["CH-bar 90%"]
    mhou.save(P, "one.json")
    assert mhou.open("one.json")["x"] == P


def test_the_keys_of_a_mapping_name_what_is_saved():
    mhou.save({"signal": P, "background": 2 * P}, "both.root")
    assert dict(mhou.open("both.root")) == {"signal": P, "background": 2 * P}


def test_messages_name_only_options_that_a_command_has():
    commands = [main.get_command(None, name) for name in main.list_commands(None)]
    known = {flag for c in commands for p in c.params for flag in (*p.opts, *p.secondary_opts)}
    root = Path(__file__).parents[1]
    texts = [
        node.value
        for path in (*root.glob("src/**/*.py"), *root.glob("plugins/**/*.py"))
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.Constant) and isinstance(node.value, str)
        if "var(--" not in node.value  # a style sheet
    ]
    named = {flag for text in texts for flag in re.findall(r"(?<![\w!-])--[a-z][a-z-]+", text)}
    assert "--method" in named
    assert named - known <= {"--help"}
