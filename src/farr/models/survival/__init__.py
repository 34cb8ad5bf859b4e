"""Times to an event: who is at risk when, and the Cox model."""
