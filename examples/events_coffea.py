"""A scale band from a coffea processor, on a toy NanoAOD file. Needs: pip install coffea"""

import tempfile
from pathlib import Path

import awkward as ak
import hist
import numpy as np
import uproot
from coffea import processor
from coffea.nanoevents import BaseSchema

import mhou_hep as mhou


class MissingEnergy(processor.ProcessorABC):
    def process(self, events):
        weights = mhou.scale_weights(events)  # before any cut, so that the totals are whole
        axis = hist.axis.Variable([30, 60, 100, 200], label="missing pT [GeV]")
        met = events.MET_pt
        return {"met": mhou.fill(axis, met, weights=weights, mask=met > 30, order="NLO")}

    def postprocess(self, accumulator):
        return accumulator


def write_toy(path, size=3000):
    rng = np.random.default_rng(1)
    met = rng.exponential(50, size)
    logs = np.log([(mur, muf) for mur in (0.5, 1, 2) for muf in (0.5, 1, 2)])
    ratios = np.exp(np.column_stack([-0.1 - met / 2000, rng.normal(0.03, 0.02, size)]) @ logs.T)
    arrays = {"MET_pt": met, "genWeight": np.ones(size), "LHEScaleWeight": ak.from_regular(ratios)}
    with uproot.recreate(path) as file:
        types = {name: ak.Array(array).type.content for name, array in arrays.items()}
        file.mktree("Events", types).extend(arrays)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "toy.root")
        write_toy(path)
        executor = processor.IterativeExecutor(status=False)
        run = processor.Runner(executor, schema=BaseSchema, chunksize=1000)
        met = run({"toy": [str(path)]}, MissingEnergy(), treename="Events")["met"]
    print(met.to_cross_section(831.8).band("scale"))
    print(met.sum(flow=True).acceptance().band("scale"))
