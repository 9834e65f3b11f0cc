"""`qarr evaluate`."""

from functools import partial
from typing import Annotated, Any

import typer

import qarr
from qarr.cli import options
from qarr.cli.output import print_json, print_stdout, print_table
from qarr.cli.score import print_answerability
from qarr.runs.run import Run

_ERROR_COUNT = 5
_endpoint = partial(options.declare_option, "A served model")


@options.add_option_groups(options.DeviceOptions, options.DatasetOptions)
@options.add_option_groups(options.InferenceOptions, options.PromptOptions, exclude=["objective"])
def evaluate(
    context: typer.Context,
    data: options.Data,
    model: Annotated[
        str | None,
        typer.Option(
            help="An alias (bart, t5, ...), a Hub id or a directory. With --endpoint, the served name.",
            show_default="the default reader",
        ),
    ] = None,
    limit: options.Limit = None,
    errors: Annotated[int, typer.Option(min=0, max=20, help="How many of the worst errors to print.")] = _ERROR_COUNT,
    min_confidence: options.MinConfidence = None,
    out: options.Out = None,
    as_json: options.Json = False,
    endpoint: Annotated[
        str | None,
        _endpoint("Query an OpenAI-compatible server, such as http://localhost:8000/v1. Any key is $OPENAI_API_KEY."),
    ] = None,
    concurrency: Annotated[int | None, _endpoint("Maximum concurrent requests.", "4")] = None,
    **_: Any,
) -> None:
    """Score a model, local or served, with the data's official metric."""
    run = qarr.evaluate(**options.get_provided_options(context, "errors"))
    if as_json:
        print_json(run.to_dict())
    else:
        print_result(run, errors)


def print_result(run: Run, error_count: int = _ERROR_COUNT) -> None:
    from qarr.metrics import get_metric  # Deferred, because it imports NumPy.

    if worst_errors := run["worst"][:error_count]:
        header = ["Worst errors", "Expected", "Answered", "Confidence"][: 3 if "endpoint" in run.result else 4]
        rows = (
            [error["question"], " | ".join(error["expected"]), error["answer"], f"{error['confidence']:.2f}"]
            for error in worst_errors
        )
        print_table(header, (row[: len(header)] for row in rows))
        print_stdout()
    scores = ", ".join(f"{name} {run[key]:.2f}" for key, name in get_metric(run["metric"]).display_names.items())
    print_stdout(f"{scores} on {run['count']:,} questions of {run['data']}")
    print_answerability(run.result)
    if "unanswerable" in run.result and (best := run.result.get("best_threshold")):
        print_stdout(
            f"--no-answer-threshold {best['no_answer_threshold']:.6g} gives the best F1, {best['f1']:.2f}. "
            "It was chosen on these very questions, so expect less on others."
        )
    if "calibration_error" in run.result:
        print_stdout(f"The expected calibration error of the confidences is {run['calibration_error']:.3f}.")
    print_stdout(
        f"{run['in_passage']:.1f}% of the answers are spans of their passage; {run['declined']:,} questions got none."
    )
    for line in (*run["caveats"], run["signature"], f"The predictions are in {run.path / 'predictions.json'}"):
        print_stdout(line)
