"""`qarr augment`."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any

import typer

import qarr
from qarr.augmenting.paraphrasing.config import ParaphraseConfig
from qarr.cli import options
from qarr.cli.output import print_json, print_stdout
from qarr.runs.run import Run

_declare_option = partial(options.declare_option, "Paraphrasing")


@dataclass
class ParaphraseOptions:
    paraphrase: Annotated[int | None, _declare_option("Add up to this many paraphrases of each question.", "0")] = None
    paraphrase_generator: Annotated[
        str | None, _declare_option("The seq2seq model that writes them.", str(ParaphraseConfig.paraphrase_generator))
    ] = None
    paraphrase_prompt: Annotated[str | None, _declare_option("The generator's input, with {question}.")] = None
    paraphrase_encoder: Annotated[
        str | None, _declare_option("The sentence encoder that filters them.", str(ParaphraseConfig.paraphrase_encoder))
    ] = None
    paraphrase_similarity: Annotated[
        float | None, _declare_option("The minimum cosine similarity.", str(ParaphraseConfig.paraphrase_similarity))
    ] = None


@options.add_option_groups(ParaphraseOptions, options.DatasetOptions, options.DeviceOptions)
def augment(
    context: typer.Context,
    data: Annotated[
        list[str] | None,
        typer.Option(
            help="Questions, or documents and directories of them. May be repeated.", show_default="$QARR_DATA or drop"
        ),
    ] = None,
    ratio: Annotated[
        float | None, typer.Option(help="The fraction of questions that get a rewritten copy.", show_default="0.25")
    ] = None,
    template: Annotated[str | None, typer.Option(help="A template's name or file.", show_default="predefined")] = None,
    ask: Annotated[
        str | None, typer.Option(help="A copy's target: its tail, or the original answer.", show_default="tail")
    ] = None,
    cloze: Annotated[int | None, typer.Option(help="Also make this many questions from the passages alone.")] = None,
    unanswerable: Annotated[
        float | None,
        typer.Option(help="The fraction of questions also asked of a passage without the answer.", show_default="0"),
    ] = None,
    passages: Annotated[
        list[str] | None, typer.Option(help="More text for --cloze; its questions are not used. May be repeated.")
    ] = None,
    exclude: Annotated[
        list[str] | None, typer.Option(help="A test set: text that overlaps its passages is excluded. May be repeated.")
    ] = None,
    limit: Annotated[int | None, typer.Option(help="Use only this many source questions, drawn at random.")] = None,
    seed: options.Seed = None,
    out: options.Out = None,
    as_json: options.Json = False,
    **_: Any,
) -> None:
    """Rewrite or paraphrase questions, or make them from unlabelled text, for a second round of pretraining."""
    run = qarr.augment(**options.get_provided_options(context))
    if as_json:
        print_json(run.to_dict())
    else:
        print_result(run)


def print_result(run: Run) -> None:
    for row in run["shown"]:
        if row["before"]:
            print_stdout("Before  {question}  ->  {answer}".format(**row["before"]))
        if row["kind"] == "unanswerable":
            print_stdout("After   {question}  ->  (no answer in another passage)\n".format(**row["after"]))
            continue
        prefix = "After" if row["before"] else "Cloze"
        print_stdout("{}   {question}  ->  {answer}\n".format(prefix, **row["after"]))
    for reason, count in run["skipped"].items():
        print_stdout(f"Skipped {count:,}: {reason}")
    for unit, count in run.result.get("excluded", {}).items():
        if count:
            print_stdout(f"Excluded {count:,}: {unit} that overlap the test passages")
    counts_text = ", ".join(f"{count:,} {kind}" for kind, count in run["counts"].items() if count)
    print_stdout(f"{run['rows']:,} rows ({counts_text}) with the {run['template']} template are in {run}")
