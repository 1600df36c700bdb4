import numpy as np
import pytest

import mhou_hep as mhou
from plugins.damage import survives

CLEAN = "low,high,LO,NLO,NLO_err,NLO_muR2_muF1\n0,10,1.5,2.5,0.1,2.25\n10,100,3,4,0.2,3.5\n"
ROWS = CLEAN.partition("\n")[2]


def opened(folder, text, name="pt.csv", **options):
    (folder / name).write_bytes(text.encode())
    (prediction,) = mhou.open(folder / name, **options).values()
    return prediction


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.upper().strip(),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        "# " + CLEAN.replace(",", "   "),
        "sep=;\n" + CLEAN.replace(",", ";").replace(".", ","),
        "Z at 13 TeV, 2 orders,,\n,,,,,\n" + CLEAN.replace("\n", ",,\n,,,,,\n"),
        "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.split()),
        CLEAN + "Total,,4.5,6.5,,\n",
        "lo,hi,lo,nlo,error,NLO (2,1)\n" + ROWS,
        "pT min [GeV],pT max [GeV],sigma LO,sigma_NLO,NLO MC error,NLO μR=2\n" + ROWS,
        "xlow xhigh LO NLO_QCD NLO_stat NLO(2, 1)\n# a remark\n" + ROWS.replace(",", " "),
        "Low,High,Lo,Nlo,Nlo Err,Nlo Mu R2 Mu F1\n" + ROWS,
        ",bin_from,bin_to,LO,NLO,err,NLO_21\n0," + ROWS.replace("\n1", "\n1,1"),
        CLEAN.replace("low,high", "pt").replace("0,10,", "0-10,").replace("10,100", "10\u2013100"),
        CLEAN.replace("low,high", "bin")
        .replace("0,10,", '"[0, 10)",')
        .replace("10,100", "10 to 100"),
        CLEAN.replace("low,high", "edges").replace("0,10,", "0,").replace("10,100", "10") + "100\n",
        "\n".join(np.array(CLEAN.split())[[0, 2, 1]]),
    ],
)
def test_as_people_save_it(tmp_path, text):
    found = opened(tmp_path, text)
    assert (found.name, found.orders, found.unit) == ("pt", ("LO", "NLO"), None)
    assert found.axes[0].edges.tolist() == [0, 10, 100]
    assert found.full.cumulative.tolist() == [[1.5, 3], [2.5, 4]]
    assert found.variances() == pytest.approx([0.01, 0.04])
    assert found.full.values("NLO", (2, 1)).tolist() == [2.25, 3.5]
    assert not found.full.notes


@pytest.mark.parametrize(
    ("header", "options", "unit", "values"),
    [
        ("LO [pb] NLO [pb]", {}, "pb", [2]),
        ("LO (fb/GeV) NLO", {}, "fb", [20]),
        ("LO[fb/GeV] NLO[fb/GeV]", {"density": True}, "fb", [20]),
        ("LO NLO", {"density": True, "unit": "fb"}, "fb", [20]),
        ("LO NLO_only", {}, None, [3]),
    ],
)
def test_units_densities_and_corrections(tmp_path, header, options, unit, values):
    found = opened(tmp_path, f"low high {header}\n0 10 1 2\n", **options)
    assert (found.unit, found.values().tolist()) == (unit, values)


@pytest.mark.parametrize(
    "names", ["NLO,NLO_min,NLO_max", "NLO,NLO up,NLO down", "NLO,min,max", "central,min,max"]
)
def test_an_envelope(tmp_path, names):
    band = opened(tmp_path, f"low,high,{names}\n0,1,10,9,12\n").band("scale")
    assert np.ravel(band.interval()).tolist() == [9, 12]


def test_two_axes_in_any_order_of_rows(tmp_path):
    text = "y_low,y_high,pt_low,pt_high,LO\n0,1,0,5,1\n1,2,0,5,2\n0,1,5,9,3\n1,2,5,9,4\n"
    found = opened(tmp_path, text)
    assert found.values().tolist() == [[1, 3], [2, 4]]
    assert [axis.label for axis in found.axes] == ["y", "pt"]


def test_endless_bins_are_flow_bins(tmp_path):
    found = opened(tmp_path, "low,high,LO\n-inf,0,1\n0,5,2\n5,inf,3\n")
    assert (found.values().tolist(), found.values(flow=True).tolist()) == ([2], [1, 2, 3])


def test_one_file_for_each_order(tmp_path):
    for name, value in [("a.csv", 1), ("b.csv", 2)]:
        (tmp_path / name).write_text(f"pt_low,pt_high,value,error\n0,1,{value},0.1\n")
    run = mhou.open({"LO": tmp_path / "a.csv", "NLO": tmp_path / "b.csv"})
    assert run["pt"].full.cumulative.tolist() == [[1], [2]]


