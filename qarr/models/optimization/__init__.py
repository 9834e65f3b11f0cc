"""Faster replacements for model layers and torch functions."""
