import pytest

import mhou_hep as mhou

GRID = {
    (2, 2): 9.0,
    (0.5, 0.5): 11.5,
    (2, 1): 8.5,
    (0.5, 1): 11.0,
    (1, 2): 10.2,
    (1, 0.5): 9.7,
    (2, 0.5): 8.0,
    (0.5, 2): 12.0,
}


def series(grid, **options):
    return mhou.Series([10], orders=["NLO"], scales={p: [v] for p, v in grid.items()}, **options)


@pytest.mark.parametrize(
    ("points", "expected"),
    [
        (3, (9, 11.5)),
        (5, (8.5, 11)),
        (7, (8.5, 11.5)),
        (None, (8.5, 11.5)),
        (9, (8, 12)),
        ("muf", (9.7, 10.2)),
        ([(1, 1), (2, 2), (2, 1)], (8.5, 10)),
    ],
)
def test_point_sets(points, expected):
    assert series(GRID).band("scale", points=points).interval() == expected


@pytest.mark.parametrize(
    ("recipe", "expected"),
    [
        ("envelope", (9, 10)),  # eq. 2.2 of arXiv:1409.5036
        ("scan", (9, 10.4)),  # eq. 2.3
        ("symmetric", (9.7, 10.3)),  # eq. 2.5
        ("symmetric-scan", (9.3, 10.7)),  # eq. 2.6
    ],
)
def test_the_four_recipes(recipe, expected):
    scan = {(0.25, 1): 5, (0.5, 1): 9.6, (0.7, 1): 10.4, (1.4, 1): 9.5, (2, 1): 9, (4, 1): 6}
    band = series(scan, hadronic=False).band("scale", points=3, recipe=recipe)
    assert band.interval() == pytest.approx(expected)


def test_a_scan_of_seven_points_leaves_out_opposite_ones():
    band = series(GRID | {(1.4, 1.4): 11.7}).band("scale", recipe="scan")
    assert band.interval() == (8.5, 11.7)
    with pytest.raises(mhou.MhouError, match="points between the ends"):
        series(GRID).band("scale", recipe="scan")


def test_any_factor_that_the_input_has():
    thirds = {(3, 3): 7, (0.33, 0.33): 14}
    assert series(thirds).band("scale").interval() == (7, 14)
    assert series(thirds).band("scale").label == "3-point scale, r = 3"
    assert series(GRID | thirds).band("scale", points=3, r=3).interval() == (7, 14)
    assert series(GRID | thirds).band("scale").interval() == (8.5, 11.5)


def test_a_missing_point_never_gives_a_smaller_band_by_default():
    six = {point: value for point, value in GRID.items() if point != (2, 1)}
    with pytest.raises(mhou.MhouError, match=r"lacks \(muR, muF\) = \(2, 1\).*present.*\(0.5, 2\)"):
        series(six).band("scale")


def test_mur_alone_does_not_pass_for_both_scales():
    only = series({(2, 1): 9, (0.5, 1): 11})
    assert only.band("scale").label == "muR scale"
    with pytest.raises(mhou.MhouError, match="lacks"):
        only.band("scale", points=3)


def test_a_stored_envelope_includes_the_centre():
    stored = mhou.Series([5, 10], envelope=([4, 10.5], [6, 12]))
    assert stored.band("scale").interval() == (10, 12)
    assert stored.band("scale", order="LO").interval() == (4, 6)
    with pytest.raises(mhou.MhouError, match="only an envelope"):
        stored.band("scale", points=9)


def test_a_scale_band_has_no_probability():
    band = series(GRID).band("scale")
    for call in (band.interval, band.pdf, band.cdf, band.ppf):
        with pytest.raises(mhou.MhouError, match="no probability"):
            call(0.68)
    with pytest.raises(mhou.MhouError, match="no probability"):
        band.rvs(3)


def test_no_variation_is_no_band():
    with pytest.raises(mhou.MhouError, match="choose LO with order="):
        mhou.Series([1, 2], scales={(2, 2): [0.9, None], (0.5, 0.5): [1.1, None]}).band("scale")


def test_differences_do_not_pass_for_varied_values():
    for wrong in (
        series({(2, 2): -1, (0.5, 0.5): 1.2}),
        mhou.Series([10], envelope=([0.5], [0.7])),
    ):
        with pytest.raises(mhou.MhouError, match="seem to be differences"):
            wrong.band("scale")


def test_a_band_that_noise_sets_is_flagged(example_data):
    run = mhou.open(example_data / "hnnlo_higgs", pattern="h_{order}_mur{mur}_muf{muf}.top")
    assert run["eta3"].band("scale").flagged(mhou.Flag.MC_NOISE)[5]  # one run has 17.9 +- 10.2
    assert not run["eta3"].band("scale", order="LO").flagged(mhou.Flag.MC_NOISE).any()
