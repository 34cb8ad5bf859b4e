"""Plots of diagnosis, prediction and agreement."""
