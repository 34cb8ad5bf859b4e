"""Products with the design by block, merged over threads, and the solvers built on them."""
