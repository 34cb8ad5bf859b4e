"""Cases that hold Farr to R. README.md says how to add some."""
