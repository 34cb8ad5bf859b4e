"""Functions of a `Fit`, each written once for all models."""
