"""A renderer for each report format."""
