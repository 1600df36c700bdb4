"""Minima of a cost, and integrals over the nuisances about them."""
