import contextlib
import copy
import pickle

import awkward as ak
import hist
import numpy as np
import pytest
from numpy.testing import assert_allclose

import mhou_hep as mhou
from event_makers import NINE, sample
from mhou_hep.events import join_orders
from mhou_hep.events.expressions import Expression

AXIS = hist.axis.Regular(5, 0, 200)


def assert_like_hist(made, axes, values, nominal, ratios):
    for i in (0, 4):
        plain = hist.Hist(*copy.deepcopy(axes), storage="weight")
        plain.fill(*values, weight=nominal * ratios[:, i])
        assert_allclose(made.values(point=NINE[i], flow=True), plain.values(flow=True), atol=1e-8)
    assert_allclose(made.variances(flow=True), plain.variances(flow=True))


def assert_same(first, second):
    assert first.full.layers().keys() == second.full.layers().keys()
    for layer, array in first.full.layers().items():
        assert_allclose(array, second.full.layers()[layer], rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("size", [500, 70_000])
@pytest.mark.parametrize(
    "axis",
    [
        hist.axis.Regular(37, 0.1, 211.3),
        hist.axis.Regular(10, 0, 100, flow=False),
        hist.axis.Regular(10, 100, 0),
        hist.axis.Regular(150, -1e3, 1e3),
        hist.axis.Regular(7, 1e12, 1e12 + 1),
        hist.axis.Regular(8, 0, 64, circular=True),
        hist.axis.Regular(20, 1, 300, transform=hist.axis.transform.log),
        hist.axis.Variable([1, 1.0001, 30, 100], overflow=False),
        hist.axis.Variable([0, 30, np.inf]),
    ],
)
def test_values_on_and_beside_edges_go_where_hist_puts_them(axis, size):
    x, nominal, ratios = sample(size)
    edges = axis.edges
    odd = [*edges, *np.nextafter(edges, 1e9), *np.nextafter(edges, -1e9), np.nan, np.inf, -np.inf]
    x[: len(odd)] = odd
    made = mhou.fill(axis, x, weights=mhou.ScaleWeights(nominal, ratios, NINE))
    assert_like_hist(made, [axis], [x], nominal, ratios)


def test_discrete_axes_in_several_dimensions():
    x, nominal, ratios = sample(300)
    axes = [
        AXIS,
        hist.axis.Integer(1, 4),
        hist.axis.IntCategory([3, 1]),
        hist.axis.Boolean(),
        hist.axis.StrCategory([], growth=True),
    ]
    count = (x * 7).astype(int) % 6
    values = [x, count, count, x > 40, np.where(np.arange(300) < 100, "ee", "mumu")]
    weights = mhou.ScaleWeights(nominal, ratios, NINE)
    made = mhou.fill(axes, *values, weights=weights)
    assert_like_hist(made, axes, values, nominal, ratios)
    parts = [
        mhou.fill(axes, *(v[part] for v in values[:-1]), name, weights=weights[part])
        for name, part in (("ee", slice(100)), ("mumu", slice(100, None)))
    ]
    assert_same(sum(parts), made)


def test_jagged_values_masks_and_missing_values():
    _, nominal, ratios = sample(3)
    weights = mhou.ScaleWeights(nominal, ratios, NINE)
    jets = ak.Array([[10.0, 90.0], [], [130.0, None, 50.0]])
    for values, mask, flat, events in [
        (jets, None, [10, 90, 130, 50], [0, 0, 2, 2]),
        (jets, jets > 60, [90, 130], [0, 2]),
        (jets, np.array([False, True, True]), [130, 50], [2, 2]),
        (ak.firsts(jets), None, [10, 130], [0, 2]),
        (np.array([1.0, 50, 99]), [True, False, True], [1, 99], [0, 2]),
    ]:
        made = mhou.fill(AXIS, values, weights=weights, mask=mask)
        assert_like_hist(made, [AXIS], [flat], nominal[events], ratios[events])


@pytest.mark.parametrize("columns", [range(9), [0, 8]])
def test_error_of_a_shift_uses_the_common_events(columns):
    x, nominal, ratios = sample(1000)
    weights = mhou.ScaleWeights(nominal, ratios[:, columns], [NINE[i] for i in columns])
    made = mhou.fill(AXIS, x, weights=weights, order="NLO")
    expected = np.histogram(x, AXIS.edges, weights=(nominal * (ratios[:, 8] - 1.0)) ** 2)[0]
    assert_allclose(made.variations["shift_error", "NLO", (2, 2)] ** 2, expected, rtol=1e-6)


def leading_order(size):
    """Born power 2 at one loop, with a coupling that differs between events."""
    x, nominal, _ = sample(size)
    alpha_s = np.random.default_rng(2).uniform(0.10, 0.12, (size, 1))
    running = 1 + alpha_s * 23 / (6 * np.pi) * np.log(NINE)[:, 0]
    return x, mhou.ScaleWeights(np.abs(nominal), np.array(NINE)[:, 1] ** 0.1 / running**2, NINE)


def test_envelope_and_coupling_come_after_the_sum_of_any_chunks():
    """Envelopes were taken per job in https://github.com/latinos/LatinoAnalysis/pull/93."""
    x, weights = leading_order(400)
    whole = mhou.fill(AXIS, x, weights=weights, order="LO")
    cuts = [0, 0, 1, 3, 3, 150, 400]
    parts = [
        pickle.loads(pickle.dumps(mhou.fill(AXIS, x[part], weights=weights[part], order="LO")))
        for part in map(slice, cuts, cuts[1:])
    ]
    total = sum(parts)
    assert_same(total, whole)
    assert_allclose(total.band("scale").interval(), whole.band("scale").interval())
    assert total.born_power == 2
    assert_allclose(total.alpha_s, whole.alpha_s)
    assert total.totals.sums() == pytest.approx(weights.sums())


def test_flow_bins_vary_with_the_centre():
    """https://github.com/PocketCoffea/PocketCoffea/issues/224"""
    x, weights = leading_order(400)
    total = mhou.fill(hist.axis.Regular(1, 20, 30), x, weights=weights).sum(flow=True)
    assert total.values(point=(2, 2)) == pytest.approx(weights.sums()[2, 2])


def test_acceptance_and_fixed_rate_use_totals_from_before_the_selection():
    x, nominal, ratios = sample(500)
    weights, keep = mhou.ScaleWeights(nominal, ratios, NINE), x > 60
    made = mhou.fill(AXIS, x[keep], weights=weights[keep] * 0.9, order="NLO")[::sum]
    up, centre = (nominal * ratios[:, i] / (nominal @ ratios[:, i]) for i in (8, 4))
    acceptance = made.acceptance()
    assert acceptance.values(point=(2, 2)) == pytest.approx(0.9 * up[keep].sum())
    error = acceptance.variations["shift_error", "NLO", (2, 2)]
    assert error == pytest.approx(0.9 * np.linalg.norm((up - centre)[keep]))
    assert made.at_fixed_rate(5).values(point=(2, 2)) == pytest.approx(4.5 * up[keep].sum())
    assert made.to_cross_section(5).values() == pytest.approx(4.5 * centre[keep].sum())


@pytest.mark.parametrize("suffix", [".json", ".root"])
def test_saving_and_equality(tmp_path, suffix):
    x, weights = leading_order(100)
    made = mhou.fill(AXIS, x, weights=weights, order="LO", name="x")
    made.save(tmp_path / f"x{suffix}")
    loaded = mhou.open(tmp_path / f"x{suffix}")["x"]
    assert loaded == made
    assert made[1:3] == loaded[1:3]
    assert made != made * 2


def test_orders_join_for_chbar():
    x, weights = leading_order(400)
    lo, nlo = (mhou.fill(AXIS, x, weights=weights, order=order) for order in ("LO", "NLO"))
    with pytest.raises(mhou.MhouError, match="to_cross_section"):
        join_orders(lo, nlo)
    total = join_orders(nlo.to_cross_section(15), lo.to_cross_section(10)).sum(flow=True)
    expected = mhou.Series([10, 15], alpha_s=0.11, born_power=2).band("chbar")
    assert_allclose(total.band("chbar").interval(0.68), expected.interval(0.68), rtol=2e-3)


def test_bad_input():
    x, nominal, ratios = sample(5)
    with pytest.raises(mhou.MhouError, match="4 events"):
        mhou.fill(AXIS, x[:4], weights=mhou.ScaleWeights(nominal, ratios, NINE))
    ratios[3, 1] = np.nan
    with pytest.raises(mhou.MhouError, match="nan in event 3"):
        mhou.ScaleWeights(nominal, ratios, NINE)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("n - 3", [-1, -3]),
        ("pt[0]", [50, None]),
        ("pt[-1]", [20, None]),
        ("sum(pt[pt > 30])", [50, 0]),
        ("count(pt > 10)", [2, 0]),
        ("pt[0] > 30 || n == 0", [True, True]),
        ("(n > 1) & (0 < max(pt) < 60)", [True, False]),
    ],
)
def test_expressions(text, expected):
    arrays = {"n": np.array([2, 0], "u4"), "pt": ak.Array([[50.0, 20.0], []])}
    assert ak.to_list(Expression(text)(arrays)) == expected


