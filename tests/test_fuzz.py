"""Seeded damage for the parsers that `plugins.damage.survives` cannot reach through `open`."""

import pytest

import mhou_hep as mhou
from mhou_hep.events.expressions import Expression
from mhou_hep.inference import read_measurement
from mhou_hep.io.pattern import Pattern
from plugins.damage import lack, mutations, survives

pytestmark = pytest.mark.filterwarnings("ignore::mhou_hep.MhouWarning")


def refusals(parse, texts):
    """The messages. Any other exception fails the test."""
    said = []
    for text in texts:
        try:
            if parse(text) is None:
                said.append("")
        except mhou.MhouError as error:
            said.append(str(error))
    return said


@pytest.mark.parametrize(
    ("parse", "text"),
    [
        (mhou.io.parse_scale, "MUR=0.5"),
        (Pattern, "h_{order}_mur{mur}_muf{muf}*.top"),
        (Expression, "sum(Jet_pt[abs(Jet_eta) < 2.4]) + Muon_pt[0] ** 2 > 30"),
    ],
)
def test_typed_text(parse, text):
    assert 0 < len(refusals(parse, mutations(text, 300, seed=1))) < 300


@pytest.mark.parametrize(
    ("glob", "read"),
    [
        ("hepdata/atlas_z_7tev/*.yaml", lambda path: read_measurement(path, uncorrelated="*")),
        ("lhe/mg5_nlo_wbj.lhe", mhou.scale_weights),
    ],
)
def test_files(tmp_path, formats, glob, read):
    source = min(formats.glob(glob))

    def parse(text):
        (tmp_path / source.name).write_text(text, encoding="utf-8")
        return read(tmp_path / source.name)

    said = refusals(parse, mutations(source.read_text(), 60, seed=2))
    assert 0 < len(said) < 60
    assert [text for text in said if lack(text, [source.name])] == []


def test_root_histograms(tmp_path):
    import hist
    import uproot

    with uproot.recreate(path := tmp_path / "a.root", compression=None) as file:
        file["LO/pt"] = hist.Hist.new.Reg(3, 0, 7).Double().fill([1, 3, 5])
    survives(path, path.read_bytes().decode("latin-1"), seed=3, count=40, encoding="latin-1")
