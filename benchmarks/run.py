"""Run all benchmarks, or those named, and print one Markdown table."""

import importlib
import sys
from pathlib import Path

import harness


def duration(seconds):
    return f"{seconds:.3g} s" if seconds >= 1 else f"{seconds * 1e3:.3g} ms"


def line(row: harness.Row):
    cells = [row.job, duration(row.seconds), row.peer, "", "", ""]
    if row.peer_seconds:
        cells[3:5] = duration(row.peer_seconds), f"{row.seconds / row.peer_seconds:.2g}"
    if row.megabytes is not None:
        cells[5] = f"{row.megabytes:.0f}"
    return f"| {' | '.join(cells)} |"


if __name__ == "__main__":
    everything = sorted(
        p.stem.removeprefix("bench_") for p in Path(__file__).parent.glob("bench_*")
    )
    print("| job | our time | compared with | its time | ratio | peak MB |")
    print("|---|--:|---|--:|--:|--:|")
    for name in sys.argv[1:] or everything:
        for row in importlib.import_module(f"bench_{name}").run():
            print(line(row), flush=True)
