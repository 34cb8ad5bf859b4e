"""Number formats, and neutral tables that render as text and HTML."""
