"""The web page of `farr app`. It edits an analysis plan, and shows what Farr makes of it."""
