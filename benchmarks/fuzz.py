"""Damages real files, and reports each outcome that is neither a result nor a proper error.

    python benchmarks/fuzz.py SEEDS --seconds 720

SEEDS is the folder of reference files, with a subfolder for each program. It needs Linux.
An error must name the file and, in text, the line. NaN, inf or stars in place of a number that
matters must not pass in silence.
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
from types import SimpleNamespace

import hist
import numpy as np
import uproot

import mhou_hep as mhou
from mhou_hep.events.expressions import Expression
from mhou_hep.inference import read_measurement
from mhou_hep.io.pattern import Pattern

ROOT = Path(__file__).parents[1]
damage = SimpleNamespace(**runpy.run_path(str(ROOT / "tests/plugins/damage.py")))
MEMORY, CASE_SECONDS, SEED_SIZE = 2 << 30, 3, 150_000
# Where a long file can be cut short. Of Rivet's objects, those of one observable are kept.
BLOCK_END = re.compile(rb"\n# END .*\n|<.histogram>\n")
OTHER_OBJECT = re.compile(rb"(?s)BEGIN \S+ (?:/RAW)?/MC_ZINC/(?!Z_y).*?\nEND \S+\n")
RUNS = [" ", "\t", "1", '"', "'", "\n", " \n", "a", "_", "(", "[", "-", "1.", "1 ", "#", "=", "<"]
ENDINGS = [".csv", ".json", ".tex", ".yoda", ".yaml", ".root"]
MATRIX, MCFM = "matrix/ttbar_13tev/run_HT2", "mcfm/v8_higgs_lo_nlo_nnlo/*_lo_*"
# The glob of the file to damage, and the folder that is read with it, if any.
FILES = {
    "MCFM txt": ("mcfm/v10_w_oldstyle/*rapidity.txt", "mcfm/v10_w_oldstyle"),
    **{f"MCFM {end}": (f"{MCFM}.{end}", None) for end in ("dat", "top", "gnu", "C")},
    "HNNLO": ("dynnlo/hnnlo_13tev/h_lo_mur1_muf1.top", None),
    "DYNNLO": ("dynnlo/drell_yan_z_7tev/z_nlo_mur1_muf1.top", None),
    "MATRIX": (f"{MATRIX}/NLO-run/*NLO_QCD/pT_t_*", MATRIX),
    "MATRIX plot": ("matrix/ttbar_13tev/HT_2/*t1..NLO*", "matrix/ttbar_13tev/HT_2"),
    "MATRIX rate": (f"{MATRIX}/NLO-run/rate_NLO*", MATRIX),
    "MATRIX 1": ("matrix/ww_13tev/NLO-run/distributions/pT_lep1*", None),
    "MATRIX 1 rate": ("matrix/ww_13tev/LO-run/rate_LO.dat", None),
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
    "FEWZ": ("fewz/z_fiducial/NNLO*", None),
    "HEPData": ("hepdata/atlas_z_7tev/*.yaml", None),
    "LHE": ("lhe/mg5_nlo_wbj.lhe", None),
    "ROOT": ("root/eej.root", None),
    "MCFM ROOT": (f"{MCFM}.root", None),
}
TABLE = "low,high,LO,NLO,NNLO\n-inf,0,1,2,2\n0,1,5,7,7.5\n1,2,3,4,4.2\n2,inf,1,1.6,1.7\n"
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
        # Headers, keys and lists of keys lie around the names of classes.
        marks = [match.start() for match in re.finditer(rb"TH[123][FD]|TDir|TFile|TObjS", data)]
        near = rng.choice(marks, 3) + rng.integers(-30, 500, 3) // rng.choice([1, 8])
        places = near % len(data) if rng.random() < 0.7 else rng.integers(len(data), size=3)
        changed[places[: rng.integers(1, 4)]] = rng.choice([0, 127, 255, rng.integers(256)])
        return changed.tobytes()[: rng.integers(len(data)) if rng.random() < 0.05 else None]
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
            text = next(damage.mutations(text, 1, rng)) if text.strip() else text
    return text.encode()


def use(path, out, rng):
    """Read, estimate and write."""
    if path.suffix == ".yaml":
        return repr(read_measurement(path, uncorrelated="*"))
    if path.suffix == ".lhe":
        return repr(mhou.scale_weights(path))
    physics = {} if path.stem == "saved_v1" else {"alpha_s": 0.118, "born_power": 2}
    run = mhou.open(path, **physics)
    names, most = list(run), 5 if path.suffix == ".root" else None
    predictions = [run[names[i]] for i in rng.permutation(len(names))[:most]]
    for prediction in predictions:
        assert all(np.isfinite(a).all() for a in prediction.full.layers().values()), "not finite"
    try:
        band = predictions[0].band(["chbar", "scale"][rng.integers(2)])
        repr(band)
        mhou.write(band, out.with_suffix(ENDINGS[rng.integers(len(ENDINGS))]))
    except mhou.MhouError:
        pass  # A sound file need not hold what a method needs.
    return None


def put(path, data):
    path.write_bytes(gzip.compress(data, 1) if path.suffix == ".gz" else data)


def poisoned(path, data, opened, rng):
    def read(text):
        put(path, text.encode())
        if path.suffix == ".yaml":
            found = read_measurement(path, uncorrelated="*")
            arrays = [found.values, found.widths, *found.errors.values()]
            return [found.name], [array.tobytes() for array in arrays], set(found.notes)
        return damage.outcome(opened)

    fault = damage.poison(data.decode(), read, rng)
    assert not fault, fault


def outcome(action, *arguments, names=("",), text=False):
    """Either "result", "refused", or a description of the fault."""
    signal.setitimer(signal.ITIMER_PROF, CASE_SECONDS)
    try:
        action(*arguments)
    except (Exception, TooSlow) as error:
        signal.setitimer(signal.ITIMER_PROF, 0)
        said = re.sub(r'"[^"]*"|/\S+|[-+\d][\d.e+-]*', "_", str(error))[:200]
        if isinstance(error, mhou.MhouError):
            if (lack := damage.lack(str(error), names, text=text)) != "a crash":
                return f"{lack}: {said}" if lack else "refused"
        elif action is poisoned and isinstance(error, AssertionError):
            return said
        cause = error.__cause__ or error
        frames = traceback.extract_tb(cause.__traceback__)
        last = ([frame for frame in frames if "mhou_hep" in frame.filename] or frames)[-1]
        return f"{type(cause).__name__} at {Path(last.filename).name}:{last.lineno} {last.line}"
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
    return "result"


def attempt(name, path, data, opened, out, rng):
    """The outcome of one case. It stays in ``path``."""
    text = path.suffix not in (".root", ".json")
    if opened and text and path.suffix != ".lhe" and rng.random() < 0.2:
        said = outcome(poisoned, path, data, opened, rng)
        return "NaN seen or harmless" if said == "result" else said
    put(path, case := damaged(data, path.name, rng))
    if not opened:
        return outcome(WORDS[name][1], case.decode())
    names = (path.name, opened.name, *(p.name for p in path.parent.iterdir()))
    return outcome(use, opened, out, rng, names=names, text=text)


def bare_root(path):
    """Without compression, damage reaches the objects themselves."""
    with uproot.recreate(path, compression=None) as file:
        for k, order in enumerate(["LO", "NLO"], 1):
            file[f"{order}/pt"] = k * hist.Hist.new.Var([0, 1, 3]).Weight().fill([0.5, 2])
            file[f"{order}/xy"] = k * hist.Hist.new.Reg(2, 0, 2).Reg(2, 0, 2).Double().fill(1, 1)
    return path


def targets(seeds, scratch):
    """For each parser, the file to damage, its sound bytes, and the path to open."""
    (scratch / "table.csv").write_text(TABLE)
    found = {name: (min(seeds.glob(glob)), folder) for name, (glob, folder) in FILES.items()}
    found["table"] = scratch / "table.csv", None
    found["bare ROOT"] = bare_root(scratch / "bare.root"), None
    for end in ("json", "root"):
        found[f"saved {end}"] = ROOT / f"tests/data/saved_v1.{end}", None
    for i, (name, (seed, folder)) in enumerate(found.items()):
        home, data = scratch / f"case{i}", seed.read_bytes()
        shutil.copytree(seeds / folder, home) if folder else home.mkdir()
        path = home / (seed.relative_to(seeds / folder) if folder else seed.name)
        data = OTHER_OBJECT.sub(b"", gzip.decompress(data)) if seed.suffix == ".gz" else data
        if (
            seed.suffix != ".root"
            and len(data) > SEED_SIZE
            and (end := BLOCK_END.search(data, 30_000))
        ):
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
            said = attempt(name, path, data, opened, scratch / "out", rng)
            sound = said in ("result", "refused", "NaN seen or harmless")
            counts[name][said if sound else "fault"] += 1
            if not sound:
                if not faults[name, said]:
                    print(f"{len(faults)} {name}: {said}", flush=True)
                    if given.keep:
                        shutil.copy(path, given.keep / f"{len(faults)}-{path.name}")
                faults[name, said] += 1
            spent[name] += time.monotonic() - start
    for name, count in counts.items():
        print(f"{name:14} {count.total():7} cases: {dict(count)}")
    print(f"{sum(c.total() for c in counts.values())} cases, {len(faults)} distinct faults")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
