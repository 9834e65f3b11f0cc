"""Text processing that is independent of data formats and models."""
