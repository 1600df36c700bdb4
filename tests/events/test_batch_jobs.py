import json

import hist
import numpy as np
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose

import mhou_hep as mhou
from event_makers import NINE, lhe, lhe_event, nanoaod, sample, write_tree
from mhou_hep.cli import main

AXIS = hist.axis.Regular(4, 0, 200)


def run(*words):
    return CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)


def chunk(seed):
    x, nominal, ratios = sample(200, seed)
    weights = mhou.ScaleWeights(nominal, ratios, NINE)
    kinds = hist.axis.StrCategory([], growth=True)
    return mhou.fill(
        [kinds, AXIS], f"s{seed}", x, weights=weights, mask=x > 20, order="LO", name="x"
    )


@pytest.mark.parametrize("suffix", [".json", ".root"])
def test_saved_chunks_add_like_those_in_memory(tmp_path, suffix):
    chunks = [chunk(seed) for seed in range(3)]
    for i, made in enumerate(chunks):
        made.save(tmp_path / f"{i}{suffix}")
    opened = sum(mhou.open(tmp_path / f"{i}{suffix}")["x"] for i in range(3))
    assert opened == sum(chunks)
    assert opened.totals == sum(chunks).totals
    assert opened[{0: "s1"}].acceptance() == chunks[1][{0: "s1"}].acceptance()


def test_totals_of_version_1_keep_opening(test_data):
    """Weights 1 and 3 with ratios (1.5, 0.5) and (2, 0.75), of which the first passed the cut."""
    share = mhou.open(test_data / "saved_v1_totals.json")["x"].sum().acceptance()
    found = [share.values(point=(factor, factor)) for factor in (0.5, 1, 2)]
    assert_allclose(found, [1.5 / 7.5, 1 / 4, 0.5 / 2.75])


def test_datasets_of_version_1_keep_opening(test_data):
    """Weights 1 and 3 in "a", and 10 and 10 in "b"; the first of each lies in the bin."""
    both = mhou.open(test_data / "saved_v1_datasets.json")["x"]
    assert_allclose([both[name, 0].acceptance().values() for name in "ab"], [1 / 4, 1 / 2])


@pytest.mark.parametrize("totals", [{}, [], None, {"a": {}}])
def test_damaged_totals_are_refused(test_data, tmp_path, totals):
    document = json.loads((test_data / "saved_v1_totals.json").read_text())
    document["predictions"][0]["totals"] = totals
    (tmp_path / "x.json").write_text(json.dumps(document))
    with pytest.raises(mhou.MhouError, match="damaged"):
        mhou.open(tmp_path / "x.json")["x"]


def test_totals_given_to_each_chunk_count_once():
    sums = dict.fromkeys(NINE, 5000.0)
    each = chunk(0).with_totals(sums) + chunk(1).with_totals(sums)
    assert each.totals.sums() == sums
    other = chunk(2).with_totals(dict.fromkeys(NINE, 1000.0))
    assert (each + other).totals.sums() == dict.fromkeys(NINE, 6000.0)


def test_selections_of_a_file_count_it_once_whatever_the_chunks(tmp_path):
    path = write_tree(tmp_path / "a.root", nanoaod(500))
    low, high = (
        mhou.fill_files(path, {"x": (AXIS, "MET_pt")}, cut=cut, chunk_size=size)["x"]
        for cut, size in [("MET_pt < 50", 70), ("MET_pt >= 50", 500)]
    )
    assert (low + high).acceptance().sum(flow=True).values() == pytest.approx(1)


def test_jobs_on_lhe_files_merge_to_the_average(tmp_path):
    labels = {"a": "muR=0.5 muF=0.5", "b": "muR=1 muF=1", "c": "muR=2 muF=2"}
    for name, weights in {"one": [2.0], "two": [3.0, 7.0]}.items():
        events = [lhe_event(w, {"a": 1.5 * w, "b": w, "c": 0.75 * w}) for w in weights]
        (tmp_path / f"{name}.lhe").write_text(lhe(labels, events))
        words = ["fill", tmp_path / f"{name}.lhe", "--hist", "scale", "1:0:100", "--order", "LO"]
        run(*words, "-o", tmp_path / f"{name}.json")
    one, two, out = (tmp_path / f"{name}.json" for name in ("one", "two", "out"))
    run("merge", one, two, "--normalise", "cross-section", "-o", out)
    assert_allclose(mhou.open(out)["scale"].band("scale").interval(), [[3], [6]])
    assert "no sums of event weights" in run("merge", one, out, "-o", tmp_path / "x.json").output
    run(*words, "-o", out)
    assert "repeated job" in run("merge", one, two, out, "-o", tmp_path / "x.json").output
    assert "never overwritten" in run("merge", one, two, "-o", one).output


@pytest.mark.parametrize("form", ["{:+.7e}", "{: .5E}", "{:.14e}", "{:.17e}", "{:.4f}"])
@pytest.mark.parametrize("decades", [5, 40])
def test_lhe_numbers_are_those_of_python(tmp_path, form, decades):
    rng = np.random.default_rng(1)
    numbers = rng.normal(size=300) * 10.0 ** rng.integers(-decades, decades, 300)
    texts = [form.format(number) for number in numbers]
    events = [lhe_event(1, {"a": 7}).replace("+7.0000000e+00", text) for text in texts]
    (tmp_path / "x.lhe").write_text(lhe({"a": "muR=2 muF=1"}, events))
    assert mhou.scale_weights(tmp_path / "x.lhe").at((2, 1)).tolist() == list(map(float, texts))


def test_files_of_different_processes_are_not_averaged(tmp_path):
    for size in (2.0, 3.0):
        text = lhe({"a": "muR=2"}, [lhe_event(size, {"a": 1})], cross_section=size)
        (tmp_path / f"{size}.lhe").write_text(text)
    made = mhou.fill_files(tmp_path, {"x": (AXIS, "scale")})["x"]
    with pytest.raises(mhou.MhouError, match="from 2 to 3 pb"):
        made.to_cross_section()


def test_cut_on_objects_does_not_repeat_events(tmp_path):
    path = write_tree(tmp_path / "a.root", nanoaod(50))
    words = ["fill", path, "--hist", "MET_pt", "0,30,inf", "-o", tmp_path / "out.root"]
    assert "any(" in run(*words, "--cut", "LHEScaleWeight > 1").output
    run(*words, "--cut", "any(LHEScaleWeight > 1)")
    total = mhou.open(tmp_path / "out.root")["MET_pt"].values().sum()
    assert total == pytest.approx(sample(50)[1].sum())
