"""duckreg's method: group by all the predictors, then solve the weighted problem of the groups."""

import sys

import duckdb
import numpy as np
from least_squares import print_fit

FACTORS, NUMBERS = ["SEX", "BTH_G", "DIS"], ["BMI", "FBS"]
BLOCK = 8192  # there are millions of groups, so their model matrix is made a piece at a time

duckdb.execute("SET enable_progress_bar = false")
groups = duckdb.execute(
    f"""SELECT {", ".join(FACTORS + NUMBERS)}, count(*) AS n,
        sum(SBP)::DOUBLE AS total, sum(SBP::BIGINT * SBP)::DOUBLE AS squares
    FROM read_parquet(?) GROUP BY ALL""",
    [f"{sys.argv[1]}/*.parquet"],
).fetchnumpy()

levels = [
    (name, level) for name in FACTORS for level in np.flatnonzero(np.bincount(groups[name]))[1:]
]
products = 0
for start in range(0, len(groups["n"]), BLOCK):
    block = {name: column[start : start + BLOCK] for name, column in groups.items()}
    indicators = [block[name] == level for name, level in levels]
    numbers = [block[name] for name in NUMBERS]
    columns = np.array(
        [np.ones(len(block["n"])), *indicators, *numbers, block["total"] / block["n"]]
    )
    columns *= np.sqrt(block["n"])
    products += columns @ columns.T
products[-1, -1] = groups["squares"].sum()
print_fit([*(f"{name}{level}" for name, level in levels), *NUMBERS], products)
