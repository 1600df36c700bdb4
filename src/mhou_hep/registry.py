"""Hook specifications, and the plugins that implement them.

This module imports nothing else of the library at run time, so every layer can use it.
"""

from __future__ import annotations

import functools
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import pluggy

if TYPE_CHECKING:
    from collections.abc import Iterable

    from mhou_hep.core import Estimator
    from mhou_hep.io import Reader, Writer

GROUP = "mhou_hep"
hookimpl = pluggy.HookimplMarker(GROUP)
_hookspec = pluggy.HookspecMarker(GROUP)


class Hooks:
    """What a plugin can provide. Each hook returns objects that have a ``name``."""

    @_hookspec
    def mhou_readers(self) -> Iterable[Reader]:
        """Readers of histogram formats."""
        raise NotImplementedError

    @_hookspec
    def mhou_writers(self) -> Iterable[Writer]:
        """Writers of bands."""
        raise NotImplementedError

    @_hookspec
    def mhou_estimators(self) -> Iterable[type[Estimator]]:
        """Estimator classes, which ``.band(name)`` then finds."""
        raise NotImplementedError

    @_hookspec
    def mhou_event_sources(self) -> Iterable[Any]:
        """Readers of files of weighted events."""
        raise NotImplementedError

    @_hookspec
    def mhou_measurement_readers(self) -> Iterable[Any]:
        """Readers of published measurements."""
        raise NotImplementedError


@dataclass(frozen=True)
class Plugin:
    """An installed plugin: what it provides by hook name, or why it could not be loaded."""

    name: str
    distribution: str
    provides: dict[str, list[Any]] = field(default_factory=dict)
    error: str | None = None


@functools.cache
def plugins() -> tuple[Plugin, ...]:
    """Load every installed plugin, the bundled ones first. A broken one stops no other."""
    from importlib.metadata import entry_points

    found = []
    for entry in entry_points(group=GROUP):
        distribution = entry.dist.name if entry.dist else ""
        try:
            found.append(Plugin(entry.name, distribution, _provided(entry.load())))
        except Exception as error:  # Third-party code can fail in any way.
            found.append(Plugin(entry.name, distribution, error=f"{type(error).__name__}: {error}"))
    return tuple(sorted(found, key=lambda plugin: (plugin.distribution != "mhou-hep", plugin.name)))


def _provided(module: object) -> dict[str, list[Any]]:
    manager = pluggy.PluginManager(GROUP)
    manager.add_hookspecs(Hooks)
    manager.register(module)
    manager.check_pending()
    provides = {
        hook: [item for result in caller() for item in result]
        for hook, caller in vars(manager.hook).items()
    }
    for hook, items in provides.items():
        if not all(isinstance(getattr(item, "name", None), str) for item in items):
            raise TypeError(f"{hook} must return a list of objects that have a name")
    return provides


def provided(hook: str) -> dict[str, Any]:
    """All that the plugins provide for ``hook``, by name; as ``plugin.name`` if that is taken."""
    found: dict[str, Any] = {}
    for plugin in plugins():
        for item in plugin.provides.get(hook, ()):
            found[f"{plugin.name}.{item.name}" if item.name in found else item.name] = item
    return found


def failures() -> list[str]:
    """One sentence for each plugin that could not be loaded."""
    return [
        f'The plugin "{plugin.name}" of {plugin.distribution} is broken and is left out '
        f"({plugin.error})."
        for plugin in plugins()
        if plugin.error
    ]
