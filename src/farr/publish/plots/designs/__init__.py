"""Plots of how a study's data was made: its flow, balance and missing values."""
