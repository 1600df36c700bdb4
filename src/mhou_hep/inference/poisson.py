"""The binned Poisson likelihood."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from mhou_hep.core.arrays import Array
from mhou_hep.core.errors import MhouError
from mhou_hep.histograms import is_cross_section

from .evidence.box import Box
from .evidence.information import Information
from .evidence.surface import Treatment
from .likelihood.questions import Likelihood
from .likelihood.results import Estimate
from .model.building import Channel, build
from .model.noise import Counts
from .model.processes import Process, processes
from .model.samples import Contents, listed, with_strength


class Poisson(Likelihood):
    """Counts in any number of dimensions and channels, against a sum of samples.

    Only the visible bins count. Yields are events per bin: never densities or cross sections.

    Parameters
    ----------
    observed
        A histogram or an array; for several channels, a mapping from their names to those.
    background, signal
        A sample, a list of samples, or a mapping from names to samples; for several channels, a
        mapping from the channels' names to any of those. A sample is a histogram, an array, a
        `Band` or its `Nuisances`, a `Rate` such as a ``Morphing``, or a `Sample` that adds
        experimental uncertainties to one of these. Signals are scaled by the parameter "mu",
        unless they have their own.
    correlation
        That between the bins of each band. See `nuisances`.
    bounds
        The ranges of free parameters, such as ``{"mu": (0, None)}``. By default they are limited
        only by the total yields, which cannot be negative.

    Examples
    --------
    >>> from mhou_hep import Series
    >>> band = Series([5600, 8800, 10000], alpha_s=0.118, born_power=0).band("chbar")
    >>> like = Poisson(12500, background=band, signal=2000)
    >>> print(f"{like.fit().values['mu']:.2f}, {like.significance():.2f} sigma")
    1.25, 3.14 sigma
    """

    def __init__(
        self,
        observed: Any,
        *,
        background: Any = None,
        signal: Any = None,
        correlation: Any = None,
        bounds: Mapping[str, tuple[float | None, float | None]] | None = None,
    ) -> None:
        if isinstance(observed, Mapping):
            _check_channels(observed, background=background, signal=signal)
            channels = [
                _channel(name, data, (background or {}).get(name), (signal or {}).get(name))
                for name, data in observed.items()
            ]
        else:
            channels = [_channel("", observed, background, signal)]
        model = build(channels, correlation, independent=True)
        if not model.kept.any():
            raise MhouError(
                "All bins are dropped, as they break the Cauchy-Schwarz bound. Merge bins, "
                "simulate more events, or keep them with Morphing(..., drop=False)."
            )
        super().__init__(channels, model, Counts(model.kept), bounds)
        central, *elsewhere = model.expected(np.vstack([self.vector(), model.starts[1:]]))
        # A bin may hold nothing but new physics, which vanishes at the nominal point.
        central = np.where(central == 0, np.max([central, *elsewhere], axis=0), central)
        for channel in channels:
            yields, counts = central[channel.bins], channel.data.values.ravel()
            if (bad := channel.kept & ((yields < 0) | (yields == 0) & (counts > 0))).any():
                i = int(np.argmax(bad))
                raise MhouError(
                    f"The total yield is {yields[i]:g} in the bin {channel.data.bin_label(i)}"
                    f"{_of(channel.name)}, where {counts[i]:g} events are observed. It must be "
                    "positive: merge bins, leave that one out, or add the missing background."
                )

    def processes(self) -> dict[str, list[Process]]:
        """The samples of each channel with their uncertainties. A lone channel is called ""."""
        return processes(self.channels, self.model)

    def fisher(
        self, /, *, observed: bool = False, nuisances: Treatment = "profile", **point: float
    ) -> Array:
        """The Fisher information at a point, as a matrix in the order of `free`.

        `shapes.Information` describes the arguments, and gives the rate and the projections too.
        """
        return Information(self, observed=observed, nuisances=nuisances, **point).matrix().copy()

    def log_evidence(self, /, *, nuisances: Treatment = "marginalise", **priors: Any) -> Estimate:
        """ln of the likelihood averaged over flat priors (arXiv:1702.05106, eq. 17).

        The result is a float with a numerical ``error``. The likelihood counts as zero wherever
        a yield is negative, so the result is minus infinity if the data are impossible.

        Parameters
        ----------
        priors
            For each free parameter, a pair (low, high) for a flat prior, or a number to hold it.
        nuisances
            "marginalise" or "profile" them at each point, or hold them "fixed". "gaussian"
            profiles them with each theory band read as the Gaussian of the same 68.27% interval.
        """
        return Box(self, priors, nuisances).log_evidence()


def _of(channel: str) -> str:
    return f' of "{channel}"' if channel else ""


def _check_channels(observed: Mapping[Any, Any], **roles: Any) -> None:
    if not observed or not all(isinstance(name, str) and name for name in observed):
        raise MhouError('Channels need names: give the data as {"name": histogram, ...}.')
    for role, given in roles.items():
        if given is not None and not (
            isinstance(given, Mapping) and given.keys() <= observed.keys()
        ):
            raise MhouError(
                f"The data have the channels {', '.join(observed)}, so {role} must map some of "
                "those names to samples."
            )


def _channel(name: str, observed: Any, background: Any, signal: Any) -> Channel:
    what = f"The data{_of(name)}"
    data = Contents.of(observed, what)
    _as_yield(data, what)
    if not data.values.size:
        raise MhouError(f"{what} have no bins.")
    if (data.values < 0).any():
        where = data.bin_label(int(np.argmin(data.values)))
        raise MhouError(f"{what} are negative in the bin {where}. Give counts, or use Gaussian.")
    samples = listed(background, "background") + with_strength(listed(signal, "signal"))
    return Channel(name, data, samples, _as_yield, np.ones(data.values.size, dtype=bool))


def _as_yield(contents: Contents, what: str) -> float:
    if is_cross_section(contents.unit):
        raise MhouError(
            f"{what} is a cross section in {contents.unit}, and a Poisson likelihood needs events. "
            "Convert the prediction with .to_events(luminosity=...), in 1/fb."
        )
    if contents.derived == "ratio":
        raise MhouError(f"{what} is a ratio, and a Poisson likelihood needs events. Use Gaussian.")
    return 1.0
