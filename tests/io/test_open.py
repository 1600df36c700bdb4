import pickle
import shutil

import pytest

import mhou_hep as mhou
from plugins.samples import dynnlo, mcfm10, topdrawer


def test_a_mapping_names_orders_and_points(tmp_path):
    for name, value in (("a", 1), ("b", 2), ("c", 3)):
        (tmp_path / f"{name}.top").write_text(topdrawer("y", {1: value}))
    files = {"LO": "a.top", "NLO": "b.top", ("NLO", 2, 1): "c.top"}
    y = mhou.open({k: tmp_path / v for k, v in files.items()}, alpha_s=0.118, born_power=0)["y"]
    assert (y.cumulative[:, 0].tolist(), y.values(point=(2, 1))[0]) == ([2, 4], 6)
    assert "given" in repr(y)


@pytest.mark.parametrize(
    ("pattern", "names"),
    [
        ("h_{order}_mur{mur}_muf{muf}.top", ["h_NNLO_mur1_muf1.top", "h_nnlo_mur0p5_muf2.TOP"]),
        ("{order}/{scale}.top", ["nnlo/nominal.top", "nnlo/MUR0.5_MUF2.top"]),
        ("*{order}_{scale}.top", ["x_nnlo.top", "run_nnlo_H2.top"]),
        ("run_{order}_{mur}{muf}/*.top", ["run_nnlo_11/a.top", "run_nnlo_H2/a.top"]),
    ],
)
def test_patterns(tmp_path, pattern, names):
    for name in [*names, "other.top"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(topdrawer("y", {1: 1}))
    run = mhou.open(tmp_path, pattern=pattern)
    assert (run["y"].orders, list(run["y"].varied())) == (("NNLO",), [(0.5, 2)])
    assert "pattern" in run.skipped[tmp_path / "other.top"]


def test_a_bad_pattern_is_explained(tmp_path):
    dynnlo(tmp_path / "a.top")
    with pytest.raises(mhou.MhouError, match="unknown field {ordre}"):
        mhou.open(tmp_path, pattern="{ordre}.top")
    with pytest.raises(mhou.MhouError, match="a.top: it does not match the pattern"):
        mhou.open(tmp_path, pattern="z_{order}.top")


def test_a_label_must_not_contradict_the_file(tmp_path):
    with pytest.raises(mhou.MhouError, match="given as LO, but says that it is NLO"):
        mhou.open({"LO": dynnlo(tmp_path / "a.top", 1)})


def test_by_products_and_our_own_output_are_passed_over(tmp_path):
    mcfm10(tmp_path)
    for name, content in {
        "run.log": b"# done\n",
        "grid.dat": bytes(range(256)),
        "empty": b"",
    }.items():
        (tmp_path / name).write_bytes(content)
    pt = mhou.open(tmp_path, born_power=0)["pt"]
    for suffix in ("csv", "json", "root"):
        mhou.write(pt.band(), tmp_path / f"bands.{suffix}")
    pt[::2j].save(tmp_path / "copy.root")
    run = mhou.open(tmp_path, born_power=0)
    assert (dict(run), len(run.skipped)) == ({"pt": pt}, 7)
    with pytest.raises(mhou.MhouError, match="run.log: its content has none of the formats"):
        mhou.open(tmp_path / "run.log")


def test_two_runs_cannot_claim_one_order_but_copies_can(tmp_path):
    shutil.copy(dynnlo(tmp_path / "a.top"), tmp_path / "copy.top")
    assert mhou.open(tmp_path)["y"].orders == ("LO",)
    dynnlo(tmp_path / "b.top", blocks=topdrawer("y", {1: 7}))
    with pytest.raises(mhou.MhouError, match="a.top.* and .*b.top.* both claim LO"):
        mhou.open(tmp_path)["y"]


def test_the_central_run_is_not_guessed(tmp_path):
    dynnlo(tmp_path / "a.top", 0, 91, 91)
    dynnlo(tmp_path / "b.top", 1, 45.5, 45.5)
    with pytest.raises(mhou.MhouError, match="no run is clearly the central one"):
        mhou.open(tmp_path)["y"]


def test_different_energies_and_pdf_sets(tmp_path):
    dynnlo(tmp_path / "a.top", 0, pdf="CT14lo")
    dynnlo(tmp_path / "b.top", 1)
    assert "CT14lo at LO, CT14 at NLO" in repr(mhou.open(tmp_path, born_power=0)["y"].band())
    dynnlo(tmp_path / "b.top", 1, sqrts=13000)
    with pytest.raises(mhou.MhouError, match="different processes"):
        mhou.open(tmp_path)["y"]


def test_a_missing_order_stops_chbar_only(tmp_path):
    mcfm10(tmp_path, "lo")
    mcfm10(tmp_path, "nnlo")
    mcfm10(tmp_path, "nnlo", (-0.1, -0.1), suffix="_scalevar_01")
    mcfm10(tmp_path, "nnlo", (0.2, 0.2), suffix="_scalevar_02")
    pt = mhou.open(tmp_path, born_power=0)["pt"]
    assert pt.band("scale").interval()[1].tolist() == [1.2, 2.2]
    with pytest.raises(mhou.MhouError, match="NLO is missing"):
        pt.band("chbar")


def test_mismatched_edges_name_both_files(tmp_path):
    mcfm10(tmp_path, "lo")
    mcfm10(tmp_path, "nlo", edges=[0, 1.5, 2])
    with pytest.raises(mhou.MhouError, match="_nlo_.* and .*_lo_.*edge 1 at 1.5 against 1"):
        mhou.open(tmp_path)["pt"]


def test_units_are_converted_or_refused(tmp_path):
    (tmp_path / "b.top").write_text("# pt index 0\n0 1 0.002 0\n1 2 0.003 0\n\n\n")
    files = {"LO": mcfm10(tmp_path), "NLO": tmp_path / "b.top"}
    with pytest.raises(mhou.MhouError, match="differ in unit"):
        mhou.open(files)["pt"]
    assert mhou.open(files, unit="pb")["pt"].cumulative.tolist() == [[0.001, 0.002], [0.002, 0.003]]


def test_a_run_is_lazy(tmp_path, monkeypatch):
    from mhou_hep_plugins.mcfm import modern

    paths = [mcfm10(tmp_path, title=f"x{i}") for i in range(5)]
    parsed, read = [], modern.read_text
    monkeypatch.setattr(modern, "read_text", lambda path: parsed.append(path) or read(path))
    run = mhou.open(tmp_path)
    assert ("x3" in run, len(run), "5 observables" in repr(run), parsed) == (True, 5, True, [])
    assert run["x3"] is run["x3"]
    assert parsed == [paths[3]]


def test_unknown_names_paths_and_options(tmp_path):
    run = mhou.open(mcfm10(tmp_path))
    with pytest.raises(mhou.MhouError, match='no observable "pT". The run has "pt"'):
        run["pT"]
    assert run.get("pT") is None
    with pytest.raises(mhou.MhouError, match="no such file"):
        mhou.open(tmp_path / "nothing*")
    with pytest.raises(mhou.MhouError, match="no option alphas"):
        mhou.open(tmp_path, alphas=0.1)
    with pytest.raises(mhou.MhouError, match="for another format"):
        mhou.open(tmp_path, graph_edges="midpoints")


def test_a_linked_folder_is_followed_and_a_loop_is_not(tmp_path):
    for name in ("run", "elsewhere"):
        (tmp_path / name).mkdir()
    mcfm10(tmp_path / "run")
    mcfm10(tmp_path / "elsewhere", "nlo")
    mcfm10(tmp_path, "nnlo")
    (tmp_path / "run/nlo").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "run/up").symlink_to(tmp_path)
    assert mhou.open(tmp_path / "run")["pt"].orders == ("LO", "NLO")


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda path: path.write_text(""), "part of this run, but the file is empty"),
        (lambda path: path.write_text(path.read_text().replace("\t", ",")), "separators"),
        (lambda path: path.rename(path.with_stem(f"{path.stem}_v2")), 'goes on with "_v2"'),
    ],
)
def test_an_order_never_vanishes_silently(tmp_path, damage, message):
    mcfm10(tmp_path)
    damage(mcfm10(tmp_path, "nlo"))
    with pytest.raises(mhou.MhouError, match=message):
        mhou.open(tmp_path)["pt"]


