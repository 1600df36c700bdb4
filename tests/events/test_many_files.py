import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import awkward as ak
import hist
import numpy as np
import pytest
import uproot
from click.testing import CliRunner
from numpy.testing import assert_allclose

import mhou_hep as mhou
from event_makers import nanoaod, sample, write_tree
from mhou_hep.cli import main
from mhou_hep.events import fill_files

AXIS = hist.axis.Regular(4, 0, 200)
MET = {"met": (AXIS, "MET_pt")}


@pytest.fixture
def files(tmp_path):
    return [write_tree(tmp_path / f"{seed}.root", nanoaod(200, seed)) for seed in range(6)]


def test_executor_gives_the_serial_result(files):
    with ThreadPoolExecutor(2) as pool:
        assert fill_files(files, MET, executor=pool) == fill_files(files, MET)


def test_chunks_within_and_across_baskets(tmp_path):
    with uproot.recreate(tmp_path / "a.root") as file:
        arrays = nanoaod(100)
        tree = file.mktree("Events", {k: ak.Array(a).type.content for k, a in arrays.items()})
        for part in (slice(3), slice(3, 10), slice(10, 90), slice(90, 100)):
            tree.extend({name: array[part] for name, array in arrays.items()})
    expected = np.histogram(arrays["MET_pt"], AXIS.edges, weights=arrays["genWeight"])[0]
    for size in (7, 10, 100):
        assert_allclose(fill_files(tmp_path, MET, chunk_size=size)["met"].values(), expected)


def test_progress_is_drawn_only_on_a_terminal(files, capsys, monkeypatch):
    monkeypatch.setattr("mhou_hep.io.progress._PAUSE", -1)
    fill_files(files, MET)
    assert capsys.readouterr().err == ""
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    fill_files(files, MET)
    assert "3/6" in capsys.readouterr().err
    fill_files(files, MET, progress=iter)
    assert capsys.readouterr().err == ""


def test_bad_file_fails_or_leaves_the_totals_too(files):
    files[2].write_bytes(files[2].read_bytes()[:900])
    with pytest.raises(mhou.MhouError, match="2.root"):
        fill_files(files, MET)
    with pytest.warns(mhou.MhouWarning, match="Skipped.*2.root"):
        made = fill_files(files, MET, skip_bad=True)["met"]
    assert made.to_cross_section(7).sum(flow=True).values() == pytest.approx(7)


@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_dask_cluster_survives_the_death_of_a_worker(files, tmp_path):
    distributed = pytest.importorskip("distributed")
    marker, fatal = tmp_path / "died", sample(200, 3)[0][0]

    def met(events):
        if events["MET_pt"][0] == fatal and not marker.exists():
            marker.touch()
            os._exit(1)
        return events["MET_pt"]

    serial = fill_files(files, MET)
    with distributed.Client(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as client:
        assert fill_files(files, MET, executor=client) == serial
        killed = fill_files(files, {"met": (AXIS, met)}, branches=["MET_pt"], executor=client)
    assert marker.exists()
    assert killed == serial
    assert killed["met"].totals.sums() == serial["met"].totals.sums()


def test_command(files, tmp_path):
    output = tmp_path / "out.json"
    words = ["fill", str(files[0]), "--hist", "half=MET_pt / 2", "4:0:200", "--cut", "MET_pt > 20"]
    result = CliRunner().invoke(main, [*words, "--cross-section", "3", "-o", str(output)])
    assert result.exit_code == 0, result.output
    x, nominal, ratios = sample(200, 0)
    expected = np.histogram(x / 2, AXIS.edges, weights=(x > 20) * nominal * ratios[:, 0])[0]
    saved = mhou.open(output)["half"]
    assert_allclose(saved.values(point=(0.5, 0.5)), expected * 3 / nominal.sum())
    assert "never overwritten" in CliRunner().invoke(main, [*words, "-o", str(files[0])]).output


def test_the_event_source_of_the_manual(tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs/events.md").read_text()
    exec(page.rpartition("```python")[2].partition("```")[0], scope := {"mhou": mhou})
    sources = {source.name: source for source in scope["mhou_event_sources"]()}
    monkeypatch.setattr("mhou_hep.registry.provided", lambda _hook: sources)
    np.savez(tmp_path / "a.npz", weight=[2.0, 4.0], w_muR2_muF2=[1.8, 3.9], MET_pt=[10, 60])
    made = fill_files(tmp_path, MET)["met"].to_cross_section()
    assert_allclose(made.values(point=(2, 2)), [1.8, 3.9, 0, 0])
