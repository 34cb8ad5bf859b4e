"""A prediction model, written up along the headings of TRIPOD (Collins and others, 2015)."""
