"""`qarr train`."""

from typing import Annotated, Any

import typer

import qarr
from qarr.cli import options
from qarr.cli.output import print_json, print_stdout
from qarr.runs.run import Run


@options.add_option_groups(options.DeviceOptions, options.DatasetOptions)
def train(
    context: typer.Context,
    data: Annotated[str, typer.Option(help="The labels, such as a corrected table of `qarr extract`.")],
    model: options.ReaderModel = None,
    time: Annotated[
        float | None, typer.Option(help="The time limit in minutes.", show_default="20 for 32 labels, at most 80")
    ] = None,
    plan: Annotated[
        str | None, typer.Option(help="Repeat the recipe of this earlier run, or of its plan file.")
    ] = None,
    seed: options.Seed = None,
    out: options.Out = None,
    as_json: options.Json = False,
    **_: Any,
) -> None:
    """Train the best model that your labels allow, and estimate how good it is."""
    run = qarr.train(**options.get_provided_options(context))
    if as_json:
        print_json(run.to_dict())
    else:
        print_result(run)


def print_result(run: Run) -> None:
    for sentence in run["summary"]:
        print_stdout(sentence)
    print_stdout(f"The model is in {run}")
