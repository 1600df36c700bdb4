"""Evidences and Fisher information of a Poisson likelihood, in each of its projections."""
