"""Plots of the results that need no data."""
