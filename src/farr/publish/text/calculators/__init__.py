"""Sentences for the results that need no data."""
