"""Journal tables: one model, and its forms in each kind of file."""
