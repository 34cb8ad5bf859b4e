"""Anything a user passes as data becomes a source of column batches."""
