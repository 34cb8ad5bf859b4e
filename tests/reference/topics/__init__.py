"""One module for each topic: see ../README.md."""
