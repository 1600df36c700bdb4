"""Damages real files, and reports each outcome that is neither a result nor a proper error.

    python benchmarks/fuzz.py SEEDS --seconds 720

SEEDS is the folder of reference files, with a subfolder for each program. It needs Linux.
"""

import argparse
import gzip
import re
import resource
import runpy
import shutil
import signal
import sys
import tempfile
import time
import traceback
import warnings
from collections import Counter
from pathlib import Path

import numpy as np

import mhou_hep as mhou
from mhou_hep.events.expressions import Expression
from mhou_hep.inference import read_measurement
from mhou_hep.io.pattern import Pattern

ROOT = Path(__file__).parents[1]
mutations = runpy.run_path(str(ROOT / "tests/plugins/damage.py"))["mutations"]
MEMORY, CASE_SECONDS, SEED_SIZE = 2 << 30, 3, 150_000
BLOCK_END = re.compile(rb"\n(# )?END .*\n|<.histogram>\n")
RUNS = [" ", "\t", "1", '"', "'", "\n", " \n", "a", "_", "(", "[", "-", "1.", "1 ", "#", "=", "<"]
ENDINGS = [".csv", ".json", ".tex", ".yoda", ".yaml", ".root"]
MATRIX, MCFM = "matrix/ttbar_13tev/run_HT2", "mcfm/v8_higgs_lo_nlo_nnlo/*_lo_*"
# The glob of the file to damage, and the folder that is read with it, if any.
FILES = {
    "MCFM txt": ("mcfm/v10_w_oldstyle/*rapidity.txt", "mcfm/v10_w_oldstyle"),
    **{f"MCFM {end}": (f"{MCFM}.{end}", None) for end in ("dat", "top", "gnu", "C")},
    "DYNNLO": ("dynnlo/hnnlo_13tev/h_lo_mur1_muf1.top", None),
    "MATRIX": (f"{MATRIX}/NLO-run/*NLO_QCD/pT_t_*", MATRIX),
    "MATRIX plot": ("matrix/ttbar_13tev/HT_2/*t1..NLO*", "matrix/ttbar_13tev/HT_2"),
    "MATRIX rate": (f"{MATRIX}/NLO-run/rate_NLO*", MATRIX),
    "MATRIX card": (f"{MATRIX}/input_of_run/parameter.dat", MATRIX),
    "NNLOJET": ("nnlojet/drellyan_8tev/NLO.*", "nnlojet/drellyan_8tev"),
    "NNLOJET card": ("nnlojet/drellyan_8tev/Z.run", "nnlojet/drellyan_8tev"),
    "HwU": ("hwu/ttbar_13tev/run_NLO/*.HwU", None),
    "YODA 1": ("yoda/*/rivet3_yoda1/LO.yoda.gz", None),
    "YODA 2": ("yoda/*/rivet4_yoda2/LO.yoda.gz", None),
    "YODA flat": ("yoda/vjets_13tev_flat/eej.dat", None),
    "POWHEG": ("powheg/vbf_hh_14tev/run_lo_11/*.top", None),
    "disorder": ("powheg/dis_eic/*_nlo_central.dat", "powheg/dis_eic"),
    "DYTurbo": ("dyturbo/w_qt_orders/qt_NLL*", None),
    "FEWZ": ("fewz/z_peak/NLO*", None),
    "HEPData": ("hepdata/atlas_z_7tev/*.yaml", None),
    "LHE": ("lhe/mg5_nlo_wbj.lhe", None),
    "ROOT": ("root/eej.root", None),
}
TABLE = "low,high,LO,NLO,NNLO\n0,1,5,7,7.5\n1,2,3,4,4.2\n2,4,1,1.6,1.7\n"
WORDS = {
    "label": ("MUR=0.5 MUF=2.0 PDF=260000 dyn_scale_choice=HT", mhou.io.parse_scale),
    "pattern": ("h_{order}_mur{mur}_muf{muf}*.top", Pattern),
    "expression": ("sum(Jet_pt[abs(Jet_eta) < 2.4]) + Muon_pt[0] ** 2 > 30", Expression),
}


class TooSlow(BaseException):
    """Not an Exception, so that the library cannot catch it."""


def too_slow(*_):
    raise TooSlow


def damaged(data, name, rng):
    """Changed bytes in a ROOT file; in text, a long run or one to three mutations."""
    if name.endswith(".root"):
        changed = np.frombuffer(data, np.uint8).copy()
        changed[rng.integers(len(data), size=3)] = rng.choice([0, 127, 255, rng.integers(256)])
        return changed.tobytes()
    text = data.decode()
    if rng.random() < 0.4:
        # Each kind of line is as likely as any other, however often it occurs.
        lines = re.finditer(r".+", text)
        kinds = list({re.sub(r"[-+\d\s]", "", line[0]): line for line in lines}.values())
        line = kinds[rng.integers(len(kinds))]
        at = line.start() + rng.choice([m.start() for m in re.finditer(r"^|\b|$", line[0])])
        run = RUNS[rng.integers(len(RUNS))] * rng.choice([3000, 60_000])
        text = text[:at] + run + "!" * rng.integers(2) + text[rng.choice([at, line.end()]) :]
    else:
        for _ in range(rng.integers(1, 4)):
            text = next(mutations(text, 1, rng)) if text.strip() else text
    return gzip.compress(text.encode(), 1) if name.endswith(".gz") else text.encode()


