"""Real files read the same after an editor or another system has saved them."""

import re

import pytest

import mhou_hep as mhou

CHANGES = {
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "BOM": lambda text: "\ufeff" + text,
    "tabs": lambda text: re.sub(r"(?<=\d) +(?=[-\d])", "\t", text),
    "trailing blanks": lambda text: text.replace("\n", "  \n"),
    "blank lines": lambda text: "\n" + text.replace("\n", "\n\n"),
    "no final newline": str.rstrip,
}
FILES = [
    "dynnlo/hnnlo_13tev/h_lo_mur1_muf1.top",
    "dyturbo/w_qt_orders/qt_NLL*",
    "fewz/z_peak/NLO*",
    "matrix/ttbar_13tev/HT_2/*t1..LO.dat",
    "matrix/ttbar_13tev/run_HT2/LO-run/rate_LO.dat",
    "mcfm/v10_zz/*m3456.txt",
    "mcfm/v8_higgs_lo_nlo_nnlo/*_lo_*.gnu",
    "nnlojet/drellyan_8tev/LO.*",
    "powheg/dis_eic/*_lo_central.dat",
    "yoda/vbs_rivet2/*mush1.yoda",
]


@pytest.mark.filterwarnings("ignore::mhou_hep.MhouWarning")
@pytest.mark.parametrize("glob", FILES)
def test_changes_of_layout_change_no_number(tmp_path, formats, glob):
    source = min(formats.glob(glob))
    (folder := tmp_path / "é 数").mkdir()

    def read(text):
        (folder / source.name).write_bytes(text.encode())
        found = mhou.records(folder / source.name)
        return [(r.name, r.order, r.scale, r.bins.values.tolist()) for r in found]

    clean = read(text := source.read_text())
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
