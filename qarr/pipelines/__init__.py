"""Pipelines: TOML files of stages, each of which takes the outputs of earlier stages."""
