"""Which methods foresee the NNLO Higgs rapidity distribution from LO and NLO?"""

from pathlib import Path

import mhou_hep as mhou
from mhou_hep.plotting import plot_comparison

rapidity = mhou.open(Path(__file__).parent / "data" / "mcfm_higgs")["y34"]
comparison = mhou.compare_methods(rapidity, order="NLO")
print(comparison)
plot_comparison(comparison).savefig("methods.png", dpi=90)

print(mhou.TheoryCovariance(rapidity, order="NLO").test())
