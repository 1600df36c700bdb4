"""Run all benchmarks, or those named, and print the table of docs/performance.md."""

import argparse
import importlib
import sys
from pathlib import Path

import harness

HERE = Path(__file__).parent
PAGE = HERE.parent / "docs" / "performance.md"
HEADING = "## Timings\n"
LIMIT = 3


def figure(number, digits):
    """Rounded, and never with an exponent."""
    return f"{float(f'{number:.{digits}g}'):f}".rstrip("0").rstrip(".")


def duration(seconds):
    return f"{figure(seconds, 3)} s" if seconds >= 1 else f"{figure(seconds * 1e3, 3)} ms"


def line(row: harness.Row, note):
    ratio = figure(row.ratio, 2) + note
    memory = figure(row.megabytes, 2) if row.megabytes >= 1 else "<1"
    cells = [row.job, duration(row.seconds), row.other, duration(row.other_seconds), ratio, memory]
    return f"| {' | '.join(cells)} |"


def table(names, unexplained):
    """The lines of the table, and then the reasons for its ratios above the limit."""
    reasons = {}
    yield "| job | our time | compared with | its time | ratio | peak MB |"
    yield "|---|--:|---|--:|--:|--:|"
    for name in names:
        module = importlib.import_module(f"bench_{name}")
        yield f"| **{module.__doc__.splitlines()[0].rstrip('.')}** | | | | | |"
        for row in module.run():
            note = ""
            if row.ratio > LIMIT and row.reason:
                note = f" ({reasons.setdefault(row.reason, len(reasons) + 1)})"
            elif row.ratio > LIMIT:
                unexplained.append(row.job)
            yield line(row, note)
    if reasons:
        yield f"\n## Where the ratio is above {LIMIT}\n"
        yield from (f"{number}. {reason}" for reason, number in reasons.items())


def main():
    everything = sorted(path.stem.removeprefix("bench_") for path in HERE.glob("bench_*.py"))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"some of: {', '.join(everything)}")
    parser.add_argument("--write", action="store_true", help="replace the table in the docs")
    arguments = parser.parse_args()
    if arguments.write and arguments.names:
        parser.error("--write needs the whole run")
    lines, unexplained = [], []
    for text in table(arguments.names or everything, unexplained):
        print(text, flush=True)
        lines.append(text)
    if arguments.write:
        method = PAGE.read_text().partition(HEADING)[0]
        PAGE.write_text("\n".join([method + HEADING, *lines, ""]))
    for job in unexplained:
        print(f"Above {LIMIT} times its floor, with no reason given: {job}", file=sys.stderr)


if __name__ == "__main__":
    main()
