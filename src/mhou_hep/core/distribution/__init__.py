"""The distributions of the missing orders, one per bin.

Those with closed forms are exported here. `posterior` serves the models whose quantiles must be
searched for, with `inversion`, `quadrature` and `quantile_table` as its numerical tools.
"""

from .base import Distribution, Plateau, Shifted, Symmetric
from .bell_curves import Gaussian, Student

__all__ = ["Distribution", "Gaussian", "Plateau", "Shifted", "Student", "Symmetric"]
