"""Small files that claim much are refused, failed writes lose nothing, and titles stay text."""

import gzip
import json
import os
import re
import struct
import subprocess
import sys

import hist
import pytest
import uproot

import mhou_hep as mhou
from makers import simple
from mhou_hep import registry
from mhou_hep.core.display import Summary
from mhou_hep.histograms import open_root
from plugins.damage import survives
from plugins.samples import dynnlo, mcfm8

UNDER_A_CAP = """
import json, pathlib, resource, sys
import mhou_hep as mhou
from mhou_hep.inference import read_measurement

resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))
readers, said = {"yaml": read_measurement, "lhe.gz": mhou.scale_weights}, {}
for path in pathlib.Path(sys.argv[1]).iterdir():
    read = readers.get(path.name.partition(".")[2], lambda path: dict(mhou.open(path)))
    try:
        said[path.name] = f"read: {read(path)}"
    except Exception as error:
        said[path.name] = f"{type(error).__name__}: {error} from {error.__cause__!r}"
print(json.dumps(said))
"""


def write_claims(folder, saved):
    blanks = gzip.compress(b" " * (1 << 24)) * 70
    (folder / "bomb.yoda.gz").write_bytes(gzip.compress(b"BEGIN YODA_HISTO1D_V2 /A/b\n") + blanks)
    (folder / "bomb.lhe.gz").write_bytes(gzip.compress(b"<LesHouchesEvents>\n") + blanks)
    macro = mcfm8("C", [("pt", [1, 2])])
    for name, count in [("declared", 10**12), ("sparse", 99_000_000)]:
        (folder / f"{name}.C").write_text(macro.replace("2, 0, 4)", f"{count}, 0, {2 * count})"))
        (folder / f"{name}.json").write_text(saved.replace('"bins": 1,', f'"bins": {count},'))
    (folder / "sparse.top").write_text(mcfm8("top", [("pt", [1, 2])]).replace("0.0 4", "0.0 1.9e8"))
    (folder / "deep.json").write_text('{"format": "mhou-hep", "a": ' + "[" * 100_000)
    (folder / "deep.yaml").write_text("dependent_variables: " + "[" * 100_000)
    aliases = "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i}, ' * 9}]\n" for i in range(12))
    (folder / "alias.yaml").write_text(f"a0: &a0 [1]\n{aliases}dependent_variables: *a12\n")
    with uproot.recreate(folder / "axis.root", compression=None) as file:
        file["pt_LO"] = hist.Hist.new.Reg(3, 0, 7).Double()
    sound = (folder / "axis.root").read_bytes()
    axis = struct.pack(">idd", 3, 0, 7), struct.pack(">idd", 99_000_000, 0, 7)
    (folder / "axis.root").write_bytes(sound.replace(*axis))
    claim_size(folder / "object.root", sound, "pt_LO")


def claim_size(path, data, name, size=2**31 - 1):
    """Write a ROOT file in which the keys of one object state this size after decompression."""
    path.write_bytes(data)
    with uproot.open(path) as file:
        key = file.key(name)
    sizes = (struct.pack(">ihi", key.fNbytes, key.fVersion, n) for n in (key.fObjlen, size))
    path.write_bytes(data.replace(*sizes))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
def test_claims_are_refused_under_a_cap_on_memory(tmp_path):
    simple([1], name="x").save(tmp_path / "saved.json")
    (folder := tmp_path / "claims").mkdir()
    write_claims(folder, (tmp_path / "saved.json").read_text())
    command = [sys.executable, "-c", UNDER_A_CAP, folder]
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    done = subprocess.run(command, capture_output=True, check=True, timeout=120, env=environment)
    assert {
        name: said
        for name, said in json.loads(done.stdout).items()
        if not said.startswith("MhouError") or name not in said or "MemoryError" in said
    } == {}


@pytest.mark.parametrize("name", ["pt_LO", "a/LO/pt"])
def test_the_limit_on_a_root_object(tmp_path, name):
    with uproot.recreate(path := tmp_path / "a.root") as file:
        file[name] = hist.Hist.new.Reg(300, 0, 7).Double()
    claim_size(path, path.read_bytes(), name, 10**9 + 1)
    with pytest.raises(mhou.MhouError, match=r"a\.root.*the limit is 1e\+09"):
        mhou.open(path)


