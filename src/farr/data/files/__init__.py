"""One reader for every path: a file is read right, or refused with its cause."""
