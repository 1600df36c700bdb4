import csv
import json

import hist
import numpy as np
import pytest

import mhou_hep as mhou
from makers import PHYSICS, filled, simple


def test_csv_has_every_bin_exactly_and_text_stays_text(tmp_path):
    axes = [hist.axis.StrCategory(["=a", "b"]), hist.axis.Variable([0, 1, 3])]
    plane = mhou.Prediction({"LO": filled(axes, [[1, 2], [3, 4]])}, name='=1+1,"x"', **PHYSICS)
    bands = [plane.band(), simple([1], [2], name="total").sum().band("ch")]
    mhou.write(bands, tmp_path / "b.csv", levels=[0.9])
    with (tmp_path / "b.csv").open() as file:
        *rows, total = csv.DictReader(file)
    assert [float(row["high"]) for row in rows] == bands[0].interval(0.9)[1].ravel().tolist()
    assert [(row["x_low"], row["y_high"]) for row in rows[1:3]] == [("'=a", "3.0"), ("b", "1.0")]
    assert rows[0]["observable"] == '\'=1+1,"x"'
    assert json.loads(rows[0]["settings"])["lam"] == 0.6
    assert (total["method"], total["x_low"], total["alpha_s"]) == ("ch", "", "0.118")


def test_json_records_the_method_and_has_no_infinity(tmp_path):
    band = (simple([0, 1], [1, 2]) / simple([0, 1], [2, 3])).band()
    mhou.write(band, tmp_path / "b.json")
    (entry,) = json.loads((tmp_path / "b.json").read_text(), parse_constant=pytest.fail)["bands"]
    assert entry["intervals"][1]["high"] == [None, band.interval(0.95)[1][1]]
    assert (entry["method"], entry["settings"]["born_power"]) == ("chbar", 0)
    assert "no estimate" in entry["bin_flags"][0]
    assert np.array_equal(entry["axes"][0]["edges"], [0, 1, 2])


def test_an_unknown_ending_lists_the_formats(tmp_path):
    with pytest.raises(mhou.MhouError, match=r"csv \(.csv\)"):
        mhou.write(simple([1]).band(), tmp_path / "b.xlsx")
