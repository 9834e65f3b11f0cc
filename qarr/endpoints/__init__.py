"""A client for OpenAI-compatible chat completion endpoints. This package does not import torch."""
