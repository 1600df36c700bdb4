"""Bands as nuisance parameters."""
