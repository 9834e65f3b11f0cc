"""Span prediction, ranking and the Reader."""
