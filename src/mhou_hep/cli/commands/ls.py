"""``mhou ls``."""

from __future__ import annotations

from typing import Any

import click

from mhou_hep.cli import options


@click.command("ls")
@click.argument("paths", nargs=-1, required=True)
@options.format_options
@click.option("--skipped", is_flag=True, help="Also say why files were passed over.")
def command(paths: tuple[str, ...], skipped: bool, **how: Any) -> None:
    """List the observables in files or folders, with their orders and scales."""
    from mhou_hep.core.display import printable

    run = options.open_run(paths, **how)
    click.echo(run.summary(most=None).text())
    for path, reason in run.skipped.items() if skipped else ():
        click.echo(printable(f"{path}: {reason}"))
    for place in run.aside if skipped else ():
        click.echo(printable(f"{place}: its name tells neither an order nor a scale variation."))
