"""Sample size, power and precision, for a study that has no data yet."""
