"""The options that describe how to read a data source."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from qarr.datasets import loading, passages, source_types
from qarr.datasets.document_paths import DocumentPaths
from qarr.datasets.formats.columns import ColumnMapping
from qarr.examples import Examples

if TYPE_CHECKING:
    from qarr.datasets.splits import Splits


@dataclass(frozen=True)
class DatasetConfig:
    """A command's dataset options, as `qarr.load_examples` documents them."""

    split: str | None = None
    format: str | None = None
    columns: ColumnMapping = None
    encoding: str | None = None
    documents: DocumentPaths = None
    no_answer_text: str | None = None
    lenient: bool = False

    def load_examples(self, source: Any, *, default_split: str = "train", **options: Any) -> Examples:
        """Call `qarr.load_examples` with this configuration. `options` are further keywords, or overrides."""
        return loading.load_examples(source, default_split=default_split, **vars(self) | options)

    def load_passages(self, source: Any) -> list[str]:
        """Call `qarr.datasets.load_passages` with this configuration."""
        options = {key: value for key, value in vars(self).items() if key not in ("no_answer_text", "lenient")}
        return passages.load_passages(source, **options)

    def is_unlabelled_text(self, source: Any) -> bool:
        """Return whether `source` contains passages but no questions."""
        return source_types.is_unlabelled_text(source, format=self.format, columns=self.columns, encoding=self.encoding)

    def open_splits(self, data: Any, test: Any = None) -> "Splits":
        """Return a few-shot grid's training samples and test set. `split` applies to `data`, not to `test`."""
        from qarr.datasets.splits import open_splits  # Deferred, because it imports SciPy.

        return open_splits(data, test, **vars(self))
