"""``mhou plugins``."""

from __future__ import annotations

import click


@click.command("plugins")
def command() -> None:
    """List the installed plugins and what they provide, and the estimators."""
    from mhou_hep import registry
    from mhou_hep.core import estimator_names

    for plugin in registry.plugins():
        click.echo(f"{plugin.name} ({plugin.distribution})")
        if plugin.error:
            click.echo(f"  broken, and left out: {plugin.error}")
        for hook, items in plugin.provides.items():
            kind = hook.removeprefix("mhou_").removesuffix("s").replace("_", " ")
            for item in items:
                about = getattr(item, "description", "")
                click.echo(f"  {kind} {item.name}{f': {about}' if about else ''}")
    click.echo(f"estimators: {', '.join(estimator_names())}")