@pytest.mark.parametrize("text", ["print(n)", "n.sum()", "'n'", "n ^ 2", "n > 1 & n < 3", "n +"])
def test_other_text_is_refused(text):
    with pytest.raises(mhou.MhouError):
        Expression(text)({"n": np.arange(3)})


def test_values_by_the_names_of_the_axes():
    h = hist.Hist.new.Reg(2, 0, 2, name="x").Reg(2, 0, 2, name="y").Weight()
    weights = mhou.ScaleWeights([1, 2], [[2], [3]], [(2, 2)]) / 4
    made = mhou.fill(h, y=[0, 1], x=[1, 1], weights=weights)
    assert (
        made.values().tolist() == h.fill(y=[0, 1], x=[1, 1], weight=[0.25, 0.5]).values().tolist()
    )
    with pytest.raises(mhou.MhouError, match="named"):
        mhou.fill(h, x=[0, 1], z=[1, 1], weights=weights)
    with pytest.raises(mhou.MhouError, match="to_cross_section"):
        made.to_events(140)
    with pytest.raises(mhou.MhouError, match="by scale point"):
        made.with_totals([1, 2])


def test_one_nominal_weight_and_a_numpy_offset():
    weights = mhou.scale_weights([[3.0], [5.0]], 2, labels=["muR=2"], offset=np.float32(2))
    assert weights.sums() == {(1, 1): 4, (2, 1): 8}
    with pytest.raises(mhou.MhouError, match="labels"):
        mhou.scale_weights([[3.0]], 2, labels=3)


