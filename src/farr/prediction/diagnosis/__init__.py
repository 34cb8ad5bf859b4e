"""How well a marker, a test or a model tells those with a condition from those without."""
