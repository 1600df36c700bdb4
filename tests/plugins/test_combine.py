"""Combine itself is not run. These tests read the cards by the rules of its manual."""

import math
import re

import numpy as np
import pytest
import uproot

import mhou_hep as mhou
from mhou_hep.inference import Poisson, Sample, nuisances
from mhou_hep_plugins import combine
from plugins.likelihoods import (
    CASES,
    CENTRAL,
    OBSERVED,
    SERIES,
    SIGNAL,
    evaluate,
    plateau_band,
    points,
    rich,
    simple,
    theory_of,
)


class Card:
    """A datacard, checked against its shapes file as it is read."""

    def __init__(self, path):
        text = path.read_text(encoding="ascii")
        rows = [line.split() for line in text.splitlines() if line[0] not in "#-"]
        (_, imax), (_, jmax), _, shapes, (_, *bins), (_, *counts) = rows[:6]
        assert [row[0] for row in rows[:10]] == [
            *("imax", "jmax", "kmax", "shapes", "bin", "observation"),
            *("bin", "process", "process", "rate"),
        ]
        self.columns = list(zip(rows[6][1:], rows[7][1:], strict=True))
        self.numbers = dict(zip(rows[7][1:], map(int, rows[8][1:]), strict=True))
        self.rates = dict(zip(self.columns, map(float, rows[9][1:]), strict=True))
        self.observed = dict(zip(bins, map(float, counts), strict=True))
        assert (int(imax), int(jmax) + 1) == (len(set(bins)), len(set(self.numbers.values())))
        assert {channel for channel, _ in self.columns} == set(bins)
        assert shapes[4:] == ["$CHANNEL/$PROCESS", "$CHANNEL/$PROCESS_$SYSTEMATIC"]
        with uproot.open(path.parent / shapes[3]) as file:
            self.hists = {k: file[k] for k in file.keys(cycle=False, filter_classname="TH1D")}
        for (channel, process), rate in self.rates.items():
            assert 0 < rate == pytest.approx(self.values(channel, process).sum())
        for channel, count in self.observed.items():
            assert self.values(channel, "data_obs").sum() == count
        self.lines = rows[10:]
        self.params = [row[0] for row in self.lines if row[1] == "param"]
        self.effects = {}
        for name, kind, *rest in self.lines:
            assert re.fullmatch(r"[A-Za-z]\w*", name)
            assert kind in ("lnN", "shape", "shape?", "param", "rateParam", "autoMCStats")
            if kind in ("lnN", "shape", "shape?"):
                pairs = zip(self.columns, rest, strict=True)
                self.effects[name] = {column: size for column, size in pairs if size != "-"}

    def values(self, channel, name):
        return self.hists[f"{channel}/{name}"].values()

    def expected(self, point):
        """The yields by channel, with ``lnN`` and ``shape`` nuisances at -1, 0 or 1."""
        known = {"r": point.get("mu"), **{n: point[n] for n in self.params}}
        found = {column: self.values(*column) for column in self.columns}
        for name, row in self.effects.items():
            for (channel, process), size in row.items() if point.get(name) else ():
                up = point[name] > 0
                if size == "1":
                    varied = self.values(channel, f"{process}_{name}{'Up' if up else 'Down'}")
                    found[channel, process] = varied
                else:
                    found[channel, process] = found[channel, process] * float(size.split("/")[up])
        for name, kind, *rest in self.lines:
            if kind == "rateParam":
                channel, process, formula, *arguments = rest
                if formula.startswith("("):
                    names = arguments[0].split(",")
                    text = formula.replace("TMath::Erf", "erf").replace("@", "x")
                    known[name] = evaluate(text, {f"x{k}": known[n] for k, n in enumerate(names)})
                else:
                    known[name] = point[name]
                found[channel, process] = found[channel, process] * known[name]
        totals = dict.fromkeys(self.observed, 0)
        for (channel, process), values in found.items():
            totals[channel] += values * (known["r"] if self.numbers[process] <= 0 else 1)
        return totals


def written(like, folder, **options):
    return Card(combine.write(like, folder / "card.txt", **options).path)


def by_bin(totals, channel):
    return [np.sum(totals.get(f"{channel}_bin{i}", 0)) for i in range(6)]


@pytest.mark.parametrize("case", CASES)
def test_exact_card_has_the_native_yields(case, tmp_path):
    like = simple(case)
    card = written(like, tmp_path)
    assert by_bin(card.observed, "channel") == OBSERVED.tolist()
    for point in points(like):
        found = by_bin(card.expected(point), "channel")
        np.testing.assert_allclose(found, like.expected(**point), rtol=1e-8, atol=1e-10)


# The quantiles of arXiv:1409.5036, eq. 2.8, at 1, 2, 3 and 5 sigma in units of the plateau.
@pytest.mark.parametrize(
    ("count", "quantiles"),
    [(2, [1.0249, 2.7067, 11.1115, 762.51]), (3, [0.9103, 1.7646, 4.5241, 75.83])],
)
def test_formula_gives_the_quantiles(count, quantiles, tmp_path):
    card = written(Poisson(11500, background=plateau_band(count), signal=1000), tmp_path)
    yields = [
        card.expected({"mu": 0, "mhou_background": z})["channel_bin0"][0] for z in (1, 2, 3, 5)
    ]
    shifts = np.array(yields) - 10000
    np.testing.assert_allclose(shifts / 500 * quantiles[0], quantiles, rtol=1e-4)


