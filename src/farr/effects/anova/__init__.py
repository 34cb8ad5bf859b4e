"""Tests of whole terms, of nested models, and of linear hypotheses."""
