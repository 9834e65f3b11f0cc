"""`qarr export`: a copy of a trained model to upload or send."""

from typing import Annotated

import typer

import qarr
from qarr.cli import options, output


def export(
    model: Annotated[str, typer.Option(help="The directory of a trained model.", show_default=False)],
    out: Annotated[str, typer.Option(help="The directory to create.", show_default=False)],
    keep_fingerprints: Annotated[
        bool, typer.Option("--keep-fingerprints", help="Keep the hashes of the training text. For public data only.")
    ] = False,
    as_json: options.Json = False,
) -> None:
    """Copy a trained model for sharing, without question ids, local paths or hashes of its training text."""
    directory = qarr.export(model, out, keep_fingerprints=keep_fingerprints)
    file_names = sorted(path.name for path in directory.iterdir())
    if as_json:
        output.print_json({"path": str(directory), "files": file_names})
        return
    output.print_stdout(f"Exported to {directory}: {', '.join(file_names)}")
    if not keep_fingerprints:
        output.print_stdout(
            f"Evaluate {model}, not this copy, which can't detect test questions that it was trained on."
        )
