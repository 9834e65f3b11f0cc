"""`qarr serve`."""

from typing import Annotated, Any

import typer

import qarr
from qarr.cli import options


@options.add_option_groups(options.DeviceOptions, options.InferenceOptions, exclude=["grounding", "decoding"])
def serve(
    context: typer.Context,
    documents: Annotated[
        list[str] | None, typer.Argument(help="Files, directories or JSON Lines of context.", show_default=False)
    ] = None,
    labels: Annotated[
        str | None, typer.Option(help="The labels file: .csv, .tsv, .xlsx or .jsonl.", show_default="labels.csv")
    ] = None,
    questions: Annotated[str | None, typer.Option(help="A file of the initial questions to label.")] = None,
    model: options.ReaderModel = None,
    host: Annotated[
        str | None,
        typer.Option(
            help="The address to bind. Any but loopback needs a token in QARR_TOKEN.", show_default="127.0.0.1"
        ),
    ] = None,
    port: Annotated[int | None, typer.Option(help="The TCP port; 0 selects a free one.", show_default="8000")] = None,
    queue_size: Annotated[int | None, typer.Option(help="The maximum waiting questions.", show_default="256")] = None,
    resume: Annotated[bool, typer.Option(help="Serve the model that the page last trained on these labels.")] = True,
    encoding: options.Encoding = None,
    **_: Any,
) -> None:
    """Serve an answering API, and a page on which to ask, label, train and download answers."""
    qarr.serve(**options.get_provided_options(context))
