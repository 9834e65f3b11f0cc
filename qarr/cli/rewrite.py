"""`qarr rewrite`: the statement and tail of one question and answer, or of each row of a file."""

from collections import Counter
from dataclasses import asdict
from typing import Annotated, Any

import typer

from qarr.augmenting import rewriting
from qarr.cli import options, output
from qarr.errors import QarrError
from qarr.examples import Examples


@options.add_option_groups(options.DatasetOptions)
def rewrite(
    question: Annotated[str | None, typer.Argument(help="A question.", show_default=False)] = None,
    answer: Annotated[
        list[str] | None, typer.Argument(help="Its answer. Several are the spans of one answer.", show_default=False)
    ] = None,
    data: Annotated[str | None, typer.Option(help="Rewrite every row of this file or data set.")] = None,
    workers: Annotated[int | None, typer.Option(min=1, help="Processes for a large file. Default: all cores.")] = None,
    as_json: options.Json = False,
    **dataset_options: Any,
) -> None:
    """Turn a question and its answer into a statement, and print the tail that removal splits off."""
    if data is not None and question is None:
        from qarr.datasets.config import DatasetConfig

        examples = DatasetConfig(**dataset_options).load_examples(data, pairs_only=True, every_row=True)
        _print_rows(examples, workers, as_json)
    elif data is None and question is not None and answer:
        _print_pair(question, answer, as_json)
    else:
        raise QarrError('Give either a question and its answer, as in qarr rewrite "Who won?" Oslo, or --data FILE.')


def _print_pair(question: str, answer: list[str], as_json: bool) -> None:
    for name, text in (("question", question), ("answer", "".join(answer))):
        if not text.strip():
            raise QarrError(f"The {name} is blank. Give a question and its answer.")
    result = rewriting.rewrite(question, answer)
    if as_json:
        output.print_json(asdict(result))
        return
    for name, value in asdict(result).items():
        if value is not None:
            output.print_stdout(f"{name.capitalize() + ':':<11}{value}")


def _print_rows(examples: Examples, workers: int | None, as_json: bool) -> None:
    pairs = ((example.question, example.answers[0].texts if example.answers else ()) for example in examples)
    skip_counts: Counter[str] = Counter()
    statement_count = 0
    for example, result in zip(examples, rewriting.rewrite_all(pairs, workers), strict=True):
        statement_count += result.statement is not None
        if result.skipped:
            skip_counts[result.skipped] += 1
        if as_json:
            output.print_json({"id": example.id, **asdict(result)})
        else:
            # Bypasses rich, which expands tabs and takes longer to print a line than `rewrite` takes to compute it.
            fields = (example.id, result.statement, result.tail, result.skipped)
            print("\t".join(" ".join(output.sanitize_text(field or "").split()) for field in fields))
    reasons = ", ".join(f"{reason} {count:,}" for reason, count in skip_counts.most_common())
    output.print_stderr(
        f"{len(examples):,} rows, {statement_count:,} statements." + (f" Skipped: {reasons}." if reasons else "")
    )
