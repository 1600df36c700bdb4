"""Rates that are quadratic in operator coefficients."""
