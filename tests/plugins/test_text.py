from pathlib import Path

import numpy as np
import pytest

from mhou_hep import MhouError
from mhou_hep.io import join_edges, parse_number, parse_table

PATH = Path("a.dat")


@pytest.mark.parametrize(
    ("word", "number"),
    [("-.5D+01", -5), ("1d-7", 1e-7), ("0.1234-100", 0.1234e-100), ("0.5+100", 0.5e100)],
)
def test_fortran_numbers(word, number):
    assert parse_number(word, PATH) == number
    assert parse_table(f"1 {word}", PATH).tolist() == [[1, number]]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("1 NaN", "not finite"),
        ("1 1e999", "not finite"),
        ("1 2e100", "too large"),
        ("1 *****", "overflowed"),
        ("1 1_0", "not a number"),
        ("1 10-100", "not a number"),
        ("1", "1 numbers stand where 2"),
    ],
)
@pytest.mark.parametrize("before", [1, 32767, 70000])
def test_the_bad_line_is_named(row, cause, before):
    text = "title\n# x y\n" + "1 2\n" * before + f"{row}\n1 2\n"
    with pytest.raises(MhouError, match=f"a.dat, line {before + 3}: .*{cause}"):
        parse_table(text, PATH, start=6)


def test_a_delimiter():
    assert parse_table("1, 2\n\n3,4D0\n", PATH, delimiter=",").tolist() == [[1, 2], [3, 4]]
    with pytest.raises(MhouError, match='line 2: "" is not a number'):
        parse_table("1,2\n,4\n", PATH, delimiter=",")


def test_edges():
    assert join_edges(np.array([-1, 7e-16]), np.array([1e-9, 2])).tolist() == [-1, 0, 2]
    with pytest.raises(MhouError, match="bin 0 ends at 1, but the next starts at 2"):
        join_edges(np.array([0.0, 2]), np.array([1.0, 3]))
    with pytest.raises(MhouError, match="do not increase at bin 1"):
        join_edges(np.array([0.0, 2]), np.array([2.0, 1]))


def test_edges_that_are_kept_cannot_be_changed():
    low, high = np.array([0.0, 1]), np.array([1.0, 2])
    join_edges(low, high)[0] = 7
    assert join_edges(low, high).tolist() == [0, 1, 2]
