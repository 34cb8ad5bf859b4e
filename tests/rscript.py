"""The R that runs the scripts Farr writes. It needs many packages, so it is used only if named."""

import os

RSCRIPT = os.environ.get("RSCRIPT")