def use(path, out, rng):
    """Read, estimate and write."""
    if path.suffix == ".yaml":
        return repr(read_measurement(path, uncorrelated="*"))
    if path.suffix == ".lhe":
        return repr(mhou.scale_weights(path))
    if path.name == "eej.root":
        return [record.bins for record in mhou.records(path)]
    physics = {} if path.stem == "saved_v1" else {"alpha_s": 0.118, "born_power": 2}
    predictions = list(mhou.open(path, **physics).values())
    for prediction in predictions:
        assert all(np.isfinite(a).all() for a in prediction.full.layers().values()), "not finite"
    for prediction in predictions[:1]:
        try:
            band = prediction.band(["chbar", "scale"][rng.integers(2)])
            repr(band)
            mhou.write(band, out.with_suffix(ENDINGS[rng.integers(len(ENDINGS))]))
        except mhou.MhouError:
            pass  # A sound file need not hold what a method needs.
    return None


def outcome(action, *arguments, names=("",)):
    """Either "result", "refused", or a description of the fault."""
    signal.setitimer(signal.ITIMER_PROF, CASE_SECONDS)
    try:
        action(*arguments)
    except (Exception, TooSlow) as error:
        signal.setitimer(signal.ITIMER_PROF, 0)
        if isinstance(error, mhou.MhouError) and "failed (" not in str(error):
            if any(name in str(error) for name in names):
                return "refused"
            return "no file named: " + re.sub(r'"[^"]*"|\d+', "_", str(error))[:90]
        cause = error.__cause__ or error
        frames = traceback.extract_tb(cause.__traceback__)
        last = ([frame for frame in frames if "mhou_hep" in frame.filename] or frames)[-1]
        return f"{type(cause).__name__} at {Path(last.filename).name}:{last.lineno} {last.line}"
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
    return "result"


def targets(seeds, scratch):
    """For each parser, the file to damage, its sound bytes, and the path to open."""
    (scratch / "table.csv").write_text(TABLE)
    found = {name: (min(seeds.glob(glob)), folder) for name, (glob, folder) in FILES.items()}
    found["table"] = scratch / "table.csv", None
    for end in ("json", "root"):
        found[f"saved {end}"] = ROOT / f"tests/data/saved_v1.{end}", None
    for i, (name, (seed, folder)) in enumerate(found.items()):
        home, data = scratch / f"case{i}", seed.read_bytes()
        shutil.copytree(seeds / folder, home) if folder else home.mkdir()
        path = home / (seed.relative_to(seeds / folder) if folder else seed.name)
        data = gzip.decompress(data) if seed.suffix == ".gz" else data
        if len(data) > SEED_SIZE and (end := BLOCK_END.search(data, 30_000)):
            data = data[: end.end()]
        yield name, (path, data, home if folder else path)
    for name, (text, _) in WORDS.items():
        yield name, (scratch / name, text.encode(), None)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seeds", type=Path)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", default="", help="a regular expression for the parsers' names")
    parser.add_argument("--keep", type=Path, help="a folder for the first case of each fault")
    given = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
    signal.signal(signal.SIGPROF, too_slow)
    warnings.simplefilter("ignore")
    warnings.simplefilter("error", RuntimeWarning)
    rng, faults = np.random.default_rng(given.seed), Counter()
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        chosen = {k: v for k, v in targets(given.seeds, scratch) if re.search(given.only, k)}
        counts, spent = {name: Counter() for name in chosen}, dict.fromkeys(chosen, 0.0)
        while sum(spent.values()) < given.seconds:
            name, start = min(spent, key=spent.get), time.monotonic()
            path, data, opened = chosen[name]
            path.write_bytes(case := damaged(data, path.name, rng))
            if opened:
                names = (path.name, opened.name, *(p.name for p in path.parent.iterdir()))
                said = outcome(use, opened, scratch / "out", rng, names=names)
            else:
                said = outcome(WORDS[name][1], case.decode())
            sound = said in ("result", "refused")
            counts[name][said if sound else "fault"] += 1
            if not sound:
                if not faults[name, said]:
                    print(f"{len(faults)} {name}: {said}", flush=True)
                    if given.keep:
                        (given.keep / f"{len(faults)}-{path.name}").write_bytes(case)
                faults[name, said] += 1
            spent[name] += time.monotonic() - start
    for name, count in counts.items():
        print(f"{name:14} {count.total():7} cases: {dict(count)}")
    print(f"{sum(c.total() for c in counts.values())} cases, {len(faults)} distinct faults")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
