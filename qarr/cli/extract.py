"""`qarr extract` and `qarr sample`."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, Any

import typer

import qarr
from qarr.cli import options
from qarr.cli.output import print_json, print_stderr, print_stdout, stderr
from qarr.progress import format_ids
from qarr.resources import copy_lease_sample

if TYPE_CHECKING:
    from qarr.extraction.runner import ExtractionResult, ProgressCallback

_SPEED_ESTIMATE_SECONDS = 600  # Rich's default of 30 is shorter than one long document takes on a CPU.


@options.add_option_groups(options.DeviceOptions)
@options.add_option_groups(options.InferenceOptions, options.PromptOptions, exclude=["objective"])
def extract(
    context: typer.Context,
    documents: Annotated[list[str], typer.Argument(help="Files, directories, or JSON Lines of `context`.")],
    questions: Annotated[
        str, typer.Option(help="A text file with a question on each line, or CSV or xlsx with field and question.")
    ],
    out: Annotated[
        str, typer.Option(help="The table to create or update: .csv, .tsv, .xlsx or .jsonl.")
    ] = "answers.csv",
    model: options.ReaderModel = None,
    wide: Annotated[bool, typer.Option("--wide", help="A row for each document, a column for each question.")] = False,
    min_confidence: options.MinConfidence = None,
    encoding: options.Encoding = None,
    as_json: options.Json = False,
    **_: Any,
) -> None:
    """Answer every question from every document, in a spreadsheet that you can correct and train on."""
    from qarr.models.device import configure_process  # Deferred, because it imports torch.

    configure_process()
    with _show_progress_bar() as on_progress:
        result = qarr.extract(**options.get_provided_options(context), on_progress=on_progress)
    if as_json:
        print_json(result.to_dict())
    else:
        _print_summary(result)
    if names := [failure.name for failure in result.failures]:
        counts = f"{len(names):,} of {len(names) + result.documents:,}"
        print_stderr(f"Error: {counts} documents could not be read: {format_ids(names)}")
        raise typer.Exit(1)


def sample(directory: Annotated[str, typer.Argument(help="Where to write them.")] = ".") -> None:
    """Write model-written leases and questions, to try `extract`, `serve` and `train` on."""
    documents_path, questions_path = copy_lease_sample(directory)
    print_stdout(f"Wrote model-written leases to {documents_path}, and questions to {questions_path}. Next:")
    print_stdout("  " + shlex.join(["qarr", "extract", "--questions", str(questions_path), str(documents_path)]))


@contextmanager
def _show_progress_bar() -> Iterator["ProgressCallback | None"]:
    """Yield None if stderr is not a terminal, so that progress is logged as plain lines."""
    if not stderr.is_interactive:
        yield None
        return
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    columns = ("Answering", BarColumn(), MofNCompleteColumn(), TimeRemainingColumn(), "left")
    progress = Progress(*columns, console=stderr, transient=True, speed_estimate_period=_SPEED_ESTIMATE_SECONDS)

    def update_bar(completed_count: int, total_count: int) -> None:
        if not progress.task_ids:  # Resumed answers must not count towards the speed.
            progress.add_task("", total=total_count, completed=completed_count)
            progress.start()
        progress.update(progress.task_ids[0], completed=completed_count)

    try:
        yield update_bar
    finally:
        progress.stop()


def _print_summary(result: "ExtractionResult") -> None:
    sizes = f"rows: {result.rows:,}, documents: {result.documents:,}, questions: {result.questions:,}"
    print_stdout(f"Answers are in {result.path} ({sizes})")
    if result.reused or result.edited:
        print_stdout(f"Computed: {result.computed:,}, reused: {result.reused:,}, edited or checked: {result.edited:,}")
    if result.stale:
        print_stderr(f"Warning: the column qarr_warning marks rows that may be out of date ({result.stale:,})")