def test_other_columns_are_named_and_never_taken_for_orders(tmp_path):
    found = opened(tmp_path, "low,high,LO,NLO_EW,NLO/LO,LO pdf error,remark\n0,1,1,2,3,4,fine\n")
    assert (found.orders, found.variances()) == (("LO",), None)
    assert "NLO_EW, NLO/LO, LO pdf error, remark" in found.full.notes[0]


def test_thousands_are_read_where_they_are_plain(tmp_path):
    found = opened(tmp_path, 'low,high,LO\n0,1,"1,234.5"\n1,2,"1,000"\n')
    assert found.values().tolist() == [1234.5, 1000]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("low;high;LO\n0;1;1,234\n", 'line 2: the comma in "1,234"'),
        ("low;high;LO\n0;1;1.234,5\n1;2;1.234\n", "the comma in"),
        ("low,high,LO\n0,1,1,5\n", "line 2: 4 cells stand under 3"),
        ("low,high,LO,NLO\n0,1,1,2\n1,2,,2\n", 'line 3, column "LO": the cell is empty'),
        ("low,high,LO\n0,1,1\n1,2,#DIV/0!\n", "line 3.* not a number"),
        ("low,high,LO\n0,1,1\n1,2,10-100\n", "line 3.* not a number"),
        ("low,high,LO\n0,1,nan\n", "not finite"),
        ("low,high,LO\n0,1,1\n2,3,1\n", "Is a row missing"),
        ("low,high,LO\n0,1,1\n0,1,1\n", "repeated"),
        ("low,high,LO,LO\n0,1,1,2\n", "a name of its own"),
        ("edge,LO\n0,1\n1,2\n", "last edge alone"),
        ("low,high,NLO,NLO_down,NLO_up\n0,1,10,-1,2\n", "not shifts"),
        ("low,high,NLO,NLO_min,NLO_max\n0,1,10,3,4\n", "not shifts"),
        ("low,high,NLO,NLO_muR2\n0,1,100,0.9\n", "not shifts"),
        ("pt,LO,NLO\n5,1,2\n", "no bin edges"),
        ("0 1 2\n1 2 3\n", "without a header"),
    ],
)
def test_refusals_name_the_cause(tmp_path, text, cause):
    with pytest.raises(mhou.MhouError, match=f"pt.csv.*{cause}"):
        opened(tmp_path, text)


@pytest.mark.parametrize(
    "text",
    [
        "Running LO and NLO\niteration 1 of 5\n1 0.5 0.01\n2 0.6 0.01\n",
        "order = NLO\nlow = 1\nhigh = 2\n",
        "iter value error chi2\n1 5.0 0.1 0.9\n2 5.1 0.1 1.1\n",
        "NLO ! order\n91.2 91.2 ! scales\n",
        "| low | high | LO |\n|---|---|---|\n| 0 | 1 | 2 |\n",
        '{"low": [0, 1, 2], "high": [1, 2, 3], "LO": [1, 2, 3]}\n',
    ],
)
def test_logs_and_cards_are_not_claimed(tmp_path, text):
    with pytest.raises(mhou.MhouError, match="none of the formats"):
        opened(tmp_path, text)


def test_random_tables_come_back(tmp_path):
    rng = np.random.default_rng(7)
    for delimiter in ",;\t ":
        edges, values = np.cumsum(rng.random(21)) - 3, rng.normal(size=(3, 20)) * 1e5
        rows = np.column_stack([edges[:-1], edges[1:], *values]).tolist()
        text = "\n".join(delimiter.join(map(str, row)) for row in rows)
        header = delimiter.join(["low", "high", "LO", "NLO", "NNLO\n"])
        found = opened(tmp_path, header + (text.replace(".", ",") if delimiter == ";" else text))
        assert np.array_equal(found.full.cumulative, values)
        assert np.array_equal(found.axes[0].edges, edges)


@pytest.mark.parametrize("delimiter", [",", " ", " ; "])
def test_damaged_files(tmp_path, delimiter):
    survives(tmp_path / "pt.csv", CLEAN.replace(",", delimiter), seed=8)


WIDE = "0,10,1,2\n10,100,3,4\n"
PER_BIN, PER_GEV = [2, 4], [20, 360]


