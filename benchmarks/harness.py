"""Timing and reporting, shared by all benchmarks.

Each ``bench_*.py`` has a generator ``run()`` of `Row`. ``python benchmarks/run.py [NAME...]``
prints them as one table.
"""

import os
import resource
import subprocess
import time
import tracemalloc
from dataclasses import dataclass

# One thread, so that CPU time is comparable between tools. Import this module before numpy.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ[variable] = "1"


@dataclass(frozen=True)
class Row:
    """Our CPU time for a job, beside that of a peer or of bare numpy from the same run."""

    job: str
    seconds: float
    peer: str = ""
    peer_seconds: float | None = None
    megabytes: float | None = None


def _cpu():
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def best(function, *, repeat=5, number=1):
    """The least CPU time of one call, child processes included."""
    times = []
    for _ in range(repeat):
        start = _cpu()
        for _ in range(number):
            function()
        times.append((_cpu() - start) / number)
    return min(times)


def command(*words, repeat=5):
    """The least CPU time of a command."""
    words = [str(word) for word in words]
    return best(lambda: subprocess.run(words, check=True, capture_output=True), repeat=repeat)


def peak(function):
    """The most memory that one call holds at a time, in MB."""
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()
