"""Several samples on a category axis keep their own totals."""

import functools
import operator
import pickle

import hist
import numpy as np
import pytest

import mhou_hep as mhou

POINTS = [(0.5, 0.5), (2, 2)]
X = hist.axis.Regular(2, 0, 1, name="x")


def category(name):
    return hist.axis.StrCategory([], growth=True, name=name)


def chunk(seed, size):
    rng = np.random.default_rng(seed)
    x, nominal = rng.uniform(0, 1.2, 40), size * rng.uniform(1, 2, 40)
    return x, nominal, mhou.ScaleWeights(nominal, rng.uniform(0.7, 1.4, (40, 2)), points=POINTS)


CHUNKS = {"a": [chunk(0, 500), chunk(1, 500)], "b": [chunk(2, 1), chunk(3, 1), chunk(4, 1)]}


def expected(name, cross_section, used=slice(None)):
    total = sum(nominal.sum() for _, nominal, _ in CHUNKS[name])
    bins = sum(np.histogram(x, X.edges, weights=w)[0] for x, w, _ in CHUNKS[name][used])
    return cross_section * bins / total


def both():
    """The first chunk of each dataset has no event in the region "tight", and skips its fill."""
    axes = [category("region"), category("dataset"), X]
    return functools.reduce(
        operator.add,
        [
            mhou.fill(axes, region, name, x, weights=weights, order="LO", name="h")
            for region in ("loose", "tight")
            for name, chunks in CHUNKS.items()
            for x, _, weights in chunks[region == "tight" :]
        ],
    )


def reopened(filled, path):
    filled.save(path)
    return mhou.open(path)["h"]


@pytest.mark.parametrize(
    "stored",
    [
        lambda filled, _: filled,
        lambda filled, _: pickle.loads(pickle.dumps(filled)),
        lambda filled, folder: reopened(filled, folder / "h.json"),
        lambda filled, folder: reopened(filled, folder / "h.root"),
    ],
)
@pytest.mark.parametrize("name", CHUNKS)
def test_a_dataset_has_its_own_totals_and_regions_share_them(stored, name, tmp_path):
    filled = stored(both(), tmp_path)
    for region, used in (("loose", slice(None)), ("tight", slice(1, None))):
        for picked in (
            filled[{"dataset": name, "region": region}],
            filled[{"region": region}][{"dataset": name}],
            filled.project("x", "dataset", "region")[:, name, region],
            filled[region, hist.loc(name) : hist.loc(name) + 1, :][::sum, :],
        ):
            assert picked.to_cross_section(7).values() == pytest.approx(expected(name, 7, used))


@pytest.mark.parametrize("method", ["to_cross_section", "at_fixed_rate", "acceptance"])
def test_datasets_are_normalised_together_only_after_a_sum(method):
    filled, given = both()[{"region": "loose"}], [7] * (method != "acceptance")
    with pytest.raises(mhou.MhouError, match="'a' and 'b' on the axis 'dataset'"):
        getattr(filled, method)(*given)
    x, nominal = (np.concatenate([c[i] for own in CHUNKS.values() for c in own]) for i in (0, 1))
    share = np.histogram(x, X.edges, weights=nominal)[0] / nominal.sum()
    for pooled in (filled.project("x"), filled[::sum, :]):
        assert getattr(pooled, method)(*given).values() == pytest.approx(share * np.prod(given))


def test_a_category_from_an_array_marks_no_dataset():
    axes, (first, second) = [hist.axis.IntCategory([0, 1], name="n"), X], CHUNKS["a"]
    parts = [
        mhou.fill(axes, np.full(40, n), x, weights=weights)
        for n, (x, _, weights) in enumerate([first, second])
    ]
    found = (parts[0] + parts[1])[0, :].to_cross_section(7)
    assert found.values() == pytest.approx(expected("a", 7, slice(1)))
