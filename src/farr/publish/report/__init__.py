"""A whole study in one document."""
