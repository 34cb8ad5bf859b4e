"""Sentences on diagnosis, prediction and agreement."""
