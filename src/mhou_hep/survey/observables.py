"""The 35 observables of the CH-bar paper, and the results that it prints for them.

The numbers are those of E. Bagnaschi, M. Cacciari, A. Guffanti and L. Jenniches,
arXiv:1409.5036, tables 3 to 6 and 8. Cite that paper when you use them.
"""

from __future__ import annotations

import difflib
import functools
import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from types import MappingProxyType
from typing import Any

from mhou_hep.core import MhouError, Series, order_name
from mhou_hep.core.errors import UnknownName

CREDIT = "Bagnaschi, Cacciari, Guffanti and Jenniches, arXiv:1409.5036"
SETS = ("non-hadronic", "hadronic", "all")
# An observable belongs to the first family that lists the start of its name.
_FAMILIES = {
    "VH and bbH": ("pp_ZH", "pp_WH", "pp_bbH"),
    "gluon fusion": ("pp_H",),
    "top pairs": ("pp_tt", "pp_bb"),
    "WW": ("pp_WW",),
    "ZZ": ("pp_ZZ",),
    "V + jets": ("pp_Zj", "pp_Z2j", "pp_Wplus_", "pp_Wminus_"),
    "Drell-Yan": ("pp_Z", "pp_W"),
    "hadronic Z decays": ("R_ee", "Z_to"),
    "sum rules": ("bjorken", "gls"),
    "heavy quarks": ("b_to",),
    "Higgs decays": ("H_to",),
    "anomalous dimensions": ("gamma",),
    "event shapes": ("",),
}


@dataclass(frozen=True, kw_only=True)
class Published:
    """One row of table 3 or 4, with the Mellin columns of table 8 where it has them."""

    #: The highest power of the coupling, the paper's k.
    power: int
    #: The same as an order of the series, for ``band(order=...)``.
    order: str
    central: float
    #: The half-widths at 68% and 95%.
    chbar: tuple[float, float]
    #: How far the scale band at r = 2 reaches up and down.
    scale: tuple[float, float]
    #: The half-widths at 68% and 95% by the Mellin method.
    mellin: tuple[float, float] | None = None


@dataclass(frozen=True, kw_only=True)
class Observable:
    """One row of table 5 or 6. The hadronic ones are for the LHC at 8 TeV."""

    name: str
    title: str
    unit: str
    hadronic: bool
    #: The central scale in GeV.
    scale: float
    alpha_s: float
    born_power: int
    coefficients: tuple[float, ...]
    #: False if the coupling alone does not fix the muR dependence.
    scale_invariant: bool = True
    #: The coefficients at the Mellin moment N = 2 (table 8).
    moments: tuple[float, ...] = ()
    #: The coupling that rounds to `alpha_s` and best gives `published`. It is not in the paper.
    fitted_alpha_s: float | None = None
    published: tuple[Published, ...] = ()

    def series(self, *, alpha_s: float | None = None) -> Series:
        """The series, by default at the printed coupling."""
        series = Series.from_coefficients(
            self.coefficients,
            alpha_s=self.alpha_s if alpha_s is None else alpha_s,
            born_power=self.born_power,
            hadronic=self.hadronic,
        )
        unit = f" in {self.unit}" if self.unit else ""
        notes = [f"{self.title}{unit}, from {CREDIT}."]
        if not self.scale_invariant:
            notes.append("Its true muR dependence does not follow from the coupling alone.")
        return series.evolve(notes=tuple(notes))


def _tuples(row: dict[str, Any]) -> dict[str, Any]:
    return {key: tuple(value) if isinstance(value, list) else value for key, value in row.items()}


@functools.cache
def paper_observables() -> Mapping[str, Observable]:
    """All 35 observables by name, with what the paper prints for them."""
    text = Path(__file__).with_suffix(".json").read_text(encoding="utf-8")
    found = {}
    for row in json.loads(text, object_hook=_tuples)["observables"]:
        row["published"] = tuple(
            Published(order=order_name(result["power"] - row["born_power"]), **result)
            for result in row.get("published", ())
        )
        found[row["name"]] = Observable(**row)
    return MappingProxyType(found)


def paper_observable(name: str) -> Observable:
    """The observable with this name, in any letter case."""
    known = {key.lower(): observable for key, observable in paper_observables().items()}
    if (key := str(name).lower()) not in known:
        close = [known[match].name for match in difflib.get_close_matches(key, known)]
        raise UnknownName(
            f'The paper has no observable "{name}". '
            f"{'The closest are' if close else 'It has'} {', '.join(close or paper_observables())}."
        )
    return known[key]


def paper_series(name: str) -> Series:
    """The series of one of the paper's observables.

    >>> paper_series("pp_H").cumulative.round(2)
    array([ 5.61, 13.32, 18.41])
    """
    return paper_observable(name).series()


def paper_set(name: str = "all") -> dict[str, Series]:
    """The paper's "non-hadronic" (18) or "hadronic" (17) series by name, or "all" of them."""
    if not isinstance(name, str) or name not in SETS:
        raise MhouError(f'The paper has no set "{name}". Use one of: {", ".join(SETS)}.')
    return {
        key: observable.series()
        for key, observable in paper_observables().items()
        if name == "all" or observable.hadronic == (name == "hadronic")
    }


def paper_families(name: str = "all") -> dict[str, dict[str, Series]]:
    """`paper_set`, with related observables grouped for `scoreboard`.

    >>> list(paper_families("hadronic")["Drell-Yan"])
    ['pp_Z', 'pp_Wminus', 'pp_Wplus']
    """
    found: dict[str, dict[str, Series]] = {}
    for key, series in paper_set(name).items():
        family = next(family for family, starts in _FAMILIES.items() if key.startswith(starts))
        found.setdefault(family, {})[key] = series
    return found
