"""Reads files that start with "LAB <observable> <order> <muR> <muF>", then low, high, pb, error."""

import mhou_hep as mhou
from mhou_hep.io import head, join_edges, parse_number, parse_table, read_text


def recognises(path):
    return head(path).startswith("LAB ")


def read(path):
    first = head(path).partition("\n")[0]
    _, name, order, *factors = first.split()

    def bins():
        low, high, values, errors = parse_table(
            read_text(path), path, start=len(first), columns=4
        ).T
        return mhou.Bins.from_edges(join_edges(low, high), values, errors)

    scale = tuple(parse_number(factor, f"{path}, line 1") for factor in factors)
    yield mhou.Record(name, bins, order=order, scale=scale, unit="pb")


@mhou.hookimpl
def mhou_readers():
    return [mhou.Reader("lab", recognises, read, description="our lab's histograms")]
