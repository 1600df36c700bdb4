"""Add the CH-bar band of the NNLO Higgs rapidity distribution to a pyhf workspace."""

import json
from pathlib import Path

import pyhf

import mhou_hep as mhou
from mhou_hep_plugins.pyhf import add_band

data = Path(__file__).parent / "data"
workspace = pyhf.Workspace(json.loads((data / "higgs_workspace.json").read_text()))
higgs = mhou.open(data / "mcfm_higgs")["y34"].to_events(luminosity=140) * 2.27e-3  # H -> photons
exact = add_band(workspace, higgs.band("chbar"), sample="ggH", correlation="full")
for name, spec in (("histosys", exact.portable().workspace), ("exact", exact)):
    model = spec.model()
    print(f"{name}: p0 = {pyhf.infer.hypotest(0, spec.data(model), model, test_stat='q0'):.2g}")
