"""Real files read the same after an editor or another system has saved them."""

import gzip
import re

import pytest

import mhou_hep as mhou
from mhou_hep.inference import read_measurement

CHANGES = {
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "BOM": lambda text: "\ufeff" + text,
    "tabs": lambda text: re.sub(r"(?<=\d) +(?=[-\d])", "\t", text),
    "trailing blanks": lambda text: text.replace("\n", "  \n"),
    "blank lines": lambda text: "\n" + text.replace("\n", "\n\n"),
    "no final newline": str.rstrip,
    "capitals": str.upper,
    "small letters": str.lower,
}
FILES = [
    "dynnlo/hnnlo_13tev/h_lo_mur1_muf1.top",
    "dyturbo/w_qt_orders/qt_NLL*",
    "dynnlo/drell_yan_z_7tev/z_nlo_mur2_muf1.top",
    "fewz/z_fiducial/NNLO*",
    "hwu/wplus_13tev_two_scales/MADatNLO.HwU",
    "matrix/ttbar_13tev/HT_2/*t1..LO.dat",
    "matrix/ttbar_13tev/run_HT2/LO-run/rate_LO.dat",
    "mcfm/v10_zz/*m3456.txt",
    *(f"mcfm/v8_higgs_lo_nlo_nnlo/*_lo_*.{end}" for end in ("dat", "top", "gnu", "C")),
    "nnlojet/drellyan_8tev/LO.*",
    "powheg/dis_eic/*_lo_central.dat",
    "yoda/vbs_rivet2/*mush1.yoda",
    "yoda/vjets_13tev_flat/eej.dat",
    "yoda/z_13tev_sherpa/rivet3_yoda1/LO.yoda.gz",
    "yoda/z_13tev_sherpa/rivet4_yoda2/LO.yoda.gz",
]


@pytest.mark.filterwarnings("ignore::mhou_hep.MhouWarning")
@pytest.mark.parametrize("glob", FILES)
def test_changes_of_layout_change_no_number(tmp_path, formats, glob):
    source = min(formats.glob(glob))
    (folder := tmp_path / "é 数").mkdir()

    def read(text):
        path.write_bytes(text.encode())
        return [
            (r.name.lower(), r.order, r.scale, r.unit, r.mu, r.bins.values.tolist())
            for r in mhou.records(path)
        ]

    path, data = folder / source.name.removesuffix(".gz"), source.read_bytes()
    clean = read(text := (gzip.decompress(data) if source.suffix == ".gz" else data).decode())
    assert clean
    for name, change in CHANGES.items():
        assert read(change(text)) == clean, name


def test_an_order_in_capitals_is_not_passed_over(tmp_path, formats):
    for file in (folder := formats / "nnlojet/drellyan_8tev").iterdir():
        text = file.read_text()
        (tmp_path / file.name).write_text(text.upper() if file.name.startswith("NLO") else text)
    changed, clean = (mhou.open(path)["abs_yz"].full.layers() for path in (tmp_path, folder))
    assert changed.keys() == clean.keys()
    assert all((changed[key] == clean[key]).all() for key in clean)


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_a_measurement(tmp_path, formats, change):
    def read(path):
        found = read_measurement(path, uncorrelated="*")
        errors = {label.lower(): shifts.tolist() for label, shifts in found.errors.items()}
        return found.values.tolist(), errors, found.unit, found.density

    source = min(formats.glob("hepdata/atlas_z_7tev/*.yaml"))
    (tmp_path / "é.yaml").write_bytes(change(source.read_text()).encode())
    assert read(tmp_path / "é.yaml") == read(source)
