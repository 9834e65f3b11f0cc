"""Loading unlabelled text: documents, directories of documents, and the context column of a data set."""

import logging
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from qarr.datasets import directories
from qarr.datasets.builder import ExamplesBuilder
from qarr.datasets.document_paths import DocumentPaths
from qarr.datasets.formats import detection
from qarr.datasets.formats.columns import ColumnMapping, Columns, parse_columns
from qarr.datasets.formats.detection import PUBLISHED_FORMATS, ParseOptions
from qarr.datasets.loading import is_list_of
from qarr.datasets.sources import find_local_path, is_dataset_directory, open_source
from qarr.datasets.split_column import select_split
from qarr.documents import extract_prose, load_document, load_documents
from qarr.documents.directories import DirectoryScan, scan_directory
from qarr.documents.files import get_suffix
from qarr.documents.parsing import DOCUMENT_SUFFIXES, MARKDOWN_SUFFIXES, TEXT_SUFFIXES
from qarr.errors import QarrError
from qarr.examples import Example

log = logging.getLogger("qarr")

_METADATA_FILE_PREFIXES = ("readme", "license", "licence", "notice")


def load_passages(
    source: Any,
    *,
    split: str | None = None,
    format: str | None = None,
    columns: Mapping[str, str] | str | None = None,
    encoding: str | None = None,
    documents: DocumentPaths = None,
) -> list[str]:
    """Load unlabelled passages. A document is one passage, and Markdown is reduced to its prose.

    Args:
        source: A data set, a file with a context column, a document, a directory of documents, or a list of strings.
        split: The split to read, "train" by default. It is ignored if `source` has no splits.
        format: Overrides format detection. A file that is readable only without it is read so, with a warning.
        columns: Maps fields to column names, with the same fallback as `format`.
        encoding: The text encoding. By default it is detected.
        documents: Files or directories in which to search for the documents whose paths `source` contains.

    Returns:
        The distinct nonblank passages, in source order.

    Raises:
        QarrError: If `source` is missing or invalid, or contains no passage.
    """
    options = replace(build_passage_options(format, columns, encoding), documents=documents)
    path = find_local_path(source)
    if path and path.is_dir() and (scan := scan_document_directory(path, encoding)):
        passages = _read_directory(scan, split or "train", options)
    elif path and is_document_file(path, options):
        passages = [extract_prose(load_document(path, encoding=encoding))]
    elif is_list_of(source, str):
        builder = ExamplesBuilder("the data", is_lenient=True)
        passages = [builder.parse_passage(text, "a passage") for text in source]
    elif is_list_of(source, Example):
        passages = [example.context for example in source]
    else:
        read_contexts = _read_file_contexts if path else _read_contexts
        passages = read_contexts(source, split or "train", options)
    nonblank_passages = [passage for passage in passages if passage.strip()]
    if not nonblank_passages:
        raise QarrError(f"{source if isinstance(source, str | Path) else 'The data'} contains no passages.")
    if len(nonblank_passages) < len(passages):
        log.warning("Skipped %d blank passages.", len(passages) - len(nonblank_passages))
    return list(dict.fromkeys(nonblank_passages))


def read_document(source: str | Path, *, encoding: str | None = None) -> str:
    """Read the text that answer offsets index: a text file's unmodified content, or what is extracted from another.

    Args:
        source: The path of a document, or "-" for standard input.
        encoding: The text encoding. By default it is detected.

    Returns:
        The text, without a byte-order mark.

    Raises:
        QarrError: If the document is unreadable, empty or too long.
    """
    return load_document(source, encoding=encoding).text


def build_passage_options(format: str | None, columns: ColumnMapping, encoding: str | None) -> ParseOptions:
    """Return the options for reading passages only, without the mappings of id, question and answer columns."""
    mapping = {field: name for field, name in parse_columns(columns).mapping.items() if field in ("context", "split")}
    return ParseOptions(Columns(mapping, required=("context",)), format and format.lower(), encoding)


