"""y on arm and ten measurements, from sums of products that DuckDB takes in one scan."""

import sys

import duckdb
import numpy as np
from least_squares import print_fit_by_arm

MEASUREMENTS = [f"x{i + 1}" for i in range(10)]

columns = ["1", *MEASUREMENTS, "y"]
left, right = np.triu_indices(len(columns))
sums = ", ".join(f"sum({columns[i]} * {columns[j]})" for i, j in zip(left, right, strict=True))
duckdb.execute("SET enable_progress_bar = false")
query = f"SELECT arm, {sums} FROM read_parquet(?) GROUP BY arm"
by_arm = {}
for arm, *totals in duckdb.execute(query, [f"{sys.argv[1]}/*.parquet"]).fetchall():
    by_arm[arm] = np.empty((len(columns), len(columns)))
    by_arm[arm][left, right] = by_arm[arm][right, left] = totals
print_fit_by_arm(MEASUREMENTS, by_arm)