@pytest.mark.parametrize("exact", [True, False])
def test_whole_model_at_one_sigma(exact, tmp_path):
    like = rich("full")
    card = written(like, tmp_path, exact=exact)
    assert card.numbers == {"signal": 0, "zjets": 1, "top": 2}
    for name in ("qcd", "lumi", "jes"):
        for z in (-1, 1):
            point = {**like.nominal, "mu": 1.3, "k_top": 0.7, name: z}
            totals = card.expected(point)
            for channel, expected in like.expected(**point).items():
                found = by_bin(totals, channel) if exact else totals[channel]
                np.testing.assert_allclose(found, expected, rtol=1e-9)
    first = "sr_bin0" if exact else "sr"
    assert [first, "autoMCStats", "0", "1"] in card.lines
    assert ["k_top", "rateParam", first, "top", "1", "[0.5,2]"] in card.lines
    assert card.hists[f"{first}/zjets"].errors()[0] == pytest.approx(18)
    assert card.hists[f"{first}/top"].errors()[0] == 0


def test_portable_templates_have_the_covariance(tmp_path):
    card, theory = written(simple("smooth"), tmp_path, exact=False), theory_of("smooth")
    shifts = np.array([card.values("channel", f"background_{n}Up") for n in theory.names]) - CENTRAL
    np.testing.assert_allclose((shifts.T @ shifts)[:5, :5], theory.covariance()[:5, :5], atol=1e-9)
    assert not card.params


def test_loss_follows_combines_log_normal_total(tmp_path):
    like = Poisson(11500, background=plateau_band(2), signal=1000)
    card = combine.write(like, tmp_path / "card.txt", exact=False)
    loss = card.loss["background"]
    np.testing.assert_allclose(
        loss.yields[:, 0] / 1e4, [0.95**5, 0.95**3, 0.95**2, 1.05**2, 1.05**3, 1.05**5]
    )
    assert loss.ratio[4, 0] == pytest.approx(500 * 11.1115 / 1.0249 / 1576.25, rel=1e-3)
    # Inverting the tail of eq. 2.8 at a shift of 2762.8 events.
    tail = math.erfc(loss.true_sigmas[5, 0] / math.sqrt(2))
    assert tail == pytest.approx((2762.8 / 500 * 1.0249) ** -2 / 3, rel=1e-3)
    assert "true sigmas" in repr(card)


@pytest.mark.parametrize("exact", [True, False])
def test_names_stay_text(exact, tmp_path):
    names = ("q#c d\nrate 1", "r", "@0*2,(x)", "$PROCESS", "Z→μμ/jets", "2 jets*")
    result = combine.write(rich("full", names), tmp_path / "odd.txt", exact=exact)
    card, plain = Card(result.path), written(rich("full"), tmp_path, exact=exact)
    assert set(names) <= result.renamed.keys()
    assert list(card.rates.values()) == list(plain.rates.values())
    assert [row[1] for row in card.lines] == [row[1] for row in plain.lines]
    assert result.renamed["r"] != "r"


def test_names_that_are_fit_keep_their_spelling(tmp_path):
    like = Poisson(5, background=Sample(4, norm={"a b": 0.1, "a_b": 0.2}), signal=1)
    assert combine.write(like, tmp_path / "card.txt").renamed == {"mu": "r", "a b": "a_b_2"}


def test_method_without_a_formula_is_refused_by_name_and_has_templates(tmp_path):
    band = mhou.Series([50, 80, 90], alpha_s=0.118, born_power=1).band("geometric")
    like = Poisson(100, background=band, signal=5)
    with pytest.raises(mhou.MhouError, match='"geometric".*"background".*exact=False'):
        combine.write(like, tmp_path / "card.txt")
    assert not list(tmp_path.iterdir())
    assert "mhou_background" in written(like, tmp_path, exact=False).effects


def test_inputs_are_not_overwritten(example_data, tmp_path):
    source = tmp_path / "card_shapes.root"
    mhou.open(example_data / "mcfm_higgs")["y34"].to_events(luminosity=1).save(source)
    band = mhou.open(source)["y34"].band()
    like, before = Poisson(band.central, background=band, correlation="full"), source.read_bytes()
    with pytest.raises(mhou.MhouError, match="is an input"):
        combine.write(like, tmp_path / "card.txt")
    assert list(tmp_path.iterdir()) == [source]
    assert source.read_bytes() == before


def test_what_a_datacard_cannot_hold(tmp_path):
    both = Sample([4, 5], norm={"x": 0.1}, shapes={"x": ([3, 5], [5, 5])})
    late = Sample([4, 0], shapes={"x": ([4, 0], [4, 1])})
    shifted = Poisson(
        OBSERVED, background=nuisances(SERIES.band(), correlation="full"), signal=SIGNAL
    )
    for like, message in [
        (SERIES.band(), "needs a whole model"),
        (Poisson([5, 5], background={"a": [9, 9], "b": [1, -1]}), '"b" is negative in bin 1'),
        (Poisson([5, 5], background=both), "both a norm and a shape"),
        (Poisson([5, 0], background=late), "empty in channel_bin1"),
        (Poisson(5, background=Sample(4, shapes={"x": (0, 8)})), "negative or empty"),
        (Poisson(5, background={"a": 4}, signal={"a": 1}), "a signal in one place"),
        (shifted.asimov(mhou_background=1), "not centred at zero"),
    ]:
        with pytest.raises(mhou.MhouError, match=message):
            combine.write(like, tmp_path / "card.txt")
    with pytest.raises(mhou.MhouError, match="cannot refer to"):
        combine.write(simple("full"), tmp_path / "my card.txt")
    assert not list(tmp_path.iterdir())
