"""Paraphrased questions: sampling from a seq2seq model, and filtering."""