@pytest.mark.parametrize("bins", [125, 126, 127, 128, 20_000, 70_000])
def test_many_events_on_axes_of_any_length(bins):
    x = np.random.default_rng(1).normal(0.5, 0.5, 70_000)
    axes = [hist.axis.Regular(bins, 0, 1, overflow=False), hist.axis.Regular(3, 0, 1, flow=False)]
    weights = mhou.ScaleWeights(np.ones(len(x)), np.ones((len(x), 1)), [(2, 2)])
    made = mhou.fill(axes, x, x[::-1], weights=weights)
    assert np.array_equal(
        made.values(flow=True), hist.Hist(*axes).fill(x, x[::-1]).values(flow=True)
    )


@pytest.mark.parametrize("columns", [[0, 4, 8], [8, 0]])
def test_sums_on_many_cells_with_a_centre_that_is_not_one(columns):
    x, nominal, ratios = sample(100_000)
    ratios[:, 4] = 1 + (4 in columns) * np.sin(x) / 10
    axis, mask = hist.axis.Regular(210_000, 0, 200), x > 1
    weights = mhou.ScaleWeights(nominal, ratios[:, columns], [NINE[i] for i in columns])
    made = mhou.fill(axis, x, weights=weights, mask=mask, order="NLO")
    assert_like_hist(made, [axis], [x[mask]], nominal[mask], ratios[mask])
    shift = mask * nominal * (ratios[:, 8].astype(float) - ratios[:, 4])
    expected = hist.Hist(axis).fill(x, weight=shift**2).values()
    assert_allclose(made.variations["shift_error", "NLO", (2, 2)] ** 2, expected, atol=1e-11)


@pytest.mark.parametrize(
    "axis",
    [
        hist.axis.Regular(3, 0.1, 1.0, growth=True, name="x"),
        hist.axis.Integer(0, 2, growth=True),
        hist.axis.IntCategory([1], growth=True),
    ],
)
def test_axes_that_grew_differently_add_like_one_fill(axis):
    _, nominal, ratios = sample(6)
    x = np.array([5, 2, -3, 0, 9, -1]) + (0.05 if axis.traits.continuous else 0)
    weights, axes = mhou.ScaleWeights(nominal, ratios, NINE), [AXIS, axis]
    whole = mhou.fill(axes, 1, x, weights=weights)
    parts = [mhou.fill(axes, 1, x[i : i + 2], weights=weights[i : i + 2]) for i in (0, 2, 4)]
    assert_like_hist(whole, axes, [np.ones(6), x], nominal, ratios)
    assert_same(sum(parts), whole)
    assert_allclose(sum(parts).axes[1].edges, whole.axes[1].edges)
    assert sum(parts).axes[1].name == axis.name


