"""The paper's data set, and its tables 3 and 4."""

import json

import pytest

from mhou_hep import MhouError
from mhou_hep.survey import paper_observables, paper_series, paper_set

# Half a unit of the last digit that the tables print.
ROUNDING = {
    "R_ee_hadrons": 5e-6,
    "H_to_gg": 5e-4,
    "H_to_gammagamma": 5e-4,
    "pp_Wplus": 5e-4,
    "pp_Z": 5e-5,
    "pp_tt": 5e-3,
    "pp_H": 5e-3,
}
INTERVALS = [
    pytest.param(observable, row.order, level, printed, id=f"{name}-{row.order}-{level}")
    for name, observable in paper_observables().items()
    for row in observable.published
    for level, printed in zip((0.68, 0.95), row.chbar, strict=True)
]


def test_sizes():
    assert [len(paper_set(name)) for name in ("non-hadronic", "hadronic", "all")] == [18, 17, 35]
    assert len(INTERVALS) == 42


@pytest.mark.parametrize(("observable", "order", "level", "printed"), INTERVALS)
def test_intervals_of_tables_3_and_4(observable, order, level, printed):
    assert round(observable.fitted_alpha_s, 3) == observable.alpha_s
    # With one term the 95% interval is 6.4 times the 68% one, so the printed 0.420 beside 0.065
    # can only be 0.42.
    rounding = 5e-3 if printed == 0.42 else ROUNDING[observable.name]
    for alpha_s, slack in (observable.alpha_s, 0.02), (observable.fitted_alpha_s, 0.0005):
        band = observable.series(alpha_s=alpha_s).band("chbar", order=order)
        found = band.interval(level)[1] - band.central
        assert abs(found - printed) <= rounding + slack * printed


def test_the_data_set_equals_the_reference_tables(shared):
    tables = json.loads((shared / "methods" / "chbar-paper.json").read_text())
    keys = ("name", "hadronic", "Q", "alpha_s", "leading_power", "coefficients")
    assert [[row[key] for key in keys] for row in tables["observables"]] == [
        [o.name, o.hadronic, o.scale, o.alpha_s, o.born_power, list(o.coefficients)]
        for o in paper_observables().values()
    ]


def test_credit_goes_with_every_band():
    assert "arXiv:1409.5036" in repr(paper_series("PP_h").band())


def test_unknown_names_get_a_suggestion():
    with pytest.raises(MhouError, match="closest are pp_tt"):
        paper_series("pp_ttbar")
    with pytest.raises(MhouError, match="non-hadronic"):
        paper_set("leptonic")
