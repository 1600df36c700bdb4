"""The command ``mhou``."""

from __future__ import annotations

import importlib
import pkgutil
import warnings
from typing import Any

import click

from mhou_hep import __version__

from . import commands


class _Commands(click.Group):
    """Finds commands by their file names, and shows errors and warnings as plain sentences."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(module.name for module in pkgutil.iter_modules(commands.__path__))

    def get_command(self, ctx: click.Context, cmd_name: str) -> Any:
        if cmd_name not in self.list_commands(ctx):
            return None
        return importlib.import_module(f"{commands.__name__}.{cmd_name}").command

    def invoke(self, ctx: click.Context) -> Any:
        from mhou_hep.core.display import printable
        from mhou_hep.core.errors import MhouError, MhouWarning

        shown: set[str] = set()

        def show(message: Warning | str, *_place: Any, **_more: Any) -> None:
            if str(message) not in shown:
                shown.add(str(message))
                click.echo(printable(f"Warning: {message}"), err=True)

        with warnings.catch_warnings():
            warnings.simplefilter("always", MhouWarning)
            warnings.showwarning = show
            try:
                return super().invoke(ctx)
            except MhouError as error:
                raise click.ClickException(printable(str(error))) from None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="mhou")
def main() -> None:
    """Uncertainties from missing higher orders, for particle-physics histograms."""
