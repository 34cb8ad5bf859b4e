"""Plots of a fit, and of the analyses that follow from it."""