def test_the_limit_holds_for_saved_files_and_class_descriptions(tmp_path, test_data, formats):
    with uproot.open(saved := test_data / "saved_v1.root") as file:
        name = file.keys(filter_classname="TH*")[0]
    claim_size(path := tmp_path / "a.root", saved.read_bytes(), name)
    with pytest.raises(mhou.MhouError, match=r"a\.root.*the limit is 1e\+09"):
        dict(mhou.open(path))
    data = bytearray((formats / "root/eej.root").read_bytes())
    struct.pack_into(">i", data, open_root(formats / "root/eej.root").file.fSeekInfo + 6, 2**31 - 1)
    path.write_bytes(data)
    with pytest.raises(mhou.MhouError, match=r"a\.root.*the limit is 1e\+09"):
        _ = open_root(path).file.streamers


@pytest.mark.parametrize("failure", [KeyboardInterrupt, OSError])
@pytest.mark.parametrize("writer", registry.provided("mhou_writers"))
def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch, example_data, writer, failure):
    def fail(_):
        raise failure

    band = mhou.open(example_data / "mcfm_higgs/*total_cross*")["total cross"].band("chbar")
    (path := tmp_path / "old").write_text("whole")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises((KeyboardInterrupt, mhou.MhouError), match=r"^$|Cannot write"):
        mhou.write(band, path, format=writer)
    assert [(p.name, p.read_text()) for p in tmp_path.iterdir()] == [("old", "whole")]


def test_titles_cannot_steer_the_terminal():
    title = "\x1b]0;é\x07\x9b2J\r"
    text = Summary(title, [title], ["a", "b"], [[title, title]], [title]).text()
    assert all(line.isprintable() for line in text.split("\n"))
    assert text.count("é") == 5


@pytest.mark.parametrize("row", ["1e160,1", "1,1e160"])
def test_numbers_whose_squares_overflow_are_refused(tmp_path, row):
    (tmp_path / "a.csv").write_text(f"low,high,LO,LO_err\n0,1,{row}\n")
    with pytest.raises(mhou.MhouError, match=r"a\.csv, line 2.*too large"):
        mhou.open(tmp_path / "a.csv")["a"]


def test_a_long_run_of_blanks_in_a_card(tmp_path, formats):
    """It takes minutes if a regular expression backtracks."""
    for file in (formats / "nnlojet/drellyan_8tev").iterdir():
        (tmp_path / file.name).write_text(file.read_text().replace("muf", " " * 200_000 + "muf"))
    assert mhou.open(tmp_path)["abs_yz"].orders == ("LO", "NLO", "NNLO")


def test_an_impossible_coupling_names_its_file(tmp_path, formats):
    text = min((formats / "fewz/z_peak").glob("NLO*")).read_text()
    (tmp_path / "NLO.z.dat").write_text(re.sub(r"(Strong coupling\D*)0", r"\g<1>9", text))
    with pytest.raises(mhou.MhouError, match=r"NLO\.z\.dat, line 20: alpha_s"):
        mhou.open(tmp_path)["total"]


@pytest.mark.filterwarnings("ignore::mhou_hep.MhouWarning")
def test_a_lost_flow_row_is_refused(tmp_path, test_data):
    text = gzip.decompress((test_data / "yoda1_types.yoda.gz").read_bytes()).decode()
    (tmp_path / "a.yoda").write_text(re.sub(r"\nUnderflow.*", "", text))
    with pytest.raises(mhou.MhouError, match=r"a\.yoda.*Underflow"):
        [record.bins for record in mhou.records(tmp_path / "a.yoda")]


@pytest.mark.parametrize("suffix", ["json", "root"])
def test_damaged_saved_files(tmp_path, test_data, suffix):
    text = (test_data / f"saved_v1.{suffix}").read_bytes().decode("latin-1")
    survives(tmp_path / f"a.{suffix}", text, seed=5, count=40, encoding="latin-1")


def test_an_overflow_while_a_file_is_listed(tmp_path):
    path = dynnlo(tmp_path / "a.top")
    path.write_text(re.sub(r"INTGRL = \S+", "INTGRL = 1e308", path.read_text()))
    with pytest.raises(mhou.MhouError, match=r"a\.top.*too large"):
        dict(mhou.open(path))
