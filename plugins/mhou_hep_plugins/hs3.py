"""A Poisson likelihood with its exact bands, in the HEP Statistics Serialization Standard (HS3).

Each bin is an extended distribution on a unit interval, with its count as the weight of one
entry. That is the Poisson term up to a constant. A ``poisson_dist`` would not do: pyhs3 normalises
it as a density in the count, which is wrong for small yields.
"""

from __future__ import annotations

import json
import math
from os import PathLike
from typing import Any

import mhou_hep
from mhou_hep import MhouError
from mhou_hep.inference import Poisson, Process

from ._bridge import formulae
from ._bridge.files import sources, write_json
from ._bridge.formulae import number
from ._bridge.parts import Channel, Identifiers, channels_of

__all__ = ["document", "write"]

_DATA = "obsData"
_OURS = ("ModelConfig", "simPdf", "bin_index", "weight", _DATA)
_WAY_OUT = "For other methods use the pyhf modifier, or Combine's portable form."


def document(like: Poisson) -> dict[str, Any]:
    """The HS3 JSON of a likelihood, as a dictionary.

    It has the likelihood "likelihood", the analysis "analysis" and the parameter point "nominal".
    Names that ROOT would not accept are changed, and listed under ``["misc"]["mhou_hep"]``.
    """
    channels = channels_of(like, "HS3")
    graph = _Graph(like)
    terms = [term for channel in channels for term in graph.bins(channel)]
    names, constraints, axes = graph.names, [], []
    points: list[dict[str, Any]] = [{"name": names[n], "value": v} for n, v in like.nominal.items()]
    for name, (low, high) in like.bounds.items():
        ends = {key: end for key, end in (("min", low), ("max", high)) if math.isfinite(end)}
        axes.append({"name": names[name], **ends})
    for name, centre in like.centres.items():
        measured = graph.identifiers.new(f"nom_{names[name]}")
        points.append({"name": measured, "value": centre, "const": True})
        axes += [{"name": names[name], "min": -formulae.REACH, "max": formulae.REACH}]
        axes += [{"name": measured}]
        gaussian = {"x": measured, "mean": names[name], "sigma": 1.0}
        constraints.append(graph.distribution(f"{names[name]}_constraint", "gaussian", **gaussian))
    likelihood = {
        "name": "likelihood",
        "distributions": [distribution for distribution, _ in terms],
        "data": [data["name"] for _, data in terms],
        "aux_distributions": constraints,
    }
    analysis = {
        "name": "analysis",
        "likelihood": "likelihood",
        "parameters_of_interest": [names[n] for n in (["mu"] if "mu" in like.free else like.free)],
        "domains": ["default_domain"],
        "init": "nominal",
    }
    # ROOT knows only the variables that a domain lists.
    axes += [data["axes"][0] for _, data in terms] + [{"name": c["name"]} for c in graph.constants]
    return {
        "metadata": {
            "hs3_version": "0.2",
            "packages": [{"name": "mhou-hep", "version": mhou_hep.__version__}],
        },
        "distributions": graph.distributions,
        "functions": graph.functions,
        "data": [data for _, data in terms],
        "domains": [{"name": "default_domain", "type": "product_domain", "axes": axes}],
        "parameter_points": [{"name": "nominal", "parameters": points + graph.constants}],
        "likelihoods": [likelihood],
        "analyses": [analysis],
        "misc": {
            "ROOT_internal": _for_root(terms),
            "mhou_hep": {
                "bands": {label: theory.describe() for label, theory in like.theory.items()},
                "renamed": {old: new for old, new in names.items() if old != new},
            },
        },
    }


def write(like: Poisson, path: str | PathLike[str]) -> None:
    """Write `document` to a JSON file."""
    write_json(document(like), path, sources(like.theory.values()))


def _for_root(terms: list[tuple[str, dict[str, Any]]]) -> dict[str, Any]:
    """Tells ROOT to join the bins into one distribution and one set of data."""
    labels = [data["name"].removeprefix(f"{_DATA}_") for _, data in terms]
    index = {"index_cat": "bin_index", "indices": list(range(len(terms))), "labels": labels}
    return {
        "ModelConfigs": {"analysis": {"mcName": "ModelConfig", "pdfName": "simPdf"}},
        "combined_datasets": {_DATA: index},
        "combined_distributions": {"simPdf": {**index, "distributions": [d for d, _ in terms]}},
    }


