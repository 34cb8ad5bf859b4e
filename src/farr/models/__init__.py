"""Each model as mathematics, returning one immutable `Fit`."""
