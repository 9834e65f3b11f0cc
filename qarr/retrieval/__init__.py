"""Lexical retrieval over text, independent of any model tokenizer."""
