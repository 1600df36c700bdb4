import json
import os

import hist
import numpy as np
import pytest
import uproot

import mhou_hep as mhou
from makers import PHYSICS, filled, line, random_axes, random_hists, simple
from mhou_hep.histograms import atomic

both = pytest.mark.parametrize("suffix", [".json", ".root"])


def assert_round_trip(prediction, path):
    prediction.save(path)
    (found,) = mhou.open(path).values()
    assert found == prediction
    assert (found.name, repr(found)) == (prediction.name, repr(prediction))
    assert found.axes == prediction.axes


@both
@pytest.mark.parametrize("ndim", range(5))
def test_saving_loses_nothing(tmp_path, suffix, ndim):
    rng = np.random.default_rng(ndim)
    hists = random_hists(rng, random_axes(rng, max(ndim, 1)))
    hists["LO", "min"], hists["LO", "max"] = hists["LO", 2, 2], hists["LO", 2, 1]
    hists["NLO", "scale07"] = hists["NLO", 2, 2]
    alpha_s = rng.uniform(0.1, 0.2, hists["LO"].shape)
    options = {"born_power": 1, "hadronic": False, "name": "p/T; (µ)", "unit": "pb"}
    prediction = mhou.Prediction(hists, alpha_s=alpha_s, **options)
    prediction = prediction if ndim else prediction.sum()
    assert_round_trip(prediction, tmp_path / f"a{suffix}")


@both
def test_derived_predictions_and_unknown_couplings(tmp_path, suffix):
    late = simple([0, 1], [4, 1], name="a") / simple([0, 1], [2, 2], name="b")
    bare = mhou.Prediction({"NNLL": line([1, 2])}, name="c")
    for i, prediction in enumerate([late, simple([1, 2], name="s").normalised(), bare]):
        assert_round_trip(prediction, tmp_path / f"{i}{suffix}")


@both
@pytest.mark.parametrize(
    "axis",
    [
        hist.axis.Regular(3, 1, 1000, transform=hist.axis.transform.log, label="$p_T$"),
        hist.axis.Regular(3, 0, 6.28, circular=True),
        hist.axis.Variable([0, 1, np.inf]),
        hist.axis.Integer(-1, 2, underflow=False),
        hist.axis.IntCategory([5, 1], name="id"),
        hist.axis.StrCategory(["1", "2"], growth=True),
        hist.axis.Boolean(),
    ],
    ids=lambda axis: type(axis).__name__,
)
def test_every_kind_of_axis(tmp_path, suffix, axis):
    h = filled([axis], np.arange(1.0, axis.extent + 1))
    assert_round_trip(mhou.Prediction({"LO": h}, name="x", **PHYSICS), tmp_path / f"a{suffix}")


def test_any_root_user_can_open_it(tmp_path, example_data):
    run = mhou.open(example_data / "mcfm_higgs")
    run.save(tmp_path / "run.root")
    with uproot.open(tmp_path / "run.root") as file:
        assert set(file.classnames().values()) == {"TDirectory", "TH1D", "TObjString"}
        assert file["y34/NNLO_nominal"].values()[8] == 4837.4746
        assert file["y34/NNLO_nominal"].errors()[8] == 82.707969
        assert file["y34/NNLO_muR2p0_muF2p0"].values()[8] == pytest.approx(4837.4746 - 416.99928)
    assert dict(mhou.open(tmp_path / "run.root")) == dict(run)


@both
def test_version_1_stays_readable(test_data, example_data, suffix):
    """These files are never written again."""
    saved = mhou.open(test_data / f"saved_v1{suffix}")
    higgs = saved["pt34"]
    assert (higgs.born_power, higgs.unit, higgs.alpha_s) == (2, "fb", pytest.approx(0.1126, 1e-3))
    for layer, array in mhou.open(example_data / "mcfm_higgs")["pt34"].full.layers().items():
        assert np.array_equal(higgs.full.layers()[layer], array)
    ratio = saved["ratio"]
    assert ratio.values().tolist() == [[2, 0.5]]
    assert (ratio.derived, ratio.alpha_s.tolist()) == ("ratio", [[0.11, 0.12]])
    assert (ratio.power_shift.tolist(), list(ratio.axes[0])) == ([[-1, 0]], ["ee"])


def test_a_newer_version_is_refused(tmp_path):
    simple([1], name="x").save(tmp_path / "a.json")
    document = json.loads((tmp_path / "a.json").read_text())
    (tmp_path / "a.json").write_text(json.dumps(document | {"version": 2, "predictions": 0}))
    with pytest.raises(mhou.MhouError, match="a.json: it has format version 2.*Upgrade"):
        mhou.open(tmp_path / "a.json")


@both
def test_a_cut_off_file_is_refused(tmp_path, suffix):
    path = tmp_path / f"a{suffix}"
    simple([1], [2], name="x").save(path)
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(mhou.MhouError, match="cut off"):
        mhou.open(path)["x"]


def test_limits(tmp_path):
    path = tmp_path / "a.json"
    simple([1], name="x").save(path)
    path.write_text(path.read_text().replace('"bins": 1,', '"bins": 2000000000,'))
    with pytest.raises(mhou.MhouError, match="outside the limits"):
        mhou.open(path)["x"]
    path.write_text('{"format": "mhou-hep", "a": ' + "[" * 100_000)
    with pytest.raises(mhou.MhouError, match="damaged"):
        mhou.open(path)


def test_an_input_is_never_overwritten(tmp_path):
    simple([1], name="x").save(tmp_path / "a.json")
    (tmp_path / "link.json").symlink_to(tmp_path / "a.json")
    for name in ("a.json", "link.json"):
        with pytest.raises(mhou.MhouError, match="is an input"):
            (2 * mhou.open(tmp_path / "a.json")["x"]).save(tmp_path / name)


def test_an_interrupted_write_leaves_the_old_file(tmp_path):
    def interrupted():
        with atomic(tmp_path / "a.csv") as scratch:
            scratch.write_text("half")
            raise KeyboardInterrupt

    (tmp_path / "a.csv").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert [(p.name, p.read_text()) for p in tmp_path.iterdir()] == [("a.csv", "old")]


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="no named pipes here")
def test_a_pipe_is_not_replaced_by_a_file(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe.json")
    with pytest.raises(mhou.MhouError, match="a pipe or a device"):
        simple([1, 2]).save(pipe)
    assert pipe.is_fifo()