def test_growth_that_is_refused():
    weights = mhou.ScaleWeights([1], [[2]], [(2, 2)])
    axis = hist.axis.Variable([0, 1], growth=True)
    with pytest.raises(mhou.MhouError, match="grew differently"):
        mhou.fill(axis, 3, weights=weights) + mhou.fill(axis, 5, weights=weights)
    with pytest.raises(mhou.MhouError, match="would grow"):
        mhou.fill(hist.axis.Regular(1, 0, 1, growth=True), 1e30, weights=weights)


def test_a_sum_does_not_depend_on_whether_its_parts_were_read_or_copied():
    x, weights = leading_order(400)
    first, second = (mhou.fill(AXIS, x * k, weights=weights, order="LO") for k in (1, 2))
    unread = first + second
    assert first.born_power == second.born_power == 2
    assert first + second == unread
    assert first * 1 + copy.deepcopy(second) == unread
    assert pickle.loads(pickle.dumps(first * 1)).totals == first.totals


def test_a_fill_keeps_no_tie_to_the_axis():
    h = hist.Hist(hist.axis.StrCategory(["a"], growth=True, label="before"))
    made = mhou.fill(h, "a", weights=mhou.ScaleWeights([1], [[2]], [(2, 2)]))
    h.fill(["b"]).axes[0].label = "after"
    assert (list(made.axes[0]), made.axes[0].label) == (["a"], "before")


def test_a_given_coupling_survives_sums_and_must_agree():
    x, nominal, ratios = sample(20)
    weights = mhou.ScaleWeights(nominal, ratios, NINE)
    low, high = (mhou.fill(AXIS, x, weights=weights, alpha_s=a) for a in (0.1, 0.2))
    assert (low + low).alpha_s == 0.1
    with pytest.raises(mhou.MhouError, match="alpha_s"):
        low + high


@pytest.mark.parametrize("size", [np.nan, np.inf, 1e200])
def test_weights_beyond_numbers_give_no_band_even_outside_the_selection(size):
    def scaled():
        return mhou.ScaleWeights([1, 1e150], [[2], [2]], [(2, 2)]) * [1, size]

    def multiplied():
        return mhou.ScaleWeights([1, size], [[2], [size]], [(2, 2)])

    for weights in (scaled, multiplied):
        with pytest.raises(mhou.MhouError):
            mhou.fill(AXIS, 1, weights=weights(), mask=[True, False])


@pytest.mark.parametrize(
    "options",
    [
        {"family": 3},
        {"dynamic_scale": "HT"},
        {"relative": "False"},
        {"runs": None},
        {"offset": 10**400},
        {"tree": 1},
        {"labels": {"muR=2"}},
        {"labels": ["muR=2"]},
    ],
)
def test_wrong_options_are_named(options):
    with pytest.raises(mhou.MhouError, match=next(iter(options))):
        mhou.scale_weights({"weight": [1.0], "muR2": [1.2]}, **options)


def test_random_expressions_fill_or_are_refused():
    rng = np.random.default_rng(4)
    arrays = {"n": np.array([2, 0], "u4"), "pt": ak.Array([[50.0, 20.0], []])}
    weights = mhou.ScaleWeights([1, 2], [[2], [3]], [(2, 2)])
    forms = ["({} / {})", "({} > {})", "({} & {})", "{}[{}]", "sum({})", "max({}, {})", "(not {})"]

    def text(depth):
        if not depth:
            return rng.choice(["n", "pt", "0", "1e999"])
        return rng.choice(forms).format(text(depth - 1), text(rng.integers(depth)))

    filled = []
    for _ in range(150):
        with contextlib.suppress(mhou.MhouError):
            filled.append(mhou.fill(AXIS, Expression(text(2))(arrays), weights=weights))
    assert 20 < len(filled) < 150
    assert all(np.isfinite(made.values(flow=True)).all() for made in filled)


@pytest.mark.parametrize("suffix", ["json", "root"])
@pytest.mark.parametrize(
    "axis", [hist.axis.Regular(2, 0, 2, growth=True), hist.axis.Integer(0, 2, growth=True)]
)
def test_saved_parts_that_grew_differently_add(tmp_path, axis, suffix):
    weights, parts = mhou.ScaleWeights([1], [[2]], [(2, 2)]), []
    for value in (-1, 3):
        mhou.fill(axis, value, weights=weights, name="x").save(tmp_path / f"{value}.{suffix}")
        parts.append(mhou.open(tmp_path / f"{value}.{suffix}")["x"])
    assert sum(parts).values().tolist() == [1, 0, 0, 0, 1]
