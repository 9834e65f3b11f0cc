"""Few-shot grids, their trials, and the executors that run them."""
