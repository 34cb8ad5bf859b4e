"""Sentences, plots, tables and reports, made from results. Nothing is estimated here."""
