"""The loader for every `--data` option."""

from collections.abc import Mapping, Sequence
from typing import Any

from qarr.datasets.builder import ExamplesBuilder
from qarr.datasets.document_paths import DocumentPaths
from qarr.datasets.formats import flat
from qarr.datasets.formats.columns import Columns, parse_columns
from qarr.datasets.formats.detection import LabelOptions, ParseOptions, read_examples
from qarr.datasets.sources import open_source
from qarr.datasets.split_column import select_split
from qarr.examples import Example, Examples
from qarr.validation import reject_unknown_keywords


@reject_unknown_keywords
def load_examples(
    source: Any,
    *,
    split: str | None = None,
    default_split: str = "train",
    format: str | None = None,
    columns: Mapping[str, str] | str | None = None,
    encoding: str | None = None,
    documents: DocumentPaths = None,
    no_answer_text: str | None = None,
    lenient: bool = False,
    pairs_only: bool = False,
    every_row: bool = False,
) -> Examples:
    """Load questions, detecting the format from the content.

    Args:
        source: A file, a directory, a data set name, a Hub id, a `datasets.Dataset`, a data frame, or a list of rows.
        split: A named split, or a value of the `split` column.
        default_split: Used if `split` is None and `source` has splits. In a `split` column, "dev" falls back to "test".
        format: Overrides format detection.
        columns: Maps fields to column names, as a mapping or as "question=query,context=text".
        encoding: The text encoding. By default it is detected.
        documents: Files or directories in which to search for the documents whose paths `source` contains.
        no_answer_text: The answer that marks a question as unanswerable, such as "NOANSWER".
        lenient: Whether to skip blank questions and unreadable documents, and add a suffix to repeated ids.
        pairs_only: Whether to skip the passages, so that no context column is required.
        every_row: Whether to keep unchecked predictions, and DROP's questions with a blank answer, as unlabelled.

    Returns:
        The examples. Their `notes` list each repaired or skipped question.

    Raises:
        QarrError: If `source` is missing or invalid, or lacks the requested split.
    """
    if isinstance(source, Examples):
        return source
    if is_list_of(source, Example):
        return _validate_examples(source)
    parsed_columns = parse_columns(columns)
    if pairs_only:
        parsed_columns = Columns(parsed_columns.mapping, required=("question",))
    options = ParseOptions(parsed_columns, format and format.lower(), encoding)
    is_explicit = bool(split)
    split = split or default_split
    records = select_split(open_source(source, split, options), options.columns, split, is_explicit=is_explicit)
    return read_examples(records, options.columns, LabelOptions(documents, no_answer_text, lenient, every_row))


def is_list_of(source: Any, item_type: type) -> bool:
    return isinstance(source, list | tuple) and bool(source) and all(isinstance(item, item_type) for item in source)


def _validate_examples(examples: Sequence[Example]) -> Examples:
    builder = ExamplesBuilder("the data")
    for row_number, example in enumerate(examples, 1):
        builder.location = f"row {row_number}"
        builder.add_example(example.id, example.question, builder.parse_passage(example.context, "context"), None)
    return Examples(examples, metric=flat.infer_metric(examples))
