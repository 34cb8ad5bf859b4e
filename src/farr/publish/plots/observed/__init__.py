"""Plots of the data itself: histograms, bars, boxes and scatters."""
