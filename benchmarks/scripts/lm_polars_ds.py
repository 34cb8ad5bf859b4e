"""What a Polars user in a hurry would write for the `command` job."""

import sys

import polars as pl
import polars_ds

people = pl.read_csv(sys.argv[1], columns=["SBP", "SEX", "BTH_G", "DIS", "BMI", "FBS"])
coded = people.to_dummies(["SEX", "BTH_G", "DIS"], separator="").drop("SEX1", "BTH_G1", "DIS1")
fit = polars_ds.lin_reg_report(*coded.drop("SBP").columns, target="SBP", add_bias=True)
report = coded.select(fit).to_series().struct.unnest()

if "--format" in sys.argv:
    term = pl.col("features").replace("__bias__", "Intercept")
    report.select(term=term, estimate="beta", std_error="std_err").write_csv(sys.stdout)
else:
    with pl.Config(tbl_rows=-1):
        print(report)
