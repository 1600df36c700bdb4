"""Options that several commands share. Importing this module imports nothing heavy."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import click

if TYPE_CHECKING:
    from mhou_hep.core import Estimator
    from mhou_hep.io import Run

T = TypeVar("T")
Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


def together(*decorators: Decorator) -> Decorator:
    """Several click decorators as one."""
    return lambda function: functools.reduce(lambda f, d: d(f), reversed(decorators), function)


def literal(text: str) -> Any:
    """A number, list or tuple if ``text`` is one in Python's notation, and else the text."""
    import ast

    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    try:
        return ast.literal_eval(text) if len(text) < 10_000 else text
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        return text


def assignments(texts: Iterable[str]) -> dict[str, Any]:
    """``name=value`` texts as keyword arguments."""
    pairs = [text.partition("=") for text in texts]
    for name, sign, _ in pairs:
        if not sign:
            raise click.UsageError(f'"{name}" needs a value: write {name}=VALUE.')
    return {name.strip().replace("-", "_"): literal(value.strip()) for name, _, value in pairs}


#: ``alpha_s``, ``scale``, ``born_power`` and ``hadronic``.
physics_options = together(
    click.option("--alpha-s", type=float, help="The coupling at the central scale."),
    click.option("--scale", type=float, metavar="GEV", help="The central scale, instead of it."),
    click.option("--born-power", type=int, help="The power of the coupling at LO."),
    click.option("--hadronic/--non-hadronic", default=None, help="Hadrons in the initial state?"),
)
#: Everything that `open_run` takes but the paths and the physics.
format_options = together(
    click.option(
        "--pattern",
        multiple=True,
        help='What names mean, as in "h_{order}_mur{mur}_muf{muf}.top". Can be repeated.',
    ),
    click.option("--format", help="The reader to use; see `mhou plugins`."),
    click.option("--unit", help="The unit of files that state none; others are converted."),
    click.option("--density", is_flag=True, help="ROOT or table contents are per bin width."),
    click.option("--option", multiple=True, metavar="NAME=VALUE", help="An option of a reader."),
)
#: ``observables``, for `chosen_names`.
observable_option = click.option(
    "--observable",
    "observables",
    multiple=True,
    metavar="NAME",
    help="Only this observable; * stands for any text. Can be repeated.",
)
#: ``methods``, for `estimators`.
method_option = click.option(
    "--method",
    "methods",
    multiple=True,
    metavar="NAME",
    help="An estimator, with its options if any: chbar, chbar:lam=0.5, scale:points=9. "
    "Can be repeated.",
)
#: ``levels``.
level_option = click.option(
    "--level",
    "levels",
    multiple=True,
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    default=(0.68, 0.95),
    help="A degree of belief. Can be repeated.  [default: 0.68, 0.95]",
)
#: ``paths`` and all keyword arguments of `open_run`.
input_options = together(
    click.argument("paths", nargs=-1, required=True), format_options, physics_options
)


def open_run(paths: Sequence[str], *, option: Sequence[str] = (), **options: Any) -> Run:
    """`mhou_hep.open` with the values of `input_options`. ``NLO=file`` names a file's order."""
    from mhou_hep.core import parse_order
    from mhou_hep.io import open

    named: dict[Any, list[str]] = {}
    for label, sign, path in (text.partition("=") for text in paths):
        order, *point = label.split(",")
        if sign and parse_order(order):
            named.setdefault((order, *point) if point else order, []).append(path)
    if named and sum(map(len, named.values())) < len(paths):
        raise click.UsageError("Name the order of every path (LO=a.top NLO,2,1=b.top), or of none.")
    if clash := assignments(option).keys() & {*options, "paths", "progress"}:
        raise click.UsageError(f"--option is for readers; {min(clash)} has its own flag.")
    track = functools.partial(progress, description="Looking at files")
    source = named or (paths[0] if len(paths) == 1 else paths)
    return open(source, progress=track, **options, **assignments(option))


def chosen_names(run: Run, observables: Sequence[str]) -> list[str]:
    """The names that ``--observable`` selects; all, if it was not given."""
    import fnmatch

    names: list[str] = []
    for wanted in observables:
        matches = [] if wanted in run else fnmatch.filter(run, wanted.replace("[", "[[]"))
        names += matches or [run.spelt(wanted)]
    return list(dict.fromkeys(names or run))


def estimators(methods: Sequence[str]) -> list[Estimator]:
    """The estimators that ``--method NAME:OPTION=VALUE,...`` names."""
    import re

    from mhou_hep.core import as_estimator

    found = []
    for name, _, options in (method.partition(":") for method in methods):
        texts = re.split(r",(?=\s*[A-Za-z_][\w-]*\s*=)", options) if options else []
        try:
            found.append(as_estimator(name, **assignments(texts)))
        except (TypeError, ValueError) as error:
            raise click.UsageError(f'The options "{options}" do not suit {name}: {error}') from None
    return found


def progress(items: Sequence[T], description: str) -> Iterator[T]:
    """The items, with a progress bar on a terminal once they have taken half a second."""
    from mhou_hep.io.progress import tracked

    return tracked(items, description)
