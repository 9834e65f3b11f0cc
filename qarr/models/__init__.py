"""Models: their names, families, encoding, loading and saving."""
