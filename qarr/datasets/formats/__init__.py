"""A parser for each data format."""