@pytest.mark.parametrize(
    ("header", "unit", "contents"),
    [
        ("low,high,LO [pb/bin],NLO [pb/bin]", "pb", PER_BIN),
        ("low,high,LO [events/10 GeV],NLO", "events", [2, 36]),
        ("low [GeV],high [GeV],LO [pb/TeV],NLO", "pb", [0.02, 0.36]),
        ("low [TeV],high [TeV],LO [pb/GeV],NLO", "pb", [2e4, 3.6e5]),
        ("low,high,LO (fb GeV^-1),NLO (fb GeV^-1)", "fb", PER_GEV),
        ("low,high,LO_pb_per_GeV,NLO_pb_per_GeV", "pb", PER_GEV),
        ("low,high,LO [\N{MICRO SIGN}b],NLO", "ub", PER_BIN),
        ("|y| min,|y| max,sigmaLO,sigmaNLO", None, PER_BIN),
        ("dsigma/dpT [pb/GeV]\nlow,high,LO,NLO", "pb", PER_GEV),
        ("dsigma/dy\nlow,high,LO [pb],NLO [pb]", "pb", PER_GEV),
        ("dsigma/dpT, in fb per bin\nlow,high,LO,NLO", "fb", PER_BIN),
        ("# units: fb/GeV\nlow,high,LO,NLO", "fb", PER_GEV),
        ("Z at 139 fb^-1 [fb-1] and a total of 20 pb\nlow,high,LO,NLO", None, PER_BIN),
        ("low,high,LO,NLO\nGeV,GeV,pb/GeV,pb/GeV", "pb", PER_GEV),
        ("low,high,LO,NLO\n#[GeV],[GeV],[pb],[pb]", "pb", PER_BIN),
    ],
)
def test_units_and_widths(tmp_path, header, unit, contents):
    found = opened(tmp_path, f"{header}\n{WIDE}")
    assert (found.orders, found.unit) == (("LO", "NLO"), unit)
    assert found.values() == pytest.approx(contents)


def test_contents_per_bin_are_never_densities(tmp_path):
    found = opened(tmp_path, f"low,high,LO [pb/bin],NLO\n{WIDE}", density=True)
    assert found.values().tolist() == PER_BIN


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f"low,high,dsigma/dlogpT LO,NLO\n{WIDE}", "logarithmic width"),
        (f"dsigma/dpT [pb/GeV]\nlow,high,LO [pb],NLO [pb]\n{WIDE}", "title and its header differ"),
        (f"low,high,LO,LO_muR=182_muF=182\n{WIDE}", "scales in GeV"),
        ("low,high,NLO,NLO_scale_up,NLO_scale_down\n0,1,2,0.6,0.5\n", "not shifts"),
        ("low;high;LO\n0;1;1.500\n1;2;950\n", 'line 2: the point in "1.500"'),
        ("low,high,LO,NLO\n0,1,1.5(1),2.5(2)\n", 'line 2, column "LO"'),
        ("low,high,LO,NLO\n0,1,n/a,n/a\n1,2,1,2\n", 'line 2, column "LO"'),
        ("bin,LO,NLO\n-2--1,1,2\n", "can end at -1 or at 1"),
        ('low,high,LO,cut\n0,1,1,"a\n1,2,1,b"\n2,3,nan,c\n', "line 4"),
    ],
)
def test_tables_that_would_mislead(tmp_path, text, cause):
    with pytest.raises(mhou.MhouError, match=f"pt.csv.*{cause}"):
        opened(tmp_path, text)


@pytest.mark.parametrize(
    ("text", "edges"),
    [
        ("name,low,high,LO\nfirst,0,1,1.5\ntotal rest,1,2,2.5\n", [0, 1, 2]),
        ("name,low,high,LO\na,0,1,1.5\nb,1,2,2.5\nTotal,0,2,4\n", [0, 1, 2]),
        ("bin;LO\n0-0,5;1,5\n0,5-1;2,5\n", [0, 0.5, 1]),
        ("edges;LO\n0,5;1,5\n1,5;2,5\n2\n", [0.5, 1.5, 2]),
        ("bin,LO\n-2--1,1.5\n-1--1.5,2.5\n", [-2, -1, 1.5]),
        ("low;high;LO\n0;1;1.500\n1;2;2.500\n", [0, 1, 2]),
    ],
)
def test_no_bin_is_lost(tmp_path, text, edges):
    found = opened(tmp_path, text)
    assert (found.axes[0].edges.tolist(), found.values().tolist()) == (edges, [1.5, 2.5])


@pytest.mark.parametrize("mark", [".", " ", "\N{NO-BREAK SPACE}"])
def test_thousands_before_a_decimal_comma(tmp_path, mark):
    found = opened(tmp_path, f"low;high;LO\n0;1;1{mark}200,5\n1;2;3,25\n")
    assert found.values().tolist() == [1200.5, 3.25]


def test_a_coefficient_is_no_correction(tmp_path):
    found = opened(tmp_path, f"low,high,LO,NLO coefficient\n{WIDE}")
    assert found.orders == ("LO",)
    assert "NLO coefficient" in found.notes[0]
