"""`qarr score`."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

import qarr
from qarr.cli import options, output
from qarr.outputs import check_output_path

_q2_option = partial(options.declare_option, "With --metric q2")


@options.add_option_groups(options.DatasetOptions)
def score(
    context: typer.Context,
    predictions: Annotated[Path, typer.Argument(help="An {id: answer} file, or the lines of `qarr answer --json`.")],
    data: options.Data,
    metric: Annotated[
        str | None,
        typer.Option(help="squad, squad2, mrqa, drop, quoref, multispanqa or q2. By default, the data's own."),
    ] = None,
    limit: options.Limit = None,
    out: Annotated[str | None, typer.Option(help="Save a run in this directory, for `qarr report`.")] = None,
    name: Annotated[
        str | None, typer.Option(help="With --out, the row's name in a report.", show_default="the file's name")
    ] = None,
    per_question: Annotated[
        Path | None, typer.Option(help="Also write each question's scores to this JSON Lines file.")
    ] = None,
    predictions_encoding: Annotated[
        str | None, typer.Option(help="The predictions' encoding.", show_default="detected")
    ] = None,
    q2_generator: Annotated[str | None, _q2_option("The model that writes questions.")] = None,
    q2_prompt: Annotated[str | None, _q2_option("The generator's input, with {answer} and {response}.")] = None,
    q2_answerer: Annotated[str | None, _q2_option("The extractive model that answers them.")] = None,
    q2_nli: Annotated[str | None, _q2_option("The NLI model that compares answers.")] = None,
    q2_parser: Annotated[str | None, _q2_option("The spaCy pipeline that finds candidate answers.")] = None,
    device: Annotated[str | None, _q2_option(options.DEVICE_HELP)] = None,
    precision: Annotated[str | None, _q2_option("auto (default), bf16 or fp32, the exact one.")] = None,
    as_json: options.Json = False,
    **_: Any,
) -> None:
    """Score a predictions file with the data set's official metric, or for factual consistency with Q²."""
    from qarr.metrics import get_metric, q2  # Deferred, because they import NumPy.

    if per_question:
        # Fail before scoring, which can take minutes with Q².
        check_output_path(per_question, "scores", input_path=predictions)
    scores = qarr.score(**options.get_provided_options(context, "per_question"))
    if per_question:
        scores.write_per_question(per_question)
    if as_json:
        output.print_json(scores.to_dict())
        return
    display_names = q2.DISPLAY_NAMES if scores.metric == "q2" else get_metric(scores.metric).display_names
    rows = {display_names[key]: f"{value:.2f}" for key, value in scores.values.items()}
    rows["Questions"] = f"{scores.count:,}" + (f" ({scores.missing:,} without a prediction)" if scores.missing else "")
    rows |= format_answerability(scores.details)
    for component, model_name in scores.details.get("models", {}).items():
        rows["NLI" if component == "nli" else component.capitalize()] = model_name
    for label, text in (*rows.items(), ("Signature", scores.signature)):
        output.print_stdout(f"{label:<12} {text}")
    if out is not None:
        output.print_stderr(f"The run is in {out}")


def format_answerability(result: Mapping[str, Any]) -> dict[str, str]:
    """Return the scores of the answerable and of the unanswerable questions, if `result` has them, by label."""
    template = "F1 {f1:.2f}, exact match {exact_match:.2f} on {count:,} questions"
    return {key.capitalize(): template.format(**result[key]) for key in ("answerable", "unanswerable") if key in result}


def print_answerability(result: Mapping[str, Any]) -> None:
    for label, text in format_answerability(result).items():
        output.print_stdout(f"{label}: {text}")
