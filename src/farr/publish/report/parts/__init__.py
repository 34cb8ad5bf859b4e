"""The parts of a document that answer one question, which a report joins and the page shows."""
