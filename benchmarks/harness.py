"""Timing, shared by all benchmarks.

Each ``bench_*.py`` has a generator ``run()`` that yields what `measure` returns. The first line of
its docstring heads its part of the table.
"""

import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
from dataclasses import dataclass
from pathlib import Path

# One thread, so that CPU time is comparable between tools. Import this module before numpy.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ[variable] = "1"

# An installed package has its bytecode, so commands may keep theirs, in a scratch folder.
_BYTECODE = tempfile.TemporaryDirectory()
os.environ.update(PYTHONDONTWRITEBYTECODE="", PYTHONPYCACHEPREFIX=_BYTECODE.name)

EXAMPLES = Path(__file__).parents[1] / "examples" / "data"

# A child counts the memory of the process that starts it, so a small process starts each command.
_LAUNCHER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3))
"""


@dataclass(frozen=True)
class Row:
    """Our CPU time and peak memory for a job, beside the time of a peer or a floor."""

    job: str
    seconds: float
    megabytes: float
    other: str
    other_seconds: float
    reason: str

    @property
    def ratio(self):
        return self.seconds / self.other_seconds


class Command:
    """A job that runs as a process of its own."""

    def __init__(self, *words):
        self.words = [str(word) for word in words]

    def usage(self):
        """CPU seconds and the largest resident set in MB."""
        done = subprocess.run(
            [sys.executable, "-S", "-c", _LAUNCHER, *self.words], capture_output=True, text=True
        )
        if done.returncode:
            raise RuntimeError(f"{' '.join(self.words)} failed:\n{done.stderr}")
        return tuple(map(float, done.stdout.split()))


def mhou_command(*words):
    return Command(Path(sys.executable).with_name("mhou"), *words)


def python_command(code):
    return Command(sys.executable, "-c", code)


def measure(job, ours, other, theirs, *, reason=""):
    """Time ``ours`` beside ``theirs``; each is a function without arguments, or a `Command`.

    ``other`` names the peer or the floor, and ``reason`` says why we need over three times as long.
    """
    if isinstance(ours, Command):
        seconds, megabytes = min(ours.usage() for _ in range(3))
    else:
        seconds, megabytes = _least_time(ours), _peak(ours)
    if isinstance(theirs, Command):
        other_seconds = min(theirs.usage()[0] for _ in range(3))
    else:
        other_seconds = _least_time(theirs)
    return Row(job, seconds, megabytes, other, other_seconds, reason)


def _least_time(function):
    """The quickest call: one call of a slow job, and 3 or more, for 0.1 s, of a quick one."""
    times = []
    while sum(times) < (1.5 if len(times) < 3 else 0.1) and len(times) < 1000:
        start = time.process_time()
        function()
        times.append(time.process_time() - start)
    return min(times)


def _peak(function):
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()
