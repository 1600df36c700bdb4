"""Small samples of weighted events, in memory and on disk."""

import awkward as ak
import numpy as np
import uproot

NINE = [(mur, muf) for mur in (0.5, 1.0, 2.0) for muf in (0.5, 1.0, 2.0)]


def sample(size, seed=1):
    """An observable, signed event weights, and nine ratios that differ between events."""
    rng = np.random.default_rng(seed)
    slopes = rng.normal([-0.15, 0.05], 0.08, (size, 2))
    ratios = np.exp(slopes @ np.log(NINE).T).astype("f4")
    return rng.exponential(50, size), rng.normal(1, 0.7, size), ratios


def write_tree(path, branches, runs=None):
    with uproot.recreate(path) as file:
        for name, arrays in {"Events": branches, "Runs": runs}.items():
            if arrays:
                types = {key: ak.Array(array).type.content for key, array in arrays.items()}
                file.mktree(name, types).extend(arrays)
    return path


def nanoaod(size, seed=1):
    met, nominal, ratios = sample(size, seed)
    return {"MET_pt": met, "genWeight": nominal, "LHEScaleWeight": ak.from_regular(ratios)}


def lhe_event(nominal, weights, extra=""):
    tags = "".join(f"<wgt id='{name}'> {weight:+.7e} </wgt>\n" for name, weight in weights.items())
    return (
        f"<event>\n 2 1 {nominal:+.7e} 91.2 0.0078 0.118\n"
        " 11 1 0 0 0 0 +3.0e+01 +4.0e+01 0.0 5.0e+01 0.0 0. 9.\n"
        " -11 1 0 0 0 0 -6.0e+01 -8.0e+01 0.0 1.0e+02 0.0 0. 9.\n"
        f"<rwgt>\n{tags}</rwgt>\n{extra}</event>\n"
    )


def lhe(labels, events, *, norm="average", cross_section=2.0):
    declared = "".join(f"<weight id='{name}'> {text} </weight>\n" for name, text in labels.items())
    return (
        f'<LesHouchesEvents version="3.0">\n<header>\n {norm} = event_norm\n'
        f"<initrwgt>\n{declared}</initrwgt>\n</header>\n"
        f"<init>\n2212 2212 6500 6500 0 0 1 1 -4 1\n{cross_section} 0.1 1.0 1\n</init>\n"
        f"{''.join(events)}</LesHouchesEvents>\n"
    )