def scan_document_directory(directory: Path, encoding: str | None = None) -> DirectoryScan | None:
    """Return the scan of `directory`, or None if it is a data set with no documents but a README and the like."""
    has_splits = directories.has_splits(directory)
    if is_dataset_directory(directory) and not has_splits:
        return None
    scan = scan_directory(directory, encoding)
    data_paths = set(directories.list_data_files(directory))
    if has_splits:  # A split's JSON Lines file is read only as that split.
        scan = replace(scan, document_paths=[path for path in scan.document_paths if path not in data_paths])
    has_documents = any(not path.name.lower().startswith(_METADATA_FILE_PREFIXES) for path in scan.document_paths)
    return scan if has_documents or not data_paths else None


def has_question_split(source: Any, split: str | None, columns: ColumnMapping, encoding: str | None) -> bool:
    """Return whether `source` is a directory in which the file named after `split` has questions."""
    path = find_local_path(source)
    if not (path and path.is_dir() and directories.has_splits(path)):
        return False
    return _has_questions(path, ParseOptions(parse_columns(columns), None, encoding), split or "train")


def is_document_file(path: Path, options: ParseOptions) -> bool:
    """Return whether `path` has a document suffix, and is not a table or a data set that is saved as a text file."""
    suffix = get_suffix(path)
    if path.is_dir() or suffix not in DOCUMENT_SUFFIXES:
        return False
    if suffix not in TEXT_SUFFIXES:
        return True
    if suffix not in MARKDOWN_SUFFIXES and _has_questions(path, options, "train"):
        return False
    if not (options.format or options.columns.mapping):
        return True
    first_row = read_first_row(path, options)
    # Without a second column or an explicit mapping, a heading such as "Text" would be parsed as a table header.
    return not (options.columns.has_required_fields(first_row) and (len(first_row) > 1 or options.columns.mapping))


def read_first_row(path: Path, options: ParseOptions) -> dict[str, Any]:
    """Return the first row, or {} if `path` cannot be read as rows."""
    with suppress(QarrError):
        _, row = next(iter(open_source(path, "train", options).records), ("", None))
        if isinstance(row, dict):
            return row
    return {}


def _has_questions(path: Path, options: ParseOptions, split: str) -> bool:
    """Return whether the content of `path` is detected as a published layout, or as rows of questions and contexts."""
    with suppress(QarrError):
        record_source = open_source(path, split, replace(options, format=None))
        _, row = next(iter(record_source.records), ("", None))
        columns = Columns(options.columns.mapping)
        return record_source.format in PUBLISHED_FORMATS or (isinstance(row, dict) and columns.has_required_fields(row))
    return False


def _read_directory(scan: DirectoryScan, split: str, options: ParseOptions) -> list[str]:
    """Return the prose of the documents, and the contexts of a file that is named after `split`, if it has any."""
    contexts: list[str] = []
    data_paths = directories.list_data_files(scan.directory)
    split_paths = {path for path in data_paths if directories.has_split_in_name(path, split)}
    if split_paths and (_has_questions(scan.directory, options, split) or _has_contexts(min(split_paths), options)):
        contexts = _read_file_contexts(scan.directory, split, options)
        scan = replace(
            scan, skip_reasons={key: value for key, value in scan.skip_reasons.items() if key not in split_paths}
        )
    scan.report_skipped_files()
    documents, failures = load_documents(scan.document_paths, encoding=options.encoding)
    for failure in failures:
        log.warning("Skipped %s", failure)
    return [*map(extract_prose, documents), *contexts]


def _has_contexts(path: Path, options: ParseOptions) -> bool:
    return options.columns.has_required_fields(read_first_row(path, options))


def _read_file_contexts(source: Any, split: str, options: ParseOptions) -> list[str]:
    """Retry without `--format`, then without `--columns` too, since they may describe another file of the command."""
    try:
        return _read_contexts(source, split, options)
    except QarrError:
        default_options = replace(build_passage_options(None, None, options.encoding), documents=options.documents)
        for option, fallback_options in (("--format", replace(options, format=None)), ("--columns", default_options)):
            if fallback_options != options:
                with suppress(QarrError):
                    contexts = _read_contexts(source, split, fallback_options)
                    log.warning("%s does not match %s, so it is read without that option.", source, option)
                    return contexts
        raise


def _read_contexts(source: Any, split: str, options: ParseOptions) -> list[str]:
    record_source = select_split(open_source(source, split, options), options.columns, split, is_explicit=False)
    return detection.read_contexts(record_source, options)
