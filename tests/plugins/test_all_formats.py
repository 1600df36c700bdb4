"""Every reference file is read, or refused with the true reason; every set of orders has bands."""

import re
from fnmatch import fnmatchcase

import numpy as np
import pytest

import mhou_hep as mhou

FOLDERS = [
    *("dynnlo", "dyturbo", "fewz", "hepdata", "hightea", "hwu", "lhe", "matrix", "mcfm"),
    *("nanoaod", "nnlojet", "pineappl", "powheg", "root", "yoda"),
]
NO_FORMAT = "none of the formats"
# The first glob that fits the end of a file's path gives the reason. All other files must be read.
REFUSED = {
    "README.md": NO_FORMAT,
    "LICENSE*": NO_FORMAT,
    "expected.json": NO_FORMAT,
    "summary.txt": NO_FORMAT,
    "hightea/*": NO_FORMAT,
    "pineappl/*": NO_FORMAT,
    "hepdata/*": "mhou fit",
    "lhe/*": "scale_weights.*mhou fill",
    "nanoaod/*": "scale_weights.*mhou fill",
    "z_unfinished.top": "unfinished run",
    "mcfm/*taucut*": "by-product",
    "mcfm/*_Z13TeV_pt3.top": "not evenly spaced",
    "mcfm/v8_dat/*": "Cumulative pt.*cumulative",
    "Kfactor_Collected*": "without bin edges",
    "*loop-induced_QCD.dat": "not an order of the QCD series",
    "*NLO_EW.dat": "not an order of the QCD series",
    "parameter.dat": "input card",
    "distribution.dat": "input card",
    "result_summary.dat": "summary",
    "*.run": "run card",
    "powheg.input": "input card",
    "*grid.top": "integration grid",
}
TOP_PAIRS = {"born_power": 2, "scale": 173}
# Each set of fixed orders from LO on: what the one call needs, an observable, its highest order.
SETS = {
    "dynnlo/drell_yan_z_7tev": ({}, "y34", "NNLO"),
    "dynnlo/hnnlo_13tev": ({"pattern": "h_{order}_mur{mur}_muf{muf}.top"}, "yh", "NNLO"),
    "hwu/ttbar_13tev": ({"pattern": "run_{order}/MADatNLO.HwU"}, "tt inv m", "NLO"),
    "hwu/w_lnu_mg5_v2": ({"scale": 80.4}, "et miss", "NLO"),
    "hwu/wplus_13tev_two_scales/MADatNLO.HwU": ({"scale": 80.4}, "V pt", "NLO"),
    "matrix/ttbar_13tev/HT_2": (TOP_PAIRS, "pT_t1", "NNLO"),
    "matrix/ttbar_13tev/HT_4": (TOP_PAIRS, "pT_t1", "NNLO"),
    "matrix/ttbar_13tev/m_ttx_2": (TOP_PAIRS, "pT_t1", "NNLO"),
    "matrix/ttbar_13tev/run_HT2": ({}, "pT_t", "NLO"),
    "matrix/ww_13tev": ({}, "m_WW", "NNLO"),
    "matrix/zz_2e2mu_13p6tev": ({}, "m_ZZ", "NNLO"),
    "mcfm/v10_higgs_lo_nlo_nnlo": ({}, "y34", "NNLO"),
    "mcfm/v10_z_lo_nlo_nlocoeff": ({"scale": 91.2}, "y34", "NLO"),
    "mcfm/v8_higgs_lo_nlo_nnlo": ({}, "y(3)", "NNLO"),
    "nnlojet/drellyan_8tev": ({"born_power": 0, "scale": 91.2}, "abs_yz", "NNLO"),
    "nnlojet/wplusjet_8tev": ({"born_power": 1}, "ptw_var", "NNLO"),
    "powheg/dis_eic": ({"born_power": 0, "scale": 10}, "ptj1", "NNLO"),
    "powheg/vbf_hh_14tev": ({"pattern": "run_{order}_{scale}/*.top", "scale": 80}, "mHH", "N3LO"),
    **{
        f"yoda/z_13tev_sherpa/{version}": (
            {"pattern": "{order}.yoda.gz", "scale": 91.2},
            "/MC_ZINC/Z_mass",
            "NLO",
        )
        for version in ("rivet3_yoda1", "rivet4_yoda2")
    },
}


def test_no_folder_is_forgotten(formats):
    assert sorted(path.name for path in formats.iterdir()) == FOLDERS


def refusal(path):
    try:
        records = [record for record in mhou.records(path) if not record.aside]
        assert all(np.isfinite(record.bins.values).all() for record in records)
    except mhou.MhouError as error:
        return str(error)
    return None


@pytest.mark.parametrize("folder", FOLDERS)
def test_each_file_is_read_or_refused_with_its_reason(formats, folder):
    wrong = {}
    for path in filter(lambda path: path.is_file(), (formats / folder).rglob("*")):
        name, said = f"/{path.relative_to(formats).as_posix()}", refusal(path)
        reason = next((r for glob, r in REFUSED.items() if fnmatchcase(name, f"*/{glob}")), None)
        if said != reason and not re.search(f"{re.escape(path.name)}.*{reason}", said or ""):
            wrong[name] = said or "read"
    assert wrong == {}


@pytest.mark.parametrize("path", SETS)
def test_one_call_gives_bands(formats, path):
    options, name, order = SETS[path]
    prediction = mhou.open(formats / path, **options)[name]
    assert (prediction.orders[0], prediction.orders[-1]) == ("LO", order)
    peak = np.argmax(prediction.values())
    for low, high in (prediction.band("scale").interval(), prediction.band("chbar").interval(0.68)):
        assert low[peak] <= prediction.values()[peak] <= high[peak]
        assert 0 < high[peak] - low[peak] < 2 * prediction.values()[peak]


def test_orders_without_lo_or_other_scales_say_why_they_have_no_band(formats):
    total = mhou.open(formats / "fewz/z_peak", born_power=0)["total"]
    for method, cause in [("chbar", "LO is missing"), ("scale", "no scale variations")]:
        with pytest.raises(mhou.MhouError, match=cause):
            total.band(method)
