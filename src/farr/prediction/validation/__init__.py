"""How well a model, or a published score, predicts for people that it has not seen."""
