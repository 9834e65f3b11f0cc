"""`qarr inspect`."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

import typer

from qarr.cli import options, output
from qarr.errors import QarrError
from qarr.examples import Examples

if TYPE_CHECKING:
    from qarr.datasets.summary import DatasetSummary

_MAX_IDS = 10
_MAX_DISPLAYED_CHARACTERS = 1500


@options.add_option_groups(options.DatasetOptions)
def inspect(
    data: Annotated[str, typer.Argument(help="A file, a directory, a data set name, a Hub id, or `sample`.")],
    template: Annotated[str, typer.Option(help="The template to show a row in: a name or a file.")] = "predefined",
    id: Annotated[str | None, typer.Option("--id", help="The question to show. By default, the first.")] = None,
    as_json: options.Json = False,
    **dataset_options: Any,
) -> None:
    """Show how data is read: its format, counts, repairs and problems, and one row as the model will see it."""
    from qarr.datasets import load_examples
    from qarr.datasets.summary import summarize_examples

    examples = load_examples(data, **dataset_options)
    summary, row = summarize_examples(examples), _render_row(examples, id, template)
    if as_json:
        output.print_json({**asdict(summary), "row": row})
        return
    _print_summary(summary)
    output.print_stdout(f"\nQuestion {row['id']} in the {row['template']} template")
    _print_field("Input", _truncate_middle(row["input"]))
    _print_field("Target", "(none: it is unlabelled)" if row["target"] is None else _truncate_middle(row["target"]))


def _render_row(examples: Examples, id: str | None, template_name: str) -> dict[str, Any]:
    from qarr.templates import load_template

    template = load_template(template_name)
    example = next((example for example in examples if id in (None, example.id)), None)
    if example is None:
        raise QarrError(f"{examples.name} has no question with the id {id!r}. Its first is {examples[0].id!r}.")
    texts = example.answers[0].texts if example.answers else ()
    return {
        "id": example.id,
        "template": template.name,
        "input": template.render_input(example.question, example.context),
        "target": None if example.answers is None else template.render_target(example.question, texts),
    }


def _print_summary(summary: "DatasetSummary") -> None:
    _print_field("Data", summary.name)
    _print_field("Format", summary.format)
    _print_field("Metric", summary.metric)
    _print_field("Questions", f"{summary.count:,}")
    _print_field("Passages", f"{summary.passages:,}")
    types = ", ".join(f"{count:,} {name}" for name, count in summary.answer_types.items())
    alternatives = f"; {summary.several_accepted:,} with alternatives" if summary.several_accepted else ""
    _print_field("Answers", types + alternatives)
    for index, (name, words) in enumerate(summary.words.items()):
        _print_field("" if index else "Words", f"{name} {words.min:,} to {words.max:,}, median {words.median:,}")
    if not summary.notes:
        _print_field("Notes", "no repairs or problems")
    for index, (reason, ids) in enumerate(summary.notes.items()):
        suffix = f" and {len(ids) - _MAX_IDS:,} more (--json lists all)" * (len(ids) > _MAX_IDS)
        _print_field("" if index else "Notes", f"{reason} ({len(ids):,}): {', '.join(ids[:_MAX_IDS])}{suffix}")


def _print_field(name: str, value: str) -> None:
    output.print_stdout(f"{name:<10} {value}")


def _truncate_middle(text: str) -> str:
    """Keep both ends of a long `text`, since a template may put the question at either."""
    if len(text) <= _MAX_DISPLAYED_CHARACTERS:
        return text
    half_length = _MAX_DISPLAYED_CHARACTERS // 2
    return f"{text[:half_length]} [... {len(text) - 2 * half_length:,} characters ...] {text[-half_length:]}"
