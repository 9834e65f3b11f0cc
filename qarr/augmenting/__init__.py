"""Making training rows: rewritten questions, cloze questions, and the dataset that holds them."""
