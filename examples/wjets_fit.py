"""W+ and a jet at 8 TeV: NNLOJET against ATLAS, with and without theory uncertainty.

Usage: python examples/wjets_fit.py [FOLDER]

FOLDER holds nnlojet/wplusjet_8tev (the runs) and hepdata/atlas_wjets_8tev (tables 13 and 14 of
the HEPData record ins1635273). These files are other people's, and are not part of mhou-hep.
"""

import sys
from pathlib import Path

import mhou_hep as mhou
from mhou_hep.plotting import plot_fit

beside = Path(__file__).resolve().parents[2] / "shared" / "formats"
folder = Path(sys.argv[1]) if len(sys.argv) > 1 else beside
runs, tables = folder / "nnlojet" / "wplusjet_8tev", folder / "hepdata" / "atlas_wjets_8tev"
if not (runs.is_dir() and tables.is_dir()):
    print(f"This example needs {runs} and {tables}. Give their folder as the argument.")
    sys.exit()

prediction = mhou.open(runs, born_power=1)["ptw_var"]
data = mhou.read_measurement(
    tables / "data13.yaml", column=0, matrices={"Stat": tables / "data14.yaml"}, correlated="*"
)

print(f"{'order':6}{'theory':8}{'correlation':12}{'chi2 / 16':>10}{'p':>9}  normalisation")
for order in ("NLO", "NNLO"):
    cases = [("none", None), ("scale", "full"), ("scale", "smooth")]
    cases += [("chbar", model) for model in ("full", "smooth", "migration", "none")]
    for method, correlation in cases:
        theory = prediction.band(method, order=order) if correlation else prediction.up_to(order)
        chi2, _, p = mhou.Gaussian(
            data, prediction=theory, correlation=correlation
        ).goodness_of_fit()
        scaled = mhou.Gaussian(data, signal=theory, correlation=correlation)
        mu, (low, high) = scaled.fit().values["mu"], scaled.interval()
        print(
            f"{order:6}{method:8}{correlation or '':12}{chi2:10.1f}{p:9.2g}  "
            f"{mu:.3f} {high - mu:+.3f} {low - mu:+.3f}"
        )

likes = {
    order: mhou.Gaussian(data, prediction=prediction.band(order=order), correlation="smooth")
    for order in ("NLO", "NNLO")
}
figure = plot_fit(likes, fitted=False, xlabel=r"$p_T^W$ [GeV]")
figure.savefig("wjets_fit.png", dpi=110)
