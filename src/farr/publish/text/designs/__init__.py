"""Sentences on how a study's data was made: its flow, balance and missing values."""
