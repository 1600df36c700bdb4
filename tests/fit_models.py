"""Small models for the tests of likelihoods, with closed forms that do not use the library."""

import dataclasses

import numpy as np
from scipy import special

import mhou_hep as mhou
from mhou_hep.core.distribution import Plateau

ONE_SIGMA = special.erf(np.sqrt(0.5))


def quantile(z, n):
    """The quantile of a unit plateau with ``n`` known coefficients (arXiv:1409.5036, eq. 2.12)."""
    tail = special.erfc(np.abs(z) / np.sqrt(2))
    size = np.where(tail >= 1 / (n + 1), (1 - tail) * (n + 1) / n, ((n + 1) * tail) ** (-1 / n))
    return np.sign(z) * size


def heavy_yield(central, sigma, n, z):
    """The yield of `heavy_band` at ``z``, kept positive."""
    shift = sigma * quantile(z, n) / quantile(1.0, n)
    low = central / 2 * np.exp(np.minimum(1 + 2 * shift / central, 0))
    return np.where(shift >= -central / 2, central + shift, low)


def heavy_band(central, sigma, n):
    """A CH-bar band with ``n`` coefficients and the 68.27% half-width ``sigma``."""
    band = mhou.Series([central], alpha_s=0.1, born_power=1).band("chbar")
    width = np.asarray(sigma / quantile(1.0, n)) * np.ones_like(band.central)
    return dataclasses.replace(band, distribution=Plateau(np.asarray(width), n))


def deviance(observed, expected):
    """-2 ln L of Poisson counts, less that of a perfect fit."""
    with np.errstate(all="ignore"):
        found = 2 * (
            expected - observed - special.xlogy(observed, expected / np.maximum(observed, 1e-300))
        )
    return np.where(expected > 0, found, np.inf)


def spectrum(bins=12, events=1000.0):
    """Bin positions, a falling background, a bump, and the background's three orders."""
    x = (np.arange(bins) + 0.5) / bins
    background = events * np.exp(-3 * x)
    signal = 2 * np.sqrt(events) * np.exp(-((x - 0.5) ** 2) / 0.02)
    orders = [background * (0.6 + 0.1 * x), background * (0.85 + 0.2 * x), background]
    edges = [np.linspace(0, 1, bins + 1)]
    return x, background, signal, mhou.Series(orders, alpha_s=0.118, born_power=1, edges=edges)
