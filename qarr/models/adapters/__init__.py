"""One adapter for each model architecture."""
