"""Outcomes that are categories, in an order or not."""
