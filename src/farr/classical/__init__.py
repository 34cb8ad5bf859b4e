"""Classical tests, distributions and summaries, with R's defaults."""
