"""`extract`: answer every question from every document, in a table."""

import os
from collections.abc import Sequence
from inspect import signature
from pathlib import Path
from typing import Any

from qarr.documents import DocumentSource, list_documents
from qarr.documents.loading import Sources
from qarr.errors import QarrError
from qarr.extraction.formats import xlsx
from qarr.extraction.merging import WARNING_COLUMN, normalize_column
from qarr.extraction.questions import Question, QuestionSource, load_questions
from qarr.extraction.runner import Extraction, ExtractionResult, ProgressCallback, get_absolute_path
from qarr.extraction.table import open_table
from qarr.inference.reader import Reader
from qarr.models.pretrained import get_hub_revision
from qarr.models.registry import DEFAULT_READER, ModelSource, compute_model_fingerprint, resolve_model
from qarr.runs.hashing import hash_values
from qarr.validation import check_keywords, check_range


def extract(
    questions: QuestionSource,
    documents: Sources,
    out: str | os.PathLike[str] = "answers.csv",
    *,
    model: ModelSource | None = None,
    wide: bool = False,
    min_confidence: float = 0.0,
    encoding: str | None = None,
    on_progress: ProgressCallback | None = None,
    **reader_options: Any,
) -> ExtractionResult:
    """Answer every question from every document, and create or update the table `out`.

    Only missing and stale answers are computed. Rows that the user edited or checked are kept.

    Args:
        questions: A text, CSV or xlsx file, a list of questions, or a mapping from field names to questions.
        documents: One or more paths of files, directories, or JSON Lines files of `context`.
        out: A .csv, .tsv, .xlsx or .jsonl file.
        model: An alias, a Hub id or a directory. None loads the default reader.
        wide: Write a row for each document and a column for each question.
        min_confidence: An answer is empty below this confidence.
        encoding: The encoding of the questions file and of text documents. By default it is detected.
        on_progress: Called with the completed and the total number of answers. By default, progress is logged.
        **reader_options: Passed to `Reader.load`.

    Returns:
        The path, the counts, and the `failures`: the documents that could not be read, which have no new rows.

    Raises:
        QarrError: An argument is invalid, or `out` is locked or is not an answer table.
    """
    check_keywords(
        reader_options, {*signature(extract).parameters, *signature(Reader.load).parameters} - {"reader_options"}
    )
    check_range("min_confidence", min_confidence, 0, 1)
    path = Path(out).expanduser()
    questions_by_key = _assign_keys(load_questions(questions, encoding), wide=wide)
    own_files = [path, questions] if isinstance(questions, str | os.PathLike) else [path]
    sources = _exclude_files(list_documents(documents, encoding=encoding), own_files)
    row_count = len(sources) * (1 if wide else len(questions_by_key))
    if path.suffix.lower() == ".xlsx" and row_count >= xlsx.MAX_ROWS:
        raise QarrError(f"{path} would have {row_count:,} rows, over the limit of xlsx. Write CSV, or give --wide.")
    with open_table(path, wide=wide) as table:
        reader = Reader.load(model, **reader_options)
        for question in questions_by_key.values():  # Otherwise an invalid question would fail every document.
            try:
                reader.validate_request(question.text, question.text)
            except QarrError as error:
                raise error.add_location(f"Question {question.text[:60]!r}") from None
        fingerprint = _compute_fingerprint(reader, model, reader_options | {"min_confidence": min_confidence or None})
        return Extraction(table, sources, questions_by_key).answer_questions(
            reader, fingerprint, min_confidence, on_progress
        )


def _assign_keys(questions: Sequence[Question], *, wide: bool) -> dict[str, Question]:
    """Return the questions by their column in a wide table, and otherwise by their text."""
    keys = [(question.field if wide else None) or question.text for question in questions]
    columns = ["document", "checked", WARNING_COLUMN]
    for key in keys if wide else ():
        if normalize_column(key) in columns:
            raise QarrError(f"With --wide, the column name {key!r} is already in use. Rename that field.")
        columns.append(normalize_column(key))
    return dict(zip(keys, questions, strict=True))


def _exclude_files(sources: Sequence[DocumentSource], paths: Sequence[str | os.PathLike[str]]) -> list[DocumentSource]:
    """The questions file and the table are not documents, although they may be in the same directory."""
    excluded_paths = set(map(get_absolute_path, paths))
    sources = [
        source
        for source in sources
        if excluded_paths.isdisjoint(map(get_absolute_path, (source.name, source.name.rpartition("#")[0])))
    ]
    if not sources:
        raise QarrError("There is no document to read. Give files or directories other than --questions and --out.")
    return sources


def _compute_fingerprint(reader: Reader, model: ModelSource | None, options: dict[str, Any]) -> str:
    """Hash what determines the answers: the weights and the options, but not the device."""
    options = {name: value for name, value in options.items() if value not in (None, "auto") and name != "device"}
    name = resolve_model(model or DEFAULT_READER)
    weights, revision = compute_model_fingerprint(name), get_hub_revision(name)
    return hash_values([weights, revision, options | {"template": reader.config.template.to_record()}])
