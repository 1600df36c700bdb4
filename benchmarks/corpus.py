"""The corpus of the scoreboard: the sets with three orders or more, and the paper's series.

A family is one process, whatever the program, the energy or the scale. The corpus was fixed
before "calibrated" was designed. Do not leave a family out because a method fails on it.
"""

import json
from collections import defaultdict

import numpy as np

import mhou_hep as mhou
from mhou_hep.survey import paper_families

TOP = {"born_power": 2, "scale": 173}
# The factors that the columns of this run really have. Its run card gives others.
Z_POINTS = [(1, 1), (0.5, 0.5), (2, 2), (1, 0.5), (1, 2), (0.5, 1), (2, 1)]


def boson_jet(mass):
    """Half the scalar sum of transverse energies at LO, the scale of arXiv:1705.04664."""
    return {"born_power": 1, "scale": lambda pt: (np.hypot(pt, mass) + pt) / 2}


# Family, path under formats/, and what mhou.open needs.
RUNS = [
    ("Drell-Yan", "dynnlo/drell_yan_z_7tev", {}),
    ("Drell-Yan", "nnlojet/drellyan_8tev", {"scales": Z_POINTS, "scale": 91.2}),
    ("gluon fusion", "dynnlo/hnnlo_13tev", {"pattern": "h_{order}_mur{mur}_muf{muf}.top"}),
    ("gluon fusion", "mcfm/v10_higgs_lo_nlo_nnlo", {}),
    ("gluon fusion", "mcfm/v8_higgs_lo_nlo_nnlo", {}),
    ("top pairs", "matrix/ttbar_13tev/HT_2", TOP),
    ("top pairs", "matrix/ttbar_13tev/HT_4", TOP),
    ("top pairs", "matrix/ttbar_13tev/m_ttx_2", TOP),
    ("WW", "matrix/ww_13tev", {}),
    ("ZZ", "matrix/zz_2e2mu_13p6tev", {}),
    ("V + jets", "nnlojet/wplusjet_8tev", {"born_power": 1}),
    ("V + jets", "yoda/vjets_13tev_flat/eej.dat", boson_jet(91.2)),
    ("V + jets", "yoda/vjets_13tev_flat/evj.dat", boson_jet(80.4)),
    ("DIS jets", "powheg/dis_eic", {"born_power": 0, "scale": 10}),
    ("VBF HH", "powheg/vbf_hh_14tev", {"pattern": "run_{order}_{scale}/*.top", "scale": 80}),
]
# Not infrared safe in these runs, as their authors' cuts stand; and second copies of a total.
UNUSABLE = {"powheg/dis_eic: sigcut", "matrix/zz_2e2mu_13p6tev: n_jets"}
COPIES = {"matrix/ww_13tev: total_rate", "matrix/zz_2e2mu_13p6tev: total_rate"}

# The families of methods/series.json.
TABULATED = {
    "drell_yan": "Drell-Yan",
    "ggh": "gluon fusion",
    "vbf_h": "VBF H",
    "dis": "inclusive DIS",
    "vh": "VH and bbH",
    "beta_function": "anomalous dimensions",
    "pole_mass": "heavy quarks",
}
#: Families so alike that leaving out only one of them may flatter a fit.
RELATIVES = {
    "WW": "dibosons",
    "ZZ": "dibosons",
    "VBF H": "structure functions",
    "VBF HH": "structure functions",
    "inclusive DIS": "structure functions",
    "DIS jets": "structure functions",
    "VH and bbH": "Drell-Yan",
}


def tabulated(rows):
    """One series from rows of series.json, which are its bins if there are several."""

    def column(pick):
        values = np.array([pick(row) for row in rows], dtype=float)
        return np.moveaxis(values, 0, -1) if len(rows) > 1 else values[0]

    first, options = rows[0], {}
    if "errors" in first:
        options["errors"] = column(lambda row: row["errors"])
    if "envelope" in first:
        options["envelope"] = tuple(column(lambda row: np.transpose(row["envelope"])))
    if "bin" in first:
        options["edges"] = [[*(row["bin"][0] for row in rows), rows[-1]["bin"][1]]]
    scales = {
        (point["mur"], point["muf"]): column(lambda row, i=i: row["scales"][i]["cumulative"])
        for i, point in enumerate(first.get("scales", ()))
    }
    return mhou.Series(
        column(lambda row: row["cumulative"]),
        scales=scales,
        alpha_s=first["alpha_s"],
        born_power=first["leading_power"],
        hadronic=first["hadronic"],
        **options,
    )


def read(shared):
    """The hadronic and the non-hadronic families, each as {family: {name: series}}."""
    found = []
    for family, path, options in RUNS:
        run = mhou.open(shared / "formats" / path, **options)
        names = {f"{path}: {name}": name for name in run}
        found += [(family, key, run[names[key]]) for key in names if key not in UNUSABLE | COPIES]
    histograms = defaultdict(list)
    for row in json.loads((shared / "methods/series.json").read_text(encoding="utf-8")):
        histograms[row.get("histogram", "f2nc_q10" if "x" in row else row["name"])].append(row)
    found += [
        (TABULATED[rows[0]["family"]], key, tabulated(rows)) for key, rows in histograms.items()
    ]
    for family, members in paper_families().items():
        found += [(family, name, series) for name, series in members.items()]
    sets = {True: defaultdict(dict), False: defaultdict(dict)}
    for family, name, series in found:
        if len(series.orders) > 1:
            sets[series.hadronic][family][name] = series
    return dict(sets[True]), dict(sets[False])
