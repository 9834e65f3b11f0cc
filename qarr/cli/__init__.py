"""The command line: the only code that prints or exits."""

import atexit
import gc
import io
import logging
import os
import sys
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup, TyperOption

from qarr.cli import (
    answer,
    augment,
    evaluate,
    export,
    extract,
    fewshot,
    finetune,
    inspect,
    output,
    report,
    rewrite,
    run,
    score,
    serve,
    text,
    train,
)
from qarr.errors import InvalidParameterError, QarrError, TrainingError
from qarr.storage import find_disk_full_reason
from qarr.version import __version__


class _Command(TyperCommand):
    def get_params(self, ctx: Any) -> list[Any]:
        return _hide_flag_types(super().get_params(ctx))


class _Group(TyperGroup):
    def get_params(self, ctx: Any) -> list[Any]:
        return _hide_flag_types(super().get_params(ctx))


def _hide_flag_types(parameters: list[Any]) -> list[Any]:
    """Typer's help shows `--json <bool>` by default, although a flag takes no value."""
    for parameter in parameters:
        if isinstance(parameter, TyperOption) and parameter.is_flag:
            parameter.metavar = ""
    return parameters


app = typer.Typer(
    cls=_Group,
    help="A good reading-comprehension model from 16 to 128 labelled questions.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    add_completion=False,
)
app.command()(augment.augment)
app.command("pretrain", help=finetune.PRETRAIN_HELP)(finetune.train_model)
app.command()(fewshot.fewshot)
app.command("finetune", help=finetune.FINETUNE_HELP)(finetune.train_model)
app.command()(evaluate.evaluate)
app.command()(score.score)
app.command()(answer.answer)
app.command()(extract.extract)
app.command()(train.train)
app.command()(extract.sample)
app.command()(serve.serve)
app.command()(rewrite.rewrite)
app.command()(inspect.inspect)
app.command("text")(text.print_text)
app.command()(report.report)
app.command()(export.export)
app.command()(run.run)
for command in app.registered_commands:
    command.cls = _Command


def _print_version(is_requested: bool) -> None:
    if is_requested:
        output.print_stdout(f"qarr {__version__}")
        raise typer.Exit


@app.callback()
def _configure_logging(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version and exit.")
    ] = False,
) -> None:
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    os.environ.setdefault("HF_DATASETS_DISABLE_PROGRESS_BARS", "1")
    log = logging.getLogger("qarr")
    log.setLevel(logging.INFO)
    log.handlers = [output.LogHandler()]


def _skip_final_collections() -> None:
    """They take most of a second. With triton loaded they must run, or nanobind reports leaks on stderr."""
    if "triton" not in sys.modules:
        gc.freeze()


def main() -> None:
    # Importing torch and transformers allocates many long-lived objects, which every collection would traverse.
    gc.set_threshold(100_000)
    atexit.register(_skip_final_collections)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Not every console can show "Łódź".
    try:
        app()
    except QarrError as error:
        output.print_stderr(f"Error: {error.format_with_flag() if isinstance(error, InvalidParameterError) else error}")
        sys.exit(1 if isinstance(error, TrainingError) else 2)
    except OSError as error:
        if not (reason := find_disk_full_reason(error)):
            raise
        output.print_stderr(f"Error: Could not write {error.filename or 'the output'}: {reason}.")
        sys.exit(2)