class _Graph:
    """Functions and distributions. Each method adds some, and gives the name of the last."""

    def __init__(self, like: Poisson) -> None:
        self.identifiers = Identifiers(_OURS)
        self.names = self.identifiers.of(like.names)
        self.functions: list[dict[str, Any]] = []
        self.distributions: list[dict[str, Any]] = []
        self.constants: list[dict[str, Any]] = []
        self.known: dict[str, str] = {}

    def distribution(self, name: str, kind: str, **fields: Any) -> str:
        name = self.identifiers.new(name)
        self.distributions.append({"name": name, "type": f"{kind}_dist", **fields})
        return name

    def function(self, kind: str, **fields: Any) -> str:
        if (key := json.dumps(fields)) not in self.known:
            self.known[key] = self.identifiers.new(f"mhou_f{len(self.functions)}")
            self.functions.append({"name": self.known[key], "type": kind, **fields})
        return self.known[key]

    def formula(self, expression: str) -> str:
        if expression.isidentifier():
            return expression
        return self.function("generic_function", expression=expression)

    def constant(self, value: float) -> str:
        name = self.identifiers.new(f"mhou_c{len(self.constants)}")
        self.constants.append({"name": name, "value": float(value), "const": True})
        return name

    def parameter(self, name: str) -> str:
        """A stand-in for formulae, where "gamma", "pi" or "lambda" would be taken for syntax."""
        return self.function("product", factors=[self.names[name]])

    def bins(self, channel: Channel) -> list[tuple[str, dict[str, Any]]]:
        """The distribution and the data of each bin in which events can be expected."""
        found, yields = [], [self.yields(process) for process in channel.processes]
        for i, count in enumerate(channel.observed.tolist()):
            if not (summands := [own[i] for own in yields if own[i]]):
                continue
            stem = f"{channel.name[:150]}_bin{i}"
            x, total, data = (self.identifiers.new(f"{p}_{stem}") for p in ("obs", "yield", _DATA))
            self.functions.append({"name": total, "type": "sum", "summands": summands})
            entries: dict[str, Any] = {"entries": []}
            if count:
                entries = {"entries": [[0.5]], "weights": [count]}
                shape = self.distribution(f"shape_{stem}", "uniform", x=[x])
            else:
                # pyhs3 counts a uniform density once even without entries. Any other will do.
                shape = self.distribution(f"shape_{stem}", "generic", expression=f"2.0*{x}")
            mixture = {"summands": [shape], "coefficients": [total], "extended": True}
            axes = [{"name": x, "min": 0.0, "max": 1.0}]
            found.append(
                (
                    self.distribution(f"model_{stem}", "mixture", **mixture),
                    {"name": data, "type": "unbinned", "axes": axes, **entries},
                )
            )
        return found

    def yields(self, process: Process) -> list[str | None]:
        """Each bin of a sample, or None where it is always empty."""
        common = [self.parameter(process.factor)] if process.factor else []
        common += [self.normalisation(process, name) for name in process.norms]
        found: list[str | None] = []
        for i, content in enumerate(self.theory(process)):
            content, factors = self.templates(process, i, content), list(common)
            if content is None and process.central[i]:
                content = self.constant(process.central[i])
            if content and process.stat and (size := process.stat[1][i]):
                shift = f"{number(size)}*{self.parameter(process.stat[0][i])}"
                factors.append(self.formula(formulae.kept_positive(1.0, shift)))
            if content and factors:
                content = self.function("product", factors=[content, *factors])
            found.append(content)
        return found

    def theory(self, process: Process) -> list[str | None]:
        """The contents under the theory nuisances, or None where they do not move."""
        found: list[str | None] = [None] * process.central.size
        if process.theory is None:
            return found
        theory = formulae.Theory(process.theory, process.label, _WAY_OUT)
        for i in range(len(found)):
            if row := theory.row(i):
                z = formulae.latent(list(row.values()), [self.parameter(name) for name in row])
                shift = self.formula(theory.shift(i, self.formula(z)))
                found[i] = self.formula(theory.content(i, shift))
        if not process.theory.shape_only:
            return found
        pairs = zip(found, process.central, strict=True)
        found = [content or (self.constant(c) if c else None) for content, c in pairs]
        total = self.function("sum", summands=[content for content in found if content])
        scale = self.formula(f"{number(process.central.sum())}/{total}")
        return [content and self.function("product", factors=[content, scale]) for content in found]

    def templates(self, process: Process, i: int, content: str | None) -> str | None:
        """A bin's content after the experimental templates."""
        terms = [
            self.formula(formulae.template(odd[i], even[i], self.parameter(name)))
            for name, (odd, even) in process.shapes.items()
            if odd[i] or even[i]
        ]
        if not terms:
            return content
        shift, central = self.formula("+".join(terms)), process.central[i]
        positive = process.theory is None or process.theory.positive
        if positive and central >= 0:
            return self.formula(formulae.kept_positive(content or central, shift))
        if positive and content:
            raise MhouError(
                f'"{process.label}" has a band and templates in the negative bin {i}, and no '
                "formula follows both through zero. Give nuisances(..., positive=False)."
            )
        return self.formula(f"{content or number(central)}+{shift}")

    def normalisation(self, process: Process, name: str) -> str:
        """HistFactory's code 4: a polynomial within (-1, 1), and exponential beyond."""
        z, (down, up) = self.parameter(name), process.norms[name]
        inner = self.formula(f"max(min({z},1.0),-1.0)")
        *lower, highest = map(number, process.polynomials[name])
        polynomial = highest
        for coefficient in reversed(lower):
            polynomial = f"({coefficient}+{inner}*{polynomial})"
        below, above = number(-math.log(down)), number(math.log(up))
        return self.formula(f"{polynomial}*exp({below}*min({z}+1.0,0.0)+{above}*max({z}-1.0,0.0))")
