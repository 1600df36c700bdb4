"""From an MCFM run folder to bands: as a table, histograms, a file and a plot."""

from pathlib import Path

import mhou_hep as mhou
from mhou_hep import plotting

run = mhou.open(Path(__file__).parent / "data" / "mcfm_higgs")
rapidity = run["y34"]
print(rapidity[::2j].band("chbar"))

central, low, high = rapidity.band("chbar").to_hists(0.68)
print(f"The central bin has {central[8].value:.0f} fb, from {low[8]:.0f} to {high[8]:.0f}.")

mhou.write([rapidity.band("chbar"), rapidity.band("scale")], "higgs_bands.root")
plotting.plot(rapidity).savefig("higgs_bands.png", dpi=110)
