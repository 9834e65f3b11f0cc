"""Loading data sets, users' files and documents."""

from qarr.datasets.loading import load_examples
from qarr.datasets.passages import load_passages, read_document
from qarr.datasets.splinter import SplinterSplits, find_splinter_splits

__all__ = ["SplinterSplits", "find_splinter_splits", "load_examples", "load_passages", "read_document"]