def test_copies_and_unrelated_damaged_files_do_no_harm(tmp_path):
    path = mcfm10(tmp_path)
    shutil.copy(path, path.with_stem(f"{path.stem} (1)"))
    (tmp_path / "x.log.gz").write_text("not gzipped")
    (tmp_path / "notes.txt").touch()
    assert pickle.loads(pickle.dumps(mhou.open(tmp_path)))["pt"].values().tolist() == [1, 2]


def test_labels_are_checked_against_the_scales_in_the_files(tmp_path):
    central, other = dynnlo(tmp_path / "a.top"), dynnlo(tmp_path / "b.top", muf=182)
    assert list(mhou.open({"LO": central, ("LO", 1, 2): other})["y"].varied()) == [(1, 2)]
    with pytest.raises(mhou.MhouError, match="b.top"):
        mhou.open({"LO": central, ("LO", 2, 1): other})["y"]
    dynnlo(tmp_path / "lo_1.top")
    dynnlo(tmp_path / "nlo_1.top", 1, 182, 182)
    with pytest.raises(mhou.MhouError, match="do not share a central scale"):
        mhou.open(tmp_path, pattern="{order}_{mur}.top")["y"]


def test_a_variation_needs_the_pdf_of_its_centre(tmp_path):
    files = {
        "LO": dynnlo(tmp_path / "a.top"),
        ("LO", 1, 2): dynnlo(tmp_path / "b.top", muf=182, pdf="X"),
    }
    with pytest.raises(mhou.MhouError, match="no scale variation"):
        mhou.open(files)["y"]
