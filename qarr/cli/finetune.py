"""`qarr pretrain` and `qarr finetune`, which differ in their defaults and not in their options."""

import os
from statistics import fmean
from typing import Annotated, Any

import typer

import qarr
from qarr.cli import options
from qarr.cli.output import print_json, print_stdout
from qarr.runs.run import Run

PRETRAIN_HELP = "Pretrain a model a second time, by default for one epoch of the newest `augment` run."
FINETUNE_HELP = "Fine-tune a model on labelled questions and save it."


@options.add_option_groups(options.DeviceOptions, options.DatasetOptions)
@options.add_option_groups(options.TrainingOptions, options.PromptOptions, exclude=["max_answer_tokens"])
def train_model(
    context: typer.Context,
    model: options.Model,
    data: Annotated[str | None, typer.Option(help=options.DATA_HELP)] = None,
    calibration_data: Annotated[
        str | None, typer.Option(help="Held-out labels on which to fit confidence and abstention after training.")
    ] = None,
    seed: options.Seed = None,
    out: options.Out = None,
    as_json: options.Json = False,
    **_: Any,
) -> None:
    if context.info_name == "finetune" and data is None:
        raise qarr.QarrError("finetune needs labelled questions. Give them with --data.")
    run = (qarr.finetune if context.info_name == "finetune" else qarr.pretrain)(**options.get_provided_options(context))
    if os.environ.get("RANK", "0") != "0":  # Under torchrun, only the main process prints.
        return
    if as_json:
        print_json(run.to_dict())
    else:
        print_result(run)


def print_result(run: Run) -> None:
    window_size = max(run["steps"] // 10, 1)
    start_loss, end_loss = fmean(run["losses"][:window_size]), fmean(run["losses"][-window_size:])
    print_stdout(f"Loss went from {start_loss:.3f} to {end_loss:.3f} in {run['steps']:,} steps. The model is in {run}")
    if question_count := run.result.get("calibration_questions"):
        print_stdout(f"It is calibrated on {question_count:,} held-out questions.")
