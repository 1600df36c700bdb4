"""Make the files of this folder from the full MadGraph samples: python make.py FOLDER."""

import sys
from pathlib import Path

import numpy as np
import uproot

HERE, SOURCE = Path(__file__).parent, Path(sys.argv[1])
# The last bins of pt_a1, m_jj and pt_l1 also hold all that lies beyond their upper edges.
EDGES = {
    "pt_a1": [0, 60, 80, 100, 130, 170, 250, 400],
    "dphi_aa": np.linspace(0, np.pi, 7),
    "m_jj": [400, 600, 800, 1100, 1500, 2000, 3000, 4000],
    "dphi_jj": np.linspace(-np.pi, np.pi, 9),
    "pt_l1": [0, 100, 150, 200, 250, 300, 400],
    "dphi_ll": [0, 0.25, 0.5, 0.75, 1, 1.5, 2.25, np.pi],
    "dphi_l1l2": [0, 2.6, 2.8, 2.9, 3.0, 3.07, np.pi],
}
POINTS = [(0, 0), (0.05, 0), (-0.05, 0), (0, 0.05), (0, -0.05), (0.05, 0.05)]
SCALES = [(mur, muf) for mur in (0.5, 1, 2) for muf in (0.5, 1, 2)]


def spelt(number, sign=""):
    return (f"{number:{sign}g}" if number else "0").translate(str.maketrans("+-.", "pmp"))


def read(name):
    arrays = uproot.open(SOURCE / f"{name}_13tev.root")["events"].arrays(library="np")
    events = {key: values.astype(float) for key, values in arrays.items()}
    varied = np.array([events[f"w_muR{spelt(r)}_muF{spelt(f)}"] for r, f in SCALES])
    return events, varied / events["w_muR1_muF1"]


def filled(events, names, weights):
    """Histograms for weights that are shaped (..., events)."""
    bins = [EDGES[name] for name in names]
    values = [np.clip(events[name], EDGES[name][0], EDGES[name][-1]) for name in names]
    rows = weights.reshape(-1, weights.shape[-1])
    sums = np.array([np.histogramdd(values, bins, weights=row)[0] for row in rows])
    return sums.reshape(weights.shape[:-1] + sums.shape[1:])


shared = {"scales": SCALES, **{f"edges {name}": edges for name, edges in EDGES.items()}}
events, ratios = read("vbf_haa_hel")
weights = np.array([events[f"w_cHW_{spelt(c, '+')}_tcHW_{spelt(t, '+')}"] for c, t in POINTS])
found = {"points": POINTS}
for names in (["pt_a1", "dphi_aa"], ["m_jj", "pt_a1"], ["dphi_jj"]):
    found[" ".join(["sums", *names])] = filled(events, names, weights[:, None] * ratios)
    found[" ".join(["covariance", *names])] = filled(events, names, weights[:, None] * weights)
np.savez_compressed(HERE / "vbf.npz", **shared, **found)

# The events are shuffled, so the first ones are a fair sample. They keep the whole cross section.
some = slice(4000)
np.savez_compressed(
    HERE / "vbf_events.npz",
    points=POINTS,
    scales=SCALES,
    weights=np.float32(weights[:, some] * weights[0].sum() / weights[0, some].sum()),
    ratios=np.float32(ratios[:, some].T),
    **{
        name: np.float32(events[name][some])
        for name in ("pt_a1", "dphi_aa", "m_jj", "deta_jj", "dphi_jj")
    },
)

found = {}
for spin in ("spin0", "spin2"):
    events, ratios = read(f"zz4l_{spin}")
    for names in (["pt_l1", "dphi_ll"], ["pt_l1", "dphi_l1l2"]):
        found[" ".join(["sums", spin, *names])] = filled(events, names, events["w"] * ratios)
        found[" ".join(["squares", spin, *names])] = filled(events, names, events["w"] ** 2)
np.savez_compressed(HERE / "zz.npz", **shared, **found)
