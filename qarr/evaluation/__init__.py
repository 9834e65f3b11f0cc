"""Scoring readers on test sets, and comparing the results."""
