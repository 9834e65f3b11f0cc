"""`qarr answer`."""

import re
from dataclasses import fields
from typing import Annotated, Any

import typer
from rich.text import Text

import qarr
from qarr.cli import options
from qarr.cli.output import print_json, print_stdout, stdout
from qarr.errors import QarrError
from qarr.examples import Span
from qarr.inference.config import MAX_TOP_K
from qarr.predictions import Candidate, Prediction
from qarr.progress import format_ids
from qarr.retrieval.bm25 import find_segment
from qarr.text.sanitization import sanitize_text
from qarr.validation import check_range


@options.add_option_groups(options.DeviceOptions, options.DatasetOptions)
@options.add_option_groups(options.InferenceOptions, options.PromptOptions, exclude=["objective"])
def answer(
    context: typer.Context,
    question: Annotated[str | None, typer.Argument(help="The question.", show_default=False)] = None,
    document_paths: Annotated[
        list[str] | None,
        typer.Argument(
            help="PDF, DOCX, HTML, Markdown, text or JSON Lines files, or directories; - or none reads standard input.",
            metavar="DOCUMENTS",
        ),
    ] = None,
    data: Annotated[str | None, typer.Option(help="Answer every question of this data instead.")] = None,
    model: options.ReaderModel = None,
    top_k: Annotated[int, typer.Option(help="The maximum number of ranked candidates.")] = 1,
    min_confidence: options.MinConfidence = None,
    as_json: options.Json = False,
    **_: Any,
) -> None:
    """Answer a question from documents of any length, or every question in a file."""
    from qarr.datasets.config import DatasetConfig
    from qarr.retrieval.collection import load_readable_documents

    if (question is None) == (data is None):
        raise QarrError("Give either a question and its documents, or --data.")
    check_range("top_k", top_k, 1, MAX_TOP_K)
    answer_options: dict[str, Any] = {"top_k": top_k, "min_confidence": min_confidence or 0.0}
    dataset_options = {field.name: context.params[field.name] for field in fields(options.DatasetOptions)}
    dataset_config = DatasetConfig(**dataset_options)
    excluded_names = ("question", "document_paths", "data", *answer_options, *dataset_options)
    reader_options = options.get_provided_options(context, *excluded_names)
    if question is None:
        examples = dataset_config.load_examples(data, default_split="dev", every_row=True)
        for prediction in _load_reader(reader_options).answer_all(examples, **answer_options):
            if as_json:
                print_json(prediction.to_dict())
            else:
                _print_row(prediction, show_candidates=top_k > 1)
        return
    sources = [*(document_paths or ()), *(context.params["documents"] or ())] or ["-"]
    loaded, failures = load_readable_documents(sources, dataset_config.encoding)
    prediction = _load_reader(reader_options).answer(question, loaded, **answer_options)
    scanned = [document for document in loaded if document.scanned_pages]
    if as_json:
        omissions = {
            "unreadable": [{"document": failure.name, "reason": failure.reason} for failure in failures],
            "scanned": [{"document": document.name, "pages": document.scanned_pages} for document in scanned],
        }
        print_json(prediction.to_dict() | {key: items for key, items in omissions.items() if items})
    else:
        unreadable_names = [failure.name for failure in failures]
        unreadable_names += [f"{item.name} (scanned pages: {item.format_scanned_pages()})" for item in scanned]
        texts = {document.name: document.text for document in loaded}
        _print_prediction(prediction, texts, unreadable_names, show_candidates=top_k > 1)


def _load_reader(reader_options: dict[str, Any]) -> "qarr.Reader":
    from qarr.models.device import configure_process  # Deferred, because it imports torch.

    configure_process()
    return qarr.Reader.load(**reader_options)


def _print_row(prediction: Prediction, *, show_candidates: bool) -> None:
    suffix = "" if prediction.grounded else ", not from the passage" if prediction.parts else ", no answer"
    suffix += ", truncated" if prediction.truncated and prediction.parts else ""
    line = f"[{prediction.id}] {prediction.answer} (confidence {prediction.confidence:.2f}{suffix})"
    print_stdout(_collapse_whitespace(line))
    for rank, candidate in enumerate(prediction.candidates if show_candidates else (), 1):
        print_stdout(f"  {rank}. {_collapse_whitespace(candidate.answer)} (confidence {candidate.confidence:.2f})")


def _print_prediction(
    prediction: Prediction, texts: dict[str, str], unreadable_names: list[str], *, show_candidates: bool
) -> None:
    if not prediction.parts:
        scope = " in the readable text" if unreadable_names else ""
        print_stdout(f"No answer{scope} (confidence {prediction.confidence:.2f})")
        if unreadable_names:
            print_stdout(f"  Not searched, because unreadable: {format_ids(unreadable_names)}")
        if not show_candidates or not prediction.candidates:
            return
        print_stdout("Unlikely candidates:")
    for rank, candidate in enumerate(prediction.candidates, 1):
        _print_candidate(candidate, texts, f"{rank}. " if show_candidates else "")
        if rank == 1 and prediction.truncated:
            print_stdout(
                "  Truncated: the answer reached --max-answer-tokens or the end of its window, and may be incomplete."
            )


def _print_candidate(candidate: Candidate, texts: dict[str, str], prefix: str) -> None:
    stdout.print(prefix + _collapse_whitespace(candidate.answer), style="bold", soft_wrap=True)
    text, confidence = texts[str(candidate.document)], f"confidence {candidate.confidence:.2f}"
    source_name = "standard input" if candidate.document == "-" else candidate.document
    for span in candidate.spans:
        stdout.print(_highlight_span(text, span), soft_wrap=True)
        line_number = text.count("\n", 0, span.start) + 1
        location = f"page {candidate.page}" if candidate.page else f"line {line_number}"
        print_stdout(f"  {source_name}, {location}, {confidence}")
    if not candidate.grounded:
        print_stdout(f"  Not from the passage: the model wrote it after reading {source_name}, {confidence}")


def _highlight_span(text: str, span: Span) -> Text:
    """Return the indented sentence of `text` that contains `span`, with the span in reverse video."""
    start, end = span.start or 0, span.end or 0
    sentence_start, sentence_end = find_segment(text, start, end)
    prefix, suffix = _collapse_whitespace(text[sentence_start:start]), _collapse_whitespace(text[end:sentence_end])
    return Text.assemble("  ", prefix.lstrip(), (_collapse_whitespace(span.text), "bold reverse"), suffix.rstrip())


def _collapse_whitespace(text: str) -> str:
    return sanitize_text(re.sub(r"\s+", " ", text))
