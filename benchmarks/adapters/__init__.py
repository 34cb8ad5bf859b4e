"""One file for each tool, with one function for each method that it takes part in.

The function gets a task and prepares what is off the clock. It returns two functions: the work to
time, and one that turns the work's result into rows of term, estimate and standard error (or
None). The R files do the same. Each file runs in its own tool's environment.
"""
