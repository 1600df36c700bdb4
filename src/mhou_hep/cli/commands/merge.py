"""``mhou merge``: add the results of batch jobs."""

from __future__ import annotations

from typing import Any

import click

from .fill import check_result, result_options, write_result


@click.command("merge")
@click.argument("paths", nargs=-1, required=True)
@result_options
def command(paths: tuple[str, ...], **result: Any) -> None:
    """Add the files that jobs of mhou fill wrote for one sample, and normalise the sum."""
    import mhou_hep as mhou
    from mhou_hep.events import Filled
    from mhou_hep.events.sources import naming
    from mhou_hep.io.paths import find_files

    files = list(dict.fromkeys(file.path.resolve() for file in find_files(paths)))
    check_result(inputs=files, **result)
    sums: dict[str, Any] = {}
    for path in files:
        with naming(path):
            job: dict[str, Any] = dict(mhou.open(path))
            if not all(isinstance(part, Filled) for part in job.values()):
                raise mhou.MhouError(
                    "It holds no sums of event weights. Run each job of mhou fill without "
                    "--cross-section and --normalise, and give these to mhou merge."
                )
            if sums and job.keys() != sums.keys():
                raise mhou.MhouError(
                    f"It has the histograms {', '.join(job)}, and {files[0]} has "
                    f"{', '.join(sums)}. Merge jobs that filled the same."
                )
            if any(sums[name].totals.overlaps(job[name].totals) for name in sums):
                raise mhou.MhouError(
                    "Some of its events are in an earlier file too. Leave out the repeated job."
                )
            sums = {name: sums.get(name, 0) + part for name, part in job.items()}
    write_result(sums, **result)
